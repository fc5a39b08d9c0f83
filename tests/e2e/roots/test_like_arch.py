"""Stage 0 gives recipes Arch's paths, tools, names and versions, and makes way for the porter's packages."""

import json
import shlex
import subprocess

from support.machines import package_file, write_recipe

LANGUAGES = r"""
makedepends=(meson perl python-installer python-setuptools python-wheel)
provides=(libdemo.so)
depends=('zlib>=1:1.2' libz.so)
build() {
  echo 'const char *zlibVersion(void); const char *demo(void) { return zlibVersion(); }' >demo.c
  echo "project('m', 'c')" >meson.build
  echo "library('demo', 'demo.c', soversion: 3, link_args: '-lz', install: true)" >>meson.build
  echo "import('python').find_installation().install_sources('by_meson.py')" >>meson.build
  touch by_meson.py demo.py
  arch-meson . build -D libexecdir=lib/demo
  meson compile -C build
  echo 'from setuptools import setup; setup(name="demo", version="1", py_modules=["demo"])' >setup.py
  mkdir wheel && touch wheel/by_wheel.py && sed s/demo/by_wheel/g setup.py >wheel/setup.py
  (cd wheel && python setup.py bdist_wheel)
  mkdir -p perl/lib && cd perl && echo '1;' >lib/Demo.pm && echo '#!perl' >tool
  echo 'use ExtUtils::MakeMaker; WriteMakefile(NAME => "Demo", VERSION => 1, EXE_FILES => ["tool"])' >Makefile.PL
  perl Makefile.PL INSTALLDIRS=vendor
}
package() {
  meson install -C build --destdir "$pkgdir"
  python setup.py install --root "$pkgdir"
  python -m installer --destdir "$pkgdir" wheel/dist/*.whl
  make -C perl install DESTDIR="$pkgdir"
  touch "$pkgdir$(python -c 'import site; print(site.getsitepackages()[0])')/by_site.py"
}"""

# Debian's own files stand in for a bootstrap's, at Arch's paths.
CORE = r"""
pkgname=(filesystem glibc gcc xz)
makedepends=(xz)
copy() {
  pacman -Qlq "$@" | while read -r file; do
    [[ -d $file || $file == /etc/* || $file == /usr/share/* || $file == /usr/lib/ld-* || $file == */gconv/* ]] || echo "${file#/}"
  done | tar -C / -cT - | tar -C "$pkgdir" -x --transform "flags=r;s,/$(gcc -print-multiarch),,"
}
package_filesystem() {
  mkdir -p "$pkgdir"/{dev,etc,proc,sys,run,usr/bin,usr/lib} && mkdir -m1777 "$pkgdir/tmp"
  cp -d /{bin,sbin,lib,lib64} "$pkgdir" && cp -d /usr/{sbin,lib64} "$pkgdir/usr"
  grep ^root: /etc/passwd >"$pkgdir/etc/passwd" && cp /etc/{ld.so.conf,profile} "$pkgdir/etc"
  echo ID=mine >"$pkgdir/etc/os-release"
}
package_glibc() {
  depends=(filesystem linux-api-headers)
  copy libc6 libc-bin libc6-dev
  sed -i "s,/$(gcc -print-multiarch),,g" "$pkgdir"/usr/lib/lib[cm].so
}
package_gcc() {
  depends=(gcc-14 'binutils>=2.28' libisl.so=23-64) provides=(gcc-multilib)
  for name in c++ c89 c99 cc cpp g++ gcc gcc-{ar,nm,ranlib} gcov{,-tool} "$(gcc -print-multiarch)"-{c++,g++,gcc,gcc-ar}; do
    printf '#!/bin/sh\necho my own gcc; exec gcc-14 "$@"\n' | install -D /dev/stdin "$pkgdir/usr/bin/$name"
  done
  install -D /dev/null "$pkgdir/usr/lib/bfd-plugins/liblto_plugin.so"
}
package_xz() {
  depends=(liblzma5)
  install -D /usr/bin/xz "$pkgdir/usr/bin/xz" && install -Dm644 /usr/include/lzma.h -t "$pkgdir/usr/include"
}"""


def test_packages_have_archs_paths_and_versions_and_serve_the_next_build(driver, tmp_path):
    (package,) = driver.build(write_recipe(tmp_path / "a", LANGUAGES, name="demo")).expect().packages
    files = subprocess.run(["bsdtar", "-tf", package], capture_output=True, text=True, check=True).stdout.split()
    python = "usr/lib/python3.13/site-packages"
    assert {f"{python}/{name}.py" for name in ("demo", "by_meson", "by_site", "by_wheel")} <= set(files)
    assert {"usr/lib/libdemo.so.3", "usr/share/perl5/vendor_perl/Demo.pm", "usr/bin/vendor_perl/tool"} <= set(files)
    assert not [name for name in files if "local" in name or "dist-packages" in name]
    info = package_file(package, ".PKGINFO").decode().splitlines()
    assert {"provides = libdemo.so=3-64", "depend = libz.so=1-64"} <= set(info)

    body = "depends=(libdemo.so=3-64); makedepends=(python)\nbuild() { python -c 'import demo'; perl -MDemo -e1; tool; }"
    body += """\ncheck() { python -c 'import json'; python -v -c 'import json' 2>&1 | grep 'code object from .*/decoder'; }"""
    assert "/json/__pycache__/decoder." in driver.build(write_recipe(tmp_path / "b", body), "-I", package).expect().log


def test_a_name_brings_its_sources_headers_but_a_replay_needs_no_more_than_was_installed(driver, tmp_path):
    body = "makedepends=(e2fsprogs procps-ng)\nbuild() { echo '#include <ext2fs/ext2fs.h>' | cc -fsyntax-only -xc -; }"
    result = driver.build(write_recipe(tmp_path / "a", body)).expect()
    installed = {package["name"] for package in result.record["installed"]}
    assert "procps" in installed and "libproc2-dev" not in installed
    driver.collect("replay", "--offline", result.record_path).expect()


def test_what_is_missing_is_told_apart(driver, tmp_path):
    body = "depends=('zlib>=1:99' libz.so=7-64 pcre gmime3 no-such-thing)"
    text = driver.build(write_recipe(tmp_path / "a", body)).expect(1).text
    assert "zlib>=1:99 (there is only zlib 1." in text and "libz.so=7-64" in text
    assert "pcre is absent: it stands for libpcre3-dev, which Debian lacks" in text
    assert "gmime3 is not mapped to a Debian package. Candidates: libgmime-3.0-dev" in text
    assert "no-such-thing seems absent" in text and "names.d/" in text

    plan = driver.run("plan", "-p", "debian-x86_64", write_recipe(tmp_path / "b", "depends=(gmime3 'zlib>=1:1' libz.so=1-64)"))
    assert "Candidates: libgmime-3.0-dev" in plan.stdout and "names.d/" in plan.stdout
    assert "zlib" not in plan.stdout and "libz.so" not in plan.stdout


def test_a_plan_and_a_build_agree_on_the_versions_of_sonames(driver, tmp_path):
    present = ["libz.so=1-64", "libcrypto.so=3-64", "libbz2.so=1.0-64", "liblzma.so>=4"]
    absent = ["libz.so=7-64", "libz.so=1-32", "libcrypto.so=1.1-64", "libbz2.so=1.5-64", "liblzma.so>=6"]
    recipe = write_recipe(tmp_path / "a", f"depends=({shlex.join(present + absent)})")
    plan = json.loads(driver.run("plan", "--json", "-p", "debian-x86_64", recipe).stdout)
    assert {cause["dependency"] for cause in plan["missing_details"]} == set(absent)
    message = driver.build(recipe).expect(1).record["error"]["message"]
    assert [name for name in present + absent if name in message] == absent


def test_the_porters_core_packages_evict_debians(driver, tmp_path):
    repository = tmp_path / "repository"
    driver.build(write_recipe(tmp_path / "core", CORE), "--local-repo", repository).expect()
    # gcc-for-host leads to the links with the target's name, as gfortran does.
    body = """makedepends=(libarchive gcc-for-host)
build() { grep ID=mine /etc/os-release; pacman -Qo /usr/include/{stdio,lzma}.h /usr/bin/xz /usr/lib/libc.so.6
  printf '#include <stdio.h>\\nint main(void) { return puts("linked") < 0; }' | cc -xc - && ./a.out; }"""
    result = driver.build(write_recipe(tmp_path / "user", body, name="user"), "--local-repo", repository).expect()
    installed = {package["name"] for package in result.record["installed"]}
    assert {"filesystem", "glibc", "gcc", "xz"} <= installed
    assert not installed & {"stage0-filesystem", "libc6", "libc-bin", "libc6-dev", "g++", "cpp", "xz-utils", "liblzma-dev"}
    assert "stdio.h is owned by glibc" in result.log and "\nmy own gcc\nlinked\n" in result.log


def test_the_tables_make_no_build_stale(driver, tmp_path):
    profile = tmp_path / "profile"
    (profile / "names.d").mkdir(parents=True)
    (profile / "profile.conf").write_text("[profile]\nExtends = debian-x86_64\n")
    options = ["--local-repo", tmp_path / "repository", write_recipe(tmp_path / "a")]
    driver.build(options[-1], *options[:-1], profile=profile).expect()
    (profile / "names.d/mine").write_text("gmime3 libgmime-3.0-dev\n")
    assert json.loads(driver.run("plan", "--json", "-p", profile, *options).stdout)["steps"] == []


def test_rocms_compiler_is_where_arch_has_it(driver, tmp_path):
    body = """makedepends=(rocm-llvm rocm-device-libs)
build() { echo 'int main() { delete new int; }' | /opt/rocm/lib/llvm/bin/amdclang++ -xc++ - -fuse-ld=lld && ./a.out
  ROCM_PATH=/opt/rocm /opt/rocm/llvm/bin/clang --target=amdgcn-amd-amdhsa -mcpu=gfx1030 -xcl -c - <<<'kernel void k() {}'
  test -f /opt/rocm/llvm/lib/cmake/llvm/LLVMConfig.cmake; }"""
    driver.build(write_recipe(tmp_path / "a", body)).expect()
