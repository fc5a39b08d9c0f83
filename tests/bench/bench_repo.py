#!/usr/bin/python3
"""Times `repo add` of one package to a repository of 15,000, whose databases start out as repo-add writes them.

Usage: bench_repo.py [PACKAGES [FILES-OF-EACH]]
"""

import io
import os
import random
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

from support import PKGFERRY
from support.packages import write_package
from support.signer import Signer

RUNS = 7
LIMIT_SECONDS = 1


def describe(chance: random.Random, number: int) -> str:
    name = f"package{number}"
    fields = {
        "FILENAME": [f"{name}-1.0-1-any.pkg.tar.zst"], "NAME": [name], "BASE": [name], "VERSION": ["1.0-1"],
        "DESC": [chance.randbytes(24).hex()], "CSIZE": [0], "ISIZE": [chance.randrange(10**8)],
        "SHA256SUM": [chance.randbytes(32).hex()], "URL": [f"https://example.org/{name}"], "LICENSE": ["MIT"],
        "ARCH": ["any"], "BUILDDATE": [chance.randrange(10**9)], "PACKAGER": ["A Packager <packager@example.org>"],
        "DEPENDS": [f"package{chance.randrange(number + 1)}" for _ in range(6)],
        "MAKEDEPENDS": [f"package{chance.randrange(number + 1)}" for _ in range(4)],
    }
    return "".join(f"%{key}%\n" + "".join(f"{value}\n" for value in values) + "\n" for key, values in fields.items())


def write_repository(folder: Path, count: int, files: int) -> None:
    chance = random.Random(1)
    folder.mkdir()
    with tarfile.open(folder / "extra.db.tar.gz", "w:gz", compresslevel=6) as short:
        with tarfile.open(folder / "extra.files.tar.gz", "w:gz", compresslevel=6) as long:
            for number in range(count):
                paths = "".join(f"usr/share/package{number}/data/{chance.getrandbits(24):x}.txt\n" for _ in range(files))
                members = [("", None), ("/desc", describe(chance, number)), ("/files", "%FILES%\n" + paths)]
                for archive, name, text in [(short, *member) for member in members[:2]] + [(long, *member) for member in members]:
                    entry = tarfile.TarInfo(f"package{number}-1.0-1{name}")
                    entry.type, entry.size = (tarfile.REGTYPE, len(text)) if text else (tarfile.DIRTYPE, 0)
                    archive.addfile(entry, io.BytesIO((text or "").encode()))
                (folder / f"package{number}-1.0-1-any.pkg.tar.zst").touch()


def main() -> int:
    count, files = [int(word) for word in sys.argv[1:]] + [15_000, 400][len(sys.argv) - 1 :]
    with tempfile.TemporaryDirectory() as name, Signer() as signer:
        folder = Path(name, "extra")

        def add(package: str, *options: str) -> tuple[float, float]:
            path = write_package(Path(name), package, "2.0-1", {f"usr/share/{package}": "text"})
            start, used = time.monotonic(), sum(os.times()[2:4])
            subprocess.run([PKGFERRY, "repo", "add", *options, folder, path], check=True, stdout=subprocess.DEVNULL,
                           env={**os.environ, "GNUPGHOME": str(signer.home)})
            return time.monotonic() - start, sum(os.times()[2:4]) - used

        write_repository(folder, count, files)
        os.sync()
        print(f"{count} packages of {files} files; the files database has {(folder / 'extra.files.tar.gz').stat().st_size / 1e6:.0f} MB")
        first = add("first")
        times = {"a new package": statistics.median_low(add(f"new{run}") for run in range(RUNS)),
                 "a new version": statistics.median_low(add(f"package{run * count // RUNS}") for run in range(RUNS))}
        # Only their presence is looked at, and 15,000 real signatures would take minutes to make.
        for path in folder.glob("*.zst"):
            Path(f"{path}.sig").touch()
        times["a new package, with --sign"] = statistics.median_low(add(f"signed{run}", "--sign") for run in range(RUNS))
    for what, (seconds, used) in {"the first, which cuts repo-add's databases into pieces": first, **times}.items():
        print(f"{seconds:5.2f} s, {used:5.2f} s of processor time: {what}")
    return int(max(times.values())[0] >= LIMIT_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
