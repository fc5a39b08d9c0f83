"""Times `pkgferry targets` against roc-obj-ls and llvm-readelf, and checks that all three find the same code.

Usage: bench_targets.py [LIBRARY...]; the default is Debian's librocrand and librocsparse.
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

PKGFERRY = Path(os.environ.get("PKGFERRY_BUILD", Path(__file__).resolve().parents[2] / "build")) / "pkgferry"
PEERS = {"roc-obj-ls": ["roc-obj-ls"], "llvm-readelf-22": ["llvm-readelf-22", "--offloading"]}
RUNS = 7


def measure(argv: list[str], runs: int = RUNS) -> tuple[str, float, float]:
    """The output, the median seconds and the peak megabytes. The first run, for the memory, warms the cache."""
    first = subprocess.run(["time", "-f", "%M", *argv], capture_output=True, text=True, check=True)
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        subprocess.run(argv, capture_output=True, check=True)
        seconds.append(time.perf_counter() - start)
    return first.stdout, statistics.median(seconds), int(first.stderr.split()[-1]) / 1024


def compare(library: Path) -> None:
    output, ours, megabytes = measure([str(PKGFERRY), "targets", "--json", str(library)])
    (file,) = json.loads(output)["files"]
    print(f"{library.name}: {library.stat().st_size / 1e6:.0f} MB, {file['bundles']} bundles")
    print(f"  {'pkgferry':16} {ours * 1000:8.1f} ms {megabytes:6.0f} MB")
    for name, argv in PEERS.items():
        output, theirs, megabytes = measure([*argv, str(library)])
        if Counter(re.findall(r"--(gfx\S+)", output)) != {target: file["bundles"] for target in file["targets"]}:
            sys.exit(f"{name} finds other targets in {library}")
        print(f"  {name:16} {theirs * 1000:8.1f} ms {megabytes:6.0f} MB  same targets, {theirs / ours:.1f} times as long")


def compare_packed(library: Path) -> None:
    """No peer reads packages, so the yardstick is unpacking one."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        package = f"{folder}/library.pkg.tar.zst"
        subprocess.run(["bsdtar", "-caf", package, "-C", library.parent, library.name], check=True)
        _, ours, megabytes = measure([str(PKGFERRY), "targets", package], runs=1)
        _, theirs, _ = measure(["bsdtar", "-xf", package, "-C", folder], runs=1)
    print(f"  in a package     {ours * 1000:8.1f} ms {megabytes:6.0f} MB  {ours / theirs:.1f} times bsdtar -x")


def main() -> None:
    installed = [path for name in ("rand", "sparse") for path in Path("/usr/lib").glob(f"*/libroc{name}.so.?")]
    libraries = [Path(name) for name in sys.argv[1:]] or installed
    if not libraries:
        sys.exit("No library to scan. Run scripts/install-deps bench/gpu.")
    for library in libraries:
        compare(library.resolve())
        compare_packed(library.resolve())


if __name__ == "__main__":
    main()
