"""update: a port against its upstream, and the recipes that it fetches."""

import json
import random
import socketserver
import subprocess
import threading

import pytest
from support.http_server import HttpServer, Status
from support.packages import write_package
from support.upstreams import Distribution, entry, git


class World:
    def __init__(self, driver, server, folder):
        self.driver, self.server = driver, server
        self.upstream, self.port = Distribution(server, "up", "x86_64"), Distribution(server, "port", "riscv64")
        self.ports, self.recipes, self.repo = folder / "ports", folder / "recipes", folder / "repo"
        self.ports.mkdir()

    def run(self, *options, status=0, **settings):
        profiles = ("-p", self.port.profile, "--upstream", self.upstream.profile)
        run = self.driver.run("update", *profiles, "--ports", self.ports, *options, **settings)
        assert run.returncode == status, run.stderr
        return run

    def update(self, *options, **settings):
        return {item["pkgbase"]: item for item in json.loads(self.run("--json", *options, **settings).stdout)["packages"]}

    def fetch(self, *options, **settings):
        found = self.update("--fetch", self.recipes, *options, **settings)
        return {name: item["fetch"]["status"] for name, item in found.items() if "fetch" in item}

    def release(self, version, names, **files):
        for name in names:
            self.upstream.commit(name, version, {"PKGBUILD": recipe(name, version), **files})
        self.upstream.offer(core=[entry(name, version) for name in names])

    def pkgbuild(self, name):
        return (self.recipes / name / "PKGBUILD").read_text()


def recipe(name, version):
    return f"pkgname={name}\n_version={version}\n"


@pytest.fixture
def world(driver, tmp_path):
    (tmp_path / "served").mkdir()
    with HttpServer(tmp_path / "served") as server:
        yield World(driver, server, tmp_path)


def test_each_pkgbase_gets_its_state(world):
    cases = {
        "same": ("1-1", "1-1", "current"),
        "rebuilt": ("1-1.1", "1-1", "current"),
        "rebuilt-long-ago": ("1-1.10", "1-2", "outdated"),
        "tenth": ("1.9-1", "1.10-1", "outdated"),
        "epoch": ("9-1", "1:1-1", "outdated"),
        "ahead": ("2-1", "1-1", "current"),
        "new": (None, "1-1", "missing"),
        "gone": ("1-1", None, "removed"),
        "own": ("1-1", None, "current"),
        "blob": (None, "1-1", "blacklisted"),
    }
    world.port.offer(core=[entry(name, case[0]) for name, case in cases.items() if case[0]])
    world.upstream.offer(core=[entry(name, case[1]) for name, case in cases.items() if case[1]])
    (world.ports / "blacklist.txt").write_text("# No source\r\nblob\r\nunheard-of\r\n")
    (world.ports / "own").mkdir()
    (world.ports / "own/PKGBUILD").touch()
    assert {name: (item["version"], item["upstream"], item["state"]) for name, item in world.update().items()} == cases

    run = world.run()
    assert ["tenth", "outdated", "1.9-1", "1.10-1", "0"] in map(str.split, run.stdout.splitlines())
    assert "same" not in run.stdout and "4 current, 3 outdated, 1 missing, 1 removed, 1 blacklisted" in run.stderr
    assert [request.status for request in world.server.requests_for("/up/core.db")] == [200, 304]


def test_split_packages_count_as_one(world):
    def split(base, **versions):
        return [entry(f"{base}-{name}", version, base=base) for name, version in versions.items()]

    world.upstream.offer(
        testing=split("tested", bin="3-1"),
        core=[item for base in ("half", "trimmed", "leftover", "tested") for item in split(base, bin="2-1", docs="2-1")],
    )
    half, leftover = split("half", bin="1-1", docs="2-1"), split("leftover", bin="2-1", old="1-1")
    world.port.offer(core=[*half, *leftover, *split("trimmed", bin="2-1"), *split("tested", bin="2-1")])
    assert {name: (item["state"], item["upstream"]) for name, item in world.update().items()} == {
        "half": ("outdated", "2-1"),
        "tested": ("outdated", "3-1"),
        "leftover": ("current", "2-1"),
        "trimmed": ("current", "2-1"),
    }


def test_the_local_repository_counts_and_keeps_the_document(world):
    world.upstream.offer(core=[entry("built", "2-1"), entry("overtaken", "2-1"), entry("due", "2-1")])
    world.port.offer(core=[entry("built", "1-1"), entry("overtaken", "2-1")])
    assert world.update("--local-repo", world.repo)["built"]["state"] == "outdated"

    packages = [write_package(world.repo, "built", "2-1.1"), write_package(world.repo, "overtaken", "1-1")]
    subprocess.run(["repo-add", "--quiet", world.repo / "own.db.tar.gz", *packages], check=True, capture_output=True)
    printed = json.loads(world.run("--json", "--local-repo", world.repo).stdout)
    assert printed["counts"] == {"current": 2, "outdated": 0, "missing": 1, "removed": 0, "blacklisted": 0}
    assert printed["format"] == 1 and printed["updated"]
    assert json.loads((world.repo / "pkgferry-update.json").read_text()) == printed

    assert list(world.update("--local-repo", world.repo, "due")) == ["due"]
    assert json.loads((world.repo / "pkgferry-update.json").read_text())["packages"] == printed["packages"]


def test_what_blocks_the_most_comes_first(world):
    built = [entry("middle", "1-1", depends="libz.so=1-64", makedepends="tool")]
    world.port.offer(core=built)
    world.upstream.offer(
        core=[
            *built,
            entry("app", "1-1", depends="middle", checkdepends="tool>=1"),
            entry("plugin", "1-1", makedepends="app"),
            entry("tool", "1-1"),
            entry("zlib", "1-1", provides="libz.so=1-64"),
            entry("zlib-user", "1-1", depends="zlib"),
            entry("old-zlib", "1-1", provides="libz.so=0-64"),
        ]
    )
    found = [(name, item["blocks"]) for name, item in world.update().items()]
    assert found == [("zlib", 3), ("tool", 2), ("app", 1), ("old-zlib", 0), ("plugin", 0), ("zlib-user", 0), ("middle", 0)]


def test_in_a_cycle_what_most_name_comes_first(world):
    world.upstream.offer(core=[entry("font", "1-1", depends="glibc"), entry("glibc", "1-1", makedepends="font"), entry("app", "1-1", depends="glibc")])
    assert [(name, item["blocks"]) for name, item in world.update().items()] == [("glibc", 2), ("font", 2), ("app", 0)]


def test_blocks_agree_with_a_plain_search_among_cycles(world):
    chance, names = random.Random(1), [f"p{number}" for number in range(300)]
    needs = {name: chance.sample(names, chance.choice([0, 1, 1, 3])) for name in names}
    world.upstream.offer(core=[entry(name, "1-1", makedepends=" ".join(needs[name])) for name in names])
    expected = dict.fromkeys(names, 0)
    for name in names:
        reached = [name]
        for step in reached:
            reached += [need for need in needs[step] if need not in reached]
        for need in reached[1:]:
            expected[need] += 1
    assert {name: item["blocks"] for name, item in world.update().items()} == expected


def test_names_and_versions_become_urls_and_tags_as_in_devtools(world):
    projects = {"gtk2+extra": "gtk2-extra", "libc++": "libcplusplus", "a__b@c": "a-b-c", "tree": "unix-tree", "x_y.z": "x_y.z"}
    for name, project in projects.items():
        world.upstream.commit(project, "1-2.0.rc1-3", {"PKGBUILD": name})
    world.upstream.commit("unix-tree", None, {"PKGBUILD": "not released"})
    world.upstream.offer(core=[entry(name, "1:2.0~rc1-3") for name in projects])
    assert world.fetch() == dict.fromkeys(projects, "cloned")
    assert [world.pkgbuild(name) for name in projects] == list(projects)

    world.server.reset()
    assert world.fetch() == dict.fromkeys(projects, "unchanged")
    assert world.server.requests_for("/git/*") == []


def test_fetch_never_discards_local_work(world):
    kept = ["edited", "staged", "committed", "in-the-way", "ignored", "plain"]
    names = ["clean", "with-results", "on-main", *kept]
    world.release("1-1", names, **{".gitignore": "*.conf\n"})
    world.upstream.commit("on-main", None, {"unreleased": ""})
    world.fetch()
    for name in "edited", "staged", "committed":
        (world.recipes / name / ".gitignore").write_text("mine\n")
    git(world.recipes / "staged", "add", ".")
    git(world.recipes / "committed", "commit", "--all", "--message", "mine")
    git(world.recipes / "on-main", "switch", "main")
    (world.recipes / "plain/.git").rename(world.recipes / ".git")
    for path in "with-results/a.log", "in-the-way/new.patch", "ignored/new.conf":
        (world.recipes / path).write_text("mine\n")

    def files():
        return {path: path.read_text() for name in kept for path in (world.recipes / name).iterdir() if path.is_file()}

    before = files()
    world.release("2-1", names, **{"new.patch": "theirs\n", "new.conf": "theirs\n"})
    assert world.fetch(env={"GIT_DIR": world.recipes / ".git"}) == {name: "kept" if name in kept else "switched" for name in names}
    assert files() == before and (world.recipes / "with-results/a.log").read_text() == "mine\n"
    assert all(world.pkgbuild(name) == recipe(name, "2-1") for name in names if name not in kept)
    assert "edited: it is not at 2-1, because it has uncommitted changes" in world.run("--fetch", world.recipes).stderr

    git(world.recipes / "committed", "rebase", "2-1")
    assert world.fetch("committed") == {"committed": "unchanged"}


def test_recipes_come_from_a_git_daemon_too(world):
    class Daemon(socketserver.BaseRequestHandler):
        def handle(self):
            command = ["git", "daemon", "--inetd", "--export-all", f"--base-path={world.server.folder}/git"]
            subprocess.run(command, stdin=self.request, stdout=self.request, check=False)

    with socketserver.TCPServer(("127.0.0.1", 0), Daemon) as daemon:
        threading.Thread(target=daemon.serve_forever, args=(0.02,), daemon=True).start()
        settings = world.upstream.profile / "profile.conf"
        settings.write_text(settings.read_text().replace(world.server.url("git"), f"git://127.0.0.1:{daemon.server_address[1]}/"))
        for version, status in ("1-1", "cloned"), ("2-1", "switched"):
            world.release(version, ["a"])
            assert world.fetch() == {"a": status}
        world.upstream.offer(core=[entry("a", "3-1")])
        assert world.fetch(status=1) == {"a": "failed"} and world.pkgbuild("a") == recipe("a", "2-1")
        daemon.shutdown()


def test_a_checkout_follows_a_version_that_was_built_elsewhere(world):
    world.release("1-1", ["a"])
    world.fetch()
    world.release("2-1", ["a"])
    world.port.offer(core=[entry("a", "2-1")])
    assert world.fetch() == {"a": "switched"} and world.pkgbuild("a") == recipe("a", "2-1")


def test_fetch_follows_a_release_that_is_withdrawn(world):
    for version in "1-1", "2-1":
        world.release(version, ["a"])
        world.fetch()
    world.upstream.offer(core=[entry("a", "1-1")])
    assert world.fetch() == {"a": "switched"} and world.pkgbuild("a") == recipe("a", "1-1")


def test_only_what_is_due_or_named_is_fetched_and_a_failure_spares_the_rest(world):
    world.release("1-1", ["due", "current", "blob", "untagged"])
    world.upstream.offer(core=[*(entry(name, "1-1") for name in ("due", "current", "blob", "absent")), entry("untagged", "2-1")])
    world.port.offer(core=[entry("current", "1-1")])
    (world.ports / "blacklist.txt").write_text("blob\n")
    settings = world.upstream.profile / "profile.conf"
    settings.write_text(settings.read_text().replace("http://", "http://me:hunter2@"))

    assert world.fetch(status=1) == {"due": "cloned", "absent": "failed", "untagged": "failed"}
    assert {path.name for path in world.recipes.iterdir()} == {"due", ".pkgferry-update.lock"}
    run = world.run("--fetch", world.recipes, status=1)
    assert "untagged.git has no tag 2-1" in run.stderr and "hunter2" not in run.stderr
    assert world.fetch("current") == {"current": "cloned"}


def test_fetch_judges_the_ports_patches(world):
    changes = {"fits": ("2-1", "x"), "stale": ("1-1", "x"), "taken": ("x", "2-1")}
    world.release("2-1", [*changes, "unported"])
    for name, (old, new) in changes.items():
        (world.ports / name).mkdir()
        hunk = f"@@ -1,2 +1,2 @@\n pkgname={name}\n-_version={old}\n+_version={new}\n"
        (world.ports / name / "riscv64.patch").write_text(f"--- PKGBUILD\n+++ PKGBUILD\n{hunk}")
    found = world.update("--fetch", world.recipes)
    verdicts = {name: item["patch"]["status"] for name, item in found.items() if "patch" in item}
    assert verdicts == {"fits": "applies", "stale": "fails", "taken": "upstream"}
    assert "line 2 is '_version=2-1', not '_version=1-1'" in world.run("--fetch", world.recipes).stdout


def test_bad_input_and_a_mirror_that_is_down_are_errors(world):
    assert "two profiles" in world.driver.run("update", "-p", world.port.profile).stderr
    assert "no pacman repositories" in world.run("--upstream", "debian-x86_64", status=2).stderr
    assert "'nonesuch'" in world.run("nonesuch", status=2).stderr
    assert "folder of ports" in world.run("--fetch", world.ports, status=2).stderr
    world.server.always("/up/*", Status(503))
    assert "'core'" in world.run("--local-repo", world.repo, status=3).stderr and not world.repo.exists()
