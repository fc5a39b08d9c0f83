"""Dependencies, layers and copies."""

import os
import subprocess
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
    package("killed", install="post_install() { echo no good; kill -9 $$; }")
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


def test_a_failed_scriptlet_is_a_warning_and_a_killed_one_leaves_no_layer(driver, profile, tmp_path):
    result = driver.build(write_recipe(tmp_path / "r", "depends=(faulty)"), profile=profile).expect()
    assert "WARNING: the package faulty" in result.log
    recipe = write_recipe(tmp_path / "r", "depends=(killed)")
    for _ in range(2):
        result = driver.build(recipe, profile=profile).expect(1)
        assert "no good" in result.log and "cannot install the package killed" in result.log


@pytest.mark.parametrize(
    "command, is_kept",
    [("kill -9 $$", False), ("sh -c 'kill -TERM $$'; exit $?", False), ("sh -c 'kill -9 $$'; true", False), ("exit 1", True)],
)
def test_a_killed_hook_leaves_no_layer(driver, tmp_path, command, is_kept):
    hook = HOOK.replace("/bin/sh -c 'cat >> /usr/share/hook-saw'", "/usr/share/watched/script")
    files = {"usr/share/libalpm/hooks/watch.hook": hook, "usr/share/watched/script": f"#!/bin/bash\n{command}\n# {uuid.uuid4()}\n"}
    arguments = write_recipe(tmp_path / "r"), "-I", write_package(tmp_path, "hooked", files=files)
    first, second = (driver.build(*arguments).expect(0 if is_kept else 1) for _ in range(2))
    assert "the hook watch.hook: " + ("command failed" if is_kept else "one of its programs was killed") in first.log
    assert ("Installing 1 packages" in second.log) != is_kept


HEAVY = {"size": [2**30]}


@pytest.mark.parametrize(
    "files, others, message",
    [
        ({"opt/a": "1"}, [({"opt/a": "2"}, HEAVY)], "/opt/a is in both"),
        ({"opt/a": "1"}, [({"opt/a/b": "2"}, HEAVY)], "/opt/a is in both"),
        ({"opt/a": "1"}, [({"opt/a": "2"}, {"backup": ["opt/a"]})], "/opt/a is in both one and other"),
        ({"usr/bin/make": "1"}, [], "/usr/bin/make is in both one and make"),
        ({"bin/tool": "1"}, [], "/bin is in both one and"),
        ({"etc/ld.so.cache": "1"}, [], "/etc/ld.so.cache is in both one and the root"),
    ],
)
def test_heavy_packages_are_checked_for_conflicts(driver, tmp_path, files, others, message):
    packages = [write_package(tmp_path, "one", files=files, **HEAVY)]
    packages += [write_package(tmp_path, "other", files=theirs, **fields) for theirs, fields in others]
    result = driver.build(write_recipe(tmp_path / "r"), *(word for path in packages for word in ("-I", path))).expect(1)
    assert message in result.record["error"]["message"]


def test_own_packages_win_in_the_base_and_below_debians(driver, tmp_path):
    repository = tmp_path / "repo"
    own = [
        write_package(repository, "m4", "9-1", {"usr/bin/m4": "#!/bin/sh\necho own m4\n"}, depend=["which"]),
        write_package(repository, "my-flex", files={"usr/bin/flex": "#!/bin/sh\necho own flex\n"}, provides=["flex"], conflict=["flex"]),
        write_package(repository, "libfmt10", "99-1"),
        write_package(repository, "unused"),
    ]
    subprocess.run(["repo-add", "--quiet", repository / "repo.db.tar.gz", *own], check=True, capture_output=True)
    result = driver.build(write_recipe(tmp_path / "r", "makedepends=(ccache)\nbuild() { m4; flex; }"), "--local-repo", repository).expect()
    assert "own m4\nown flex\n" in result.log
    found = versions(result)
    assert found["libfmt10"] == "99-1" and "which" in found and not {"flex", "unused"} & found.keys()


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
