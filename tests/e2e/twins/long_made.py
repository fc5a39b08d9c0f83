"""Run by `make check-made-twins`. The first run builds gcc, which takes about 40 minutes on two cores."""

import json
import uuid

import pytest
from support.machines import IS_ROOT, package_file, write_recipe
from support.slurm import Cluster
from support.twins import (EMULATED, RECIPES, USES_PORTERS_TOOL, assert_same_packages_without_twins, hip_library_for_rocm_llvm,
                           origins, runs_of, write_porters_tool)

HOURS = 4 * 3600


def test_gcc_and_binutils_from_the_roots_own_source(driver, tmp_path):
    driver.environment["PKGFERRY_DISABLE"] = "cross"
    run = driver.run("twins", "-p", EMULATED, "--make", "--json", env={"SRCDEST": tmp_path}, timeout=HOURS)
    assert run.returncode == 0 and "==> ERROR" not in run.stderr, run.stderr[-6000:]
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


@pytest.mark.skipif(not IS_ROOT, reason="slurmd needs root")
def test_a_cluster_makes_a_twin_behind_its_plan(driver, small_cache, tmp_path):
    recipes = tmp_path / "recipes"
    write_porters_tool(recipes, mark=uuid.uuid4().hex)
    user = write_recipe(recipes / "user", USES_PORTERS_TOOL, "user")
    driver.environment["PKGFERRY_MAKE_TWINS"] = "yes"
    (driver.config / "pkgferry/hosts.conf").write_text("[cluster]\nLauncher = slurm\nSbatch = --mem=1500M\n")
    options = ("-H", "cluster", "--local-repo", tmp_path / "port")
    with Cluster() as cluster:
        first = driver.know(cluster.login).build(recipes, *options, profile=EMULATED).expect()
        cluster.wait_until_empty()
        assert {"own-answer-twin", "patchelf-twin"} <= set(cluster.jobs())
        second = driver.build(user, *options, "--rebuild", profile=EMULATED).expect()
    assert "patchelf" not in origins(first.records[-1]["twins"])
    assert origins(second.record["twins"])["patchelf"] == "made" and runs_of(second, "patchelf") == (1, 0)
    assert package_file(second.packages[0], "status") == b"42\n"
