"""Made-up records, for tests that need more jobs than could be built."""

import hashlib
import itertools
import json
import random

_serials = itertools.count(1)

FAULTS = {
    "arch-specific-asm": "src/spin.cc:12:3: error: '_mm_pause' was not declared in this scope",
    "x86-only-flag": "cc1: error: unrecognized command-line option '-msse2'",
    "test-failure": "3 tests failed out of 212",
    "missing-libatomic": "queue.c:(.text+0x4a): undefined reference to `__atomic_exchange_1'",
    "outdated-config-guess": "configure: error: cannot guess build type; you must specify one",
}


def write_record(folder, name, depends=(), cause=None, log=None, line=2, day=1, profile="riscv64", **fields):
    """Writes a finished job's record and log, and returns the record's path. `fields` replace the record's."""
    job = f"202601{day:02}-120000-{next(_serials):06x}"
    text = FAULTS.get(cause, "error: it broke")
    if log is None:
        log = f"==> Starting build()...\n{text if cause else 'done'}\n==> Leaving.\n".encode()
    record = {
        "format": 1,
        "job": job,
        "name": name,
        "status": "failed" if cause else "ok",
        "finished": f"2026-01-{day:02}T12:30:00Z",
        "request": {"profile": {"name": profile, "settings": {"profile": {"Arch": profile}}}},
        "host": {"name": "lapras"},
        "recipe": {"pkgbase": name, "version": "1.0-1", "pkgnames": [name], "provides": [], "depends": list(depends)},
        "stages": [{"name": "root", "seconds": 2.5}, {"name": "build", "seconds": 40}],
        "peak_memory": 200 << 20,
        "installed": [],
        "artifacts": [],
        "log": {"name": f"{name}-{job}.log", "sha256": hashlib.sha256(log).hexdigest(), "size": len(log)},
        "gpu": {"status": "skipped"},
        "diagnosis": cause and {"status": "failed", "cause": cause, "line": line, "text": text, "hint": "Port it."},
        **fields,
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / record["log"]["name"]).write_bytes(log)
    path = folder / f"{name}-{job}.ferry.json"
    path.write_text(json.dumps(record))
    return path


def write_distribution(folder, size):
    """Records of `size` packages, a fifth of them failed. Returns {name: (depends, cause)}."""
    dice = random.Random(size)
    packages = {}
    for number in range(size):
        depends = {f"pkg{dice.randrange(number):05}" for _ in range(min(number, 5))}
        cause = dice.choice(sorted(FAULTS)) if dice.random() < 0.2 else None
        packages[f"pkg{number:05}"] = (depends, cause)
        stages = [{"name": "root", "seconds": dice.uniform(1, 30)}, {"name": "build", "seconds": dice.expovariate(0.01)}]
        write_record(folder, f"pkg{number:05}", sorted(depends), cause, stages=stages,
                     peak_memory=dice.randrange(50, 8000) << 20)
    return packages
