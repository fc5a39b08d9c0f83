#!/usr/bin/python3
"""The peak memory of driver, agent and job with a 2 GB log and a 5 GB package, against an empty build's.

Usage: bench_memory.py [LOG-MB PACKAGE-MB]. It needs four times their sum of disk space.
"""

import contextlib
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.boards import add_small_profile  # noqa: E402
from support.machines import Driver, remove_tree, write_recipe  # noqa: E402

LINE = "[ 43%] Building CXX object CMakeFiles/rccl.dir/hipify/src/device/gensrc/all_reduce_sum_f32.cpp.o"


def peak(pid: int) -> float:
    """The kernel's high-water mark of resident memory in MB, or 0 once the process is gone."""
    with contextlib.suppress(OSError, TypeError):
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6
    return 0


def children(pid: int) -> list[int]:
    with contextlib.suppress(OSError):
        return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    return []


def measure(folder: Path, log: int, package: int) -> dict[str, float]:
    driver = Driver(folder)
    add_small_profile(driver)
    body = f"build() {{ yes '{LINE}' | head -c {log}MB; sleep 1; }}\n"
    body += f'package() {{ head -c {package}MB /dev/zero >"$pkgdir/data"; }}'
    command = ["build", "-p", "small", write_recipe(folder / "recipe", body)]
    process = driver.start(*command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peaks = dict.fromkeys(("driver", "agent", "supervisor", "worker"), 0.0)
    while process.poll() is None:
        supervisors = [int(path.read_text()) for path in driver.state.glob("pkgferry/jobs/*/pid")]
        workers = [worker for supervisor in supervisors for worker in children(supervisor)]
        for role, pids in zip(peaks, ([process.pid], children(process.pid), supervisors, workers)):
            peaks[role] = max([peaks[role], *map(peak, pids)])
        time.sleep(0.05)
    driver.end_jobs()
    if process.returncode:
        sys.exit(f"the build failed with status {process.returncode}")
    sizes = [next(folder.glob(f"recipe/{pattern}")).stat().st_size / 1e6 for pattern in ("*.log", "*.pkg.tar")]
    found = ", ".join(f"{role} {size:.1f} MB" for role, size in peaks.items())
    print(f"log {sizes[0]:5.0f} MB, package {sizes[1]:5.0f} MB: {found}", flush=True)
    return peaks


def main() -> None:
    log, package = map(int, sys.argv[1:] or (2000, 5000))
    results = []
    # The first run makes the root.
    for sizes in ((0, 0), (0, 0), (log, package)):
        folder = Path(tempfile.mkdtemp(prefix="pkgferry-bench-", dir="/var/tmp"))
        try:
            results.append(measure(folder, *sizes))
        finally:
            remove_tree(folder)
    print("large against empty:", ", ".join(f"{role} {results[2][role] / results[1][role]:.2f}" for role in results[1]))


if __name__ == "__main__":
    main()
