"""Where things are, for every test."""

import os
import subprocess
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PKGFERRY_BUILD", CHECKOUT / "build"))
PKGFERRY = BUILD / "pkgferry"


def shared(relative):
    """A real input kept beside the checkout. The test is skipped without it."""
    path = CHECKOUT.parent / "shared" / relative
    if not path.exists():
        pytest.skip(f"../shared/{relative} is absent")
    return path


def pkgferry(*args, **options):
    """Runs a command that needs no build host."""
    options.setdefault("timeout", 600)
    options.setdefault("text", True)
    return subprocess.run([PKGFERRY, *map(str, args)], capture_output=True, **options)
