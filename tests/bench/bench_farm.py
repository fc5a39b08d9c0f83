#!/usr/bin/python3
"""Times `build` on 30 recipes that only sleep, on three sshd hosts, against the best possible schedule.

Usage: bench_farm.py [MEAN_SECONDS], 3 by default

The recipes are cut from a schedule that keeps every host busy to the same last second, and depend only on
recipes that end before they start in it. No schedule can be shorter than that one.
"""

import contextlib
import random
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

from support.farms import Recipes
from support.machines import Driver, SshHost

HOSTS, RECIPES_A_HOST = ("abra", "bagon", "cleffa"), 10


@dataclass
class Sleeper:
    start: float
    seconds: float
    name: str = ""
    needs: list[str] = field(default_factory=list)


def make_sleepers(length: float) -> list[Sleeper]:
    chance = random.Random(1)
    sleepers = []
    for _ in HOSTS:
        weights = [chance.uniform(0.5, 1.5) for _ in range(RECIPES_A_HOST)]
        unit = length / sum(weights)
        sleepers += [Sleeper(unit * sum(weights[:index]), unit * weight) for index, weight in enumerate(weights)]
    chance.shuffle(sleepers)
    for index, sleeper in enumerate(sleepers):
        sleeper.name = f"sleeper{index:02}"
    for sleeper in sleepers:
        earlier = [other.name for other in sleepers if other.start + other.seconds <= sleeper.start + 1e-6]
        sleeper.needs = chance.sample(earlier, min(len(earlier), 2))
    return sleepers


def main() -> None:
    best = RECIPES_A_HOST * (float(sys.argv[1]) if len(sys.argv) > 1 else 3)
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        folder = Path(name)
        driver, recipes = Driver(folder), Recipes(folder / "recipes")
        for host in HOSTS:
            driver.know(stack.enter_context(SshHost(host)))
        driver.build(Recipes(folder / "warm").add("warm"), "-H", HOSTS[0]).expect()
        # The comment keeps an earlier run's metadata out of the caches.
        for sleeper in make_sleepers(best):
            body = f"# {name}\nmakedepends=({' '.join(sleeper.needs)})\nbuild() {{ sleep {sleeper.seconds:.3f}; }}"
            recipes.add(sleeper.name, body)

        options = ["--local-repo", folder / "repo", *(f"--host={host}" for host in HOSTS)]
        print(f"best possible schedule: {best:.1f} s")
        for title, more in (("first run", []), ("with last time's durations", ["--rebuild"]), ("nothing to do", [])):
            start = time.monotonic()
            records = driver.build(recipes.folder, *options, *more).expect().records
            seconds = time.monotonic() - start
            print(f"{title}: {seconds:.1f} s, {seconds / best:.3f} times the best (target: 1.2), {len(records)} jobs", flush=True)


if __name__ == "__main__":
    main()
