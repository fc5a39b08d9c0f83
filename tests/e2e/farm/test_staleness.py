"""What makes a build in a local repository stale, and what does not."""

import json
import os
import shutil
import subprocess

import pytest
from support.farms import built, pacman_lists, states
from support.machines import NATIVE, package_file, write_recipe
from support.packages import write_package

MACHINE = os.uname().machine


def content(farm, name, version="1-1"):
    return package_file(farm.repo / f"{name}-{version}-{MACHINE}.pkg.tar.zst", f"usr/share/{name}").decode().split()


def test_only_what_the_job_used_counts(farm, tmp_path):
    sources = tmp_path / "sources"
    sources.mkdir()
    (sources / "snapshot").write_text("one")
    farm.driver.environment["SRCDEST"] = str(sources)
    body = """source=(snapshot listed); sha256sums=(SKIP SKIP); install=$pkgname.install
        source ./variables
        package() { cat "$startdir"/pieces/* "$startdir"/un"named" >"$pkgdir/all"; }"""
    used = ["listed", "sample.install", "variables", "pieces/a", "unnamed"]
    unused = ["README.md", "notes/old.patch", ".nvchecker.toml"]
    recipe = write_recipe(farm.recipes.folder / "sample", body, files=dict.fromkeys(used + unused, "# one\n"))
    assert farm.reasons() == {"sample": "no repository has this version"}
    farm.build().expect()

    for name in [*unused, "LICENSE", "notes/new"]:
        (recipe / name).write_text("# two\n")
    (recipe / "pkgferry.conf").write_text("[port]\nMemory = 1G\nTwins = off\n")
    farm.driver.environment["PACKAGER"] = "Another <another@example.org>"
    assert farm.reasons("--namcap", "--timeout=1h", "--gpu-test-timeout=5m", "--network=off", "--", "--log") == {}

    for name in used:
        (recipe / name).write_text("# two\n")
        assert farm.reasons() == {"sample": f"{name} has changed"}
        (recipe / name).write_text("# one\n")
    (recipe / "pieces/b").write_text("")
    assert farm.reasons() == {"sample": "pieces/b is new"}
    (recipe / "pieces/b").unlink()
    assert farm.reasons("--network=on") == {"sample": "the option Network has changed"}
    assert "--require-gpu" in farm.reasons("--require-gpu")["sample"]
    (sources / "snapshot").write_text("two")
    assert farm.reasons() == {"sample": "snapshot in $SRCDEST has changed"}
    assert "sample 1-1: snapshot in" in farm.driver.run("plan", "-p", NATIVE, *farm.options, recipe).stdout


def test_a_dependency_that_another_driver_published_meanwhile(farm):
    lib = farm.recipes.add("lib", content="old")
    gate = farm.recipes.add_gated("app", "depends=(lib)", uses=["lib"])
    with farm.start(*gate.bind) as first:
        gate.wait_until_reached()
        farm.recipes.add("lib", content="new")
        farm.driver.build(lib, *farm.options, *gate.bind).expect()
        gate.open()
        assert first.communicate() and first.returncode == 0
    assert farm.reasons(*gate.bind) == {"app": "it was not built against the repository's lib"}
    farm.build(*gate.bind).expect()
    assert content(farm, "app") == ["new", "app"]


def test_a_split_package_that_vanishes(farm):
    write_recipe(farm.recipes.folder / "lib", "pkgname=(lib extra); package_lib() { :; }; package_extra() { :; }")
    farm.recipes.add("app", "depends=(extra)")
    farm.build().expect()
    farm.recipes.add("lib")
    for _ in "the run that drops it", "a later one":
        result = farm.build().expect(1)
        assert states(result)["app"] == "blocked" and "extra, needed by app" in result.stderr
    assert pacman_lists(farm.repo) == ["app 1-1", "lib 1-1"]


def test_recipes_that_need_each_other_come_to_rest(farm):
    farm.recipes.add("hen")
    farm.recipes.add("egg", "makedepends=(hen)")
    farm.build().expect()
    farm.recipes.add("hen", "makedepends=(egg)")
    assert farm.reasons() == {"hen": "PKGBUILD has changed", "egg": "it installs hen, which is to be built"}
    farm.detach_until_done()
    assert farm.reasons() == {}


def test_a_detached_rebuild_lands(farm, tmp_path):
    (tmp_path / "news").mkdir()
    (tmp_path / "news/lib").write_text("old\n")
    farm.options += ("-D", f"{tmp_path}/news:/news")
    farm.recipes.add("lib", 'package() { install -Dm644 /news/lib "$pkgdir/usr/share/lib"; }')
    farm.recipes.add("app", "depends=(lib)", uses=["lib"])
    farm.build().expect()
    (tmp_path / "news/lib").write_text("new\n")
    assert [record["name"] for record in farm.detach_until_done("--rebuild")] == ["lib", "app"]
    assert content(farm, "app") == ["new", "app"] and farm.reasons() == {}

    (tmp_path / "news/lib").write_text("newer\n")
    farm.build("--rebuild", "--detach").expect()
    assert built(farm.build().expect()) == ["app", "lib"], "a plain run finishes it"
    (farm.repo / f"lib-1-1-{MACHINE}.pkg.tar.zst").unlink()
    farm.build().expect()
    assert content(farm, "lib") == ["newer"], "no job from before the rebuild is taken up"


def test_a_run_without_a_repository_delivers_what_an_earlier_one_built(farm):
    farm.recipes.add("good")
    farm.recipes.add("mended", "build() { false; }")
    farm.driver.build(farm.recipes.folder).expect(1)
    farm.recipes.add("mended")
    result = farm.driver.build(farm.recipes.folder).expect()
    assert built(result) == ["mended"]
    assert sorted(path.name.split("-")[0] for path in result.output.glob("*.zst")) == ["good", "mended"]


@pytest.mark.parametrize("has_records", [True, False])
def test_notes_of_format_1_rebuild_nothing(farm, has_records):
    recipe = farm.recipes.add("lib")
    farm.recipes.add("app", "depends=(lib)")
    output = farm.build().expect().output
    path = farm.repo / "pkgferry-repo.json"
    notes = json.loads(path.read_text())
    for build in notes["builds"].values():
        del build["used"], build["unchanged"]
        build["inputs"] = "0" * 64
    path.write_text(json.dumps({**notes, "format": 1}))
    if not has_records:
        shutil.rmtree(output)
    (recipe / ".nvchecker.toml").write_text("[lib]\n")
    assert farm.reasons() == {}

    farm.recipes.add("lib", content="changed")
    os.utime(recipe / "PKGBUILD", (2**32, 2**32))
    assert farm.reasons()["lib"] == "PKGBUILD has changed"
    farm.recipes.add("lib")
    assert built(farm.build().expect()) == []
    assert all("used" in build for build in json.loads(path.read_text())["builds"].values())


def test_a_corrupt_package_is_named_and_built_again_where_its_recipe_is_at_hand(farm, tmp_path):
    farm.repo.mkdir()
    package = write_package(farm.repo, "low", files={"usr/share/low": str(tmp_path)})
    subprocess.run(["repo-add", "--quiet", farm.repo / "port.db.tar.gz", package], check=True)
    package.write_bytes(package.read_bytes()[:100])
    farm.recipes.add("high", "depends=(low)", uses=["low"])
    result = farm.build()
    assert not built(result) and f"{package} is corrupt" in result.text and "othing provides" not in result.text

    farm.recipes.add("low")
    assert farm.reasons()["low"] == "its package in the repository is corrupt"
    assert built(farm.build().expect()) == ["high", "low"]
    package = farm.repo / f"low-1-1-{MACHINE}.pkg.tar.zst"
    package.write_bytes(b"")
    assert "low" in built(farm.build().expect()) and content(farm, "low") == ["low"]
