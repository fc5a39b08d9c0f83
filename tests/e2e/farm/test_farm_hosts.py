"""A farm of three sshd hosts, each in a network namespace of its own."""

import contextlib
import json
import shlex

import pytest
from support.farms import Recipes, pacman_lists
from support.machines import NATIVE, SshHost, package_file, wait_for
from support.namespaces import Link

NAMES = ("abra", "bagon", "cleffa")
IMPATIENT = {"PKGFERRY_RECONNECT_TIMEOUT": 1, "PKGFERRY_LINK_TIMEOUT": 8}


@pytest.fixture
def hosts(driver, lapras, tmp_path):
    """The hosts share the cache of `lapras`, which fills it first: they can reach no mirror."""
    driver.know(lapras).build(Recipes(tmp_path / "first").add("first"), "-H", "lapras").expect()
    with contextlib.ExitStack() as stack:
        hosts = {}
        for name in NAMES:
            link = stack.enter_context(contextlib.closing(Link()))
            hosts[name] = stack.enter_context(SshHost(name, address=Link.FAR, enter=link.far.enter))
            hosts[name].link = link
            driver.know(hosts[name])
        cases = "".join(f'*" {name} "*) exec {shlex.join(host.link.near.enter)} $ssh "$@";;\n' for name, host in hosts.items())
        script = tmp_path / "ssh"
        script.write_text(f'ssh="{driver.environment["PKGFERRY_SSH"]}"\ncase " $* " in\n{cases}esac\n')
        driver.environment["PKGFERRY_SSH"] = f"sh {script}"
        yield hosts


def jobs_of(host):
    records = [json.loads(path.read_text()) for path in (host.state / "pkgferry/jobs").glob("*/record.json")]
    return {record["name"]: record for record in records if record["request"]["action"] == "build"}


@pytest.mark.parametrize("cut", [("reset", "up"), ("silence", "down")], ids=lambda cut: cut[0])
def test_a_job_moves_off_a_host_that_is_cut_off(driver, hosts, tmp_path, cut):
    recipes, repo, output = Recipes(tmp_path / "recipes"), tmp_path / "port", tmp_path / "results"
    recipes.add("base", settings="Labels = first")
    gate = recipes.add_gated("left", "depends=(base)", gate=hosts["abra"].folder / "gate", uses=["base"])
    recipes.add_gated("right", "depends=(base)", gate=gate.folder, uses=["base"])
    recipes.add("top", "depends=(left right)", uses=["left", "right"])
    (driver.config / "pkgferry/hosts.conf").write_text("[abra]\nLabels = first\n")
    options = ("-p", NATIVE, "-o", output, "--local-repo", repo, *gate.bind, *(f"--host={name}" for name in NAMES))

    def host_of(name, among):
        assert farm.poll() is None, (tmp_path / "messages").read_text()
        return next((host for host in among if jobs_of(host).get(name, {}).get("status") == "running"), None)

    with (tmp_path / "json").open("w") as document, (tmp_path / "messages").open("w") as messages:
        farm = driver.start("build", "--json", *options, recipes.folder, stdout=document, stderr=messages, env=IMPATIENT)
    try:
        victim = wait_for(lambda: host_of("left", hosts.values()), "the job to move")
        orphan = jobs_of(victim)["left"]["job"]
        victim.wait_for_log(orphan, "at the gate")
        victim.link.cut(*cut)
        others = [host for host in hosts.values() if host is not victim]
        heir = wait_for(lambda: host_of("left", others), "the job on another host")

        victim.link.mend()
        wait_for(lambda: jobs_of(victim)["left"]["status"] == "cancelled", "the end of the job that was left behind")
        gate.open()
        assert farm.wait(600) == 0, (tmp_path / "messages").read_text()
    finally:
        farm.kill()

    result = json.loads((tmp_path / "json").read_text())
    steps = {step["pkgbase"]: step for step in result["plan"]["steps"]}
    assert sorted((record["name"], record["status"]) for record in result["jobs"]) == [(name, "ok") for name in sorted(steps)]
    assert (steps["base"]["host"], steps["left"]["host"]) == ("abra", heir.name)
    assert steps["left"]["earlier_jobs"] == [orphan]
    assert len({victim.name, heir.name, steps["right"]["host"]}) == 3
    assert f"{victim.name} is back" in (tmp_path / "messages").read_text()
    assert pacman_lists(repo) == ["base 1-1", "left 1-1", "right 1-1", "top 1-1"]
    assert package_file(next(repo.glob("top-*")), "usr/share/top") == b"base\nleft\nbase\nright\ntop\n"
