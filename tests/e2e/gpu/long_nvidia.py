"""The GPU stage on a real NVIDIA card. `make check-nvidia` runs it.

The roots have no CUDA, so this machine's toolkit and HIP headers are bound into them.
"""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support import CHECKOUT, pkgferry
from support.machines import NATIVE, package_file, write_recipe

HIP_HEADERS = Path(os.environ.get("HIP_HEADERS", "/usr/include/hip"))
PROFILE = os.environ.get("NVIDIA_PROFILE", NATIVE)
EXAMPLE = CHECKOUT / "examples/hello-hip"
KERNEL = """
#include <hip/hip_runtime.h>
#include <cstdlib>
#include <unistd.h>
#include "hello-hip.h"

static __global__ void triple(int *values) { values[blockIdx.x] *= FACTOR; }

int hello_hip_triple(int *values, unsigned count)
{
	hipLaunchKernelGGL(triple, dim3(count), dim3(1), 0, 0, values);
	hipError_t status = hipPeekAtLastError();
	if (status == hipSuccess && getenv("HANG") && hipDeviceSynchronize() == hipSuccess)
		pause(); // on the CPU, with the card idle but open
	return status;
}
"""
# It links without naming a GPU, as many projects do.
RECIPE = """
options=(!debug !buildflags !lto !strip)
build() {
  local nvcc=(/opt/cuda/bin/nvcc -D__HIP_PLATFORM_NVIDIA__ -I/opt/rocm/include -I"$startdir") code=%s
  "${nvcc[@]}" -gencode "arch=compute_${code#*_},code=$code" -DFACTOR=%d -Xcompiler=-fPIC -c "$startdir/kernel.cu"
  "${nvcc[@]}" -Xcompiler=-fPIC -c "$startdir/test.cpp"
  "${nvcc[@]}" kernel.o test.o -o triple
}
package() { install -Dm755 triple -t "$pkgdir/usr/bin"; }
"""


@pytest.fixture(scope="module")
def card():
    """The first one's target."""
    assert shutil.which("nvidia-smi") and shutil.which("nvcc"), "this takes NVIDIA's driver, and nvcc in PATH"
    query = ["nvidia-smi", "--id=0", "--query-gpu=compute_cap", "--format=csv,noheader"]
    return "sm_" + subprocess.check_output(query, text=True).strip().replace(".", "")


@pytest.fixture(scope="module")
def cuda(card):
    return ("-D", f"{Path(shutil.which('nvcc')).resolve().parents[1]}:/opt/cuda")


@pytest.fixture(scope="module")
def hip(cuda, tmp_path_factory):
    headers = shutil.copytree(HIP_HEADERS, tmp_path_factory.mktemp("include") / "hip")
    headers.parent.chmod(0o755)
    runtime = headers / "hip_runtime.h"
    trial = ["nvcc", "-x", "cu", "-D__HIP_PLATFORM_NVIDIA__", f"-I{headers.parent}", "-c", runtime]
    if subprocess.run(trial, cwd=tmp_path_factory.mktemp("trial"), capture_output=True).returncode:
        runtime.write_text((CHECKOUT / "tests/fixtures/nvidia/old-hip.h").read_text() + runtime.read_text())
    return (*cuda, "-D", f"{headers.parent}:/opt/rocm/include")


@pytest.fixture
def recipe(driver, tmp_path):
    driver.environment["CUDA_VISIBLE_DEVICES"] = "0"

    def make(test="triple", code="$GPU_TARGETS", factor=3, name="sample"):
        files = {"kernel.cu": KERNEL, **{file: (EXAMPLE / file).read_text() for file in ("test.cpp", "hello-hip.h")}}
        return write_recipe(tmp_path / name, RECIPE % (code, factor), name, {**files, "test.sh": test})

    return make


def outcome(result):
    return result.record["gpu"]["status"], result.record["gpu"]["reason"]


def test_a_kernel_passes_and_its_code_is_what_cuobjdump_lists(driver, recipe, hip, card, tmp_path):
    script = "set -e; triple; echo as $(id -u) with /dev/nvidia*; nvidia-smi -L"
    result = driver.build(recipe(script), *hip, "--gpu-targets", card, "--require-gpu", profile=PROFILE).expect()
    assert outcome(result) == ("passed", f"test.sh ran on {card}") and "3 6 42" in result.log
    device = result.record["gpu"]["device"]
    assert f"as 1000 with /dev/nvidia-uvm /dev/nvidia{device['minor']} /dev/nvidiactl" in result.log
    assert device["uuid"] in result.log and result.record["hip_compiler"] == "/opt/cuda/bin/nvcc"

    (tmp_path / "triple").write_bytes(package_file(result.packages[0], "usr/bin/triple"))
    listing = subprocess.check_output(["cuobjdump", "-sass", tmp_path / "triple"], text=True)
    with_code = [re.search(r"arch = (\w+)", part)[1] for part in listing.split("Fatbin elf") if "Function" in part]
    assert result.record["checks"]["targets"] == with_code == [card]


def test_the_toolkits_own_libraries_agree_with_cuobjdump(card):
    folder = Path(shutil.which("nvcc")).resolve().parents[1] / "lib64"
    for library in (folder / f"lib{name}.so" for name in ("cublas", "cublasLt", "curand", "cusparse")):
        listing = subprocess.run(["cuobjdump", "-lelf", "-lptx", library], capture_output=True, text=True).stdout
        expected = {("sm_" if kind == "cubin" else "compute_") + number
                    for number, kind in re.findall(r"\.sm_(\d+)[af]?\.(cubin|ptx)", listing)}
        report = json.loads(pkgferry("targets", "--json", library.resolve()).stdout)
        assert {target.rstrip("af") for target in report["targets"]} == expected != set(), library
        assert report["findings"] == []


@pytest.mark.parametrize("headers", ["hip", "cuda"])
def test_the_smoke_kernel_passes(driver, tmp_path, card, request, headers):
    result = driver.build(write_recipe(tmp_path), *request.getfixturevalue(headers), "--require-gpu", profile=PROFILE,
                          env={"CUDA_VISIBLE_DEVICES": 0}).expect()
    assert outcome(result) == ("passed", f"the smoke kernel ran on {card}")
    assert f"the smoke kernel ran on {result.record['gpu']['device']['model']}" in result.log


def test_the_driver_compiles_ptx_in_the_sandbox(driver, recipe, hip, card):
    result = driver.build(recipe(code="compute_75"), *hip, "--gpu-targets", card, profile=PROFILE).expect()
    assert (outcome(result)[0], result.record["gpu"]["device"]["verdict"]) == ("passed", "ptx")


def test_code_for_another_card_is_caught(driver, recipe, hip, card):
    folder = recipe(code="sm_90" if card.startswith("sm_8") else "sm_80")
    result = driver.build(folder, *hip, "--gpu-targets", card, profile=PROFILE).expect(1)
    assert result.record["error"]["cause"] == "missing-gpu-target" and result.record["artifacts"][0]["rejected"]
    result = driver.build(folder, *hip, "--require-gpu", profile=PROFILE).expect(1)
    assert outcome(result) == ("skipped", f"the packages have no code for this host's GPU ({card})")

    (folder / "pkgferry.conf").write_text(f"[port]\nGpuExceptions = *@{card}\n")
    result = driver.build(folder, *hip, profile=PROFILE).expect(1)
    assert outcome(result) == ("failed", "test.sh exited with 1: cudaErrorNoKernelImageForDevice")


@pytest.mark.parametrize("script, factor, reason", [
    ("triple", 4, "test.sh exited with 1: 4 8 56"),
    ("CUDA_VISIBLE_DEVICES= triple", 3, "test.sh exited with 1: the HIP runtime found no device"),
])
def test_a_wrong_result_and_a_missed_card_fail(driver, recipe, hip, card, script, factor, reason):
    result = driver.build(recipe(script, factor=factor), *hip, "--gpu-targets", card, profile=PROFILE).expect(1)
    assert outcome(result) == ("failed", reason) and result.record["artifacts"][0]["rejected"]


def test_two_tests_take_turns(driver, recipe, hip, card):
    options = (*hip, "--gpu-targets", card)
    first = driver.detach(recipe("triple && until [[ -e go ]]; do sleep 0.1; done"), *options, profile=PROFILE)
    driver.wait_for_log(first, "3 6 42")
    second = driver.detach(recipe(name="second"), *options, profile=PROFILE)
    driver.wait_for_log(second, "Waiting for a GPU")
    assert "Running test.sh" not in (driver.job_folder(second) / "log").read_text()
    (driver.work_folder(first) / "startdir/go").touch()
    assert [outcome(driver.collect("attach", job).expect())[0] for job in (first, second)] == ["passed", "passed"]


def test_a_hung_test_is_stopped_and_leaves_the_card_free(driver, recipe, hip, card):
    options = (*hip, "--gpu-targets", card)
    result = driver.build(recipe("HANG=1 triple"), *options, "--gpu-test-timeout=10", profile=PROFILE).expect(1)
    assert outcome(result) == ("failed", "test.sh did not finish in 10 s")
    assert "triple" not in subprocess.check_output(["nvidia-smi", "--query-compute-apps=name", "--format=csv"], text=True)
    result = driver.build(recipe(), *options, profile=PROFILE).expect()
    assert outcome(result)[0] == "passed" and "Waiting for a GPU" not in result.log
