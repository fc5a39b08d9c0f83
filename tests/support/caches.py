"""Where the tests keep roots between runs.

A root that older code made would hide a fault in today's, so each state of that code has a generation of
its own. $PKGFERRY_TEST_CACHE is taken as it is.
"""

import fcntl
import hashlib
import os
from pathlib import Path

from support import CHECKOUT

FILLERS = ("src", "include", "profiles", "hooks")
# The folders of those that put nothing into a cache.
ONLOOKERS = {"cli", "diagnose", "report"}


def generation_of(checkout):
    digest = hashlib.sha256()
    for path in sorted(path for top in FILLERS for path in (checkout / top).rglob("*") if path.is_file()):
        name = path.relative_to(checkout)
        if name.parts[1] not in ONLOOKERS:
            digest.update(bytes(name) + b"\0" + hashlib.sha256(path.read_bytes()).digest())
    return f"generation-{digest.hexdigest()[:12]}"


def hold_generation(folder, remove):
    """Calls `remove` for the others beside it that no run holds. Returns the descriptor that holds this one."""
    folder.mkdir(parents=True, exist_ok=True)
    held = os.open(folder, os.O_RDONLY)
    fcntl.flock(held, fcntl.LOCK_SH)
    for other in set(folder.parent.glob("generation-*")) - {folder}:
        lock = os.open(other, os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            remove(other)
        except BlockingIOError:
            pass
        finally:
            os.close(lock)
    return held


GIVEN = os.environ.get("PKGFERRY_TEST_CACHE")
CACHES = Path(GIVEN or f"/var/tmp/pkgferry-tests-{os.getuid()}/{generation_of(CHECKOUT)}")
