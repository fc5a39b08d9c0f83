"""A build that drops a soname has those rebuilt that need it."""

import json
import os
import shutil
import subprocess

import pytest
from support.farms import built, pacman_lists
from support.machines import NATIVE, write_recipe
from support.packages import write_package, write_profile
from support.repositories import library, program
from support.signer import Signer

MACHINE = os.uname().machine


@pytest.fixture
def signer(farm):
    with Signer() as signer:
        farm.driver.environment["GNUPGHOME"] = str(signer.home)
        yield signer


def add_library(farm, release):
    """It brings a program that is linked against it, for others to copy in place of compiling one."""
    soname = f"libown.so.{release}"
    body = f"""pkgver={release}; options+=(!strip); source=(library linked); sha256sums=(SKIP SKIP)
        package() {{ install -Dm755 library "$pkgdir/usr/lib/{soname}"; install -Dm755 linked "$pkgdir/usr/share/linked"; }}"""
    write_recipe(farm.recipes.folder / "lib", body, "lib", {"library": library(soname), "linked": program(soname)})


def add_by_hand(farm, name, soname):
    package = write_package(farm.repo, name, files={f"usr/bin/{name}": program(soname)}, arch=MACHINE, depend=["lib"])
    subprocess.run(["repo-add", "--quiet", farm.repo / "port.db.tar.gz", package], check=True, capture_output=True)


def add_user(farm, name):
    farm.recipes.add(name, f'depends=(lib); package() {{ install -Dm755 /usr/share/linked "$pkgdir/usr/bin/{name}"; }}')


def repo(farm, *args, status=0):
    run = farm.driver.run("repo", *args, "--json")
    assert run.returncode == status, run.stdout + run.stderr
    return json.loads(run.stdout)


def test_the_same_run_rebuilds_them(farm, signer):
    add_library(farm, 1)
    blob = """pkgname=(blob-bin); pkgbase=blob; options+=(!strip); source=(linked); sha256sums=(SKIP)
        package_blob-bin() { depends=(lib); install -Dm755 linked "$pkgdir/usr/bin/blob"; }"""
    write_recipe(farm.recipes.folder / "blob", blob, "blob", {"linked": program("libown.so.1")})
    farm.build().expect()
    add_by_hand(farm, "manual", "libown.so.1")
    add_by_hand(farm, "orphan", "libown.so.1")
    (farm.repo / "pkgferry-libraries.jsonl").unlink()  # as 0.1.0 left it
    add_user(farm, "manual")
    farm.recipes.add("tool", "makedepends=(lib manual)")
    add_library(farm, 2)

    result = farm.build("--sign").expect()
    plan = json.loads(result.stdout)["plan"]
    assert plan["dropped_sonames"] == [{"soname": "libown.so.1", "pkgbase": "lib", "needed_by": ["blob-bin", "manual", "orphan"]}]
    assert "lib no longer has libown.so.1, which is needed by blob-bin, manual, orphan" in result.stderr
    order = [step["pkgbase"] for step in plan["steps"]]
    assert sorted(order) == built(result) == ["blob", "lib", "manual", "tool"] and plan["held"] == []
    assert order.index("manual") in plan["steps"][order.index("tool")]["after"]
    assert pacman_lists(farm.repo, signer) == ["blob-bin 1-1.1", "lib 2-1", "manual 1-1.1", "orphan 1-1", "tool 1-1"]

    repo(farm, "prune", farm.repo)
    later = farm.plan()
    assert later["steps"] == [], "a rebuild that did not help is not repeated"
    assert later["dropped_sonames"][0]["needed_by"] == ["blob-bin", "orphan"]
    report = repo(farm, "check", "-p", NATIVE, farm.repo, status=1)
    assert [(item["package"], item["name"]) for item in report["problems"]] == [("blob-bin", "libown.so.1"), ("orphan", "libown.so.1")]
    assert {item["package"] for item in report["notes"] if item["kind"] == "stage0"} == {"blob-bin", "lib", "manual", "tool"}


def test_timed_runs_rebuild_what_is_published(farm, signer, tmp_path):
    public = tmp_path / "public"
    add_library(farm, 1)
    farm.build().expect()
    add_by_hand(farm, "manual", "libown.so.1")
    add_user(farm, "manual")
    repo(farm, "publish", "--sign", farm.repo, public)
    assert pacman_lists(farm.repo) == [] and farm.reasons() == {}

    add_library(farm, 2)
    assert [record["name"] for record in farm.detach_until_done()] == ["lib", "manual"]
    assert {item["package"] for item in repo(farm, "publish", "--sign", farm.repo, public)["notes"]} == {"lib", "manual"}
    assert pacman_lists(public, signer) == ["lib 2-1", "manual 1-1.1"] and farm.reasons() == {}
    shutil.rmtree(public)
    assert farm.reasons().keys() == {"lib", "manual"}


def test_stage_0_provides_libraries(driver, tmp_path):
    package = write_package(tmp_path, "zip", files={"usr/bin/zip": program("libz.so.1", "libz.so.9")}, depend=["zlib", "no-such-thing"])
    assert driver.run("repo", "add", tmp_path / "own", package).returncode == 0
    report = json.loads(driver.run("repo", "check", "--json", "-p", NATIVE, tmp_path / "own").stdout)
    assert [item["name"] for item in report["problems"]] == ["no-such-thing", "libz.so.9"]


def test_the_soname_may_have_come_from_the_profile(farm, tmp_path):
    write_package(tmp_path / "core", "lib", provides=["libown.so=1-64"])
    profile = write_profile(tmp_path / "profile", tmp_path / "core")
    add_by_hand(farm, "manual", "libown.so.1")
    add_user(farm, "manual")
    assert farm.reasons("-p", profile) == {}
    repo(farm, "add", farm.repo, write_package(tmp_path, "lib", "2-1", {"usr/lib/libown.so.2": library("libown.so.2")}))
    assert farm.reasons("-p", profile) == {"manual": "it needs libown.so.1, which the repository no longer has"}
