"""Dependencies, layers and copies."""

import os
import uuid

import pytest
from support.machines import wait_for, write_recipe
from support.packages import write_package, write_profile

HOOK = """[Trigger]
Operation = Install
Type = Path
Target = usr/share/watched/*
[Action]
When = PostTransaction
Exec = /bin/sh -c 'cat >> /usr/share/hook-saw'
NeedsTargets
"""


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    repository = tmp_path_factory.mktemp("repository")
    mark = uuid.uuid4().hex

    def package(name, *args, **fields):
        write_package(repository, name, *args, **fields)

    package("blas-a", provides=["blas=3"], conflict=["blas"])
    package("blas-b", provides=["blas=3"], conflict=["blas"])
    package("solver", "2.1-1", depend=["blas>=3"])
    package("hen", depend=["egg"])
    package("egg", depend=["hen", "zlib"])
    package("tester")
    package("broken", depend=["nowhere>=2"])
    package("faulty", files={"usr/share/mark": mark}, install="post_install() { echo no good; false; }")
    package("watcher", files={"usr/share/libalpm/hooks/watch.hook": HOOK})
    package("scripted", files={"usr/share/watched/small": mark}, install='post_install() { [[ $1 ]] && echo "$1 $(id -u)" > /usr/share/script-ran; }')
    # A size, as the database states it, that earns a layer of its own.
    package("heavy", files={"usr/share/watched/large": mark}, size=[2**30], install="post_install() { cat /usr/share/watched/large > /usr/share/heavy-ran; }")
    package("foreign", arch="s390x")
    package("needs-foreign", depend=["foreign"])
    return write_profile(tmp_path_factory.mktemp("profiles") / "own", repository)


def versions(result):
    return {package["name"]: package["version"] for package in result.record["installed"]}


def test_dependencies_are_resolved_and_installed_in_full(driver, profile, tmp_path):
    body = """depends=('solver>=2' blas-b hen); makedepends=(scripted watcher heavy given); checkdepends=(tester)
build() { cat /usr/share/script-ran; sort /usr/share/hook-saw; cmp /usr/share/{heavy-ran,watched/large}; pacman -Qo /usr/share/watched/large; }"""
    given = write_package(tmp_path, "given-by-hand", provides=["given"], depend=["tester", "which"])
    newer = write_package(tmp_path, "solver", "3-1", depend=["blas"])
    first = driver.build(write_recipe(tmp_path / "a", body), "-I", given, "-I", newer, profile=profile).expect()
    found = versions(first)
    assert found["solver"] == "3-1" and "blas-a" not in found
    assert {"blas-b", "hen", "egg", "tester", "given-by-hand"} <= found.keys()
    assert "1-1 0\nusr/share/watched/\n" in first.log
    assert "usr/share/watched/large\nusr/share/watched/small\n" in first.log
    assert "is owned by heavy 1-1" in first.log
    assert "Unpacking heavy" in first.log

    body = "depends=(heavy solver); checkdepends=(tester)\nbuild() { cmp /usr/share/{heavy-ran,watched/large}; [[ ! -e /usr/share/script-ran ]]; }"
    second = driver.build(write_recipe(tmp_path / "b", body), "--nocheck", profile=profile).expect()
    assert "Unpacking" not in second.log
    assert "tester" not in versions(second) and "blas-a" in versions(second)
    assert len(set(first.record["layers"]) ^ set(second.record["layers"])) == 2

    third = driver.build(tmp_path / "b", "--nocheck", profile=profile).expect()
    assert "into layer" not in third.log and "Reading the recipe" not in third.log


@pytest.mark.parametrize(
    "depends, message",
    [
        ("no-such-thing other-thing", "nothing provides no-such-thing, other-thing"),
        ("'solver>=3'", "nothing provides solver>=3 (there is only solver 2.1-1)"),
        ("broken", "nothing provides nowhere>=2, which broken needs"),
        ("blas-a blas-b", "conflicts with blas-"),
        ("needs-foreign", "is for s390x"),
    ],
)
def test_impossible_roots_are_explained(driver, profile, tmp_path, depends, message):
    result = driver.build(write_recipe(tmp_path / "r", f"depends=({depends})"), profile=profile).expect(1)
    assert message in result.record["error"]["message"]
    assert "\n" in result.record["error"]["message"], "no next step"
    assert result.record["stage"] == "root"


def test_a_failed_scriptlet_leaves_no_layer(driver, profile, tmp_path):
    recipe = write_recipe(tmp_path / "r", "depends=(faulty)")
    for _ in range(2):
        result = driver.build(recipe, profile=profile).expect(1)
        assert "no good" in result.log and "cannot install the package faulty" in result.log


def test_a_package_replaces_one_of_the_base(driver, tmp_path):
    other = write_package(tmp_path, "other-patch", files={"usr/bin/patch": "#!/bin/sh\necho the other patch\n"}, provides=["patch"], conflict=["patch"])
    result = driver.build(write_recipe(tmp_path / "r", "build() { patch; pacman -Qq patch; }"), "-I", other).expect()
    assert "the other patch\nother-patch\n" in result.log
    assert "patch" not in versions(result)


def test_builds_run_side_by_side_and_a_waiter_names_the_holder(driver, tmp_path):
    gate = tmp_path / "gate"
    gate.mkdir()
    os.chmod(gate, 0o755)
    copy = f"copy-{uuid.uuid4().hex[:8]}"
    recipe = write_recipe(tmp_path / "r", "build() { echo at the gate; until [[ -e /gate/open ]]; do sleep 0.1; done; }")
    holder = driver.detach(recipe, "-l", copy, "-D", f"{gate}:/gate")
    driver.wait_for_log(holder, "at the gate")
    beside = driver.detach(recipe, "-D", f"{gate}:/gate")
    waiter = driver.detach(recipe, "-l", copy, "-D", f"{gate}:/gate")
    driver.wait_for_log(beside, "at the gate")
    driver.wait_for_log(waiter, f"Waiting for the chroot copy [{copy}], held by job {holder}")
    (gate / "open").touch()
    for job in (holder, beside, waiter):
        driver.collect("attach", job).expect()
    wait_for(lambda: not driver.work_folder(holder).exists(), "a good build's tree to go")
