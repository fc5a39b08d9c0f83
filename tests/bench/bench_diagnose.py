"""Speed and memory of `pkgferry diagnose` on large logs, against grep for three words.

Usage: bench_diagnose.py [MEGABYTES]    (default 1000; the logs are written to $TMPDIR, one at a time)
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from support import PKGFERRY  # noqa: E402

ERROR = "/build/demo/src/queue.cc:787:49: error: use of undeclared identifier 'store_fence'"
ENDING = "cc -c last.c\n" * 100 + f"{ERROR}\nmake: *** [Makefile:156: all] Error 2\n"


def build_step(n: int) -> str:
    """One file of a verbose build, with a probe and a warning."""
    return (
        f"-- Performing Test HAVE_FEATURE_{n} - Failed\n"
        f"[{n % 100:3}%] Building CXX object src/CMakeFiles/demo.dir/part{n}/error_codes.cc.o\n"
        f"cd /build/demo/build && /opt/rocm/bin/hipcc -DNDEBUG -I/build/demo/src/include -march=rv64gc -mabi=lp64d -O2 -pipe"
        f" -Wformat -Werror=format-security --offload-arch=gfx1030 -o part{n}/error_codes.cc.o -c /build/demo/part{n}/error_codes.cc\n"
        "clang: warning: argument unused during compilation: '-fstack-clash-protection' [-Wunused-command-line-argument]\n"
        f"/build/demo/part{n}/error_codes.cc:{n}:9: warning: unused variable 'status' [-Wunused-variable]\n"
        f"  {n} |     int status = check(failed);\n      |         ^~~~~~\n"
    )


def decorated_step(n: int) -> str:
    text = build_step(n).replace("warning: ", "\033[1;35mwarning: \033[0m")
    return "".join(f"2026-01-02T03:04:05.{n:06}Z {line}\r\n" for line in text.splitlines())


LOGS: dict[str, Callable[[int], str]] = {
    "verbose build": build_step,
    "colours, CRLF, time stamps": decorated_step,
    "line breaks lost": lambda n: build_step(n).replace("\n", " "),
    "an error in every 8 lines": lambda n: build_step(n) + f"test{n}.c:{n}:1: error: expected failure {n}\n",
}


def write_log(path: Path, step: Callable[[int], str], size: int) -> None:
    block = "".join(map(step, range(5000))).encode()
    with path.open("wb") as log:
        while log.tell() < size:
            log.write(block)
        log.write(ENDING.encode())


def measure(*command: str | Path) -> tuple[float, float, str]:
    """Seconds, peak megabytes and output."""
    start = time.monotonic()
    result = subprocess.run(["/usr/bin/time", "-f", "%M", *command], capture_output=True, text=True, check=True)
    return time.monotonic() - start, int(result.stderr) * 1024 / 1e6, result.stdout


def main() -> None:
    size = int(sys.argv[1] if len(sys.argv) > 1 else 1000) * 10**6
    print(f"{'log':28} {'MB/s':>6} {'peak MB':>8} {'time / grep':>12}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "build.log")
        for name, step in LOGS.items():
            write_log(path, step, size)
            seconds, peak, output = measure(PKGFERRY, "diagnose", "--json", path)
            assert json.loads(output)["text"].endswith(ERROR), output
            grep_seconds, _, _ = measure("grep", "-ciE", "error:|undefined reference|not found", path)
            print(f"{name:28} {path.stat().st_size / 1e6 / seconds:6.0f} {peak:8.1f} {seconds / grep_seconds:12.2f}")


if __name__ == "__main__":
    main()
