"""Times a recipe in each language for riscv64, with twins and without, and says what stays emulated.

Usage: bench_languages.py [--quick] [python] [perl] [go] [rust] [rust-macros]
--quick leaves out the emulated runs, which take many minutes.
"""

import subprocess
import sys
from functools import partial

from bench_build import CHECKOUT, EMULATED, RECIPES, SOURCES, Bench, Result, run_rows, show, show_ours

# The options of each row's builds. A Perl module's tests run emulated, and are most of what is left.
ROWS: dict[str, list[list[str]]] = {
    "python": [[]], "perl": [["--nocheck"], []], "go": [[]], "rust": [[]], "rust-macros": [[]],
}


def show_emulated(ours: Result) -> None:
    for program in ours.record["twins"]["runs"]["programs"]:
        for rule in program.get("rules", []):
            if rule["seconds"] >= 0.1:
                print(f"  {rule['seconds']:7.2f} s of processor time in {rule['calls']} calls of {program['name']}: "
                      f"{rule['rule']}")


def bench_recipe(bench: Bench, name: str, options: list[str]) -> None:
    recipe = RECIPES / name
    subprocess.run([CHECKOUT / "examples/rocm/fetch-sources", SOURCES, recipe], check=True)
    bench.once(recipe, EMULATED, *options)
    ours = bench.once(recipe, EMULATED, *options)
    show_ours(" ".join([name, *options]), ours)
    show_emulated(ours)
    if not bench.quick:
        off = bench.once(recipe, EMULATED, "--twins", "off", *options)
        if off.record["artifacts"] != ours.record["artifacts"]:
            sys.exit("THE PACKAGES DIFFER")
        show("--twins off", off.seconds, ours, "the same packages")


def bench_row(name: str, bench: Bench) -> None:
    for options in ROWS[name]:
        bench_recipe(bench, name, options)


if __name__ == "__main__":
    run_rows({name: partial(bench_row, name) for name in ROWS}, __doc__)
