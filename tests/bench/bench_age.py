#!/usr/bin/python3
"""Measures a host that has aged. Usage: bench_age.py [jobs [COUNT] | layers]

`jobs` times commands with no old job and with many, which have no index at first, as after an upgrade.
`layers` measures what one more recipe that needs cmake adds to the layers.
"""

import re
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path
from typing import NamedTuple

from support import PKGFERRY
from support.machines import IS_ROOT, NATIVE, Driver, remove_tree, write_recipe
from support.packages import write_package

RUNS = 7


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def measure(driver: Driver, *args: object, runs: int = RUNS) -> Cost:
    """The median. With --detach, a job is waited for before the next one starts."""
    costs = []
    for _ in range(runs):
        start = time.monotonic()
        command = ["/usr/bin/time", "-f%M", PKGFERRY, *map(str, args)]
        run = subprocess.run(command, env=driver.environment, capture_output=True, text=True, check=True)
        costs.append(Cost(time.monotonic() - start, int(run.stderr.split()[-1]) / 1024))
        if "--detach" in args:
            driver.run("attach", re.findall(r"\d{8}-\d{6}-\w{6}", run.stdout + run.stderr)[-1])
    return Cost(*map(statistics.median, zip(*costs)))


def measure_starts(driver: Driver, recipe: Path) -> dict[str, float]:
    build = ["build", "--detach", "-p", NATIVE, "-o", driver.new_folder(), recipe]
    farm = [measure(driver, *build, "--local-repo", driver.new_folder(), runs=1).seconds for _ in range(RUNS)]
    return {
        "plan": measure(driver, "plan", "-p", NATIVE, recipe).seconds,
        "build --detach": measure(driver, *build).seconds,
        "the same with --local-repo": statistics.median(farm),
    }


def bench_jobs(driver: Driver, count: int) -> None:
    recipe = write_recipe(driver.folder / "recipe")
    record = driver.build(recipe, "--local-repo", driver.new_folder()).expect().record
    text = (driver.job_folder(record["job"]) / "record.json").read_text()
    measure(driver, "plan", "-p", NATIVE, recipe, runs=1)
    none = measure_starts(driver, recipe)
    for number in range(count):
        folder = driver.job_folder(f"20200101-000000-{number:06x}")
        folder.mkdir()
        (folder / "record.json").write_text(text.replace(record["job"], folder.name))
    print(f"{count} old jobs, with records of {len(text) // 1000} kB")
    print("jobs, the first time: {:.1f} s, {:.1f} MB".format(*measure(driver, "jobs", runs=1)))
    print("jobs: {:.2f} s, {:.1f} MB (target: 0.5 s, 32 MB)".format(*measure(driver, "jobs")))
    for title, seconds in measure_starts(driver, recipe).items():
        print(f"{title}: {seconds:.3f} s, {seconds / none[title]:.2f} times {none[title]:.3f} s (target: 1.5)")


def bench_layers(driver: Driver) -> None:
    layers = []
    for _ in range(2):
        name = f"own-{uuid.uuid4().hex}"
        own = write_package(driver.folder, name, files={f"usr/share/{name}": name})
        record = driver.build(write_recipe(driver.folder / "recipe", "makedepends=(cmake)"), "-I", own).expect().record
        layers.append(driver.cache / "pkgferry/layers" / record["layers"][0])
    others = [path for path in layers[1].parent.iterdir() if path != layers[1]]
    as_owner = ["unshare", "--map-auto", "--map-root-user"] if not IS_ROOT else []
    for title, folders in ("its layer holds", []), ("one more recipe with cmake adds", others):
        sizes = subprocess.run([*as_owner, "du", "-sk", *folders, layers[1]], capture_output=True, text=True).stdout
        print(f"{title} {int(sizes.split()[-2]) / 1024:.1f} MB")
    for layer in layers:
        remove_tree(layer)


def main() -> None:
    rows = sys.argv[1:2] or ["jobs", "layers"]
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        driver = Driver(Path(folder))
        if "layers" in rows:
            bench_layers(driver)
        if "jobs" in rows:
            bench_jobs(driver, int(sys.argv[2]) if sys.argv[2:] else 10000)


if __name__ == "__main__":
    main()
