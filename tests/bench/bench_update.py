#!/usr/bin/python3
"""Times `update --json` on 15,000 packages, with databases that a loopback server says are unchanged."""

import base64
import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from support import PKGFERRY
from support.http_server import HttpServer
from support.upstreams import Distribution, entry

PACKAGES = 15000
RUNS = 5
TARGET_SECONDS = 2


def make_entries():
    """Of about the size of Arch's, with split packages, cycles, and a few libraries that most need."""
    chance = random.Random(1)

    def some(count):
        return " ".join(f"package{int(PACKAGES * chance.random() ** 4)}" for _ in range(count))

    return [
        entry(
            f"package{number}", "2.0-1", base=f"package{number - (number % 5 == 4)}", desc="Does-what-its-name-says" * 2,
            sha256sum=chance.randbytes(32).hex(), pgpsig=base64.b64encode(chance.randbytes(400)).decode(),
            url="https://example.org/", license="MIT", builddate="1700000000", packager="Somebody", isize="1000",
            provides=f"lib{number}.so=1-64", depends=some(6), makedepends=some(5), checkdepends=some(1),
        )  # fmt: skip
        for number in range(PACKAGES)
    ]


def measure(command, environment):
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    output = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout
    seconds, after = time.monotonic() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return seconds, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, json.loads(output)["counts"]


def main():
    entries, slowest = make_entries(), 0
    with tempfile.TemporaryDirectory() as scratch, HttpServer(Path(scratch)) as server:
        upstream, port = Distribution(server, "up", "x86_64"), Distribution(server, "port", "riscv64")
        upstream.offer(core=entries[:300], extra=entries[300:])
        environment = {**os.environ, "XDG_CACHE_HOME": f"{scratch}/cache", "XDG_CONFIG_HOME": f"{scratch}/config"}
        command = [PKGFERRY, "update", "--json", "-p", port.profile, "--upstream", upstream.profile, "--local-repo", f"{scratch}/repo"]
        for every in 10, 1:
            held = [fields | {"version": "1.0-1"} if number % every == 0 else fields for number, fields in enumerate(entries)]
            port.offer(core=held[:300], extra=held[300:])
            measure(command, environment)
            runs = [measure(command, environment) for _ in range(RUNS)]
            seconds, processor = (sorted(run[column] for run in runs)[RUNS // 2] for column in (0, 1))
            print(f"{seconds:.2f} s, {processor:.2f} s of processor time: {PACKAGES} packages, {runs[0][2]['outdated']} pkgbases outdated")
            slowest = max(slowest, seconds)
    if slowest > TARGET_SECONDS:
        sys.exit(f"that is more than the target of {TARGET_SECONDS} s")


if __name__ == "__main__":
    main()
