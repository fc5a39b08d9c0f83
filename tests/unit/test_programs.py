"""Runs each case of each GTest program in this folder."""

import subprocess

import pytest
from support import BUILD, CHECKOUT


def cases():
    for source in sorted((CHECKOUT / "tests/unit").glob("test_*.c")):
        program = BUILD / "unit" / source.stem
        listing = subprocess.run([program, "-l"], capture_output=True, text=True, check=True, cwd=CHECKOUT)
        for path in listing.stdout.splitlines():
            if path.startswith("/"):
                yield pytest.param(program, path, id=path[1:])


@pytest.mark.parametrize("program, path", cases())
def test_unit(program, path):
    run = subprocess.run([program, "-p", path], capture_output=True, text=True, errors="replace", cwd=CHECKOUT)
    assert run.returncode == 0, run.stdout + run.stderr
    if "# SKIP" in run.stdout:
        pytest.skip(run.stdout.split("# SKIP")[1].splitlines()[0].strip())
