"""Hosts with talkative logins, a logind that kills, or kernels that lack what pkgferry would rather use."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support import PKGFERRY
from support.boards import Board, check_results, write_dependency
from support.machines import USER, package_file, write_recipe
from support.namespaces import Namespace, require_root, run

RISCV64 = r"\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\xf3\x00"
RISCV64_MASK = r"\xff\xff\xff\xff\xff\xff\xff\x00\xff\xff\xff\xff\xff\xff\xff\xff\xfe\xff\xff\xff"


@pytest.fixture(scope="module")
def shared_board(small_cache):
    with Board() as made:
        yield made


@pytest.fixture
def board(shared_board):
    yield shared_board
    (shared_board.home / ".bashrc").unlink(missing_ok=True)
    for name in ("busctl", "systemd-run"):
        (shared_board.program.parent / name).unlink(missing_ok=True)


def test_login_prints_and_reads(driver, board, tmp_path):
    (board.home / ".bashrc").write_text(
        "head -c 300000 /dev/urandom; yes | head -c 300000 >&2; echo '<<pkgferry agent>> is installed'\n"
        "read -p 'Continue? ' answer; head -c 200 >/dev/null; printf 'no line break'; touch ~/ran\n"
    )
    check_results(driver.collect("build", *board.serve(driver), write_recipe(tmp_path / "r")).expect())
    assert (board.home / "ran").exists()


@pytest.mark.parametrize(
    ("login", "message"),
    [
        ("cat >/dev/null", "does not keep reading its input"),
        ("echo This account is closed >&2; exit 1", "no pkgferry agent runs on board: This account is closed"),
    ],
)
def test_login_never_reaches_the_agent(driver, board, login, message):
    (board.home / ".bashrc").write_text(login)
    board.serve(driver)
    result = driver.run("jobs", "-H", "board", env={"PKGFERRY_LINK_TIMEOUT": 1})
    assert result.returncode == 3 and message in result.stderr


@pytest.mark.parametrize(
    ("answer", "scope", "is_tried", "warns"),
    [
        ("b true\nas 0\nas 0", 'shift 5; exec "$@"', True, True),
        ("b true\nas 0\nas 0", 'case $5 in --property=*) exit 1;; esac; shift 4; exec "$@"', True, True),
        (f'b false\nas 1 "{USER}"\nas 0', "exit 1", True, True),
        (f'b true\nas 0\nas 1 "{USER}"', "exit 1", False, False),
    ],
    ids=["kills", "no policy for scopes", "no user manager", "spares the user"],
)
def test_agent_picks_the_launcher(driver, board, tmp_path, answer, scope, is_tried, warns):
    """busctl and systemd-run are stand-ins: this shows the choice and the command, not that systemd obeys."""
    note = board.home / "systemd-run"
    note.unlink(missing_ok=True)
    for name, script in {"busctl": f"echo '{answer}'", "systemd-run": f'echo "$@" >>{note}; {scope}'}.items():
        (board.program.parent / name).write_text(f"#!/bin/sh\n{script}\n")
        (board.program.parent / name).chmod(0o755)
    result = driver.collect("build", *board.serve(driver), write_recipe(tmp_path / "r")).expect()
    assert note.exists() == is_tried and ("loginctl enable-linger" in result.log) == warns
    assert not is_tried or note.read_text().startswith("--user --scope --quiet --collect --property=OOMPolicy=continue /proc/")


def test_a_job_that_is_killed_as_it_starts_is_lost(driver, board, tmp_path):
    (board.program.parent / "systemd-run").write_text("#!/bin/sh\nkill -KILL $$\n")
    (board.program.parent / "systemd-run").chmod(0o755)
    (driver.config / "pkgferry/hosts.conf").write_text("[board]\nLauncher = systemd\n")
    result = driver.collect("build", *board.serve(driver), write_recipe(tmp_path / "r")).expect(3)
    assert check_results(result).record["status"] == "lost"


def test_host_without_overlay(driver, board, tmp_path):
    (board.home / ".bashrc").write_text("export PKGFERRY_DISABLE=overlay")
    scriptlet = "post_install() { echo fresh >/open; chmod 666 /open; }"
    dependency = write_dependency(tmp_path / "dependency-1-1-any.pkg.tar.gz", {".INSTALL": scriptlet})
    body = """package() { { cat /open; stat -f -c %T /; } >"$pkgdir/seen"; echo spoilt >/open; }"""
    result = driver.collect("build", *board.serve(driver), "-I", dependency, write_recipe(tmp_path / "r", body))
    content, file_system = package_file(result.expect().packages[0], "seen").split()
    assert content == b"fresh" and file_system != b"overlayfs" and result.record["host"]["overlay"] is False
    (layer,) = result.record["layers"]
    assert (board.cache / "pkgferry/layers" / layer / "root/open").read_text() == "fresh\n"


@pytest.fixture
def old_kernel():
    """A user namespace whose own binfmt_misc stands for a host's. The machine's table is never touched."""
    require_root()
    if os.uname().machine == "riscv64":
        pytest.skip("nothing is emulated here")
    outer = Namespace("--user", "--mount")
    for name in ("uid_map", "gid_map"):
        Path(f"/proc/{outer.pid}/{name}").write_text("0 0 4294967295")
    # Before Linux 6.7 this is refused, and from then on it is a new table.
    if subprocess.run([*outer.enter, "mount", "-t", "binfmt_misc", "none", "/proc/sys/fs/binfmt_misc"]).returncode:
        outer.close()
        pytest.skip("a user namespace cannot have a binfmt_misc of its own")
    yield outer
    outer.close()


def test_host_without_private_binfmt(driver, old_kernel, tmp_path):
    recipe = write_recipe(tmp_path / "r", 'options+=(!strip); package() { { uname -m; ls /run/pkgferry; } >"$pkgdir/seen"; }')
    command = [*old_kernel.enter, PKGFERRY, "build", "--json", "-p", "debian-riscv64", recipe]

    def build():
        environment = {**driver.environment, "PKGFERRY_DISABLE": "binfmt"}
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    refused = build()
    assert refused.returncode == 3 and "Have root install qemu-user-static" in refused.stderr

    qemu = os.path.realpath(shutil.which("qemu-riscv64-static"))
    rule = f":riscv64:M::{RISCV64}:{RISCV64_MASK}:{qemu}:PF"
    run(*old_kernel.enter, "tee", "/proc/sys/fs/binfmt_misc/register", input=rule)
    result = build()
    assert result.returncode == 0, result.stderr
    (record,) = json.loads(result.stdout)["jobs"]
    seen = package_file(recipe / record["artifacts"][0]["name"], "seen").split()
    assert seen[0] == b"riscv64" and b"qemu" not in seen
    assert record["host"]["private_binfmt"] is False and record["twins"]["mode"] == "off"
