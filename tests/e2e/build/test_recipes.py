"""What makepkg can do with a recipe, and what a port does to it, under emulation."""

import json
import os
import re
import subprocess
import uuid

import pytest
from support.machines import NATIVE, package_file, write_recipe

SPLIT = """_stem=kit
pkgbase=${_stem}s
pkgname=(kit kit-data)
epoch=2
options=(debug !lto)
source=(main.c)
sha256sums=(SKIP)
source_x86_64=(intel.txt)
sha256sums_x86_64=(SKIP)
depends_x86_64=(only-on-intel)
echo 'chatter at the top level'
pkgver() { echo 1.5; }
build() { gcc $CFLAGS -o kit main.c; ./kit; cat port.txt; id -un; echo "$PWD $startdir $SRCDEST $PKGDEST"; }
package_kit() {
  arch=(x86_64)
  install=kit.install
  install -Dm4755 kit "$pkgdir/usr/bin/kit"
  install -d -o 33 -g 34 -m 2750 "$pkgdir/var/lib/kit"
}
package_kit-data() {
  arch=(any)
  install -Dm644 port.txt "$pkgdir/usr/share/kit/data"
}
"""
FILES = {
    "main.c": '#include <stdio.h>\nint main(void) {\n#ifdef __riscv\nputs("built for RISC-V");\n#endif\n}\n',
    "intel.txt": "",
    "kit.install": "post_install() { echo hello; }\n",
}
PATCH = """--- PKGBUILD
+++ PKGBUILD
@@ -10,2 +10,4 @@
 options=(debug !lto)
+source_riscv64=(port.txt)
+sha256sums_riscv64=(SKIP)
 source=(main.c)
"""


def snapshot(folder):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def split(module_driver):
    top = module_driver.folder / "user"
    recipe = write_recipe(top / "some folder", SPLIT, files=FILES)
    port = top / "ports/kits"
    port.mkdir(parents=True)
    (port / "riscv64.patch").write_text(PATCH)
    (port / "port.txt").write_text("from the port\n")
    before = snapshot(top)
    result = module_driver.build(recipe, "--ports", top / "ports", profile="debian-riscv64").expect()
    assert snapshot(top) == before, "the user's files changed"
    return result


def test_split_packages_have_the_targets_names(split):
    assert [path.name for path in split.packages] == [
        "kit-2:1.5-1-riscv64.pkg.tar.zst",
        "kit-data-2:1.5-1-any.pkg.tar.zst",
        "kits-debug-2:1.5-1-riscv64.pkg.tar.zst",
    ]
    assert split.record["name"] == "kits" and split.record["stage0"]


def test_the_port_is_applied(split):
    assert "built for RISC-V\nfrom the port\n" in split.log
    assert "the recipe has depends_x86_64 and no depends_riscv64" in split.log
    assert "no source_riscv64" not in split.log


def test_paths_are_those_of_devtools(split):
    assert "builduser\n/build/kits/src /startdir /srcdest /pkgdest\n" in split.log


def test_owners_modes_and_install_files_are_kept(split):
    listing = subprocess.run(["bsdtar", "--numeric-owner", "-tvf", split.packages[0]], capture_output=True, text=True, check=True)
    entries = {line.split()[-1]: (line.split()[0], *line.split()[2:4]) for line in listing.stdout.splitlines()}
    assert entries["usr/bin/kit"] == ("-rwsr-xr-x", "0", "0")
    assert entries["var/lib/kit/"] == ("drwxr-s---", "33", "34")
    assert package_file(split.packages[0], ".INSTALL").decode() == FILES["kit.install"]
    assert package_file(split.packages[2], "usr/src/debug/kits/main.c").decode() == FILES["main.c"]


def test_the_buildinfo_lists_the_root(split):
    lines = package_file(split.packages[0], ".BUILDINFO").decode().splitlines()
    listed = {line.removeprefix("installed = ") for line in lines if line.startswith("installed = ")}
    assert listed == {"{name}-{version}-{arch}".format(**package) for package in split.record["installed"]}


def test_a_recipe_for_any_architecture_stays_so(driver, tmp_path):
    result = driver.build(write_recipe(tmp_path / "r", "arch=(any)"), "--", "--nocolor").expect()
    assert [path.name for path in result.packages] == ["sample-1-1-any.pkg.tar.zst"]


def test_an_outer_make_passes_on_only_its_jobs(driver, tmp_path):
    outer = {"MAKELEVEL": "1", "MAKEFLAGS": "s -j3 --jobserver-auth=3,4 -- CC=ccache\\ gcc"}
    result = driver.build(write_recipe(tmp_path / "r"), env=outer).expect()
    assert result.record["environment"]["MAKEFLAGS"] == "-j3"


def test_a_syntax_error_is_bad_input(driver, tmp_path):
    result = driver.build(write_recipe(tmp_path / "r", "build() { if true; }")).expect(2)
    assert "PKGBUILD: line 8: syntax error" in result.log and "Correct" in result.log


def test_the_metadata_is_what_makepkg_prints_by_itself(driver, tmp_path):
    body = f"""pkgname=(sample sample-libs sample-doc)
arch=({os.uname().machine})
depends=(bash)
build() {{ cd /startdir; makepkg --printsrcinfo | sed 's/^/srcinfo:/'; }}
package_sample() {{ depends+=(sample-libs); pkgdesc='{uuid.uuid4()}'; url=; install -d "$pkgdir/etc"; }}
package_sample-libs() {{ if true; then provides_{os.uname().machine}=(libsample.so); fi; depends=(); }}
package_sample-doc() {{ :; }}
"""
    result = driver.build(write_recipe(tmp_path / "r", body), "--local-repo", tmp_path / "repo").expect()
    plain = "".join(re.findall(r"^srcinfo:(.*\n)", result.log, re.MULTILINE))
    assert "depends = sample-libs" in plain and "= libsample.so" in plain
    assert {"lasting": plain} in [json.loads(path.read_text()) for path in driver.cache.glob("pkgferry/describe/*")]


@pytest.mark.parametrize(
    "line, complaint",
    [("makedepends+=(make)", "makedepends can not be set inside"), ("depends=bash", "depends should be an array")],
)
def test_package_functions_are_linted(driver, tmp_path, line, complaint):
    assert complaint in driver.build(write_recipe(tmp_path / "r", f"package() {{ {line}; }}")).expect(2).log


def test_a_patch_that_does_not_apply(driver, tmp_path):
    (tmp_path / "ports/sample").mkdir(parents=True)
    (tmp_path / f"ports/sample/{NATIVE.split('-')[1]}.patch").write_text(PATCH.replace(" options=", "-options=").replace("+10,4", "+10,3"))
    result = driver.build(write_recipe(tmp_path / "r"), "--ports", tmp_path / "ports").expect(1)
    assert "does not apply" in result.stderr and "pkgferry port edit" in result.stderr
    assert result.record["error"]["cause"] == "patch-fails" and not result.packages
