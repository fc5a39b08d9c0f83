"""A status page in a browser. SCREENSHOTS=DIR keeps a picture of each page that is opened."""

import contextlib
import functools
import http.server
import json
import os
import re
import threading
from pathlib import Path

from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import WebDriverWait

from support import pkgferry


class Page:
    def __init__(self, driver):
        self.driver = driver

    def open(self, site, fragment=""):
        self.driver.get("about:blank")
        self.driver.get(f"{site.as_uri() if isinstance(site, Path) else site}/index.html#{fragment}")
        self.wait("#view > .card, #view .line")
        self.photograph()

    def photograph(self):
        if folder := os.environ.get("SCREENSHOTS"):
            test = os.environ["PYTEST_CURRENT_TEST"].split("::test_")[1][:8]
            name = re.sub(r"\W+", "-", f"{test}-{self.driver.current_url.partition('#')[2]}")
            self.driver.save_screenshot(f"{folder}/{name[:120]}.png")

    def wait(self, selector):
        return WebDriverWait(self.driver, 120, 0.05).until(lambda d: d.find_element(By.CSS_SELECTOR, selector))

    def click(self, selector, then):
        self.wait(selector).click()
        self.wait(then)
        self.photograph()

    def each(self, selector, expression="node.textContent.trim()"):
        script = f"return [...document.querySelectorAll(arguments[0])].map((node) => {expression})"
        return self.driver.execute_script(script, selector)

    def rows(self, within):
        return self.each(f"{within} tbody tr", "[...node.cells].map((cell) => cell.textContent.trim())")

    def card(self, heading):
        """The selector of the card whose heading has this text."""
        [mark] = {mark for mark in self.each("#view .card", """node.querySelector("h2").textContent.includes(%s) &&
            `[data-mark="${node.dataset.mark ??= Math.random()}"]`""" % json.dumps(heading)) if mark}
        return mark

    def text(self, selector):
        return " ".join(self.wait(selector).text.split())

    def run(self, script):
        return self.driver.execute_script(script)

    def until(self, condition):
        WebDriverWait(self.driver, 60, 0.05).until(lambda _: condition())

    def names(self):
        return self.each("#view td.name > a")

    def is_on_screen(self, selector):
        return self.each(selector, "((box) => node.contains(document.elementFromPoint(box.x + 90, box.y + 5)))"
                                   "(node.getBoundingClientRect())") == [True]


def report(site, *args, **options):
    result = pkgferry("report", "-o", site, *args, **options)
    assert result.returncode == 0, result.stderr
    return result


def leaks(site):
    return [path for path in site.rglob("*") if path.is_file() and b"hush" in path.read_bytes()]


@contextlib.contextmanager
def serving(folder):
    """A server that names no encoding."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
