"""A further Debian architecture needs a profile folder and no code, and its twins change nothing."""

import os
import struct

import pytest
from support.machines import package_file, write_recipe
from support.twins import runs_of

EM_AARCH64 = 183
SOURCE = r"""
#include <stdio.h>
int main(void) { return printf("%d %.25Lf\n", (char)200, .1L) < 0; }
"""
RECIPE = r"""
makedepends=(perl python3)
options=(!debug !lto !strip !zipman !purge libtool staticlibs)
_work() {
    printf 'program: program.o -lm\n\t$(CC) $(LDFLAGS) -o $@ $^\n' | make -sB -f - CFLAGS="$CFLAGS -g"
    printf 'void clear(int *p) {\n#pragma omp target\n*p = 0; }' | cc -fopenmp -frandom-seed=1 -xc -S - -o offload.s
    strip -o stripped program
    bash -c './program; uname -m; printf "%s %.25f\n" $MACHTYPE .1; grep -m1 -i -e ^features -e ^flags </proc/cpuinfo' >seen
    python3 -c 'import os; print(os.O_DIRECTORY)' >flags
    perl -MFcntl -le 'print O_DIRECTORY' >>flags
}
package() {
    cp "$startdir/program.c" .
    for way in off on; do
        PKGFERRY_TWINS=$way _work
        install -D -t "$pkgdir/$way" program.o program stripped offload.s seen flags
    done
}
"""


@pytest.fixture(scope="module")
def result(module_driver, tmp_path_factory):
    recipe = write_recipe(tmp_path_factory.mktemp("recipe"), RECIPE, files={"program.c": SOURCE})
    return module_driver.build(recipe, profile="debian-aarch64").expect()


def test_a_program_is_built_and_run(result):
    (package,) = result.packages
    tenth = "0.1000000000000000000000000"
    assert package.name == "sample-1-1-aarch64.pkg.tar.zst"
    assert struct.unpack_from("<H", package_file(package, "on/program"), 18) == (EM_AARCH64,)
    seen = package_file(package, "on/seen").decode()
    assert seen.startswith(f"200 {tenth}\naarch64\naarch64-unknown-linux-gnu {tenth}\nFeatures\t: fp asimd")


def test_scripts_see_the_targets_kernel_constants(result):
    assert package_file(result.packages[0], "on/flags") == b"16384\n16384\n"


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="only x86_64 hosts use twins by default")
def test_twins_pass_their_probes_and_make_the_same_files(result):
    assert result.record["twins"]["unused"] == []
    for program in "bash", "make", "cc1", "as", "ld.bfd", "strip":
        assert min(runs_of(result, program)) > 0, program
    for name in "program.o", "program", "stripped", "offload.s", "seen":
        assert package_file(result.packages[0], f"on/{name}") == package_file(result.packages[0], f"off/{name}"), name
