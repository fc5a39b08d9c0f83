"""host add, list and check, doctor, and gc's options, against a real sshd."""

import json
import os
import shlex
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from support import PKGFERRY
from support.machines import IS_ROOT, NATIVE, SshHost, write_recipe

DAY = 86400


def checks(run):
    return {check["name"]: check for check in json.loads(run.stdout)["hosts"][0]["checks"]}


def test_add_list_and_check(driver, lapras):
    conf = driver.config / "pkgferry/hosts.conf"
    conf.write_bytes(b"\xef\xbb\xbf# mine\r\n[ board ] # slow\r\nDestination=old\r\nSlots = 2\r\n[dead]\r\nDestination=-x")
    assert driver.know(lapras).run("host", "add", "board", "lapras").returncode == 0
    assert conf.read_bytes() == (
        b"\xef\xbb\xbf# mine\r\n[ board ] # slow\r\nDestination = lapras\r\nSlots = 2\r\n[dead]\r\nDestination=-x\r\n"
    )
    hosts = json.loads(driver.run("host", "list", "--json").stdout)["hosts"]
    assert [(host["name"], host["destination"]) for host in hosts] == [("board", "lapras"), ("dead", "-x")]

    run = driver.run("host", "check", "--json", "-p", "debian-riscv64")
    assert run.returncode == 3 and [host["ok"] for host in json.loads(run.stdout)["hosts"]] == [True, False]
    assert {checks(run)[name]["status"] for name in ("sandbox", "subuids", "qemu", "keyring")} == {"ok"}


@pytest.mark.parametrize(
    "arguments, status",
    [
        (["local", "lapras"], 2),
        (["a]\n[b", "lapras"], 2),
        (["a", "lapras\nAgentPath=x"], 2),
        (["--", "a", "-oProxyCommand=x"], 2),
        (["a", "lapras", "--agent-path", "/absent"], 3),
    ],
)
def test_a_refused_host_is_not_recorded(driver, lapras, arguments, status):
    assert driver.know(lapras).run("host", "add", *arguments).returncode == status
    assert not (driver.config / "pkgferry/hosts.conf").exists()


def test_install_brings_every_library(driver, tmp_path):
    with SshHost() as host:
        host.program.unlink()
        assert driver.know(host).run("host", "add", "new", "lapras").returncode == 3
        home = host.folder / "home/it's here"
        home.mkdir()
        host.give(home)
        host.stop()
        configuration = host.folder / "sshd_config"
        configuration.write_text(configuration.read_text().replace("SetEnv ", f'SetEnv "HOME={home}" '))
        host.start()

        run = driver.run("host", "add", "new", "lapras", "--install")
        assert run.returncode == 0, run.stderr
        program = json.loads(driver.run("host", "list", "--json").stdout)["hosts"][0]["agent_path"]
        with subprocess.Popen([program, "agent"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as agent:
            agent.stdout.read(1)
            code = [line for line in Path(f"/proc/{agent.pid}/maps").read_text().splitlines() if " r-xp " in line]
        assert len(code) > 10 and [line for line in code if "/" in line and str(home) not in line] == []
        assert driver.build(write_recipe(tmp_path / "r"), "-H", "new").expect().record["job"].endswith("@new")


@pytest.mark.skipif(not IS_ROOT, reason="needs root to make a user without subordinate ids")
def test_check_names_the_fix_for_missing_subuids(driver):
    with SshHost(subordinate=False) as host:
        run = driver.know(host).run("host", "check", "lapras")
    assert run.returncode == 1 and "usermod --add-subuids" in run.stdout


def test_doctor_names_the_fix_for_qemu_and_logind(driver, tmp_path):
    for tool in "newuidmap", "newgidmap", "apt-get":
        if shutil.which(tool):
            (tmp_path / tool).symlink_to(shutil.which(tool))
    foreign = "debian-aarch64" if NATIVE == "debian-riscv64" else "debian-riscv64"
    run = driver.run("doctor", "--json", env={"PATH": tmp_path})
    assert run.returncode == 0 and checks(run)["gpg"]["status"] == "warning"

    (tmp_path / "busctl").write_text("#!/bin/sh\necho b true; echo as 0; echo 'as 1 \"nobody\"'\n")
    (tmp_path / "busctl").chmod(0o755)
    run = driver.run("doctor", "--json", "-p", foreign, env={"PATH": tmp_path})
    assert run.returncode == 1
    assert checks(run)["qemu"]["status"] == "failed" and "qemu-user-static" in checks(run)["qemu"]["fix"]
    assert checks(run)["logout"]["status"] == "failed" and "enable-linger" in checks(run)["logout"]["fix"]


@pytest.mark.skipif(not IS_ROOT, reason="needs root to map every id into a namespace")
@pytest.mark.parametrize(
    "harm, check, fix",
    [
        ('mount -t tmpfs -o size=1m none "$XDG_CACHE_HOME"', "cache", "pkgferry gc"),
        ('mount -t tmpfs -o noexec none "$XDG_CACHE_HOME"', "cache", "XDG_CACHE_HOME"),
        ("echo 0 >/proc/sys/user/max_user_namespaces", "sandbox", "max_user_namespaces"),
        # AppArmor is played by its setting, over a refusal that has another cause.
        ("echo 0 >/proc/sys/user/max_user_namespaces && mount -t tmpfs none /proc/sys/kernel && "
         "echo 1 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "sandbox", "AppArmor restricts"),
    ],
)
def test_doctor_in_a_hostile_namespace(driver, tmp_path, harm, check, fix):
    script = f"{harm} && exec {shlex.quote(str(PKGFERRY))} doctor --json"
    command = ["unshare", "--user", "--mount", "sh", "-c", 'echo; read -r _; exec sh -c "$0"', script]
    environment = {**driver.environment, "XDG_CACHE_HOME": str(tmp_path)}
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as shell:
        shell.stdout.read(1)
        for name in "uid_map", "gid_map":
            Path(f"/proc/{shell.pid}/{name}").write_text("0 0 4294967295")
        run = subprocess.CompletedProcess(command, None, shell.communicate(b"\n")[0])
    assert shell.returncode == 1
    assert checks(run)[check]["status"] == "failed" and fix in checks(run)[check]["fix"]


def test_gc_on_a_host_by_age_and_size(driver):
    with SshHost(cache="own") as host:
        folder = host.cache / "pkgferry/store/aa"
        folder.mkdir(parents=True)
        for days in 1, 2, 3, 40:
            path = folder / f"{days:a>64}"
            path.write_bytes(os.urandom(1 << 20))
            os.utime(path, (time.time() - days * DAY, 0))
        for path in host.cache.rglob("*"):
            host.give(path)

        def left_after(*args):
            assert driver.run("gc", "-H", "lapras", *args).returncode == 0
            return sorted(int(path.name.lstrip("a")) for path in folder.iterdir())

        driver.know(host)
        assert left_after("--max-age", "0", "-n") == [1, 2, 3, 40]
        assert left_after() == [1, 2, 3]
        assert left_after("--max-size", "2.5M") == [1, 2]
        assert left_after("--max-age", "36h") == [1]


@pytest.mark.parametrize("arguments", [["--max-age", "30"], ["--max-age", "soon"], ["--max-size", "-1"], ["--keep", "x"]])
def test_gc_refuses_unclear_limits(driver, tmp_path, arguments):
    assert driver.run("gc", *arguments, env={"XDG_CACHE_HOME": tmp_path}).returncode == 2
