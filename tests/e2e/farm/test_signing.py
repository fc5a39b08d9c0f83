"""A signed package is a published one."""

import os

import pytest
from support.farms import built, pacman_lists
from support.machines import NATIVE, package_file, write_recipe
from support.signer import Signer

MACHINE = os.uname().machine


@pytest.fixture
def signer(farm):
    with Signer() as signer:
        farm.driver.environment["GNUPGHOME"] = str(signer.home)
        yield signer


def signed_files(folder, signer):
    """The bytes of each package there, which must have a good signature."""
    for package in folder.glob("*.zst"):
        signer.gpg("--verify", f"{package}.sig", package)
    return {package.name.removesuffix(f"-{MACHINE}.pkg.tar.zst"): package.read_bytes() for package in folder.glob("*.zst")}


def test_a_rebuild_gets_the_next_suffix(farm, signer):
    split = """pkgname=(app app-data); makedepends=(lib); _needs=("app-data=$pkgver-$pkgrel"); provides=("program=$pkgver-$pkgrel")
        package_app() { depends=("${_needs[@]}"); }; package_app-data() { provides=(); }"""
    farm.recipes.add("lib")
    recipe = write_recipe(farm.recipes.folder / "app", split)
    text = (recipe / "PKGBUILD").read_text()
    farm.build().expect()
    assert built(farm.build("--sign").expect()) == [], "what is there is signed, and not built again"
    first = signed_files(farm.repo, signer)
    assert pacman_lists(farm.repo, signer) == ["app 1-1", "app-data 1-1", "lib 1-1"]

    farm.recipes.add("lib", "pkgver=2")
    refused = farm.build().expect(2)
    assert "Give --sign" in refused.stderr and signed_files(farm.repo, signer) == first
    second = farm.build("--sign").expect()
    assert pacman_lists(farm.repo, signer) == ["app 1-1.1", "app-data 1-1.1", "lib 2-1"]
    info = package_file(farm.repo / f"app-1-1.1-{MACHINE}.pkg.tar.zst", ".PKGINFO").decode()
    assert "depend = app-data=1-1.1\n" in info and "provides = program=1-1.1\n" in info
    assert (recipe / "PKGBUILD").read_text() == text and farm.reasons() == {}

    farm.detach_until_done("--sign", "--rebuild")
    assert pacman_lists(farm.repo, signer) == ["app 1-1.2", "app-data 1-1.2", "lib 2-1.1"]
    assert first.items() < signed_files(farm.repo, signer).items()
    replay = farm.driver.collect("replay", next(second.output.glob("app-*.ferry.json"))).expect()
    assert sorted(path.read_bytes() for path in replay.packages) == sorted(
        path.read_bytes() for path in farm.repo.glob("app*-1.1-*.zst"))


def test_an_older_build_does_not_displace_it(farm, signer):
    farm.recipes.add("lib", "pkgver=2")
    farm.build("--sign").expect()
    farm.recipes.add("lib")
    assert "the older 1-1 does not take its place" in farm.build("--sign").expect(2).stderr
    assert pacman_lists(farm.repo, signer) == ["lib 2-1"]


def test_a_second_build_for_check_and_a_version_from_pkgver(farm, signer):
    farm.recipes.add("lib", "epoch=1; pkgver() { echo 7; }; checkdepends=(tool); check() { :; }")
    farm.recipes.add("tool", "depends=(lib)")
    farm.build("--sign").expect()
    assert pacman_lists(farm.repo, signer) == ["lib 1:7-1.1", "tool 1-1"] and farm.reasons() == {}


def test_a_resumed_build_and_a_single_one_spare_it_too(farm, signer):
    recipe = farm.recipes.add("lib")
    farm.build("--sign").expect()
    first = signed_files(farm.repo, signer)
    farm.recipes.add("lib", "build() { false; }")
    resume = ("--resume", farm.build("--sign").expect(1).record["job"], "--add-resumed", *farm.options)
    farm.recipes.add("lib", content="mended")
    assert "Give --sign" in farm.driver.collect("build", *resume).expect(2).stderr
    farm.driver.collect("build", *resume, "--sign").expect()
    assert pacman_lists(farm.repo, signer) == ["lib 1-1.1"]

    assert farm.driver.run("build", "--sign", "-p", NATIVE, "-o", farm.repo, recipe).returncode == 0
    files = signed_files(farm.repo, signer)
    assert sorted(files) == ["lib-1-1", "lib-1-1.1", "lib-1-1.2"] and first.items() < files.items()


def test_the_output_folder_keeps_what_is_good_or_signed(farm, signer, tmp_path):
    output = tmp_path / "out"
    package = output / f"lib-1-1-{MACHINE}.pkg.tar.zst"

    def build(*args):
        return farm.driver.run("build", "-p", NATIVE, "-o", output, *args)

    recipe = farm.recipes.add("lib", content="signed")
    assert build(recipe, "--sign").returncode == 0
    good = signed_files(output, signer)

    farm.recipes.add("lib", content="rejected")
    assert build(recipe, "--require-gpu").returncode == 1
    farm.recipes.add("lib", "build() { false; }")
    failed = farm.driver.build(recipe).expect(1).record["job"]
    farm.recipes.add("lib", content="resumed")
    assert build("--resume", failed).returncode == 0
    assert signed_files(output, signer) == good
    assert sorted(package_file(path, "usr/share/lib") for path in output.glob("lib-*/*.zst")) == [b"rejected\n", b"resumed\n"]
    for record in output.glob("*.ferry.json"):
        assert farm.driver.run("verify", record).returncode == 0

    farm.recipes.add("lib", content="unsigned")
    assert build(recipe).returncode == 0
    assert package_file(package, "usr/share/lib") == b"unsigned\n" and not list(output.glob("*.sig"))
    assert signed_files(next(output.glob("lib-*/replaced")), signer) == good
