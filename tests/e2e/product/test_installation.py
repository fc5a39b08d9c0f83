"""Installed copies of pkgferry. They reuse the program that is under test, to save compiling it again."""

import shutil
import subprocess

import pytest
from support import BUILD, CHECKOUT, PLAIN_PKGFERRY
from support.machines import NATIVE, write_recipe


def make(folder, *arguments):
    subprocess.run(["make", "-s", "-C", folder, *arguments], check=True)


@pytest.fixture
def clone(tmp_path):
    if not (CHECKOUT / ".git").exists():
        pytest.skip("this is not a git checkout")
    folder = tmp_path / "clone"
    subprocess.run(["git", "clone", "-q", "--depth=1", f"file://{CHECKOUT}", folder], check=True)
    (folder / "build").mkdir()
    shutil.copy(PLAIN_PKGFERRY, folder / "build")
    return folder


def assert_it_builds(program, driver, tmp_path):
    recipe = write_recipe(tmp_path / "r", "build() { echo 'a.c:1:10: fatal error: immintrin.h: No such file or directory'; [[ $MAKEFLAGS == -j1 ]]; }")
    for flags, status, text in (("-j1", 0, "Built sample"), ("-j2", 1, "x86-only-header")):
        environment = {**driver.environment, "MAKEFLAGS": flags}
        run = subprocess.run([program, "build", "-p", NATIVE, recipe], env=environment, capture_output=True, text=True, check=False)
        assert run.returncode == status and text in run.stderr, run.stderr


def test_installed_from_a_clone_that_is_then_deleted(driver, clone, tmp_path):
    places = [f"DESTDIR={tmp_path}/staged root", "PREFIX=/opt/ferry"]
    make(clone, "install", "-o", "build/pkgferry", *places)
    shutil.rmtree(clone)
    prefix = tmp_path / "staged root/opt/ferry"
    assert {page.name for page in prefix.glob("share/man/man?/*")} == {"pkgferry.1", "pkgferry.conf.5", "pkgferry-formats.5"}
    assert_it_builds(prefix / "bin/pkgferry", driver, tmp_path)
    make(CHECKOUT, "uninstall", f"BUILD={BUILD}", *places)
    assert not [path for path in prefix.rglob("*") if path.is_file()]


@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="this is not Debian")
def test_installed_from_the_debian_package(driver, clone, tmp_path):
    make(clone, "deb", "-o", "build/pkgferry")
    (package,) = clone.glob("build/dist/*.deb")
    assert "libalpm" in subprocess.check_output(["dpkg-deb", "--field", package, "Depends"], text=True)
    subprocess.run(["apt-get", "install", "--simulate", package], check=True, capture_output=True)
    subprocess.run(["dpkg-deb", "--extract", package, tmp_path / "root"], check=True)
    shutil.rmtree(clone)
    assert_it_builds(tmp_path / "root/usr/bin/pkgferry", driver, tmp_path)


def test_dist_matches_its_pkgbuild(clone):
    make(clone, "dist")
    (tarball,) = clone.glob("build/dist/*.tar.gz")
    checksum = subprocess.check_output(["sha256sum", tarball], text=True).split()[0]
    assert f"sha256sums=({checksum})" in (clone / "build/dist/PKGBUILD").read_text()
    assert tarball.name.replace(".tar.gz", "/Makefile") in subprocess.check_output(["tar", "-tf", tarball], text=True).split()
