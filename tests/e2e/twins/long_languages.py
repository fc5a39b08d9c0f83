"""Run by `make compare-twins`: the emulated halves take minutes."""

import os
import subprocess

import pytest
from support import CHECKOUT
from support.twins import EMULATED, RECIPES, rules_of, runs_of

BENCH = CHECKOUT / "tests/fixtures/bench"


@pytest.mark.parametrize(
    ("recipe", "programs"),
    [
        (BENCH / "python", ["python3.13"]),
        (BENCH / "perl", ["perl"]),
        (BENCH / "go", ["compile", "asm", "cgo", "link"]),
        (BENCH / "rust", ["rustc"]),
        (RECIPES / "languages", ["f951", "gdb", "python3.13", "rustc"]),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_packages_are_the_same_without_twins(driver, tmp_path, recipe, programs):
    subprocess.run([CHECKOUT / "examples/rocm/fetch-sources", tmp_path, recipe], check=True)
    fixed = {"SOURCE_DATE_EPOCH": 1700000000, "SRCDEST": os.fspath(tmp_path)}
    fast = driver.build(recipe, profile=EMULATED, env=fixed).expect()
    plain = driver.build(recipe, "--twins", "off", profile=EMULATED, env=fixed).expect()

    assert fast.record["twins"]["unused"] == []
    for program in programs:
        assert runs_of(fast, program)[0] > 0, program
    assert fast.record["artifacts"] == plain.record["artifacts"]
    if recipe.name == "languages":
        assert rules_of(fast, "rustc") == {"an argument matches *=*.so", "its twin cannot use libseven.so"}
        assert runs_of(fast, "python3.13") == (2, 2)
