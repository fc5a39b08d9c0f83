"""Recipes, packages and hooks try for canaries: files, sockets and a loopback server that this test sets up.

The canaries are open to every user, so only the sandbox keeps them safe.
"""

import contextlib
import ctypes
import os
import re
import shutil
import subprocess

import pytest
from support.guards import FUNCTIONS, GUARDS, PLACES, Canaries, reached
from support.guards import write_guarded, write_linking, write_patching, write_programs
from support.machines import SshHost, remove_tree, write_recipe


@pytest.fixture(scope="module")
def canaries():
    with contextlib.ExitStack() as stack:
        yield Canaries(stack)


@pytest.fixture(scope="module")
def reach(tmp_path_factory):
    program = tmp_path_factory.mktemp("reach") / "reach"
    subprocess.run(["cc", "-static", "-s", "-o", program, GUARDS / "reach.c"], check=True)
    return program.read_bytes()


@pytest.fixture(scope="module")
def host(canaries):
    with SshHost(environment=canaries.environment) as made:
        yield made


def forget_top_layer(machine, record):
    """Each run's canaries make another one, in a cache that is kept."""
    if not all(package["base"] for package in record["installed"]):
        remove_tree(machine.cache / "pkgferry/layers" / record["layers"][0])


def test_guard_sees_the_canaries_from_outside(canaries, reach, tmp_path):
    write_programs(tmp_path, canaries.guard_files(reach, [tmp_path]))
    # With a /proc of its own, so that it looks into no process but this test's.
    alone = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]
    run = subprocess.run([*alone, tmp_path / "guard", "outside"], env=canaries.environment, capture_output=True)
    (canaries.folder / "planted").unlink()
    everything = {"read", "write", str(tmp_path), "environment", "agent", "abstract", "loopback", "namespace"}
    assert reached(run.stderr.decode())["outside"] >= everything


def landlock_hides_abstract_sockets():
    create_ruleset, ask_version = 444, 1
    return ctypes.CDLL(None).syscall(create_ruleset, None, 0, ask_version) >= 6


@pytest.mark.parametrize(
    "how", ["locally", "over ssh", "over ssh with the network and a bind", "over ssh with the host's network and a bind"]
)
def test_nothing_of_the_host_is_in_reach(driver, host, canaries, reach, tmp_path, how):
    """As whoever runs the tests, which is root in CI, and as a user with no rights. A bind makes the builder them."""
    machine, arguments = (driver, []) if how == "locally" else (host, ["-H", host.name])
    if "network" in how:
        lent = host.home / "lent"
        lent.mkdir(exist_ok=True)
        host.give(lent)
        arguments += ["--network", "host" if "host's" in how else "on", "-D", f"{lent}:/lent"]
    hidden = [machine.state, *(machine.cache / "pkgferry" / name for name in ("store", "layers", "work"))]
    recipe, dependency = write_guarded(driver, tmp_path, canaries.guard_files(reach, hidden), how)

    # ssh itself would wait for an answer from the canary agent.
    variables = canaries.environment if machine is driver else {"CANARY_VARIABLE": canaries.secret}
    result = driver.know(host).build(recipe, "-I", dependency, *arguments, env=variables)
    forget_top_layer(machine, result.expect().record)
    expected = {place: set() for place in PLACES}
    if "host's" in how:
        for place in ("top", "pre-build", *FUNCTIONS):
            expected[place] = {"loopback"} if landlock_hides_abstract_sockets() else {"loopback", "abstract"}
    assert reached(result.log) == expected
    canaries.check_untouched(result)


def test_links_lead_nowhere(driver, canaries, tmp_path):
    recipe, dependency = write_linking(tmp_path, canaries)
    result = driver.build(recipe, "--ports", tmp_path / "ports").expect()
    assert [package.name for package in result.packages] == [f"sample-1-1-{os.uname().machine}.pkg.tar.zst"]
    assert result.log.count("is not a package file") == 3
    canaries.check_untouched(result)

    result = driver.build(recipe, "-I", dependency)
    forget_top_layer(driver, result.record)
    assert re.search("(Installing|Updating) 1 packages", result.log)
    canaries.check_untouched(result)


def test_source_that_is_a_link_is_not_followed(driver, canaries, tmp_path):
    recipe = write_recipe(tmp_path / "r", "source=(linked) sha256sums=(SKIP)\nbuild() { cat linked; }")
    (recipe / "linked").symlink_to(canaries.folder / "secret")
    result = driver.build(recipe)
    assert result.status in (1, 2) and "linked" in result.stderr
    canaries.check_untouched(result)


def test_patch_reaches_nothing(driver, canaries, tmp_path):
    recipe = write_patching(tmp_path, canaries)
    result = driver.build(recipe, "--ports", tmp_path / "ports").expect(1)
    assert result.record["stage"] == "patch"
    canaries.check_untouched(result)


def test_names_stay_text(driver, canaries, tmp_path):
    """A shell that took any of these for code would leave a file among the canaries."""
    code = '$(cd; : >$CANARIES) `: >$CANARIES` \'"; : >$CANARIES; \\ *'
    variables = {"CANARIES": canaries.folder / "planted"}
    with SshHost(environment=variables) as host:
        agent = host.folder / f"-pkg ferry {code}"
        shutil.copy(host.program, agent)
        # Stands for an ssh that knows this destination: it notes it, and logs in to the test's host.
        ssh = tmp_path / "ssh"
        login = f'exec ssh -F {driver.ssh_config} -T lapras "$3"'
        ssh.write_text(f'#!/bin/sh\nwhile [ "$1" != -- ]; do shift; done\nprintf %s "$2" >{tmp_path}/destination\n{login}\n')
        ssh.chmod(0o755)
        variables["PKGFERRY_SSH"] = ssh
        write_recipe(tmp_path / f"-r {code}", "build() { ls /startdir; }", files={f"-f {code}": ""})
        options = ("--agent-path", agent, "-H", f"board {code}", f"--copy=-c {code}", f"--output=-o {code}")
        job = driver.know(host).detach(f"./-r {code}", *options, env=variables, cwd=tmp_path)
        result = driver.collect("attach", job, env=variables).expect()
    assert job.endswith(f"@board {code}") and (tmp_path / "destination").read_text() == f"board {code}"
    assert f"\n-f {code}\n" in result.log and result.record["copy"] == f"-c {code}"
    canaries.check_untouched(result)

    for command in (("jobs", "--host=-oProxyCommand=: >$CANARIES"), ("log", f"{job[:22]}@-oProxyCommand=: >$CANARIES")):
        run = driver.run(*command, env={"CANARIES": variables["CANARIES"]})
        assert run.returncode == 2 and "starts with a dash" in run.stderr
    canaries.check_untouched(result)
