"""A further Debian architecture needs a profile folder and no code."""

import struct

from support.machines import package_file, write_recipe

EM_AARCH64 = 183
RECIPE = """
options=(!debug !lto !strip !zipman !purge libtool staticlibs)
package() {
    echo 'int main(void) { return 0; }' | cc $CFLAGS $LDFLAGS -xc - -o "$pkgdir/program"
    "$pkgdir/program"
}
"""


def test_a_program_is_built_and_run(driver, tmp_path):
    (package,) = driver.build(write_recipe(tmp_path, RECIPE), profile="debian-aarch64").expect().packages
    assert package.name == "sample-1-1-aarch64.pkg.tar.zst"
    assert struct.unpack_from("<H", package_file(package, "program"), 18) == (EM_AARCH64,)
