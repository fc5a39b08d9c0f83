"""A twin never runs in place of a porter's own program or library, however that came into the root."""

import ctypes
import os
import shutil

import pytest
from support.machines import package_file, write_recipe
from support.packages import write_profile
from support.twins import EMULATED, runs_of

pytestmark = pytest.mark.skipif(os.uname().machine == "riscv64", reason="riscv64 is not emulated here")

# The version is that of Debian's bison.
OWN_PACKAGES = """
pkgname=(bison patchelf own-sigsegv)
pkgver=3.8.2
build() { echo 'int main(void) { return 42; }' | cc -x c - -o broken; }
package_bison() { install -D broken "$pkgdir/usr/bin/bison"; }
package_patchelf() { install -D broken "$pkgdir/usr/bin/patchelf"; }
package_own-sigsegv() { install -D -t "$pkgdir/usr/lib" /usr/lib/*/libsigsegv.so.2; }
"""
USER = """
makedepends=(bison patchelf xxd)
package() {
    for program in bison patchelf m4 xxd gawk make; do
        "$program" --version >/dev/null && echo works >"$pkgdir/$program" || echo $? >"$pkgdir/$program"
    done
}
"""


@pytest.fixture(scope="module")
def result(module_driver, tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    built = module_driver.build(write_recipe(folder / "own", OWN_PACKAGES), profile=EMULATED).expect()
    bison, library, patchelf = sorted(built.packages)
    (folder / "repository").mkdir()
    shutil.copy(patchelf, folder / "repository")
    profile = write_profile(folder / "profile", folder / "repository", extends=EMULATED)
    broken = profile / "broken"
    broken.write_bytes(package_file(bison, "usr/bin/bison") + b"unlike the packages' files")
    (profile / "fixups.d").mkdir()
    (profile / "fixups.d/own").write_text("xxd file usr/bin/xxd 755 broken\n")
    bound = folder / "bound"
    bound.write_bytes(broken.read_bytes() + b"unlike the profile's file")
    bound.chmod(0o755)
    options = ["-I", bison, "-I", library, "-D", f"{bound}:/usr/bin/m4"]
    return module_driver.build(write_recipe(folder / "user", USER), *options, profile=profile).expect()


def reason_for(result, name):
    return next(twin["reason"] for twin in result.record["twins"]["unused"] if twin["name"] == name)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("bison", "bison is from "),
        ("patchelf", "patchelf is from 'own'"),
        ("m4", "/usr/bin/m4 is not a package's own file"),
        ("xxd", "/usr/bin/xxd is not a package's own file"),
    ],
)
def test_a_broken_program_of_ones_own_fails(result, name, reason):
    assert package_file(result.packages[0], name) == b"42\n"
    assert reason in reason_for(result, name)


def test_a_library_of_ones_own_keeps_its_users_emulated(result):
    assert package_file(result.packages[0], "gawk") == b"works\n"
    assert "own-sigsegv is from " in reason_for(result, "gawk")
    assert runs_of(result, "gawk")[0] == 0


def test_the_other_tools_keep_their_twins(result):
    assert {twin["name"] for twin in result.record["twins"]["unused"]} == {"bison", "patchelf", "m4", "xxd", "gawk"}
    assert runs_of(result, "make") == (1, 0)


def test_a_pair_that_no_test_covers_has_no_twins(driver, tmp_path):
    """Under this personality the host names another machine."""
    linux32 = 8
    result = driver.build(write_recipe(tmp_path), profile="debian-riscv64", preexec_fn=lambda: ctypes.CDLL(None).personality(linux32))
    twins = result.expect().record["twins"]
    assert twins["mode"] == "off" and "no test covers this pair" in twins["reason"]
