"""The ROCm port, under qemu. It takes minutes, so only `make check-rocm` runs it."""

import json
import os
import shutil
import struct
import subprocess
from pathlib import Path

import pytest
from support import CHECKOUT
from support.gpu_code import code_recipe, loadable_library, unloadable_object
from support.machines import NATIVE, package_file, write_recipe

ROCM = CHECKOUT / "examples/rocm"
EM_RISCV = 243


@pytest.fixture
def made():
    """What `make rocm` has left."""
    output = Path(os.environ.get("ROCM_OUTPUT", CHECKOUT / "build/rocm"))
    if not any(output.glob("repo/hip-runtime-amd-*")):
        pytest.skip("`make rocm` has not been run")
    return output


@pytest.fixture
def on_port(driver, made, tmp_path):
    """Builds for riscv64 against a copy of the port's repository."""
    repo = shutil.copytree(made / "repo", tmp_path / "repo", symlinks=True)

    def build(recipe, *args):
        return driver.build(recipe, "--local-repo", repo, *args, profile="debian-riscv64",
                            env={"SRCDEST": os.environ.get("SRCDEST") or made / "sources"})

    return build


def load(result):
    return result.record["gpu"]["load"]


def test_rocr_without_its_fix_passes_its_check_and_crashes_on_the_virtual_gpu(on_port, tmp_path):
    ports = shutil.copytree(ROCM / "ports", tmp_path / "ports")
    patch = ports / "hsa-rocr/riscv64.patch"
    patch.write_text(patch.read_text().replace('patch -d "$_tree" -Np1 <riscv-dynamic-section.patch', ":"))
    result = on_port(ROCM / "hsa-rocr", "--ports", ports, "--ccache").expect(1)
    assert "hsa_init() returned 0x1008" in result.log
    assert load(result)["reason"].endswith("virtual gfx1030: hsa_init crashed: Segmentation fault")


def test_every_package_of_the_port_has_loaded(made):
    records = [json.loads(path.read_text()) for path in sorted(made.glob("results/*.ferry.json"))]
    newest = {record["name"]: record for record in records}
    assert {record["gpu"]["load"]["status"] for record in newest.values() if record["name"] != "rocprim"} == {"loaded"}
    assert "pkgferry's virtual GPU" in (made / "results" / newest["rocminfo"]["log"]["name"]).read_text()


def test_hello_hip_loads_for_its_three_targets(on_port):
    result = on_port(CHECKOUT / "examples/hello-hip").expect()
    assert load(result)["targets"] == ["gfx1030", "gfx1100", "gfx90a:xnack-"]
    assert [(run["hip"], run["kernels"]) for run in load(result)["runs"]] == [(True, 1)] * 3


def test_a_library_that_lacks_a_target(on_port, tmp_path):
    library = loadable_library(tmp_path / "k.so", ["gfx1030"], cpu="riscv64").read_bytes()
    result = on_port(code_recipe(tmp_path / "recipe", {"k.so": library}, "GpuTargets = gfx1030 gfx1100")).expect(1)
    assert (load(result)["status"], load(result)["targets"]) == ("failed", ["gfx1030"])
    assert "k.so does not load on a virtual gfx1100: hipModuleLoadData failed" in result.record["diagnosis"]["text"]


def test_code_that_the_runtime_refuses(on_port, tmp_path):
    code = unloadable_object(tmp_path / "k.hsaco", "gfx1100").read_bytes()
    result = on_port(code_recipe(tmp_path / "recipe", {"k.hsaco": code})).expect(1)
    assert "HSA_STATUS_ERROR_VARIABLE_UNDEFINED" in load(result)["reason"]


@pytest.mark.parametrize("suite, version", [("trixie", "6.1"), ("sid", "6.4")])
def test_the_device_suits_debians_rocr_and_its_headers(driver, tmp_path, suite, version):
    """The recipe repacks that ROCr, which gets it the start-up test."""
    profile = driver.config / "pkgferry/profiles/suite"
    profile.mkdir(parents=True)
    (profile / "profile.conf").write_text(f"[profile]\nExtends = {NATIVE}\n[stage0]\nSuite = {suite}\n")
    files = {"kfd.h": (CHECKOUT / "src/gpu/virtual/kfd.h").read_text(),
             "kfd_check.c": (CHECKOUT / "tests/fixtures/gpu/kfd_check.c").read_text(),
             "k.so": loadable_library(tmp_path / "k.so", ["gfx90a", "gfx1100"]).read_bytes()}
    result = driver.build(write_recipe(tmp_path / "recipe", """
options=(!debug !strip) depends=(hsa-rocr) makedepends=(libdrm)
build() {
  for header in $(find /usr/include -name kfd_ioctl.h); do
    cc -fsyntax-only -I/usr/include/libdrm -DWITH_RUNTIME -DKFD_HEADER="\\"$header\\"" "$startdir/kfd_check.c"
    echo "agrees with $header"
  done
}
package() { install -Dm644 "$startdir/k.so" /usr/lib/*/libhsa-runtime64.so.1 -t "$pkgdir/opt/rocm/lib"; }
""", files=files), profile=profile).expect()
    assert "agrees with /usr/include/linux/kfd_ioctl.h" in result.log
    [rocr] = [package for package in result.record["installed"] if package["name"] == "libhsa-runtime64-1"]
    assert rocr["version"].startswith(version) and load(result)["targets"] == ["gfx1100", "gfx90a"]


def test_rccl_is_for_riscv64_and_gfx1030(driver, made):
    [package] = made.glob("repo/rccl-*.pkg.tar.zst")
    path = "opt/rocm/lib/librccl.so.1.0"
    assert struct.unpack_from("<H", package_file(package, path), 18) == (EM_RISCV,)
    files = json.loads(driver.run("targets", "--json", package).stdout)["files"]
    assert [(file["path"], file["targets"]) for file in files] == [(path, ["gfx1030"])]


def test_rocblas_has_tensiles_kernels_and_all_of_them_load(made):
    [package] = made.glob("repo/rocblas-*.pkg.tar.zst")
    names = subprocess.check_output(["bsdtar", "-tf", package, "opt/rocm/lib/rocblas/library"], text=True).split()
    loose = [name for name in names if name.endswith((".co", ".hsaco"))]
    assert any(name.endswith("_gfx1030.co") for name in loose) and any(name.endswith(".dat") for name in names)
    [run] = json.loads(max(made.glob("results/rocblas-*.ferry.json")).read_text())["gpu"]["load"]["runs"]
    assert run["status"] == "loaded" and run["kernels"] > run["objects"] > len(loose)


def test_no_package_has_an_empty_file(made):
    for package in made.glob("repo/*.pkg.tar.zst"):
        listing = subprocess.run(["bsdtar", "-tvf", package], capture_output=True, text=True, check=True).stdout
        assert [line for line in listing.splitlines() if line[0] == "-" and line.split()[4] == "0"] == []


def test_rccl_without_its_port_fails_on_the_missing_fence(on_port):
    result = on_port(ROCM / "rccl").expect(1)
    diagnosis = result.record["diagnosis"]
    assert diagnosis["cause"] == "unsupported-arch" and "'wc_store_fence'" in diagnosis["text"]
    assert "#if chain at /build/rccl/src/rccl-rocm-5.4.3/src/include/gdrwrap.h:39-52" in diagnosis["hint"]
