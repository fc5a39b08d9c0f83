"""Run by `make check-made-twins`. The first run builds gcc, which takes about half an hour of processor time."""

import json

from support.twins import EMULATED, RECIPES, assert_same_packages_without_twins, hip_library_for_rocm_llvm, origins, runs_of

HOURS = 4 * 3600


def test_gcc_and_binutils_from_the_roots_own_source(driver, tmp_path):
    driver.environment["PKGFERRY_DISABLE"] = "cross"
    run = driver.run("twins", "-p", EMULATED, "--make", "--json", timeout=HOURS)
    assert run.returncode == 0, run.stderr[-6000:]
    assert json.loads(run.stdout)["unused"] == []
    found = origins(assert_same_packages_without_twins(driver, "make", tmp_path).record["twins"])
    assert (found["gcc"], found["binutils"], found["bash"]) == ("made", "made", "repository")


def test_a_porters_own_rocm_llvm(driver, tmp_path):
    driver.environment["SOURCE_DATE_EPOCH"] = "1700000000"
    (compiler,) = driver.build(RECIPES / "rocm-llvm", profile=EMULATED).expect().packages
    run = driver.run("twins", "-p", EMULATED, "-I", compiler, "--make", timeout=HOURS)
    assert run.returncode == 0, run.stderr[-6000:]

    recipe = hip_library_for_rocm_llvm(tmp_path, files=1)
    fast = driver.build(recipe, "-I", compiler, profile=EMULATED).expect()
    plain = driver.build(recipe, "-I", compiler, "--twins", "off", profile=EMULATED).expect()
    assert origins(fast.record["twins"])["rocm-llvm-host"] == "made"
    for program in "clang-17", "lld":
        native, emulated = runs_of(fast, program)
        assert native > 0 and emulated == 0, program
    assert fast.record["artifacts"] == plain.record["artifacts"]
