#!/usr/bin/python3
"""How the status page grows: the time to write it, to open it and to filter it, at two sizes."""

import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from selenium.webdriver.remote.webdriver import WebDriver

from support import pkgferry
from support.browser import chromium
from support.records import write_distribution

SIZES = (500, 5000)
OPENED = "return performance.getEntriesByType('navigation')[0].domContentLoadedEventEnd"
KEYSTROKE = """
    const field = document.querySelector("input"), start = performance.now();
    field.value = "pkg";
    field.dispatchEvent(new Event("input", { bubbles: true }));
    document.body.offsetHeight;
    return performance.now() - start;
"""


def measure(driver: WebDriver, folder: Path, size: int) -> dict[str, float]:
    """Milliseconds."""
    write_distribution(folder / "records", size)
    start = time.monotonic()
    pkgferry("report", "-o", folder / "site", folder / "records", check=True)
    written = time.monotonic() - start
    driver.get((folder / "site/index.html").as_uri())
    return {"write": 1000 * written, "open": driver.execute_script(OPENED), "keystroke": driver.execute_script(KEYSTROKE)}


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, chromium() as driver:
        measure(driver, Path(scratch, "warm-up"), 10)
        small, large = (measure(driver, Path(scratch, str(size)), size) for size in SIZES)
    for step in small:
        print(f"{step:10} {SIZES[0]}: {small[step]:6.0f} ms   {SIZES[1]}: {large[step]:6.0f} ms"
              f"   ratio {large[step] / small[step]:.1f}")


if __name__ == "__main__":
    main()
