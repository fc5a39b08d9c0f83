"""pkgferry diagnose and diff, on CMake caches."""

import json
import subprocess

import pytest
from support import pkgferry, shared

PROJECT = """\
cmake_minimum_required(VERSION 3.16)
project(demo NONE)
option(USE_CCACHE "Use a compiler cache" ON)
option(USE_DOXYGEN "Write the manual" OFF)
option(DEMO_ENABLE_AVX2 "Faster loops" ON)
find_program(CCACHE_PROGRAM no-such-program)
find_program(DOXYGEN_EXECUTABLE no-such-program)
set(BLAS MKL CACHE STRING "The library")
set(GPU_TARGETS "gfx90a:xnack+;gfx1030" CACHE STRING "The GPUs")
set(OPT_FLAGS "-O2 -msse4" CACHE STRING "For the hot loops")
"""

SCREEN = """\
                                                     Page 1 of 1
 GPU_TARGETS                     *gfx90a:xnack+;gfx1030
 BLAS                             MKL
 BLAS_EXTRA
 CCACHE_PROGRAM                   CCACHE_PROGRAM-NOTFOUND
 DEMO_ENABLE_AVX2                 ON
 DOXYGEN_EXECUTABLE               DOXYGEN_EXECUTABLE-NOTFOUND
 OPT_FLAGS                        -O2 -msse4
 USE_CCACHE                       ON
 USE_DOXYGEN                      OFF
"""

FINDINGS = {("gpu-targets", "GPU_TARGETS", "gfx90a:xnack+;gfx1030"), ("tool-not-found", "USE_CCACHE", "ON"),
            ("x86-only-setting", "BLAS", "MKL"), ("x86-only-setting", "DEMO_ENABLE_AVX2", "ON"),
            ("x86-only-setting", "OPT_FLAGS", "-O2 -msse4")}


@pytest.fixture(scope="module")
def caches(tmp_path_factory):
    """Two caches that CMake wrote for one project."""
    folder = tmp_path_factory.mktemp("cmake")
    (folder / "CMakeLists.txt").write_text(PROJECT)
    for name, options in ("old", []), ("new", ["-DBLAS=OpenBLAS", "-DUSE_CCACHE=TRUE", "-DEXTRA=1"]):
        subprocess.run(["cmake", "-S", folder, "-B", folder / "build", *options], check=True, capture_output=True)
        (folder / f"{name}.txt").write_bytes((folder / "build/CMakeCache.txt").read_bytes())
    return folder / "old.txt", folder / "new.txt"


def run(*arguments, **options):
    result = pkgferry(*arguments, "--json", **options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def findings(diagnosis):
    return {(warning["kind"], warning["name"], warning["value"]) for warning in diagnosis["warnings"]}


@pytest.mark.parametrize("line_end", ["\n", "\r\n", " ", "\u00a0", "\033[0m\n"])
@pytest.mark.parametrize("form", ["file", "screen"])
def test_every_form_of_a_cache_gives_the_same_findings(caches, form, line_end):
    text = caches[0].read_text() if form == "file" else SCREEN
    found = run("diagnose", "-", input=text.replace("\n", line_end))
    assert findings(found) == FINDINGS
    assert found["gpu_targets"] == ["gfx1030", "gfx90a"]


def test_a_log_that_prints_settings_is_still_a_log():
    log = "-- USE_A ON\n-- USE_B OFF\nUSE_C:BOOL=ON\na.c:1:1: error: expected ';'\n"
    assert run("diagnose", "-", input=log)["cause"] == "compile-error"


def test_diff_lists_the_entries_that_changed(caches):
    assert run("diff", *caches)["changes"] == [
        {"kind": "cmake", "name": "BLAS", "old": "MKL", "new": "OpenBLAS"},
        {"kind": "cmake", "name": "EXTRA", "old": None, "new": "1"}]
    assert "MKL -> OpenBLAS" in pkgferry("diff", *caches).stdout
    assert pkgferry("diff", "--exit-code", *caches).returncode == 1
    assert pkgferry("diff", "--exit-code", caches[0], caches[0]).returncode == 0


def test_a_screen_lacks_advanced_entries_and_that_is_no_change(caches):
    changes = run("diff", "-", caches[1], input=SCREEN.replace(" BLAS_EXTRA\n", ""))["changes"]
    assert [change["name"] for change in changes] == ["BLAS"]


def test_diff_refuses_other_files(caches):
    result = pkgferry("diff", caches[0], __file__)
    assert result.returncode == 2 and "neither a record nor a CMake cache" in result.stderr


def test_the_real_pytorch_screen(tmp_path):
    screen = shared("data/pasted/pytorch-rocm-ccmake.txt")
    found = run("diagnose", screen)
    assert found["gpu_targets"] == ["gfx1030", "gfx900", "gfx906", "gfx908", "gfx90a"]
    assert findings(found) >= {("x86-only-setting", "BLAS", "MKL"), ("x86-only-setting", "USE_FBGEMM", "ON"),
                               ("x86-only-setting", "DNNL_ARCH_OPT_FLAGS", "-msse4"), ("tool-not-found", "USE_CCACHE", "ON")}
    ported = screen.read_text().replace("BLAS MKL", "BLAS OpenBLAS").replace("USE_SANITIZER ", "USE_SANITIZER address ")
    assert [(change["name"], change["old"], change["new"]) for change in run("diff", screen, "-", input=ported)["changes"]] == [
        ("BLAS", "MKL", "OpenBLAS"), ("USE_SANITIZER", "", "address")]
