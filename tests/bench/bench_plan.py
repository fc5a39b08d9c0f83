#!/usr/bin/python3
"""Times `plan --trust-srcinfo --json` on a distribution's recipes, and on ten renamed copies of them.

Usage: bench_plan.py [ARCHIVE], where the archive holds one folder of recipes with .SRCINFO files.
"""

import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from support import CHECKOUT, PKGFERRY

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


def measure(parent: Path, folders: list[str]) -> tuple[float, float]:
    """The best of three runs, in seconds, and the peak memory in MB."""
    best = float("inf")
    for _ in range(3):
        command = ["/usr/bin/time", "-f%M", str(PKGFERRY), "plan", "--trust-srcinfo", "--json", *folders]
        with tempfile.TemporaryFile() as output:
            start = time.monotonic()
            result = subprocess.run(command, cwd=parent, stdout=output, stderr=subprocess.PIPE, check=True)
            best = min(best, time.monotonic() - start)
            output.seek(0)
            plan = json.load(output)
    megabytes = int(result.stderr.split()[-1]) * 1024 / 1e6
    print(f"{len(folders):6} recipes: {best:5.2f} s, {megabytes:4.0f} MB; "
          f"{len(plan['steps'])} steps, {len(plan['cycles'])} cycles, {len(plan['missing'])} missing")
    return best, megabytes


def main() -> None:
    archive = Path(sys.argv[1]) if len(sys.argv) > 1 else CHECKOUT.parent / "shared/data/srcinfo/distro.tar.zst"
    if not archive.exists():
        print(f"skipped: {archive} is absent")
        return
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (scratch / "original").mkdir()
        subprocess.run(["bsdtar", "-xf", archive, "-C", scratch / "original"], check=True)
        one, ten = (measure(scratch / str(n), write_copies(scratch / "original", scratch / str(n), n)) for n in (1, 10))
    print(f"ten times the recipes: {ten[0] / one[0]:.1f} times the time, {ten[1] / one[1]:.1f} times the memory")


if __name__ == "__main__":
    main()
