"""Jobs on a host behind a real sshd, and what a person sees of them."""

import hashlib
import json
import os
import pty
import re
import shutil
import signal
import socket
import subprocess

import pytest
from support import CHECKOUT, shared
from support.machines import IS_ROOT, NATIVE, SshHost, package_file, write_recipe

RISCV = (243).to_bytes(2, "little")


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.fixture(scope="module")
def built(module_driver, lapras):
    files = {"large": os.urandom(3_000_000), "small": os.urandom(16).hex()}
    recipe = write_recipe(module_driver.folder / "sample", 'package() { cp /startdir/large "$pkgdir"; }', files=files)
    return recipe, module_driver.know(lapras).build(recipe, "-H", "lapras").expect()


def test_results_match_their_record(built):
    recipe, result = built
    record = result.record
    assert (record["format"], record["status"], record["gpu"]["status"]) == (1, "ok", "skipped")
    assert record["job"].endswith("@lapras")
    for file in [record["log"], *record["artifacts"]]:
        assert sha256(result.output / file["name"]) == file["sha256"]
    assert all(re.fullmatch("[0-9a-f]{64}", package["sha256"]) for package in record["installed"])
    assert json.loads(result.record_path.read_text()) == record
    assert len(list(result.output.iterdir())) == 3
    assert package_file(result.packages[0], "large") == (recipe / "large").read_bytes()


def test_only_missing_files_are_sent_and_a_retry_overwrites_nothing(module_driver, built):
    recipe, _ = built
    (recipe / "small").write_text(os.urandom(16).hex())
    first = module_driver.run("build", "-p", NATIVE, "-H", "lapras", recipe)
    assert re.search(r"Sending 1 of \d+ files \(32.bytes\)", first.stderr), first.stderr
    second = module_driver.run("build", "-p", NATIVE, "-H", "lapras", cwd=recipe)
    assert second.returncode == 0 and "Sending" not in second.stderr
    assert len(list(recipe.glob("*.log"))) == len(list(recipe.glob("*.ferry.json"))) == 2

    assert "\033" not in first.stdout + first.stderr and "\r" not in first.stdout + first.stderr
    assert re.search(r"==> Built sample for \S+ in .*\n(.*\n)* +stages .*build \d", first.stderr)
    assert f"package  {recipe}/sample-1-1-" in first.stderr


def test_later_commands_need_only_the_id(module_driver, built):
    _, result = built
    job = result.record["job"]
    assert module_driver.run("log", job).stdout == result.log
    assert re.search(rf"^{job} +sample +{NATIVE} +ok ", module_driver.run("jobs", "-H", "lapras").stdout, re.M)
    assert result.record in json.loads(module_driver.run("jobs", "-H", "lapras", "--json").stdout)["jobs"]
    again = module_driver.collect("attach", job).expect()
    assert again.record == result.record and sha256(again.packages[0]) == sha256(result.packages[0])
    assert "had ended already" in module_driver.run("cancel", job).stderr


def test_verify(module_driver, built, tmp_path):
    _, result = built
    folder = shutil.copytree(result.output, tmp_path / "copy")
    record = folder / result.record_path.name
    assert module_driver.run("verify", record).returncode == 0
    with (folder / result.packages[0].name).open("ab") as package:
        package.write(b"x")
    (folder / result.record["log"]["name"]).unlink()
    run = module_driver.run("verify", "--json", record)
    assert run.returncode == 3
    assert [file["status"] for file in json.loads(run.stdout)["files"]] == ["missing", "altered"]
    record.write_text(record.read_text()[:200])
    assert module_driver.run("verify", record).returncode == 2


def test_a_log_streams_live_and_a_job_can_be_cancelled(driver, lapras, tmp_path):
    job = driver.know(lapras).detach(write_recipe(tmp_path / "r", "build() { echo begun; sleep 4321; }"), "-H", "lapras")
    with driver.start("log", "-f", job) as follower:
        assert "begun\n" in iter(follower.stdout.readline, "")
        assert re.fullmatch(r"  -> running for \d+:\d\d: sleep 4321\n", follower.stderr.readline())
        assert driver.run("cancel", job).returncode == 0
        assert "cancelled" in follower.stdout.read()
    assert driver.collect("attach", job).expect(1).record["status"] == "cancelled"


@pytest.mark.parametrize("options", [(), ("--timestamps",)])
def test_following_a_log_ends_with_its_reader(driver, tmp_path, options):
    job = driver.detach(write_recipe(tmp_path / "r", "build() { while echo more; do sleep 0.1; done; }"))
    with driver.start("log", "-f", *options, job) as follower:
        follower.stdout.readline()
        follower.stdout.close()
        assert follower.wait(300) == -signal.SIGPIPE
    assert [record["status"] for record in json.loads(driver.run("jobs", "--json").stdout)["jobs"]] == ["running"]


def test_a_build_is_collected_though_nobody_reads_its_log(driver, tmp_path):
    recipe = write_recipe(tmp_path / "r")
    with driver.start("build", "-p", NATIVE, recipe) as build:
        build.stdout.close()
        assert "cannot write to standard output\n" in build.stderr.read()
    assert len(list(recipe.glob("sample-*.pkg.tar.*"))) == 1


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_a_terminal_gets_progress_and_colour(driver, lapras, tmp_path, no_colour):
    recipe = write_recipe(tmp_path / "r", "pkgver=-", files={"new": os.urandom(1_000_000)})
    terminal, inner = pty.openpty()
    process = driver.know(lapras).start("build", "-p", NATIVE, "-H", "lapras", recipe, stdout=inner, stderr=inner, env={"TERM": "xterm", "NO_COLOR": no_colour})
    os.close(inner)
    seen = b""
    with pytest.raises(OSError):
        while True:
            seen += os.read(terminal, 65536)
    assert process.wait() == 2
    assert re.search(rb"\[#* *\] .*/1.0\S*MB sending ", seen)
    assert bool(re.search(rb"\033\[[0-9;]*m", seen)) == (not no_colour)


def test_an_unreachable_host(driver, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        driver.ssh_config.write_text(f"Host gone\n HostName 127.0.0.1\n Port {closed.getsockname()[1]}\n")
        result = driver.build(write_recipe(tmp_path), "-H", "gone").expect(3)
    assert "cannot reach gone" in result.stderr and "Connection refused" in result.stderr


def test_a_host_without_the_agent(driver, lapras, tmp_path):
    result = driver.know(lapras).build(write_recipe(tmp_path), "-H", "lapras", "--agent-path", "no-pkgferry").expect(3)
    assert "no pkgferry agent runs on lapras" in result.stderr and "--agent-path" in result.stderr


@pytest.mark.skipif(not IS_ROOT, reason="only root can make a user without subordinate ids")
def test_a_host_without_subordinate_ids(driver, tmp_path):
    with SshHost("bare", cache="own", subordinate=False) as host:
        result = driver.know(host).build(write_recipe(tmp_path), "-H", "bare").expect(3)
    assert "/etc/subuid" in result.stderr and "usermod --add-subuids" in result.stderr


def test_hsakmt_roct_for_riscv64(driver, lapras, tmp_path):
    sources = shared("sources")
    recipe = CHECKOUT / "examples/rocm/hsakmt-roct"
    result = driver.know(lapras).build(recipe, "-H", "lapras", profile="debian-riscv64", env={"SRCDEST": sources}).expect()
    assert "neither the package nor its dependencies" not in result.log
    (tmp_path / "db").mkdir()
    (tmp_path / "pacman.conf").write_text("[options]\nArchitecture = riscv64\nSigLevel = Never\n")
    as_root = [] if IS_ROOT else ["unshare", "--map-root-user"]
    places = ["--root", tmp_path, "--dbpath", tmp_path / "db", "--config", tmp_path / "pacman.conf", "--logfile", "/dev/null"]
    subprocess.run([*as_root, "pacman", *places, "--cachedir", tmp_path, "-Udd", "--noconfirm", result.packages[0]], check=True)
    assert (tmp_path / "opt/rocm/lib/libhsakmt.so").read_bytes()[18:20] == RISCV
