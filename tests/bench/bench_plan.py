#!/usr/bin/python3
"""Times `plan --trust-srcinfo --json` on a distribution's recipes, and on ten renamed copies of them.

Usage: bench_plan.py [ARCHIVE], where the archive holds one folder of recipes with .SRCINFO files.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from support import CHECKOUT, PKGFERRY

RUNS = 7
NAMES = re.compile(r"^(\s*(?:pkgbase|pkgname|provides\w*|(?:make|check)?depends\w*) = )(?=\S)", re.M)


def write_copies(original: Path, target: Path, copies: int) -> list[str]:
    folders = []
    for path in sorted(original.glob("*/*/.SRCINFO")):
        text = path.read_text()
        for copy in range(copies):
            folder = target / f"{copy}{path.parent.name}"
            folder.mkdir(parents=True)
            (folder / ".SRCINFO").write_text(NAMES.sub(rf"\g<1>c{copy}-", text))
            folders.append(folder.name)
    return folders


class Run(NamedTuple):
    seconds: float
    megabytes: float
    summary: str


def measure(parent: Path, folders: list[str]) -> Run:
    command = ["/usr/bin/time", "-f%M", str(PKGFERRY), "plan", "--trust-srcinfo", "--json", *folders]
    with tempfile.TemporaryFile() as output:
        start = time.monotonic()
        result = subprocess.run(command, cwd=parent, stdout=output, stderr=subprocess.PIPE, check=True)
        seconds = time.monotonic() - start
        output.seek(0)
        plan = json.load(output)
    counts = ", ".join(f"{len(plan[field])} {field}" for field in ("steps", "cycles", "missing"))
    return Run(seconds, int(result.stderr.split()[-1]) * 1024 / 1e6, f"{len(folders)} recipes, {counts}")


def main() -> None:
    archive = Path(sys.argv[1]) if len(sys.argv) > 1 else CHECKOUT.parent / "shared/data/srcinfo/distro.tar.zst"
    if not archive.exists():
        print(f"skipped: {archive} is absent")
        return
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (scratch / "original").mkdir()
        subprocess.run(["bsdtar", "-xf", archive, "-C", scratch / "original"], check=True)
        sets = [(scratch / str(n), write_copies(scratch / "original", scratch / str(n), n)) for n in (1, 10)]
        os.sync()
        # The sizes take turns, so that a change in the machine's load hits them alike.
        rounds = [[measure(*recipes) for recipes in sets] for _ in range(RUNS)]
    one, ten = (sorted(runs)[RUNS // 2] for runs in zip(*rounds))
    for run in (one, ten):
        print(f"{run.seconds:5.2f} s, {run.megabytes:4.0f} MB: {run.summary}")
    print(f"ten times the recipes: {ten.seconds / one.seconds:.1f} times the time, "
          f"{ten.megabytes / one.megabytes:.1f} times the memory")


if __name__ == "__main__":
    main()
