"""GPU targets before the build, in the packages and on the GPU.

A host's GPU is a KFD topology, or what an H100's driver said, with files for device nodes. test.sh looks at those.
"""

import fcntl
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from support import CHECKOUT, pkgferry, shared
from support.boards import write_dependency
from support.farms import Recipes
from support.gpu_code import code_object, run, tool
from support.machines import IS_ROOT, NATIVE, UID, SshHost, package_file, wait_for, write_recipe

EXAMPLE = CHECKOUT / "examples/hello-hip"
NVIDIA = CHECKOUT / "tests/fixtures/nvidia"
SHIP = 'package() { install -Dm644 "$startdir"/k.* -t "$pkgdir/usr/lib/sample"; }'


def variant(folder, old, new):
    """hello-hip with one change to its recipe."""
    shutil.copytree(EXAMPLE, folder / "recipe")
    recipe = folder / "recipe/PKGBUILD"
    assert old in recipe.read_text()
    recipe.write_text(recipe.read_text().replace(old, new))
    return recipe.parent


def verdicts(result):
    return {row["path"]: row["verdicts"] for row in result.record["checks"]["table"]}


def failure(result):
    return result.record["stage"], result.record["error"]["cause"]


@pytest.fixture(scope="module")
def gfx90a(tmp_path_factory):
    """The same bytes in every run, so that the host describes each recipe once."""
    return code_object(tmp_path_factory.mktemp("code") / "k.hsaco", "gfx90a", "-fuse-cuid=none").read_bytes()


@pytest.fixture
def recipe(tmp_path, gfx90a):
    """Makes a recipe that ships ready code for gfx90a, and so needs no compiler in its root, nor a runtime."""

    def make(test=None, settings=""):
        files = {"k.hsaco": gfx90a, "pkgferry.conf": f"[port]\nGpuLoad = no\n{settings}\n", **({"test.sh": test} if test else {})}
        return write_recipe(tmp_path / "recipe", "options=(!debug !strip)\n" + SHIP, files=files)

    return make


def stand_in_gpus(folder, *versions):
    """The environment of a host with GPUs of those gfx_target_versions, whose nodes hold their own names."""
    (folder / "dev/dri").mkdir(parents=True)
    for node, version in enumerate([0, *versions]):
        (folder / f"topology/nodes/{node}").mkdir(parents=True)
        (folder / f"topology/nodes/{node}/properties").write_text(
            f"simd_count {4 if node else 0}\ngfx_target_version {version}\ndrm_render_minor {127 + node}\n")
    for name in ["kfd", *(f"dri/renderD{128 + index}" for index in range(max(len(versions), 8)))]:
        (folder / "dev" / name).write_text(name + "\n")
        (folder / "dev" / name).chmod(0o666)
    return {"PKGFERRY_KFD_TOPOLOGY": folder / "topology", "PKGFERRY_DEV_FOLDER": folder / "dev",
            "PKGFERRY_NVIDIA_DRIVER": folder / "driver", "PKGFERRY_PCI_DEVICES": folder / "pci"}


def stand_in_h100s(folder):
    """The environment of a host with two, whose minors are not in the order of their addresses."""
    host, answer = stand_in_gpus(folder), ""
    for address, minor in ("06.0", 5), ("07.0", 2):
        card = folder / f"driver/gpus/0000:00:{address}"
        card.mkdir(parents=True)
        (card / "information").write_text((NVIDIA / "information").read_text().replace("Minor: \t 0", f"Minor: \t {minor}"))
        answer += (NVIDIA / "nvidia-smi.csv").read_text().replace("06.0", address).replace("GPU-f", f"GPU-{minor}")
    for name in "nvidiactl", "nvidia-uvm", "nvidia2", "nvidia5":
        (folder / "dev" / name).write_text(name + "\n")
        (folder / "dev" / name).chmod(0o666)
    (folder / "nvidia-smi").write_text(f"#!/bin/sh\necho '{answer}'\n")
    (folder / "nvidia-smi").chmod(0o755)
    for name in "libcuda", "libnvidia-gpucomp":
        run("cc", "-shared", "-x", "c", "-", "-o", folder / f"{name}.so.580.178.04", input=b"int driver_version = 580;")
    (folder / "libcuda.so.1").symlink_to("libcuda.so.580.178.04")
    return {**host, "PATH": f"{folder}:{os.environ['PATH']}", "LD_LIBRARY_PATH": folder}


# Before the build and in the packages, with the root's clang


def test_hello_hip_has_the_targets_of_its_port(driver):
    result = driver.build(EXAMPLE).expect()
    assert verdicts(result) == {
        "usr/lib/libhello-hip.so": {"gfx1030": "exact", "gfx1100": "exact", "gfx90a:xnack-": "exact"}}
    assert result.record["checks"]["findings"] == []
    assert result.record["hip_compiler"] == "/usr/bin/clang++-17"
    assert (result.record["gpu"]["status"], result.record["gpu"]["reason"]) == ("skipped", "this host has no AMD GPU")
    load = result.record["gpu"]["load"]
    assert (load["status"], load["targets"]) == ("loaded", ["gfx1030", "gfx1100", "gfx90a:xnack-"])
    assert [(run["hip"], run["objects"], run["kernels"]) for run in load["runs"]] == [(True, 1, 1)] * 3
    assert result.stderr.splitlines()[-1].split() == ["usr/lib/libhello-hip.so", "exact", "exact", "exact"]


def test_hello_hip_for_riscv64(driver):
    result = driver.build(EXAMPLE, "--gpu-targets", "gfx1030", profile="debian-riscv64").expect()
    assert package_file(result.packages[0], "usr/lib/libhello-hip.so")[18] == 243  # e_machine: RISC-V
    assert pkgferry("targets", "--arch=riscv64", "--expect=gfx1030", result.packages[0]).returncode == 0
    load = result.record["gpu"]["load"]
    assert load["status"] == "skipped" and "no runtime can be installed: nothing provides hsa-rocr" in load["reason"]


def test_targets_that_the_compiler_lacks_fail_before_the_build(driver):
    result = driver.build(EXAMPLE, "--gpu-targets", "gfx1100;gfx1300 gfx1201").expect(1)
    assert failure(result) == ("gpu-probe", "unsupported-gpu-target")
    assert "cannot compile for gfx1201, gfx1300\nDid you mean gfx1030 for gfx1300?" in result.record["error"]["message"]
    assert "Making package" not in result.log


def test_a_recipe_that_drops_a_target_is_caught(driver, tmp_path):
    """It asks as Arch's recipes do."""
    recipe = variant(tmp_path, "${GPU_TARGETS:-gfx1030}", "$(rocm-supported-gfx -e gfx90a)")
    repository = tmp_path / "repository"
    result = driver.build(recipe, "--gpu-targets", "gfx90a:xnack-, fiji", "--local-repo", repository).expect(1)
    assert failure(result) == ("inspect", "missing-gpu-target")
    assert verdicts(result) == {"usr/lib/libhello-hip.so": {"gfx803": "exact", "gfx90a:xnack-": "missing"}}
    assert result.record["artifacts"][0]["rejected"] and f"rejected {result.packages[0]}" in result.stderr
    assert result.record["gpu"]["load"]["targets"] == ["gfx803"]
    assert "does not load on a virtual gfx90a:xnack-: hipModuleLoadData" in result.record["diagnosis"]["text"]
    assert result.packages[0].exists() and not list(repository.glob("*.pkg.tar*"))


def test_a_recipe_that_ignores_the_list_is_caught(driver, tmp_path):
    result = driver.build(variant(tmp_path, '--offload-arch="${targets//;/,}"', "")).expect(1)
    assert result.record["checks"]["missing"] == ["gfx1030", "gfx1100", "gfx90a:xnack-"]
    assert "it has gfx906, the compiler's default" in result.record["error"]["message"]


# Settings


def test_no_gpu_code_fails_only_where_some_is_expected(driver, tmp_path):
    profile = tmp_path / "profile"
    profile.mkdir()
    (profile / "profile.conf").write_text(f"[profile]\nExtends = {NATIVE}\nGpuTargets = gfx1100,gfx90a\n")
    recipe = write_recipe(tmp_path / "recipe", 'build() { echo "got $AMDGPU_TARGETS and $HCC_AMDGPU_TARGET"; }')
    assert "got gfx1100;gfx90a and gfx1100,gfx90a" in driver.build(recipe, profile=profile).expect().log
    assert failure(driver.build(recipe, "--gpu-targets=gfx1100").expect(1)) == ("inspect", "no-gpu-code")
    (recipe / "pkgferry.conf").write_text("[port]\nGpuCode = no\n")
    driver.build(recipe, "--gpu-targets=gfx1100").expect()


def test_a_recipe_that_names_its_own_targets_must_ship_code(driver, tmp_path):
    recipe = variant(tmp_path, "-O2", "-O2 --cuda-host-only")
    (recipe / "pkgferry.conf").unlink()
    assert failure(driver.build(recipe).expect(1)) == ("inspect", "no-gpu-code")
    (recipe / "pkgferry.conf").write_text("[port]\nGpuCode = no\n")
    driver.build(recipe).expect()


def test_a_stripped_code_object_is_rejected(driver, recipe):
    folder = recipe()
    run(tool("llvm-strip"), folder / "k.hsaco")
    result = driver.build(folder).expect(1)
    assert failure(result) == ("inspect", "bad-package") and "options=(!strip)" in result.record["error"]["message"]


def test_wrong_machine_and_a_ports_exceptions(driver, recipe):
    folder = recipe()
    run(tool("clang"), "--target=powerpc64", "-x", "c", "-c", "/dev/null", "-o", folder / "k.firmware")
    result = driver.build(folder).expect(1)
    assert failure(result) == ("inspect", "wrong-machine-object")
    assert "usr/lib/sample/k.firmware: built for ppc64" in result.record["error"]["message"]

    recipe(settings="MachineExceptions = *.firmware\nGpuTargets = gfx90a gfx950\nGpuExceptions = *@gfx950")
    assert verdicts(driver.build(folder).expect()) == {"usr/lib/sample/k.hsaco": {"gfx90a": "exact", "gfx950": "excepted"}}


def test_rpaths_and_undeclared_libraries_are_warnings(driver, tmp_path):
    result = driver.build(write_recipe(tmp_path, """
depends=(libzstd1)
package() {
  mkdir -p "$pkgdir/usr/bin"
  cc -x c - -o "$pkgdir/usr/bin/sample" -Wl,--no-as-needed,-rpath,"$srcdir" \\
    -l:libzstd.so.1 -l:libarchive.so.13 <<<'int main(void) { return 0; }'
}""")).expect()
    rpath, library = result.record["checks"]["findings"]
    assert "'/build/sample/src' points into the build's folders" in rpath["text"]
    assert library["text"].startswith("needs libarchive.so.13") and "add libarchive" in library["text"]
    assert library["text"] in result.log


@pytest.mark.parametrize("arguments, settings, text", [
    (["--gpu-targets", "gfx1100,gfx11000"], "", "--gpu-targets: 'gfx11000' is not a GPU target"),
    ([], "GpuTargets = gfx906 gfx906:xnack+", "GpuTargets in the pkgferry.conf of sample: "),
    ([], "GpuCode = perhaps", "neither yes nor no"),
    ([], "GpuExceptions = *@navi", "the exception '*@navi'"),
    (["--gpu-test-prefix", "'open"], "", "--gpu-test-prefix: "),
    (["--gpu-test-timeout", "0"], "", "is no time limit"),
    (["--gpu-host", "local", "-p", "debian-riscv64"], "", "cannot test packages for riscv64"),
])
def test_bad_settings_start_no_job(driver, recipe, arguments, settings, text):
    result = driver.build(recipe(settings=settings), *arguments).expect(2)
    assert text in result.stderr and not list(driver.state.glob("pkgferry/jobs/*"))


# On the GPU


def test_test_sh_gets_the_installed_package_and_one_gpu_that_fits(driver, recipe, tmp_path):
    script = """set -e
test -f /usr/lib/sample/k.hsaco && test -d /sys/class && test ! -e /build/sample
exec 3<>/dev/kfd
echo sees $(cat /dev/kfd /dev/dri/*) for $HCC_AMDGPU_TARGET with $WRAPPED and $HSA_OVERRIDE_GFX_VERSION as $PKGFERRY_GPU"""
    host = {**stand_in_gpus(tmp_path, 110000, 90008), "HSA_OVERRIDE_GFX_VERSION_2": "9.0.10"}
    result = driver.build(recipe(script), "--require-gpu", "--gpu-test-prefix", "env 'WRAPPED=a $prefix'", env=host)
    gpu = result.expect().record["gpu"]
    assert "sees kfd dri/renderD129 for gfx90a with a $prefix and 9.0.10 as gfx90a" in result.log
    assert [(device["target"], device["verdict"]) for device in gpu["devices"]] == [
        ("gfx1100", "missing"), ("gfx908:sramecc-", "covered")]
    assert (gpu["status"], gpu["environment"]) == ("passed", {"HSA_OVERRIDE_GFX_VERSION": "9.0.10"})


@pytest.mark.parametrize("script, status, reason", [
    ("echo wrong sum; exit 3", "failed", "test.sh exited with 3: wrong sum"),
    ("sleep 600", "failed", "test.sh did not finish in 1 s"),
    ("echo needs two GPUs; exit 77", "skipped", "needs two GPUs"),
    ("echo the HIP runtime found no device; exit 77", "failed",
     "test.sh was given a gfx90a:sramecc-, but exited with 77: the HIP runtime found no device"),
    (None, "skipped", "the recipe has no test.sh, and the root has no hipcc for the smoke kernel"),
])
def test_outcomes(driver, recipe, tmp_path, script, status, reason):
    settings = "GpuTestTimeout = 1s" if script == "sleep 600" else ""
    result = driver.build(recipe(script, settings), env=stand_in_gpus(tmp_path, 90010))
    record = result.expect(1 if status == "failed" else 0).record
    assert (record["gpu"]["status"], record["gpu"]["reason"]) == (status, reason)
    assert record["artifacts"][0].get("rejected", False) == (status == "failed")


@pytest.mark.parametrize("version, missing_node, reason", [
    (110000, None, "no code for this host's GPU (gfx1100)"),
    (90010, "kfd", "dev/kfd: No such file"),
])
def test_require_gpu_makes_a_skip_a_failure(driver, recipe, tmp_path, version, missing_node, reason):
    host = stand_in_gpus(tmp_path, version)
    if missing_node:
        (tmp_path / "dev" / missing_node).unlink()
    result = driver.build(recipe("exit 0"), "--require-gpu", env=host).expect(1)
    assert failure(result) == ("gpu-test", "gpu-absent")
    assert result.record["gpu"]["status"] == "skipped" and reason in result.record["gpu"]["reason"]


def test_a_test_takes_no_gpu_that_is_anothers(driver, recipe, tmp_path):
    host = {**stand_in_gpus(tmp_path, 90010, 90010), "SLURM_JOB_ID": 1}
    folder = recipe("exit 0")
    assert driver.build(folder, env={**host, "ROCR_VISIBLE_DEVICES": 1}).record["gpu"]["device"]["render_minor"] == 129
    assert driver.build(folder, env=host).expect().record["gpu"]["reason"].startswith("Slurm gave this job no GPU")


def test_doctor_says_why_a_gpu_is_not_offered(driver, tmp_path):
    def advice(**variables):
        return driver.run("doctor", env={**host, **variables}).stdout

    host = stand_in_gpus(tmp_path, 90010)
    assert "ROCR_VISIBLE_DEVICES hides every AMD GPU" in advice(ROCR_VISIBLE_DEVICES="")
    (tmp_path / "dev/kfd").chmod(0o600)
    assert "dev/kfd: Permission denied; the test has a uid of its own" in advice()
    (tmp_path / "pci/card").mkdir(parents=True)
    (tmp_path / "pci/card/vendor").write_text("0x1002\n")
    (tmp_path / "pci/card/class").write_text("0x030000\n")
    assert "has an AMD GPU, but its kernel has no KFD" in advice(PKGFERRY_KFD_TOPOLOGY=tmp_path / "absent")


def test_nodes_that_only_the_hosts_user_can_open_reject_nothing(driver, recipe):
    """logind's access list looks like this: the mode is 0660, and the user gets in without being in the group."""
    if not IS_ROOT:
        pytest.skip("this takes root")
    with tempfile.TemporaryDirectory(dir="/var/tmp") as devices:
        os.chmod(devices, 0o755)
        with SshHost("radeon", environment=stand_in_gpus(Path(devices), 90010)) as radeon:
            reasons = []
            for group in 44, UID:
                os.chown(f"{devices}/dev/kfd", UID, group)
                os.chmod(f"{devices}/dev/kfd", 0o660)
                result = driver.know(radeon).build(recipe("exec 3<>/dev/kfd"), "-H", "radeon").expect()
                reasons.append(result.record["gpu"]["reason"])
    assert "dev/kfd: Permission denied" in reasons[0] and reasons[1].startswith("test.sh ran on")


def test_an_nvidia_card_comes_with_its_driver(driver, recipe, tmp_path):
    host = {**stand_in_h100s(tmp_path), "CUDA_VISIBLE_DEVICES": 1}
    assert driver.build(recipe("exit 1"), env=host).expect().record["gpu"]["reason"] == "this host has no AMD GPU"

    folder = write_recipe(tmp_path / "cuda", f"""options=(!debug !strip)
build() {{ echo "for $GPU_TARGETS, $CUDAARCHS, $TORCH_CUDA_ARCH_LIST and $HIP_PLATFORM"; }}
{SHIP}""", files={"k.fatbin": (NVIDIA / "code/zstd.fatbin").read_bytes(), "test.sh": """set -e
cc -x c - -lcuda -l:libnvidia-gpucomp.so.580.178.04 -o /tmp/test <<<'extern int driver_version; int main() { return driver_version != 580; }'
/tmp/test && nvidia-smi
echo sees $(cat /dev/nvidia*) as $PKGFERRY_GPU $CUDA_VISIBLE_DEVICES"""})
    result = driver.build(folder, "--gpu-targets=sm_80,compute_90a", "--require-gpu", env=host).expect()
    assert "for compute_90a;sm_80, 90a-virtual;80-real, 9.0a+PTX;8.0 and nvidia" in result.log
    assert "sees nvidia-uvm nvidia2 nvidiactl as sm_90 GPU-2e8d9771-" in result.log
    assert [(device["model"], device["verdict"]) for device in result.record["gpu"]["devices"]] == [
        ("NVIDIA H100 80GB HBM3", "covered")]

    shutil.copy(NVIDIA / "code/sm_80.fatbin", folder / "k.fatbin")
    result = driver.build(folder, "--require-gpu", env=host).expect(1)
    assert result.record["gpu"]["reason"] == "the packages have no code for this host's GPU (sm_90)"


@pytest.mark.parametrize("capture, gpus, verdict, status", [
    ("gfx90a-mi210", 8, "covered", "passed"),
    ("gfx942-mi300-cpx", 63, "missing", "skipped"),
    ("gfx900-vega10-old-kernel", 2, "unknown", "skipped"),
])
def test_captured_topologies(driver, recipe, tmp_path, capture, gpus, verdict, status):
    host = {**stand_in_gpus(tmp_path), "PKGFERRY_KFD_TOPOLOGY": shared(f"data/kfd/{capture}")}
    gpu = driver.build(recipe("test -w /dev/dri/renderD128"), env=host).expect().record["gpu"]
    assert [device["verdict"] for device in gpu["devices"]] == [verdict] * gpus and gpu["status"] == status


def test_a_test_waits_for_a_gpu_and_takes_the_first_that_is_free(driver, recipe, tmp_path):
    host = stand_in_gpus(tmp_path, 90010, 90010)
    with open(tmp_path / "dev/dri/renderD128") as first, open(tmp_path / "dev/dri/renderD129") as second:
        for node in (first, second):
            fcntl.flock(node, fcntl.LOCK_EX)
        job = driver.detach(recipe("! flock --nonblock /dev/dri/renderD129 true && command -v flock"), env=host)
        driver.wait_for_log(job, "Waiting for a GPU")
        fcntl.flock(second, fcntl.LOCK_UN)
        gpu = driver.collect("attach", job).expect().record["gpu"]
    assert (gpu["status"], gpu["device"]["render_minor"]) == ("passed", 129)


def test_on_another_host(driver, recipe):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as devices:
        os.chmod(devices, 0o755)
        with SshHost("radeon", environment=stand_in_gpus(Path(devices), 90010)) as radeon:
            driver.know(radeon)
            driver.run("host", "add", "radeon", "radeon", "-p", NATIVE)
            good = driver.build(recipe("test -f /usr/lib/sample/k.hsaco"), "--gpu-host=radeon", "--require-gpu")
            job = driver.detach(recipe("echo wrong sum; exit 1"), "--gpu-host=radeon")
            bad, again = driver.collect("attach", job), driver.collect("attach", job)
            replay = driver.collect("replay", good.record_path)
            tests_run = len(list(radeon.state.glob("pkgferry/jobs/*")))
    assert driver.run("host", "list").stdout.splitlines()[1].split()[-1] == "gfx90a:sramecc-"
    gpu = good.expect().record["gpu"]
    assert gpu["status"] == "passed" and gpu["job"].endswith("@radeon")
    assert json.loads(good.record_path.read_text()) == good.record
    assert pkgferry("verify", good.record_path).returncode == 0

    assert failure(bad.expect(1)) == ("gpu-test", "test-failure") and bad.record["artifacts"][0]["rejected"]
    tested = json.loads((bad.output / f"sample-{bad.record['gpu']['job'].split('@')[0]}.ferry.json").read_text())
    assert tested["diagnosis"]["warnings"] == []
    assert again.expect(1).record["gpu"] == bad.record["gpu"] and tests_run == 2
    assert replay.expect().record["gpu"]["reason"] == "this host has no AMD GPU"


def test_a_test_that_came_to_no_verdict_rejects_nothing(driver, recipe, tmp_path):
    host = stand_in_gpus(tmp_path, 90010)
    folder = recipe("sleep 2")
    job = driver.detach(folder, "--gpu-host=local", env=host)
    with driver.start("attach", job, env=host) as attached:
        test = wait_for(lambda: [path for path in driver.state.glob("pkgferry/jobs/*") if path.name != job], "the test")[0]
        (test / "cancel").touch()
        assert "came to no verdict" in attached.communicate()[1] and attached.returncode == 3
    record = driver.collect("attach", job, env=host).expect().record
    assert record["gpu"]["status"] == "passed" and not record["artifacts"][0].get("rejected")


@pytest.mark.parametrize("elsewhere", [(), ("--gpu-host=local",)], ids=["here", "on a second host"])
def test_a_replay_and_a_resumed_build_test_with_the_users_own_packages(driver, recipe, tmp_path, elsewhere):
    repo = ("--local-repo", tmp_path / "repo")
    driver.build(Recipes(tmp_path / "recipes").add("runtime"), *repo).expect()
    given = write_dependency(tmp_path / "dependency-1-1-any.pkg.tar.gz", {"given": ""})
    folder = recipe("test -f /usr/share/runtime && test -f /given")
    good = (folder / "PKGBUILD").read_text() + "depends=(runtime)\n"
    host = stand_in_gpus(tmp_path, 90010)

    (folder / "PKGBUILD").write_text(good + "build() { false; }")
    failed = driver.build(folder, *repo, "-I", given, env=host).expect(1).record["job"]
    (folder / "PKGBUILD").write_text(good)
    resumed = driver.collect("build", "--resume", failed, *elsewhere, env=host).expect()
    replay = driver.collect("replay", resumed.record_path, *elsewhere, env=host).expect()
    assert (resumed.record["gpu"]["status"], replay.record["gpu"]["status"]) == ("passed", "passed")


@pytest.mark.parametrize("given, status", [({}, 77), ({"PKGFERRY_GPU": "gfx90a"}, 1)])
def test_the_smoke_kernel_skips_without_a_device_unless_it_was_given_one(given, status):
    if not shutil.which("hipcc") or os.path.exists("/dev/kfd"):
        pytest.skip("this takes hipcc and no GPU")
    result = subprocess.run([CHECKOUT / "hooks/gpu/smoke"], capture_output=True, text=True,
                            env={**os.environ, "HCC_AMDGPU_TARGET": "gfx90a", **given})
    assert (result.returncode, result.stdout) == (status, "the HIP runtime found no device\n"), result.stderr
