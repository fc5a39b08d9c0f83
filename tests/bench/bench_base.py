"""Times the making of an emulated build's roots: the first time, and after a small package of the base is updated."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from support import BUILD  # noqa: E402
from support.machines import write_recipe  # noqa: E402
from support.packages import write_package, write_profile  # noqa: E402

UPDATES = 3
TARGET = 0.2


def seconds(scratch: Path, name: str, version: int) -> float:
    """Of the stages that make the base and the root above it."""
    repository = scratch / "repository"
    shutil.rmtree(repository, ignore_errors=True)
    write_package(repository, name, f"{version}-1", {"usr/share/small": str(version)}, provides=["small"])
    profile = write_profile(scratch / "profile", repository, "debian-riscv64\nBase = base-devel small")
    recipe = write_recipe(scratch / "recipe", "makedepends=(cmake)")
    command = [BUILD / "pkgferry", "build", "--json", "-p", profile, "-o", scratch / "out", recipe]
    # With $SRCDEST a job before this one would make the base.
    environment = {name: value for name, value in os.environ.items() if name != "SRCDEST"}
    done = subprocess.run(command, env={**environment, "XDG_STATE_HOME": str(scratch / "state")}, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr[-2000:])
    stages = json.loads(done.stdout)["jobs"][0]["stages"]
    return sum(stage["seconds"] for stage in stages if stage["name"] in ("base", "root"))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        # This runs apt, fills the store and tests the twins, so that the first time has only its layers to make.
        seconds(Path(folder), "small", 1)
        name = f"small-{uuid.uuid4().hex[:8]}"
        first = seconds(Path(folder), name, 1)
        update = statistics.median(seconds(Path(folder), name, 2 + number) for number in range(UPDATES))
    print(f"first time {first:6.2f} s\nupdate     {update:6.2f} s, {update / first:.2f} of it (target: under {TARGET})")


if __name__ == "__main__":
    main()
