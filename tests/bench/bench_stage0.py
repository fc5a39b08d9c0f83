"""Times stage 0 with an empty cache, with a warm one, and for a new set of packages that are converted already."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from support import BUILD, CHECKOUT  # noqa: E402


def build_probe() -> Path:
    """The probe as the tests use it has sanitizers, so this builds one without."""
    folder = BUILD / "bench"
    probe = folder / "probes/stage0"
    subprocess.run(["make", "-s", "-j2", f"BUILD={folder}", "SANITIZE=-O2", str(probe)], cwd=CHECKOUT, check=True)
    return probe


def seconds(probe: Path, cache: str, *names: str) -> float:
    start = time.monotonic()
    environment = {**os.environ, "XDG_CACHE_HOME": cache}
    subprocess.run([probe, "debian-x86_64", *names], env=environment, stdout=subprocess.DEVNULL, check=True)
    return time.monotonic() - start


def main() -> None:
    probe = build_probe()
    with tempfile.TemporaryDirectory() as cache:
        cold = seconds(probe, cache, "base-devel")
        new_set = seconds(probe, cache, "base-devel", "glibc")
        warm = min(seconds(probe, cache, "base-devel") for _ in range(5))
    for label, value in ("empty cache", cold), ("new set of names", new_set), ("warm", warm):
        print(f"{label:18} {value:8.3f} s {cold / value:7.0f}x")


if __name__ == "__main__":
    main()
