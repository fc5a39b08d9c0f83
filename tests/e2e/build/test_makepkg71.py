"""Today's makepkg and keyring, as Debian's sid has them."""

import os
import re
import subprocess

import pytest
from support import BUILD
from support.http_server import HttpServer
from support.machines import NATIVE, package_file, write_recipe
from support.repository import Repository
from support.signer import Signer

ARCH = os.uname().machine
# As glibc's: a package that is only for the recipe's own architecture.
SPLIT = """
pkgbase=sample pkgname=(sample lib32-sample sample-data) arch=(s390x) makedepends=(git gdb) options=(debug strip !lto)
source=('code::URL')
md5sums=(SKIP)
prepare() { export PREPARED=yes; }
pkgver() { echo 2; }
build() { echo 'int main(void) { return 0; }' >main.c; gcc $CFLAGS -o main main.c; STEP; }
package_sample() { install -D main "$pkgdir/usr/bin/main"; echo "$PREPARED $(<hooked)" >"$pkgdir/report"; }
package_lib32-sample() { arch=(s390x); false; }
package_sample-data() { arch=(any); cp code/file "$pkgdir"; }
"""


@pytest.fixture
def sid(driver):
    folder = driver.config / "pkgferry/profiles/sid"
    folder.mkdir(parents=True)
    (folder / "profile.conf").write_text(f"[profile]\nExtends = {NATIVE}\n[stage0]\nSuite = sid\n")
    return folder


def test_a_split_package_is_skipped_and_every_wrapper_works(driver, sid, tmp_path):
    hook = driver.config / "pkgferry/hooks/post-build.d/mark"
    hook.parent.mkdir(parents=True)
    hook.write_text("#!/bin/sh\necho hooked >hooked\n")
    hook.chmod(0o755)
    (tmp_path / "www").mkdir()
    with HttpServer(tmp_path / "www") as server:
        repository = Repository(server)
        repository.commit("first")

        def build(step, *args):
            recipe = write_recipe(tmp_path / "r", SPLIT.replace("URL", repository.url).replace("STEP", step))
            return driver.build(recipe, *args, profile=sid)

        failed = build("test -e absent").expect(1)
        assert "could not lock config file" not in failed.log
        assert failed.record["diagnosis"]["command"]["text"] == "test -e absent"
        result = build("true", "--resume", failed.record["job"]).expect()

    versions = {package["name"]: package["version"] for package in result.record["installed"]}
    assert not versions["makepkg"].startswith("7.0")
    assert result.log.count("Skipping the split package lib32-sample") == 1
    packages = {path.name.split("-2-1-")[0]: path for path in result.packages}
    assert set(packages) == {"sample", "sample-data", "sample-debug"} and "-any." in packages["sample-data"].name
    assert package_file(packages["sample"], "report") == b"yes hooked\n"
    assert b".gdb_index" in package_file(packages["sample-debug"], "usr/lib/debug/usr/bin/main.debug")


def test_a_rebuild_gets_a_suffix_and_a_recipe_with_no_package_left_says_so(driver, sid, tmp_path):
    with Signer() as signer:
        keys = {"GNUPGHOME": signer.home, "GPGKEY": signer.name}
        for content, version in ("first", "1-1"), ("second", "1-1.1"):
            recipe = write_recipe(tmp_path / "r", f'arch=(s390x)\npackage() {{ echo {content} >"$pkgdir/file"; }}')
            result = driver.build(recipe, "--sign", "--local-repo", tmp_path / "repo", profile=sid, env=keys).expect()
            assert result.record["artifacts"][0]["name"] == f"sample-{version}-{ARCH}.pkg.tar.zst"
    recipe = write_recipe(tmp_path / "none", "arch=(s390x)\npackage_sample() { arch=(s390x); }\nunset -f package")
    assert "is not available for the" in driver.build(recipe, profile=sid).expect(1).log


def test_archs_keyring_makes_its_packagers_valid(driver, sid, tmp_path):
    body = 'makedepends=(archlinux-keyring)\npackage() { cp -L /usr/share/keyrings/archlinux{.gpg,-*} "$pkgdir"; }'
    (package,) = driver.build(write_recipe(tmp_path / "r", body), profile=sid).expect().packages
    profile = tmp_path / "profile"
    profile.mkdir()
    (profile / "profile.conf").write_text("[profile]\nExtends = arch-riscv64\n")
    for name in "archlinux.gpg", "archlinux-trusted", "archlinux-revoked":
        (profile / name).write_bytes(package_file(package, name))

    gpgdir = subprocess.check_output([BUILD / "probes/keyring", profile], env=driver.environment, text=True).strip()
    listing = subprocess.check_output(["gpg", "--homedir", gpgdir, "--list-keys", "--with-colons"], text=True)
    valid = re.findall(r"^pub:f:(?:[^:]*:){9}[^D:]*:.*\nfpr:+(\w+)", listing, re.MULTILINE)
    assert len(valid) > 40 and not set(valid) & set((profile / "archlinux-revoked").read_text().split())
