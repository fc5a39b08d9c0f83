"""The load test, with Debian's own ROCr and HIP. long_rocm.py has sid's, and the port's for riscv64."""

import subprocess

import pytest
from support import CHECKOUT, shared
from support.gpu_code import code_recipe, loadable_library, unloadable_object
from support.machines import write_recipe
from support.signer import Signer

# It stands in for a runtime whose start goes wrong.
RUNTIME = """
pkgname=hsa-rocr provides=(hip-runtime-amd)
package() {
  mkdir -p "$pkgdir/usr/lib"
  cc -shared -fPIC -x c - -o "$pkgdir/usr/lib/libhsa-runtime64.so.1" <<<'#include <unistd.h>
    int hsa_init(void) { return access("/dev/kfd", F_OK) == 0 ? FAULT : 0x1008; }'
}"""
CRASH = RUNTIME.replace("FAULT", "*(volatile int *)0")


@pytest.fixture(scope="module")
def refused(tmp_path_factory):
    return unloadable_object(tmp_path_factory.mktemp("code") / "k.hsaco", "gfx1100").read_bytes()


def outcomes(result):
    return [(run["gpu"], run["status"], run["objects"], run["kernels"]) for run in result.record["gpu"]["load"]["runs"]]


def test_every_bundle_is_loaded_on_every_gpu_that_has_code_of_its_own(driver, tmp_path):
    targets = ["gfx803", "gfx90a:xnack+", "gfx90a:xnack-", "gfx906:sramecc+", "gfx1201"]
    library = loadable_library(tmp_path / "k.so", targets, bundles=2)
    recipe = code_recipe(tmp_path / "recipe", {"k.so": library.read_bytes()}, "GpuTargets = gfx803 gfx90a")
    result = driver.build(recipe, "--require-gpu").expect(1)
    assert outcomes(result) == [
        ("gfx803", "loaded", 2, 2), ("gfx90a:sramecc-:xnack-", "loaded", 2, 2), ("gfx90a:sramecc-:xnack+", "loaded", 2, 2),
        ("gfx1201", "skipped", 0, 0), ("gfx906:sramecc+:xnack-", "loaded", 2, 2)]
    load = result.record["gpu"]["load"]
    assert (load["status"], load["targets"]) == ("loaded", ["gfx803", "gfx90a", "gfx906:sramecc+"])
    assert "does not know this GPU (gfx1201)" in load["reason"]
    assert (result.record["gpu"]["status"], result.record["error"]["cause"]) == ("skipped", "gpu-absent")


def test_a_detached_build_loads_its_code_before_another_host_tests_it(driver, tmp_path):
    recipe = code_recipe(tmp_path / "recipe", {"k.so": loadable_library(tmp_path / "k.so", ["gfx1100"]).read_bytes()})
    job = driver.detach(recipe, "--gpu-host=local")
    driver.wait_for_log(job, "HIP loaded 1 code object")
    result = driver.collect("attach", job).expect()
    assert outcomes(result) == [("gfx1100", "loaded", 1, 1)]
    assert result.record["gpu"]["job"] != job and result.record["gpu"]["status"] == "skipped"


def test_refused_code_is_neither_signed_nor_published(driver, tmp_path, refused):
    recipe = code_recipe(tmp_path / "recipe", {"k.hsaco": refused})
    with Signer() as signer:
        result = driver.build(recipe, "--sign", "--local-repo", tmp_path / "repo", "--gpu-host=local",
                              env={"GNUPGHOME": signer.home, "GPGKEY": signer.name}).expect(1)
    diagnosis = result.record["diagnosis"]
    assert (diagnosis["stage"], diagnosis["cause"]) == ("gpu-load", "gpu-load-failure")
    assert diagnosis["text"].startswith("usr/lib/sample/k.hsaco does not load on a virtual gfx1100: hipModuleLoadData")
    assert "HSA_STATUS_ERROR_VARIABLE_UNDEFINED" in diagnosis["text"]
    assert result.record["gpu"]["load"]["status"] == "failed" and result.record["artifacts"][0]["rejected"]
    assert not list(tmp_path.glob("repo/*.pkg.tar*")) and not list(result.output.rglob("*.sig"))


@pytest.mark.parametrize("fault, text", [
    ("*(volatile int *)0", "hsa_init crashed: Segmentation fault"),
    ("pause()", "hsa_init did not return in 2 s"),
    ("(_exit(0), 0)", "hsa_init exited with 0"),
])
def test_a_runtime_must_start(driver, tmp_path, fault, text):
    recipe = write_recipe(tmp_path, RUNTIME.replace("FAULT", fault))
    load = driver.build(recipe, "--gpu-test-timeout=2").expect(1).record["gpu"]["load"]
    assert (load["status"], load["reason"]) == ("failed", f"the runtime does not start on a virtual gfx1030: {text}")


def test_the_porters_runtime_is_used_by_a_farm_a_resumed_build_and_a_replay(farm, refused):
    """The recipe does not depend on it, and sorts before it."""
    farm.recipes.add("hsa-rocr", CRASH, settings="GpuLoad = no")
    code_recipe(farm.recipes.folder / "code", {"k.hsaco": refused}, "GpuTestDepends = hip-runtime-amd", name="code")
    result = farm.build().expect(1)
    runtime, failed = result.records
    assert runtime["gpu"]["load"]["reason"] == "GpuLoad is off"
    resumed = farm.driver.collect("build", "--resume", failed["job"]).expect(1)
    replay = farm.driver.collect("replay", resumed.record_path).expect(1)
    for record in failed, resumed.record, replay.record:
        assert "hsa_init crashed" in record["gpu"]["load"]["reason"]
    assert not list(farm.repo.glob("code-*"))


@pytest.mark.parametrize("source", ["the kernel", "libhsakmt"])
def test_the_devices_calls_are_those_of(source, tmp_path):
    header = "/usr/include/linux/kfd_ioctl.h"
    if source == "libhsakmt":
        subprocess.run(["bsdtar", "-xf", shared("sources/roct-thunk-interface_6.2.4+ds.orig.tar.xz"), "-C", tmp_path,
                        "*/kfd_ioctl.h"], check=True)
        [header] = tmp_path.rglob("kfd_ioctl.h")
    # They include DRM's header only for its integer types.
    for folder in "drm", "libdrm":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "drm.h").write_text("#include <linux/types.h>\n")
    subprocess.run(["cc", "-fsyntax-only", "-I", tmp_path, "-I", CHECKOUT / "src/gpu/virtual", f'-DKFD_HEADER="{header}"',
                    CHECKOUT / "tests/fixtures/gpu/kfd_check.c"], check=True)
