"""Times whole builds with a warm cache: pkgferry, --twins off, the host's own architecture, and the peer.

Usage: bench_build.py [--quick] [hsakmt] [one-file] [native] [hip] [start]
--quick leaves out the emulated runs, which take many minutes.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from peer import Baseline, Record, devtools_command

CHECKOUT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PKGFERRY_BUILD", CHECKOUT / "build"))
PKGFERRY = BUILD / "pkgferry"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "pkgferry"
SOURCES = Path(os.environ.get("SRCDEST", BUILD / "sources"))
RECIPES = CHECKOUT / "tests/fixtures/bench"
EMULATED = "debian-riscv64"
NATIVE = f"debian-{os.uname().machine}"
RUNS = 3


@dataclass
class Result:
    seconds: float
    record: Record


class Bench:
    def __init__(self, scratch: Path, quick: bool) -> None:
        self.scratch = scratch
        self.quick = quick
        self.environment = {**os.environ, "SRCDEST": str(SOURCES), "XDG_STATE_HOME": str(scratch / "state"),
                            "SOURCE_DATE_EPOCH": "1700000000"}

    def timed(self, argv: list[str], folder: Path | None = None) -> tuple[float, str]:
        start = time.perf_counter()
        done = subprocess.run(argv, cwd=folder, env=self.environment, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{argv[0]} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        return time.perf_counter() - start, done.stdout

    def command(self, recipe: Path, profile: str, *options: str) -> list[str]:
        return [str(PKGFERRY), "build", "--json", "-p", profile, "-o", str(self.scratch / "out"), *options, str(recipe)]

    def once(self, recipe: Path, profile: str, *options: str) -> Result:
        seconds, output = self.timed(self.command(recipe, profile, *options))
        return Result(seconds, json.loads(output)["jobs"][0])

    def medians(self, recipe: Path, *profiles: str) -> list[Result]:
        """The profiles take turns, so that a change in the machine's load hits them alike."""
        rounds = [[self.once(recipe, profile) for profile in profiles] for _ in range(1 + RUNS)]
        return [sorted(results[1:], key=lambda result: result.seconds)[RUNS // 2] for results in zip(*rounds)]

    def compare_with_off(self, recipe: Path, ours: Result) -> None:
        if self.quick:
            return
        off = self.once(recipe, EMULATED, "--twins", "off")
        same = off.record["artifacts"] == ours.record["artifacts"]
        show("--twins off", off.seconds, ours, "the same packages" if same else "THE PACKAGES DIFFER")
        if not same:
            sys.exit(1)

    def compare_with_peer(self, recipe: Path, ours: Result) -> None:
        arch = ours.record["request"]["profile"]["settings"]["profile"]["Arch"]
        is_native = arch == os.uname().machine
        if self.quick and not is_native:
            return
        devtools = devtools_command(arch)
        argv = devtools or Baseline(ours.record, CACHE / "store", self.scratch / arch).command(recipe, SOURCES)
        seconds = statistics.median(self.timed(argv, recipe)[0] for _ in range(RUNS if is_native else 1))
        show("makechrootpkg -c" if devtools else "baseline", seconds, ours)

    def time_to_makepkg(self, recipe: Path, *options: str) -> tuple[float, Record]:
        """Until the driver shows the line that the job prints just before it starts makepkg."""
        start = time.perf_counter()
        with subprocess.Popen(self.command(recipe, EMULATED, *options), env=self.environment, stdout=subprocess.PIPE,
                              stderr=subprocess.PIPE, text=True) as driver:
            assert driver.stderr
            seconds = next(time.perf_counter() - start for line in driver.stderr if "Building in the" in line)
            return seconds, json.loads(driver.communicate()[0])["jobs"][0]

    def peak_memory(self, recipe: Path) -> dict[str, float]:
        """The most that any process of each kind held, in MB, as far as sampling sees."""
        peaks: dict[str, float] = {}
        with subprocess.Popen(self.command(recipe, EMULATED), env=self.environment, stdout=subprocess.DEVNULL,
                              stderr=subprocess.DEVNULL) as driver:
            while driver.poll() is None:
                for pid, megabytes in own_processes():
                    kind = "driver" if pid == driver.pid else "agent and job"
                    peaks[kind] = max(peaks.get(kind, 0), megabytes)
                time.sleep(0.02)
        return peaks


def own_processes() -> list[tuple[int, float]]:
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if (folder / "exe").samefile(PKGFERRY):
                peak = (folder / "status").read_text().split("VmHWM:")[1].split()[0]
                found.append((int(folder.name), int(peak) / 1024))
        except (OSError, IndexError):
            continue
    return found


def show(name: str, seconds: float, ours: Result, note: str = "") -> None:
    print(f"  {name:18} {seconds:7.2f} s  {seconds / ours.seconds:6.2f} x pkgferry's time  {note}".rstrip(), flush=True)


def show_ours(title: str, ours: Result) -> None:
    stages = ", ".join(f"{stage['name']} {stage['seconds']:.2f}" for stage in ours.record["stages"]
                       if stage["seconds"] >= 0.02)
    print(f"{title}\n  {'pkgferry':18} {ours.seconds:7.2f} s  ({stages})", flush=True)


def bench_hsakmt(bench: Bench) -> None:
    recipe = CHECKOUT / "examples/rocm/hsakmt-roct"
    subprocess.run([CHECKOUT / "examples/rocm/fetch-sources", SOURCES, recipe], check=True)
    ours, native = bench.medians(recipe, EMULATED, NATIVE)
    show_ours("hsakmt-roct for riscv64", ours)
    show("native build", native.seconds, ours, f"(pkgferry takes {ours.seconds / native.seconds:.2f} x that)")
    bench.compare_with_off(recipe, ours)
    bench.compare_with_peer(recipe, ours)
    print("  peak memory:", ", ".join(f"{kind} {size:.0f} MB" for kind, size in bench.peak_memory(recipe).items()))


def bench_one_file(bench: Bench) -> None:
    (ours,) = bench.medians(RECIPES / "one-file", EMULATED)
    show_ours("one file and cmake, for riscv64", ours)
    bench.compare_with_off(RECIPES / "one-file", ours)
    bench.compare_with_peer(RECIPES / "one-file", ours)


def bench_native(bench: Bench) -> None:
    (ours,) = bench.medians(RECIPES / "one-file", NATIVE)
    show_ours("one file and cmake, for this machine", ours)
    bench.compare_with_peer(RECIPES / "one-file", ours)


def bench_hip(bench: Bench) -> None:
    (ours,) = bench.medians(RECIPES / "hip-library", EMULATED)
    show_ours("10 HIP files for 4 GPUs, by the riscv64 clang", ours)
    bench.compare_with_off(RECIPES / "hip-library", ours)


def write_gigabyte(folder: Path, number: int) -> Path:
    """A package of 1 GB. Its file is one hole, to spare the disk; a warm start does not read a layer's files."""
    tree = folder / f"filler{number}"
    (tree / "opt").mkdir(parents=True)
    with (tree / "opt" / tree.name).open("wb") as filler:
        filler.truncate(10**9)
    (tree / ".PKGINFO").write_text(f"pkgname = {tree.name}\npkgver = 1-1\narch = any\nsize = {10**9}\n")
    package = folder / f"{tree.name}-1-1-any.pkg.tar"
    subprocess.run(["bsdtar", "--uid", "0", "--gid", "0", "-cf", package, "-C", tree, ".PKGINFO", "opt"], check=True)
    return package


def bench_start(bench: Bench) -> None:
    print("from the command to makepkg's start, for riscv64")
    llvm = "clang-17 clang-tools-17 lld-17 llvm-17"
    fillers = [f"--install={write_gigabyte(bench.scratch, number)}" for number in range(9)]
    for depends, options in (("", []), (llvm, []), (llvm, fillers)):
        recipe = Path(tempfile.mkdtemp(dir=bench.scratch))
        (recipe / "PKGBUILD").write_text(
            f"pkgname=empty\npkgver=1\npkgrel=1\narch=(x86_64)\nmakedepends=({depends})\npackage() {{ :; }}\n")
        runs = [bench.time_to_makepkg(recipe, *options) for _ in range(1 + RUNS)][1:]
        size = sum(package["installed_size"] for package in runs[0][1]["installed"])
        print(f"  root of {size / 1e9:.1f} GB     {statistics.median(seconds for seconds, _ in runs):7.2f} s", flush=True)


ROWS: dict[str, Callable[[Bench], None]] = {
    "hsakmt": bench_hsakmt, "one-file": bench_one_file, "native": bench_native, "hip": bench_hip, "start": bench_start,
}


def run_rows(rows: dict[str, Callable[[Bench], None]], usage: str | None) -> None:
    names = [word for word in sys.argv[1:] if word != "--quick"] or list(rows)
    if not set(names) <= set(rows):
        sys.exit(usage)
    SOURCES.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        for name in names:
            rows[name](Bench(Path(scratch), "--quick" in sys.argv))


if __name__ == "__main__":
    run_rows(ROWS, __doc__)
