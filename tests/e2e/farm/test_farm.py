"""`build` and `plan` with several recipes and a local repository, on this machine."""

import contextlib
import json
import os
import pty
import re
import signal
from pathlib import Path

from support.boards import Running
from support.farms import built, pacman_lists, states
from support.machines import NATIVE, Result, package_file, wait_for


def test_a_stack_is_built_once_and_follows_its_changes(farm):
    farm.recipes.add("lib", "provides=(virtual=2); checkdepends=(tool); check() { cat /usr/share/tool; }")
    farm.recipes.add("tool", "depends=('virtual>=2')", uses=["lib"])
    farm.recipes.add("app", uses=["lib"])
    farm.recipes.add("broken", "build() { false; }")
    farm.recipes.add("victim", "depends=(broken)")
    farm.recipes.add("orphan", "depends=(no-such-package)")
    (farm.ports / "app").mkdir()
    (farm.ports / f"app/{os.uname().machine}.patch").write_text(
        "--- PKGBUILD\n+++ PKGBUILD\n@@ -1,2 +1,3 @@\n pkgname=app\n+makedepends=(tool make)\n pkgver=1\n"
    )

    plan = farm.plan()
    names = [step["pkgbase"] for step in plan["steps"]]
    assert names.index("lib") < names.index("tool") < names.index("app")
    assert plan["missing"] == ["no-such-package"]

    first = farm.build().expect(1)
    assert built(first) == ["app", "lib", "lib", "tool"]
    assert states(first) == {
        "lib": "built", "tool": "built", "app": "built", "broken": "failed", "victim": "blocked", "orphan": "blocked"
    }
    assert "blocked  victim: it needs broken" in first.stderr
    assert json.loads((first.output / "pkgferry-plan.json").read_text()) == json.loads(first.stdout)["plan"]
    assert pacman_lists(farm.repo) == ["app 1-1", "lib 1-1", "tool 1-1"]
    notes = json.loads((farm.repo / "pkgferry-repo.json").read_text())
    assert notes["builds"]["lib"]["stage0"] and not notes["builds"]["lib"]["nocheck"]
    assert notes["usage"]["broken"]["seconds"] > 0

    site = farm.driver.new_folder() / "site"
    assert "3 built and 1 failed, of 6" in Result(farm.driver.run("report", "-o", site, first.output), site).text

    farm.recipes.remove("orphan")
    farm.recipes.add("broken")
    assert built(farm.build().expect()) == ["broken", "victim"]
    assert farm.build().expect().records == []

    # A change in one run makes a dependent stale for the next, though its own files are the same.
    farm.recipes.add("broken", content="mended")
    lone = farm.driver.build(farm.recipes.folder / "broken", *farm.options).expect()
    assert "==> Making package: broken" in lone.stderr
    assert [step["pkgbase"] for step in farm.plan()["steps"]] == ["victim"]
    assert len(farm.plan("--rebuild")["steps"]) == 5


def test_a_rerun_attaches_and_a_terminal_shows_the_table(farm, tmp_path):
    gate = farm.recipes.add_gated("slow")
    farm.recipes.add("next", "depends=(slow)", uses=["slow"])
    with farm.start(*gate.bind) as first:
        wait_for(lambda: gate.is_reached() or first.poll() is not None, "the first job")
        first.send_signal(signal.SIGINT)
        assert "Run the same command again" in first.communicate()[1]
        assert first.returncode != 0

    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    screen = bytearray()

    def shows(pattern):
        with contextlib.suppress(BlockingIOError):
            screen.extend(os.read(ours, 65536))
        return re.search(pattern, screen.decode(errors="replace"))

    with (tmp_path / "json").open("w") as output:
        second = farm.start(*gate.bind, "--json", stdout=output, stderr=theirs, env={"TERM": "xterm"})
    try:
        wait_for(lambda: shows(r"HOST +PACKAGE.*\nthis machine +slow +\S+ s +\S.*\n1 running, 1 waiting"), "the table")
        gate.open()
        wait_for(lambda: shows("2 built") and second.poll() is not None, "the driver's end")
    finally:
        second.kill()
        os.close(ours)
        os.close(theirs)
    records = json.loads((tmp_path / "json").read_text())["jobs"]
    assert second.returncode == 0 and b"Attaching to slow" in screen
    assert [record["name"] for record in records] == ["slow", "next"]
    assert len(list((farm.driver.state / "pkgferry/jobs").iterdir())) == 2


def test_a_job_that_is_killed_runs_again(farm):
    gate = farm.recipes.add_gated("first")
    farm.recipes.add("second", "depends=(first)", uses=["first"])
    running = Running(farm.driver, "build", "-p", NATIVE, *farm.options, *gate.bind, farm.recipes.folder)
    running.wait_until(gate.is_reached, "the first job")
    (folder,) = (farm.driver.state / "pkgferry/jobs").iterdir()
    os.kill(int((folder / "pid").read_text()), signal.SIGKILL)
    running.wait_for("trying first again")
    gate.open()

    result = running.finish().expect()
    assert built(result) == ["first", "second"]
    assert json.loads(result.stdout)["plan"]["steps"][0]["earlier_jobs"] == [folder.name]
    assert json.loads((folder / "record.json").read_text())["status"] == "lost"


def test_detach_goes_on_with_each_run(farm):
    farm.recipes.add("one")
    farm.recipes.add("two", "depends=(one)", uses=["one"])
    farm.options = ("--ports", farm.ports)
    (job,) = farm.start("--detach").communicate()[0].split()
    record = farm.driver.job_folder(job) / "record.json"
    wait_for(lambda: json.loads(record.read_text())["status"] == "ok", "the first job")

    result = farm.build().expect()
    assert [record["name"] for record in result.records] == ["one", "two"] and result.records[0]["job"] == job
    assert package_file(result.output / result.records[1]["artifacts"][0]["name"], "usr/share/two") == b"one\ntwo\n"


def test_a_resumed_build_that_was_let_in_counts_as_built(farm):
    farm.recipes.add("mended", "build() { false; }")
    failed = farm.build().expect(1).record["job"]
    farm.recipes.add("mended")
    farm.driver.collect("build", "--resume", failed, "--add-resumed", *farm.options).expect()
    assert farm.plan()["steps"] == []


def test_an_unreadable_recipe_stops_only_what_needs_it(farm):
    farm.recipes.add("bad", "if")
    farm.recipes.add("user", "depends=(bad)")
    farm.recipes.add("picky", settings="Labels = sv48")
    plan = farm.driver.run("plan", "-p", NATIVE, farm.recipes.folder)
    assert plan.returncode == 0 and "syntax error" in plan.stdout

    result = farm.build().expect(3)
    assert states(result) == {"bad": "failed", "user": "blocked", "picky": "failed"}
    assert "syntax error" in result.log
    assert "no host fits: this machine lacks the label sv48" in result.stderr


def test_emulation_is_refused_where_the_ports_forbid_it(farm):
    farm.recipes.add("tooled", "makedepends=('make>=1')")
    (farm.ports / "qemu-user-makedepends-blacklist.txt").write_text("go\nmake\n")
    result = farm.build(profile="debian-riscv64").expect(3)
    assert result.records == [] and "this machine is ruled out by qemu-user-makedepends-blacklist.txt" in result.stderr

    lone = farm.driver.build(farm.recipes.folder / "tooled", "--ports", farm.ports, profile="debian-riscv64")
    assert "may not be built under emulation, says qemu-user-makedepends-blacklist.txt" in lone.expect(3).stderr


def test_what_the_profiles_repositories_hold_is_left_out(farm, tmp_path):
    """The profile's repository is a local one from an earlier run."""
    farm.recipes.add("old")
    farm.recipes.add("middle", "package() { depends=(old); }")
    farm.build().expect()
    profile = tmp_path / "profile"
    profile.mkdir()
    (profile / "profile.conf").write_text(f"[profile]\nArch = {os.uname().machine}\nBase = old\n")
    (profile / "makepkg.conf").write_text("")
    (profile / "pacman.conf").write_text(f"[options]\nSigLevel = Never\n[port]\nServer = file://{farm.repo}\n")

    def plan(*options, **versions):
        folder = farm.driver.new_folder()
        for name, lines in versions.items():
            (folder / name).mkdir()
            (folder / name / ".SRCINFO").write_text(f"pkgbase = {name}\npkgrel = 1\n{lines}\npkgname = {name}\n")
        run = farm.driver.run("plan", "--json", "--trust-srcinfo", "-p", profile, folder, *options)
        assert run.returncode == 0, run.stderr
        document = json.loads(run.stdout)
        return [(step["pkgbase"], step["after"]) for step in document["steps"]], document["missing"]

    assert plan(old="pkgver = 1", app="pkgver = 1\ndepends = middle") == ([("app", [])], [])
    assert plan(old="pkgver = 2", app="pkgver = 1\ndepends = middle") == ([("old", []), ("app", [0])], [])
    (farm.ports / "old").mkdir()
    (farm.ports / "old/pkgferry.conf").write_text("[port]\nMemory = 1G\n")
    assert plan("--ports", farm.ports, old="pkgver = 1") == ([], [])
    (farm.ports / "old/fix.patch").write_text("")
    assert plan("--ports", farm.ports, old="pkgver = 1") == ([("old", [])], []), "upstream may lack the port's change"
    assert plan(app="pkgver = 1\ndepends = middle>=2") == ([("app", [])], ["middle>=2"])


def test_an_agent_that_left_during_a_long_build_is_no_lost_link(farm, tmp_path):
    """An agent leaves after a quarter of an hour without a call. One that answers a call has a second thread."""
    gate = farm.recipes.add_gated("long")
    farm.recipes.add("short")
    for name in "left", "right":
        farm.recipes.add(name, "depends=(long)")

    def agents(threads):
        children = [pid for path in Path(f"/proc/{run.pid}/task").glob("*/children") for pid in path.read_text().split()]
        return [int(pid) for pid in children if len(os.listdir(f"/proc/{pid}/task")) == threads]

    with (tmp_path / "messages").open("w") as messages, farm.start(*gate.bind, stderr=messages) as run:
        gate.wait_until_reached()
        wait_for(lambda: "Built short" in (tmp_path / "messages").read_text() and agents(threads=2), "one job left to follow")
        idle = agents(threads=1)
        for pid in idle:
            os.kill(pid, signal.SIGKILL)
        gate.open()
    text = (tmp_path / "messages").read_text()
    assert idle and run.returncode == 0 and "4 built" in text and "Lost the link" not in text, text
