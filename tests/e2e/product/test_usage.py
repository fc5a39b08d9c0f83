"""Input that is refused before any job starts."""

import json

import pytest
from support.machines import NATIVE, write_recipe


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["-p", "nonesuch"], "unknown profile 'nonesuch'"),
        (["-a", "vax"], "no profile is the default for the architecture 'vax'"),
        (["-p", "debian-riscv64", "-a", "x86_64"], "is for riscv64, not for x86_64"),
        (["-p", NATIVE, "--network", "maybe"], "--network cannot be 'maybe'"),
        (["-p", NATIVE, "--timeout", "soon"], "--timeout cannot be 'soon'"),
        (["-p", NATIVE, "-l", "../x"], "--copy cannot be"),
        (["-p", NATIVE, "--ports", "nowhere"], "there is no folder nowhere"),
        (["-p", NATIVE, "-I", "nowhere.pkg.tar.zst"], "cannot read nowhere.pkg.tar.zst"),
        (["-p", NATIVE, "-d", "/a:relative"], "cannot bind"),
        (["-p", NATIVE, "--frobnicate"], "Unknown option --frobnicate"),
        (["-p", NATIVE, "--", "-fs"], "makepkg's -s cannot be used"),
        (["-p", NATIVE, "--", "-i"], "makepkg's -i cannot be used"),
        (["-p", NATIVE, "--", "-p", "other"], "makepkg's -p cannot be used"),
        (["-p", NATIVE, "--", "-o"], "makepkg's -o cannot be used"),
        (["-p", NATIVE, "--", "--noextr"], "makepkg's --noextract cannot be used"),
    ],
)
def test_wrong_options(driver, tmp_path, arguments, message):
    run = driver.run("build", "--json", *arguments, cwd=write_recipe(tmp_path))
    assert run.returncode == 2 and message in run.stderr
    assert message in json.loads(run.stdout)["error"]["message"]
    assert [path.name for path in tmp_path.iterdir()] == ["PKGBUILD"]


@pytest.mark.parametrize(
    "content, message",
    [(None, "there is no PKGBUILD"), (b"pkgname=a\r\n", "CRLF"), (b"\xef\xbb\xbfpkgname=a\n", "byte-order mark")],
)
def test_unreadable_recipes(driver, tmp_path, content, message):
    if content:
        (tmp_path / "PKGBUILD").write_bytes(content)
    run = driver.run("build", "-p", NATIVE, tmp_path)
    assert run.returncode == 2 and message in run.stderr and len(run.stderr.splitlines()) == 2


def test_an_unknown_key_in_a_profile_is_named_with_its_line(driver, tmp_path):
    (tmp_path / "profile.conf").write_text(f"[profile]\nExtends = {NATIVE}\nNetwrok = on\n")
    run = driver.run("build", "-p", tmp_path, write_recipe(tmp_path / "r"))
    assert run.returncode == 2 and "profile.conf:3: unknown key 'Netwrok'" in run.stderr


@pytest.mark.parametrize("command", ["attach", "log", "cancel", "shell"])
@pytest.mark.parametrize("job, message", [("../x", "is not a job's id"), ("20200101-000000-abcdef", "there is no job")])
def test_unknown_jobs(driver, tmp_path, command, job, message):
    run = driver.run(command, job, cwd=tmp_path)
    assert run.returncode == 2 and message in run.stderr
    assert not list(tmp_path.iterdir())
