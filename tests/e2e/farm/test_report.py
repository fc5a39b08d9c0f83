"""The status page, in headless Chromium. SCREENSHOTS=DIR keeps a picture of each page that is opened."""

import functools
import http.server
import json
import os
import re
import threading
from pathlib import Path

import pytest
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select, WebDriverWait

from support import pkgferry
from support.browser import chromium
from support.machines import write_recipe
from support.records import FAULTS, write_distribution, write_record

MARKUP = "</script><script>window.broken=1</script><img src=x onerror=window.broken=1>\"');//&amp;<!--"


class Page:
    def __init__(self, driver):
        self.driver = driver

    def open(self, site, fragment=""):
        self.driver.get("about:blank")
        self.driver.get(f"{site.as_uri() if isinstance(site, Path) else site}/index.html#{fragment}")
        self.wait("#view > .card")
        self.photograph()

    def photograph(self):
        if folder := os.environ.get("SCREENSHOTS"):
            test = os.environ["PYTEST_CURRENT_TEST"].split("::test_")[1][:8]
            name = re.sub(r"\W+", "-", f"{test}-{self.driver.current_url.split('#')[1]}")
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

    def names(self):
        return self.each("#view td.name > a")

    def is_on_screen(self, selector):
        return self.each(selector, "((box) => node.contains(document.elementFromPoint(box.x + 90, box.y + 5)))"
                                   "(node.getBoundingClientRect())") == [True]


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def page(browser):
    yield Page(browser)
    assert [entry["message"] for entry in browser.get_log("browser")] == []


def report(site, *args, **options):
    result = pkgferry("report", "-o", site, *args, **options)
    assert result.returncode == 0, result.stderr
    return result


def data(site):
    return json.loads((site / "data.js").read_text().removeprefix("const report = ").removesuffix(";\n"))


def log_of(record):
    return record.with_name(record.name.replace(".ferry.json", ".log"))


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    """hip blocks five packages, comgr one and zlib none; ffmpeg is built in spite of zlib."""
    top = tmp_path_factory.mktemp("port")
    records = top / "records"
    split = {"pkgbase": "llvm", "version": "17-2", "pkgnames": ["llvm", "clang"], "provides": ["cc=17"], "depends": []}
    write_record(records, "llvm", recipe=split, peak_memory=9 << 30,
                 stages=[{"name": "root", "seconds": 90}, {"name": "build", "seconds": 7200}])
    write_record(records, "rocr", ["clang>=17"], "x86-only-flag")
    write_record(records / "later", "rocr", ["clang>=17"], day=2)
    log = "".join(f"line {number}\n" for number in range(1, 20001)).replace("line 9000\n", "the key line\n")
    write_record(records, "hip", ["rocr", "cc"], "arch-specific-asm", log.encode(), 9000)
    write_record(records, "comgr", ["llvm"], "x86-only-flag")
    write_record(records, "zlib")
    write_record(records, "zlib", cause="x86-only-flag", day=3)
    write_record(records, "ffmpeg", ["zlib"],
                 checks={"table": [{"targets": ["gfx1030"]}, {"targets": ["gfx1030", "gfx90a:xnack-"]}]})
    steps = [("hip", []), ("comgr", []), ("ffmpeg", []), ("rccl", [0]), ("rocblas", [0]), ("miopen", [4, 1]),
             ("rocsolver", [4]), ("hipsolver", [6]), ("mpv", [2])]
    plan = top / "plan.json"
    plan.write_text(json.dumps({"steps": [{"pkgbase": name, "after": after} for name, after in steps]}))
    report(top / "site", records, "--plan", plan, "--title", "ROCm on riscv64")
    return top / "site"


def test_failures_that_block_most_come_first(page, port):
    page.open(port)
    assert page.driver.title == "ROCm on riscv64"
    assert page.each(".legend a") == ["3 ok", "1 unbuilt", "5 blocked", "3 failed"]
    assert [row[:3] for row in page.rows(".card:first-child")] == [["hip", "5", "arch-specific-asm"],
                                                                   ["comgr", "1", "x86-only-flag"]]
    assert page.each("[data-cause]", "node.dataset.cause") == ["arch-specific-asm", "x86-only-flag"]
    assert page.rows("[data-cause=x86-only-flag]") == [["comgr", "1", FAULTS["x86-only-flag"]],
                                                       ["zlib built before", "0", FAULTS["x86-only-flag"]]]


def test_log_opens_at_the_key_line(page, port):
    page.open(port)
    page.click("a.key-line", then=".line.key")
    assert page.each(".line.key > *") == ["9000", "the key line"]
    assert page.is_on_screen(".line.key")
    assert [text.split()[0] for text in page.each(".gap")] == ["6,999", "7,000"]
    [plain] = page.each(".log-head a[href$='.txt']", "node.getAttribute('href')")
    assert (port / plain).read_text().count("\n") == 20000

    page.click("#line-9003 > a", then="#line-9003.chosen")
    page.driver.refresh()
    page.wait("#line-9003.chosen")
    assert page.is_on_screen("#line-9003")


def test_filters_and_sorting_are_kept_in_the_address(page, port):
    page.open(port, "packages")
    assert page.names()[:3] == ["hip", "comgr", "zlib"]
    page.wait("input").send_keys("SSE2")
    assert page.names() == ["comgr", "zlib"]
    page.driver.refresh()
    assert page.names() == ["comgr", "zlib"]
    page.click("#clear", then="#clear[hidden]")
    Select(page.wait("[name=target]")).select_by_value("gfx90a:xnack-")
    assert page.names() == ["ffmpeg"]
    assert page.each("#view .tag") == ["gfx1030", "gfx90a:xnack-"]
    page.open(port, "packages?q=clang")
    assert page.rows("#view")[0][:7] == ["llvm", "17-2", "ok", "", "", "2 h 01 min", "9.0 GiB"]
    page.open(port, "packages?state=blocked&sort=name&reverse=1")
    assert page.names() == ["rocsolver", "rocblas", "rccl", "miopen", "hipsolver"]
    assert [row[3] for row in page.rows("#view")[2:4]] == ["waits for hip", "waits for hip and 1 more"]


def test_package_pages(page, port):
    page.open(port, "package?name=miopen")
    assert page.names() == ["hip", "comgr"]
    page.open(port, "package?name=hip")
    assert page.each(".hint") == ["Port it."]
    page.open(port, "package?name=rocr")
    assert [row[2] for row in page.rows("#view > .card:last-child")] == ["ok", "failed"]


def test_graph_and_times(page, port):
    page.open(port, "graph")
    left = dict(page.each(".graph a", "[node.lastChild.textContent.slice(2), node.getBBox().x]"))
    assert len(left) == 12
    assert left["llvm"] < left["rocr"] < left["hip"] < left["rocblas"] < left["miopen"]
    assert len(page.each(".graph path")) == 11, "llvm to hip follows from the path through rocr"
    page.click(".graph a[href$='=rocblas'] text", then=".graph .chosen")
    page.open(port, "times")
    assert [row[:2] for row in page.rows("#view > .card")] == [["root", "1 min 43 s"], ["build", "2 h 03 min"]]
    assert page.rows(".columns > :last-child")[0][:2] == ["llvm", "9.0 GiB"]


def test_page_works_from_a_server(page, port):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=port.parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            page.open(f"http://127.0.0.1:{server.server_port}/site")
            page.click("[data-cause=x86-only-flag] a.key-line", then=".line.key")
        finally:
            server.shutdown()


def test_hostile_text_stays_text(page, tmp_path):
    log = b"\n".join([MARKUP.encode(), b"\x1b[1;31mred\x1b[0m\x1b]0;title\x07\r", b"nul\0 bad\xff",
                      "right\u202eleft\u2028end".encode(), b"x" * 3_000_000])
    name = "<b onclick=\"x\">'&#?%41"
    diagnosis = {"cause": MARKUP, "text": MARKUP, "hint": MARKUP, "stage": MARKUP, "line": 1,
                 "gpu_targets": [MARKUP], "warnings": [{"text": MARKUP}]}
    write_record(tmp_path, name, ["__proto__"], "any", log, diagnosis=diagnosis, profile=MARKUP,
                 host={"name": MARKUP}, stages=[{"name": MARKUP, "seconds": "many"}, 7])
    write_record(tmp_path, "__proto__", [name], "constructor", profile=MARKUP)
    report(tmp_path / "site", tmp_path, "--title", MARKUP)

    def assert_harmless():
        assert page.each("#view img, #view b, #filters img, h1 img") == []
        assert page.driver.execute_script("return window.broken") is None

    for view in ["packages?sort=__proto__", "graph", "times", "package?name=__proto__", "failures"]:
        page.open(tmp_path / "site", view)
        assert_harmless()
    page.driver.find_element(By.LINK_TEXT, name).click()
    page.wait(".error")
    assert page.each(".error code") == page.each(".hint") == page.each("h1") == [MARKUP]
    page.click(".error a", then=".line.key")
    assert page.each(".line > span") == [MARKUP, "red", "nul\ufffd bad\ufffd", "right\ufffdleft\u2028end",
                                         "x" * 2000 + " [2998000 more bytes]"]
    assert_harmless()


def test_five_thousand_packages(page, tmp_path):
    packages = write_distribution(tmp_path / "records", 5000)
    report(tmp_path / "site", tmp_path / "records")
    waits_for = {}
    for name, (depends, cause) in packages.items():
        if cause:
            waits_for[name] = {up for near in depends & waits_for.keys() for up in [near, *waits_for[near]]}
    blocks = {name: sum(name in above for above in waits_for.values()) for name in waits_for}

    page.open(tmp_path / "site")
    first = page.rows(".card:first-child")
    assert [int(row[1]) for row in first] == sorted(blocks.values(), reverse=True)[:5]
    assert all(blocks[row[0]] == int(row[1]) for row in first)
    for view in ["graph", "times", f"package?name={first[0][0]}", "packages"]:
        page.open(tmp_path / "site", view)
        assert 100 < page.driver.execute_script("return document.all.length") < 3000
    page.click(".more", then="tbody tr:nth-child(350)")
    page.wait("input").send_keys("pkg04999")
    assert page.names() == ["pkg04999"]


def test_profiles_are_kept_apart(tmp_path):
    write_record(tmp_path, "hip", cause="x86-only-flag")
    write_record(tmp_path, "hip", profile="x86_64")
    write_record(tmp_path, "rccl", ["hip"], profile="x86_64")
    (tmp_path / "plan").write_text('{"arch": "riscv64", "steps": [{"pkgbase": "zlib", "after": []}]}')
    report(tmp_path / "site", "--plan", tmp_path / "plan", env={**os.environ, "PKGDEST": str(tmp_path)})
    assert [(p["name"], p["profile"], p["needs"]) for p in data(tmp_path / "site")["packages"]] == [
        ("hip", "riscv64", []), ("hip", "x86_64", []), ("rccl", "x86_64", [1]), ("zlib", "riscv64", [])]


def test_second_run_follows_the_records_and_spares_other_files(tmp_path):
    site = tmp_path / "site"
    gone, kept = write_record(tmp_path, "gone"), write_record(tmp_path, "kept")
    report(site, tmp_path)
    (site / "logs/notes.txt").write_text("mine")
    gone.unlink()
    log_of(kept).write_text("changed\n")
    report(site, tmp_path, kept)
    [[job]] = [package["jobs"] for package in data(site)["packages"]]
    assert sorted(os.listdir(site / "logs")) == [f"{job['log']}.js", f"{job['log']}.txt", "notes.txt"]
    assert '"altered":true' in (site / f"logs/{job['log']}.js").read_text()


def test_nothing_private_is_published(tmp_path):
    record = write_record(tmp_path / "hush-folder", "zlib", environment={"TOKEN": "hush"})
    (tmp_path / "key").write_text("hush")
    log_of(record).unlink()
    log_of(record).symlink_to(tmp_path / "key")
    assert "no log beside" in report(tmp_path / "site", record).stderr
    assert not [path for path in (tmp_path / "site").rglob("*.*") if b"hush" in path.read_bytes()]


def test_bad_input(tmp_path):
    site = tmp_path / "site"

    def refusal(*args):
        result = pkgferry("report", *args)
        assert result.returncode == 2
        return result.stderr

    assert "-o DIR" in refusal(tmp_path)
    assert "no record" in refusal("-o", site, tmp_path)
    good = write_record(tmp_path, "zlib")
    broken = tmp_path / "cut.ferry.json"
    broken.write_text(good.read_text()[:100])
    assert "cut.ferry.json" in refusal("-o", site, good, broken)
    assert "absent" in refusal("-o", site, tmp_path / "absent")
    assert "not a plan" in refusal("-o", site, good, "--plan", good)
    (tmp_path / "plan").write_text('{"steps": [{"pkgbase": "a", "after": [1]}]}')
    assert "not a plan" in refusal("-o", site, good, "--plan", tmp_path / "plan")
    assert not site.exists()
    (tmp_path / "index.html").write_text("mine")
    assert "not from an earlier report" in refusal("-o", tmp_path, good)
    assert (tmp_path / "index.html").read_text() == "mine"

    assert "cut.ferry.json" in report(site, tmp_path).stderr
    assert data(site)["skipped"] == 1


def test_real_failure(page, driver, tmp_path):
    recipe = write_recipe(tmp_path / "spin", """
build() {
    printf 'progress\\rmore progress\\n'
    echo 'int main(void) { return absent; }' | cc -x c -c -
}""", name="spin")
    result = driver.build(recipe).expect(1)
    report(tmp_path / "site", result.output)
    page.open(tmp_path / "site", "package?name=spin")
    assert [row[0] for row in page.rows(".columns")] == [stage["name"] for stage in result.record["stages"]]
    page.click(".error a", then=".line.key")
    [line] = page.each(".line.key > span")
    assert "absent" in line and "undeclared" in line
