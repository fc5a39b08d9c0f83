"""Where things are, for every test."""

import os
import subprocess
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PKGFERRY_BUILD", CHECKOUT / "build"))
# For tests that install the program or measure its memory.
PLAIN_PKGFERRY = BUILD / "pkgferry"
# `make run-tests` sets this, and then all other tests run the program that has ASan and UBSan.
SANITIZER_REPORTS = os.environ.get("PKGFERRY_SANITIZER_REPORTS")
PKGFERRY = BUILD / "sanitized/pkgferry" if SANITIZER_REPORTS else PLAIN_PKGFERRY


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
