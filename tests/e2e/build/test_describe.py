"""When a recipe's metadata is remembered."""

import json
import os

import pytest
from support.machines import NATIVE, write_recipe


def planned_version(driver, recipe, *arguments):
    plan = driver.run("plan", "-p", NATIVE, "--json", *arguments, recipe)
    assert plan.returncode == 0, plan.stderr
    return json.loads(plan.stdout)["steps"][0]["version"]


@pytest.mark.parametrize(
    "text",
    [
        "pkgver=$(date +%s%N)",
        "now() { /usr/bin/date +%s%N; }; [[ $CARCH != x86_64 ]] || : ${_v:=`now`}; pkgver=$_v",
        "pkgver=${EPOCHREALTIME/[.,]}",
        "source ./version",
        "pkgver=$(tr -d - </proc/sys/kernel/random/uuid)",
    ],
)
def test_a_version_that_changes_by_itself_is_not_frozen(driver, tmp_path, text):
    recipe = write_recipe(tmp_path / "r", text, files={"version": "pkgver=$((SRANDOM))"})
    assert planned_version(driver, recipe) != planned_version(driver, recipe)


def test_a_version_from_a_bound_folder_is_not_frozen(driver, tmp_path):
    (tmp_path / "lent").mkdir()
    recipe = write_recipe(tmp_path / "r", "pkgver=$(</lent/version)")
    for version in "1", "2":
        (tmp_path / "lent/version").write_text(version)
        assert planned_version(driver, recipe, "-D", f"{tmp_path}/lent:/lent") == f"{version}-1"


def test_a_recipe_that_only_computes_is_read_once(driver, tmp_path):
    body = f"# {os.urandom(8).hex()}\npkgver=$(cat version | tr - .)\nbuild() {{ date; echo $RANDOM; }}"
    recipe = write_recipe(tmp_path / "r", body, files={"version": "4-2"})
    first, second = (driver.build(recipe).expect() for _ in range(2))
    assert second.record["recipe"]["version"] == "4.2-1"
    assert "Reading the recipe" in first.log and "Reading the recipe" not in second.log
