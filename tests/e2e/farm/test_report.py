"""The status page, in headless Chromium."""

import json
import os

import pytest
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.ui import Select

from support import pkgferry
from support.http_server import HttpServer
from support.machines import write_recipe
from support.packages import write_package
from support.records import FAULTS, write_distribution, write_record
from support.status_page import leaks, report, serving
from support.upstreams import Distribution, entry

MARKUP = "</script><script>window.broken=1</script><img src=x onerror=window.broken=1>\"');//&amp;<!--"


@pytest.fixture
def phone(page):
    page.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                                {"width": 360, "height": 640, "deviceScaleFactor": 1, "mobile": True})
    yield page
    page.driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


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
    assert page.rows("#view")[0][:8] == ["llvm", "17-2", "ok", "", "", "", "2 h 01 min", "9.0 GiB"]
    page.open(port, "packages?state=blocked&sort=name&reverse=1")
    assert page.names() == ["rocsolver", "rocblas", "rccl", "miopen", "hipsolver"]
    assert [row[3] for row in page.rows("#view")[2:4]] == ["waits for hip", "waits for hip and 1 more"]


def test_package_pages(page, port):
    page.open(port, "package?name=miopen")
    assert [row[0] for row in page.rows(page.card("Waits for 2 failures"))] == ["hip", "comgr"]
    page.open(port, "package?name=rocblas")
    assert page.rows(page.card("Needs 1 package")) == [["hip", "failed"]]
    assert page.rows(page.card("Needed by 2 packages")) == [["miopen", "blocked"], ["rocsolver", "blocked"]]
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
    with serving(port.parent) as address:
        page.open(f"{address}/site")
        page.click("[data-cause=x86-only-flag] a.key-line", then=".line.key")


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


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    top = tmp_path_factory.mktemp("large")
    packages = write_distribution(top / "records", 5000)
    write_record(top / "records", "pkg")
    report(top / "site", top / "records")
    return top / "site", packages


def test_five_thousand_packages(page, large):
    site, packages = large
    waits_for = {}
    for name, (depends, cause) in packages.items():
        if cause:
            waits_for[name] = {up for near in depends & waits_for.keys() for up in [near, *waits_for[near]]}
    blocks = {name: sum(name in above for above in waits_for.values()) for name in waits_for}

    page.open(site)
    first = page.rows(".card:first-child")
    assert [int(row[1]) for row in first] == sorted(blocks.values(), reverse=True)[:5]
    assert all(blocks[row[0]] == int(row[1]) for row in first)
    for view in ["graph", "times", f"package?name={first[0][0]}", "packages"]:
        page.open(site, view)
        assert 100 < page.driver.execute_script("return document.all.length") < 3000
    page.click(".more", then="tbody tr:nth-child(350)")
    page.wait("input").send_keys("pkg04999")
    assert page.names() == ["pkg04999"]


EDGES = """
    const boxes = [...document.querySelectorAll(".graph a")].map((node) =>
        ({ name: node.lastChild.textContent.slice(2), box: node.querySelector("rect").getBBox() }));
    const near = ({ x, y }, room) => boxes.filter(({ box }) => x > box.x - room && x < box.x + box.width + room &&
        y > box.y - 2 && y < box.y + box.height + 2).map(({ name }) => name);
    return [...document.querySelectorAll(".graph path")].map((path) => {
        const length = path.getTotalLength(), touched = new Set();
        for (let at = 0; at < length; at += 25)
            near(path.getPointAtLength(at), 0).forEach((name) => touched.add(name));
        const ends = [0, length].flatMap((at) => near(path.getPointAtLength(at), 1));
        return [path.hasAttribute("stroke-dasharray") ? ends.reverse() : ends, [...touched]];
    });
"""


def test_an_edge_is_a_dependency_and_touches_no_other_package(page, large):
    site, packages = large
    for view in ["graph", "package?name=pkg00300"]:
        page.open(site, view)
        edges = page.run(EDGES)
        assert len(edges) > 30
        for (needed, user), touched in edges:
            assert needed in packages[user][0] and set(touched) <= {needed, user}


def test_back_keeps_the_filter_the_rows_and_the_place(page, large):
    page.open(large[0])
    page.wait("input").send_keys("error")
    cause = "[data-cause=x86-only-flag]"
    page.click(f"{cause} .more", then=f"{cause} tr:nth-child(100)")
    link = f"{cause} tr:nth-child(100) .name a"
    page.run(f"document.querySelector('{link}').scrollIntoView({{block: 'center'}})")

    def state():
        return page.each("input", "node.value"), page.names(), page.run("return scrollY")

    before = state()
    assert before[2] > 1000
    page.click(link, then=".error")
    assert page.run("return scrollY") == 0
    page.driver.back()
    page.wait(link)
    assert state() == before and page.driver.switch_to.active_element == page.wait(link)

    # By way of a plain log, the page is loaded anew.
    page.click(f"{cause} tr:nth-child(100) .key-line", then=".line.key")
    page.click(".log-head a[href$='.txt']", then="pre")
    page.driver.back()
    page.driver.refresh()
    page.wait(".line.key")
    page.driver.back()
    page.wait(link)
    assert state() == before
    page.driver.refresh()
    assert state() == before

    page.click(link, then=".error")
    page.click("[data-view=packages]", then="th a")
    assert page.each("input", "node.value") == ["error"]


def test_a_search_by_name_finds_any_package(page, large, port):
    page.open(large[0])
    page.wait("input").send_keys("PKG")
    assert page.each("#names a")[0] == "pkg" and "4,993 more" in page.text("#names")
    page.wait("input").send_keys(Keys.ENTER)
    page.until(lambda: page.driver.title.startswith("pkg ·"))
    page.open(port, "failures?q=clang")
    assert page.names() == ["llvm"]
    page.open(port, "graph?state=failed&q=mpv")
    assert page.each("#names a") == ["mpv"]


def test_a_heading_counts_what_its_rows_do(page, tmp_path):
    write_record(tmp_path, "low", cause="x86-only-flag")
    write_record(tmp_path, "high", ["low"], "x86-only-flag")
    for number in range(10):
        write_record(tmp_path, f"other{number}", cause="test-failure")
    report(tmp_path / "site", tmp_path)
    page.open(tmp_path / "site")
    assert [row[:2] for row in page.rows("[data-cause=x86-only-flag]")] == [["low", "1"], ["high", "0"]]
    assert page.text("[data-cause=x86-only-flag] h2 .quiet") == "2 failures, blocking 1 package"
    assert len(page.rows(page.card("1 failure that others wait for"))) == 1
    many = page.card("10 failures")
    assert len(page.rows(many)) == 8 and page.text(f"{many} .footer .quiet") == "8 of 10 shown"
    page.click(f"{many} .more", then=f"{many} .footer[hidden]")
    assert len(page.rows(many)) == 10


def test_links_to_lines(page, port):
    page.open(port)
    page.click("a.key-line", then=".line.key")
    for _ in range(2):
        page.run("scrollTo(0, 0)")
        page.click(".log-head > a", then=".line.key.chosen")
        page.until(lambda: page.is_on_screen(".line.key"))
    log = page.driver.current_url.split("#")[1].removesuffix("9000")
    for line, said in (3000, "left out here; the plain text has them all. Line 3000 is one of them."), (20001, "has no line 20001"):
        page.open(port, f"{log}{line}")
        assert said in page.text(".gap.chosen") and page.is_on_screen(".gap.chosen")


def test_the_keyboard_keeps_its_place(page, port):
    page.open(port, "packages")
    page.wait("th a").send_keys(Keys.ENTER)
    page.wait("th.name[aria-sort=ascending]")
    page.driver.switch_to.active_element.send_keys(Keys.ENTER)
    page.wait("th.name[aria-sort=descending] a:focus")
    assert page.names()[0] == "zlib"

    page.open(port)
    page.click("a.key-line", then=".line.key")
    page.wait(".log-head a[href$='.txt']").send_keys(Keys.TAB)
    assert page.each(".line :focus") == []


def test_a_phone_shows_the_cause_and_the_key_line(phone, port):
    def assert_whole(selector):
        assert set(phone.each(selector, """((box) => box.width > 0 && box.left >= 0 && box.right <= 360 &&
            node.scrollHeight <= node.clientHeight + 1)(node.getBoundingClientRect())""")) == {True}
        assert phone.run("return document.documentElement.scrollWidth") == 360

    for view in ["packages", "package?name=miopen", "package?name=hip", "failures"]:
        phone.open(port, view)
        assert_whole("a.key-line")
        assert_whole("#view a[href*='cause='], #view h2")
    phone.open(port, "package?name=miopen")
    assert_whole(".graph .chosen rect")
    phone.open(port)
    phone.click("a.key-line", then=".line.key")
    assert phone.is_on_screen(".line.key") and "arch-specific-asm" in phone.text(".log-head h2")
    assert_whole(".line.key, .log-head h2")


def test_a_plain_log_shows_as_utf8(page, tmp_path):
    text = "error: ‘pause’ was not declared\n"
    site = tmp_path / "site"
    report(site, write_record(tmp_path, "zlib", cause="any", log=b"x" * 100_000 + b"\xff\0\n" + text.encode()))
    [plain] = site.glob("logs/*.txt")
    plain.write_text("as an earlier release wrote it")
    os.utime(plain.with_suffix(".js"), (2 ** 32, 2 ** 32))
    report(site, tmp_path)
    with serving(site) as address:
        for place in plain.as_uri(), f"{address}/logs/{plain.name}":
            page.driver.get(place)
            assert page.run("return document.characterSet") == "UTF-8" and page.each("pre")[0].endswith(text.strip())
        page.driver.get_log("browser")  # the server has no icon


def test_the_plan_says_why_a_package_cannot_be_built(page, tmp_path):
    for name, needs in {"viewer": "libgone", "album": "viewer", "egg": "hen", "hen": "egg", "omelette": "egg"}.items():
        folder = tmp_path / "recipes" / name
        folder.mkdir(parents=True)
        (folder / ".SRCINFO").write_text(
            f"pkgbase = {name}\n\tpkgver = 1\n\tpkgrel = 1\n\tarch = any\n\tmakedepends = {needs}\n\npkgname = {name}\n")
    (tmp_path / "plan").write_text(pkgferry("plan", "--trust-srcinfo", "--json", tmp_path / "recipes").stdout)
    site = tmp_path / "site"
    report(site, tmp_path, "--plan", tmp_path / "plan")
    page.open(site)
    assert page.each(".legend a") == ["5 blocked"]
    assert [row[0] for row in page.rows(page.card("2 reasons"))] == ["3", "2"]
    for name in "viewer", "album":
        page.open(site, f"package?name={name}")
        assert page.each(".obstacle") == ["Nothing provides libgone, needed by viewer."]
    assert page.rows(page.card("Needs 1")) == [["viewer", "blocked"]]
    page.click(".obstacle a", then=".graph .chosen[href$=viewer]")
    assert "Missing: libgone" in page.text(page.card("Needs no other package"))
    for name in "omelette", "egg":
        page.open(site, f"package?name={name}")
        assert "egg is built with hen" in page.text(".obstacle") and "hen is built with egg" in page.text(".obstacle")
    assert page.rows(page.card("Needs 1")) == [["hen", "blocked"]]
    assert [row[0] for row in page.rows(page.card("Needed by 2"))] == ["hen", "omelette"]
    assert {tuple(ends) for ends, _ in page.run(EDGES)} >= {("egg", "hen"), ("hen", "egg")}
    page.open(site, "packages?q=libgone")
    assert [row[3] for row in page.rows("#view")] == ["lacks libgone"] * 2


def test_steps_without_a_record_have_the_plans_state(page, tmp_path):
    steps = [{"pkgbase": state, "state": state, "reason": f"see {tmp_path}/a/b", "after": []} for state in ("built", "failed", "running")]
    (tmp_path / "pkgferry-plan.json").write_text(json.dumps({"steps": steps, "held": [{"pkgbase": "old", "version": "1-1"}]}))
    report(tmp_path / "site", tmp_path)
    page.open(tmp_path / "site")
    assert page.each(".legend a") == ["2 held", "1 running", "1 failed"]
    assert page.rows("#view") == [["failed", "0", "see …/a/b"]]


def test_a_regression_shows_what_changed(page, tmp_path):
    def write(name, cause, day, compiler, digest, **fields):
        request = {"profile": {"name": "riscv64"}, "inputs": {"recipe": [{"path": "PKGBUILD", "sha256": digest * 64}]},
                   "environment": {"SOURCE_DATE_EPOCH": str(day)}, "options": {"makepkg": [f"A=hush{digest}"]}}
        installed = [{"name": package, "version": version, "sha256": "0" * 64}
                     for package, version in [("bash", compiler), ("gcc", compiler), ("make", "4-1")]]
        write_record(tmp_path, name, ["gcc>=14"], cause, day=day, request=request, environment={"TOKEN": f"hush{digest}"},
                     flags={"CFLAGS": f"-O{digest}"}, **{"installed": installed, **fields})

    write("zlib", None, 1, "13-1", "1")
    write("zlib", None, 2, "14-1", "2")
    for day in range(3, 15):
        write("zlib", "any", day, "15-1", "3")
    write("early", None, 1, "14-1", "2")
    write("early", "any", 2, "", "2", installed=[])
    report(tmp_path / "site", tmp_path)
    page.open(tmp_path / "site", "package?name=zlib")
    assert page.rows(page.card("6 changes since the last good build1.0-1 on 2026-01-02")) == [
        ["recipe", "PKGBUILD", "changed"], ["flags", "CFLAGS", "-O2 → -O3"], ["environment", "TOKEN", "changed"],
        ["options", "makepkg", "changed"], ["packages", "gcc", "14-1 → 15-1"], ["packages", "bash", "14-1 → 15-1"]]
    page.open(tmp_path / "site", "package?name=early")
    assert "before it had noted all its packages" in page.text(page.card("0 changes"))
    assert leaks(tmp_path / "site") == []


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
    assert leaks(tmp_path / "site") == []


def test_bad_input(tmp_path):
    site = tmp_path / "site"

    def refusal(*args):
        result = pkgferry("report", *args)
        assert result.returncode == 2
        return result.stderr

    assert "-o DIR" in refusal(tmp_path)
    assert "none, failures or all" in refusal("-o", site, "--replay", tmp_path)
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
    good = driver.build(write_recipe(tmp_path / "spin", "build() { :; }", name="spin"), env={"SOURCE_DATE_EPOCH": 1}).expect()
    recipe = write_recipe(tmp_path / "spin", """
build() {
    printf 'progress\\rmore progress\\n'
    echo 'int main(void) { return absent; }' | cc -x c -c -
}""", name="spin")
    result = driver.build(recipe).expect(1)
    report(tmp_path / "site", good.output, result.output)
    page.open(tmp_path / "site", "package?name=spin")
    assert page.rows(page.card("1 change since")) == [["recipe", "PKGBUILD", "changed"]]
    assert [row[0] for row in page.rows(page.card("Stages"))] == [stage["name"] for stage in result.record["stages"]]
    page.click(".error a", then=".line.key")
    [line] = page.each(".line.key > span")
    assert "absent" in line and "undeclared" in line


def test_the_lag_against_upstream(page, driver, tmp_path):
    site, repo, ports = tmp_path / "site", tmp_path / "port/repo", tmp_path / "ports"
    write_record(tmp_path / "port/results", "zlib", cause="x86-only-flag")
    report(site, tmp_path / "port")
    page.open(site, "upstream")
    assert "pkgferry update" in page.text("#view")

    (tmp_path / "served").mkdir()
    (ports / "zlib").mkdir(parents=True)
    (ports / "zlib/riscv64.patch").write_text("--- PKGBUILD\n+++ PKGBUILD\n@@ -1 +1 @@\n-<b>gone</b>\n+new\n")
    (ports / "blacklist.txt").write_text("blob\n")
    with HttpServer(tmp_path / "served") as server:
        upstream, ours = Distribution(server, "up", "x86_64"), Distribution(server, "ours", "riscv64")
        ours.offer(core=[entry("zlib", "1-1"), entry("same", "1-1.1"), entry("gone", "1-1")])
        upstream.offer(core=[entry("zlib", "2-1"), entry("same", "1-1"), entry("png", "3-1", depends="zlib"), entry("blob", "1-1")])
        upstream.commit("zlib", "2-1", {"PKGBUILD": "pkgname=zlib\n"})
        driver.run("update", "-p", ours.profile, "--upstream", upstream.profile, "--local-repo", repo, "--ports", ports,
                   "--fetch", tmp_path / "recipes")
    report(site, tmp_path / "port")
    page.open(site, "upstream")
    assert page.each("#view .legend > *") == ["1 outdated", "1 missing", "1 removed", "1 blacklisted", "1 current"]
    assert page.rows(page.card("1 outdated")) == [["zlib", "1-1", "2-1", "1", "failed 1.0-1 x86-only-flag", "patch no longer applies"]]
    assert page.rows(page.card("1 missing")) == [["png", "", "3-1", "", "", "recipe could not be fetched"]]
    page.open(site, "package?name=zlib")
    assert "The port has 1-1, and upstream has 2-1" in page.text(".card") and "<b>gone</b>" in page.text(".card")
    page.open(site, "failures?q=png")
    page.click("#names a", then="[data-state=missing]")
    assert str(tmp_path) not in (site / "data.js").read_text()

    (repo / "pkgferry-update.json").write_text("{}")
    assert "pkgferry-update.json is damaged" in report(site, tmp_path / "port").stderr


def test_the_problems_of_the_repository(page, driver, tmp_path):
    site, repo = tmp_path / "site", tmp_path / "repo"
    packages = [write_package(tmp_path / "made", "app-cli", pkgbase=["app"], depend=["libgone>=2"], files={"usr/<b>": "one"}),
                write_package(tmp_path / "made", "other", files={"usr/<b>": "two"})]
    assert driver.run("repo", "add", repo, *packages).returncode == 0
    problems = json.loads(driver.run("repo", "check", "--json", repo).stdout)["problems"]
    assert {problem["kind"] for problem in problems} == {"missing-dependency", "file-conflict"}
    report(site, repo)
    page.open(site)
    assert page.each("[aria-current] .badge") == [str(len(problems))]
    assert sorted(page.rows("#view")) == sorted([problem["package"], problem["message"]] for problem in problems)
    page.wait("input").send_keys("libgone")
    assert page.names() == ["app-cli"]
    page.click("td.name a", then="#overview[hidden]")
    assert page.driver.title.startswith("app ·") and "libgone>=2" in page.text(page.card("in the repository"))
