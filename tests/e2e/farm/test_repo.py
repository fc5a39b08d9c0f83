"""`repo check`, `publish`, `add`, `remove` and `prune`, with ready-made packages."""

import json
import random
import re
import shutil
import subprocess
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import PKGFERRY
from support.farms import pacman_lists
from support.http_server import HttpServer
from support.packages import write_package
from support.repositories import Pacman, library, program
from support.signer import Signer


@pytest.fixture(scope="module")
def signer():
    with Signer() as key:
        yield key


class Site:
    def __init__(self, driver, folder, signer):
        self.driver, self.folder = driver, folder
        self.work, self.public, self.debug = folder / "work", folder / "public", folder / "public-debug"
        self.environment = {"GNUPGHOME": str(signer.home)}

    def package(self, name, version="1-1", files=None, **fields):
        return write_package(self.folder / "made", name, version, files or {f"usr/share/{name}": version}, **fields)

    def run(self, *args, status=0):
        run = self.driver.run("repo", *args, "--json", env=self.environment)
        assert run.returncode == status, run.stdout + run.stderr
        return json.loads(run.stdout)

    def refusal(self, *args):
        return self.run(*args, status=2)["error"]["message"]

    def problems(self, *args):
        return {(item["package"], item["kind"], item["name"]) for item in self.run(*args, status=1)["problems"]}

    def stage(self, release, soname=None):
        """A library, its debug package, and a program that fits only that release of it."""
        soname, version = soname or f"libz.so.{release}", f"{release}-1"
        self.run(
            "add", self.work,
            self.package("lib", version, {f"usr/lib/{soname}": library(soname)}),
            self.package("lib-debug", version, {"usr/lib/debug/libz.debug": version}, pkgbase=["lib"]),
            self.package("app", version, {"usr/bin/app": program(soname)}, depend=[f"lib={version}"]),
        )

    def publish(self, *args, **options):
        return self.run("publish", "--sign", *args, self.work, self.public, **options)


@pytest.fixture
def site(driver, tmp_path, signer):
    return Site(driver, tmp_path, signer)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file() and "lock" not in path.name and "libraries" not in path.name}


def entries(folder, kind="db"):
    with tarfile.open(folder / f"{folder.name}.{kind}", "r|gz") as archive:
        return sorted(member.name for member in archive if member.isdir())


def repo_add(database, *args, **options):
    subprocess.run(["repo-add", "--quiet", database, *args], check=True, capture_output=True, **options)


def test_check_names_what_cannot_be_installed_or_run(site):
    make = site.package
    packages = [
        make("lib", files={"usr/lib/libz.so.2.0": library("libz.so.2")}, provides=["libz.so=2-64"]),
        make("good", files={"usr/bin/good": program("libz.so.2", "libc.so.6")}, depend=["libz.so=2-64"]),
        make("old", files={"usr/bin/old": program("libz.so.1")}, depend=["lib"]),
        make("large", files={"usr/bin/large": program("libbig.so.1") + bytes(17 << 20)}),
        make("bundle", files={"opt/b/libown.so.1": library("libown.so.1"), "opt/b/run": program("libown.so.1")}),
        make("plugin", files={"opt/b/plugin": program("libown.so.1")}, depend=["bundle"]),
        make("stranger", files={"usr/bin/stranger": program("libown.so.1")}),
        make("picky", depend=["lib>=2"]),
        make("indirect", depend=["picky"]),
        make("awk-a", files={"usr/bin/awk": "a"}, provides=["awk"], conflict=["awk"]),
        make("awk-b", files={"usr/bin/awk": "b"}, provides=["awk"], conflict=["awk"]),
        make("either", depend=["awk", "awk-b"]),
        make("both", depend=["awk-a", "awk-b"]),
        make("one", files={"etc/shared": "1"}),
        make("two", files={"etc/shared": "2"}),
    ]
    repo_add(site.folder / "made/made.db.tar.zst", *packages)
    assert site.problems("check", site.folder / "made") == {
        ("old", "missing-library", "libz.so.1"),
        ("large", "missing-library", "libbig.so.1"),
        ("stranger", "missing-library", "libown.so.1"),
        ("picky", "missing-dependency", "lib>=2"),
        ("indirect", "missing-dependency", "lib>=2"),
        ("both", "conflict", "awk-b"),
        ("one", "file-conflict", "etc/shared"),
        ("two", "file-conflict", "etc/shared"),
    }
    left = json.loads((site.folder / "made/pkgferry-check.json").read_text())
    assert not left["ok"] and left["packages"] == len(packages)
    assert "old: It needs libz.so.1" in site.driver.run("repo", "check", site.folder / "made").stdout
    assert "holds no repository" in site.refusal("check", site.folder / "nowhere")


def test_check_names_files_and_signatures_that_disagree(site):
    names = ["gone", "changed", "forged", "junk", "bare", "fine"]
    site.run("add", "--sign", site.work, *map(site.package, names))
    assert site.run("check", site.work)["ok"]
    path = {name: site.work / f"{name}-1-1-any.pkg.tar.xz" for name in names}
    path["gone"].unlink()
    path["changed"].write_bytes(path["changed"].read_bytes()[::-1])
    shutil.copy(f"{path['fine']}.sig", f"{path['forged']}.sig")
    path["junk"].with_suffix(".xz.sig").write_text("junk")
    path["bare"].with_suffix(".xz.sig").unlink()
    shutil.copy(f"{path['fine']}.sig", site.work / "work.db.sig")
    kinds = {"gone": "missing-file", "changed": "checksum", "forged": "signature", "junk": "signature", "bare": "unsigned"}
    expected = {(name, kind, path[name].name) for name, kind in kinds.items()}
    assert site.problems("check", site.work) == expected | {("work.db", "signature", "work.db")}
    assert {name for name, *_ in site.problems("publish", "--sign", site.work, site.public)} == kinds.keys() - {"bare"}


@pytest.mark.parametrize("has_files_database", [True, False])
def test_a_profile_provides_packages_and_libraries(site, has_files_database):
    core, profile = site.folder / "core", site.folder / "profile"
    site.run("add", core, site.package("ssl", files={"usr/lib/libssl.so.3": library("libssl.so.3")}), site.package("lib", files={"usr/lib/libz.so.1": "hidden"}))
    if not has_files_database:
        (core / "core.files").unlink()
    profile.mkdir()
    (profile / "profile.conf").write_text("[profile]\nExtends = arch-x86_64\nKeyring =\n")
    (profile / "pacman.conf").write_text("".join(f"[{path.name}]\nSigLevel = Never\nServer = file://{path}\n" for path in (core, site.public)))
    site.run("add", site.work, site.package("lib", "2-1"), site.package("app", files={"usr/bin/app": program("libssl.so.3", "libssl.so.1", "libz.so.1")}, depend=["ssl", "lib"]))
    assert site.problems("publish", "-p", profile, site.work, site.public) == {("app", "missing-library", name) for name in ("libssl.so.1", "libz.so.1")}


def test_publish_moves_the_whole_set_or_nothing(site, signer):
    site.stage(1)
    site.run("add", site.work, site.package("lib-docs", pkgbase=["lib"]), site.package("gdb-debug"))
    assert {item["package"]: item["debug"] for item in site.publish()["moved"]} == {"lib": False, "lib-debug": True, "lib-docs": False, "app": False, "gdb-debug": False}
    assert pacman_lists(site.public, signer) == ["app 1-1", "gdb-debug 1-1", "lib 1-1", "lib-docs 1-1"]
    assert pacman_lists(site.debug, signer) == ["lib-debug 1-1"]
    assert pacman_lists(site.work) == [] and not list(site.work.glob("*.pkg.tar.*"))

    before = contents(site.public)
    site.run("add", site.work, site.package("lib", "2-1", {"usr/lib/libz.so.2": library("libz.so.2")}), site.package("other"))
    broken = {("app", "missing-dependency", "lib=1-1"), ("app", "missing-library", "libz.so.1")}
    assert site.problems("publish", "--sign", site.work, site.public) == broken
    assert not json.loads((site.work / "pkgferry-check.json").read_text())["published"]
    assert site.problems("check", site.work) == broken
    assert contents(site.public) == before and pacman_lists(site.work) == ["lib 2-1", "other 1-1"]

    site.run("add", site.work, site.package("app", "2-1"))
    assert "is signed" in site.refusal("publish", site.work, site.public)
    assert json.loads((site.work / "pkgferry-check.json").read_text())["problems"][0]["kind"] == "refused"
    assert contents(site.public) == before
    assert site.publish()["published"]
    assert pacman_lists(site.public, signer) == ["app 2-1", "gdb-debug 1-1", "lib 2-1", "other 1-1"]
    assert pacman_lists(site.debug, signer) == [] and site.run("check", site.public)["problems"] == []

    before = contents(site.public)
    assert site.publish()["moved"] == [] and contents(site.public) == before
    for version, cause in ("1.5-1", "the older 1.5-1"), ("2-1", "never replaced"):
        site.run("add", site.work, site.package("app", version, {"usr/bin/app": "another"}))
        assert cause in site.refusal("publish", "--sign", site.work, site.public)
    assert contents(site.public) == before


def test_debug_packages_follow_archs_layout(site, signer):
    site.public = site.folder / "extra/os/riscv64"
    site.public.mkdir(parents=True)
    repo_add(site.public / "extra.db.tar.gz", shutil.copy(site.package("earlier"), site.public))
    site.stage(1)
    site.publish()
    assert (site.folder / "extra-debug/os/riscv64/extra-debug.db.sig").exists()
    assert (site.public / "earlier-1-1-any.pkg.tar.xz.sig").exists() and site.run("check", site.public)["problems"] == []


def test_pacman_upgrades_while_publishes_run(site, signer):
    site.stage(1)
    site.publish()

    def publish_more():
        for release in 2, 3, 4:
            site.stage(release)
            site.publish()

    with HttpServer(site.public) as server, ThreadPoolExecutor() as pool:
        pacman = Pacman(site.folder / "system", site.public, signer, server.url())
        pacman.run("-Sy", "app")
        publishing = pool.submit(publish_more)
        while not publishing.done():
            pacman.run("-Syyu")
            assert len(set(pacman.installed().values())) == 1
        publishing.result()
        pacman.run("-Syu")
    assert pacman.installed() == {"app": "4-1", "lib": "4-1"}


@pytest.mark.parametrize("maker", ["pkgferry", "repo-add"])
def test_a_publish_that_is_killed_at_any_step_leaves_it_whole(site, signer, maker):
    environment = {**site.driver.environment, **site.environment}
    site.stage(1)
    site.publish()
    if maker == "repo-add":
        for path in [*site.public.glob("public.*"), site.public / "pkgferry-db"]:
            path.unlink()
        repo_add(site.public / "public.db.tar.gz", "--sign", *site.public.glob("*.xz"), env=environment)
    site.stage(2)
    folders, saved, trace = (site.work, site.public, site.debug), site.folder / "saved", site.folder / "trace"
    for folder in folders:
        shutil.copytree(folder, saved / folder.name, symlinks=True)

    def publish_from_the_start(*strace):
        for folder in folders:
            shutil.rmtree(folder)
            shutil.copytree(saved / folder.name, folder, symlinks=True)
        command = ["strace", "-o", trace, "-e", "trace=/^rename", *strace, PKGFERRY, "repo", "publish", "--sign", site.work, site.public]
        return subprocess.run(command, env=environment, capture_output=True).returncode

    assert publish_from_the_start() == 0
    targets = [re.findall(r'"(.*?)"', line)[1] for line in trace.read_text().splitlines() if line.startswith("rename")]
    steps = [number for number, target in enumerate(targets, 1) if "incoming" not in target]
    # With repo-add's, only the change from files to links is new.
    steps = [number for number in steps if maker == "pkgferry" or re.search(r"/public/(public\.|pkgferry-db)", targets[number - 1])]
    seen = set()
    for step in steps:
        assert publish_from_the_start("-e", f"inject=/^rename:signal=KILL:when={step}") != 0
        pacman = Pacman(site.folder / f"system{step}", site.public, signer)
        pacman.run("-Sy", "app")
        seen |= set(pacman.installed().values())
        site.publish()
        assert list(map(entries, folders)) == [[], ["app-2-1", "lib-2-1"], ["lib-debug-2-1"]]
    assert seen == ({"1-1", "2-1"} if maker == "pkgferry" else {"1-1"})


def test_keeping_a_signed_repository_by_hand(site, signer):
    for version in "1-1", "2-1", "10-1":
        site.run("add", "--sign", site.work, site.package("a", version))
    site.run("add", "--sign", site.work, site.package("b-one", pkgbase=["b"]))
    site.run("add", "--sign", site.work, site.package("b-two", pkgbase=["b"]), site.package("c", arch="riscv64"))
    before = contents(site.work)
    assert "is signed" in site.refusal("add", site.work, site.package("d"))
    assert "is signed" in site.refusal("remove", site.work, "c")
    assert "older" in site.refusal("add", "--sign", site.work, site.package("a", "3-1"))
    assert "never replaced" in site.refusal("add", "--sign", site.work, site.package("a", "10-1", {"other": ""}))
    assert "twice" in site.refusal("add", "--sign", site.work, site.package("d"), site.package("d", "2-1"))
    assert "each architecture" in site.refusal("add", "--sign", site.work, site.package("d", arch="x86_64"))
    assert "no package or pkgbase d" in site.refusal("remove", "--sign", site.work, "c", "d")
    assert len(site.run("prune", "--dry-run", site.work)["pruned"]) == 2
    assert contents(site.work) == before

    assert [item["package"] for item in site.run("remove", "--sign", site.work, "b")["removed"]] == ["b-one", "b-two"]
    assert site.run("prune", "--keep", "1", site.work)["pruned"] == ["a-1-1-any.pkg.tar.xz"]
    site.run("prune", site.work)
    assert sorted(path.name[:6] for path in site.work.glob("*.pkg.tar.*")) == ["a-10-1"] * 2 + ["c-1-1-"] * 2
    assert "was signed" in site.refusal("add", "--sign", site.work, site.package("b-one", files={"other": ""}))

    repo_add(site.work / "work.db.tar.gz", "--sign", shutil.copy(site.package("d"), site.work), env={**site.driver.environment, **site.environment})
    site.run("add", "--sign", site.work, site.package("e"))
    assert pacman_lists(site.work, signer) == ["a 10-1", "c 1-1", "d 1-1", "e 1-1"]
    assert site.run("check", site.work)["problems"] == []


def test_a_large_database_is_changed_in_pieces(site):
    """Each change must give one plain gzip stream, and keep most of the old one's bytes."""
    chance = random.Random(1)
    expected = {f"p{number}": "1-1" for number in range(40)}

    def package(name):
        return site.package(name, expected[name], pkgdesc=[chance.randbytes(40_000).hex()])

    site.run("add", site.work, *map(package, expected))
    for name in "p0", "p17", "p39", "new", "p17":
        before = (site.work / "work.db").read_bytes()
        expected[name] = f"{chance.randrange(2, 999)}-1"
        site.run("add", site.work, package(name))
        after = (site.work / "work.db").read_bytes()
        assert sum(before[start : start + 64] in after for start in range(0, len(before), len(before) // 20)) > 10
    site.run("remove", site.work, "p20")
    del expected["p20"]
    assert pacman_lists(site.work) == sorted(f"{name} {version}" for name, version in expected.items())
    for kind in "db", "files":
        assert subprocess.run(["tar", "-tzf", site.work / f"work.{kind}"], capture_output=True, check=True).stderr == b""
        assert entries(site.work, kind) == sorted(f"{name}-{version}" for name, version in expected.items())
