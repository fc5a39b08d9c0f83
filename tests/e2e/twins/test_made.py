"""A twin comes from the host's repository, or from its archive, or is made."""

import json
import os
import re
import shutil
import subprocess
import uuid

import pytest
from support import CHECKOUT, PKGFERRY
from support.http_server import HttpServer
from support.machines import NATIVE, Driver, package_file, write_recipe
from support.packages import write_package
from support.signer import Signer
from support.twins import EMULATED, USES_PORTERS_TOOL, origins, runs_of, write_porters_tool
from support.upstreams import Distribution, git

pytestmark = pytest.mark.skipif(os.uname().machine == "riscv64", reason="riscv64 is not emulated here")

SHIPPED = CHECKOUT / "profiles/common"
MAKING = {"PKGFERRY_MAKE_TWINS": "yes"}
ENTRIES = "".join(f"[twin {name}]\nPackages = {name}\nPrograms = {name}\n" for name in ("same", "lagging", "gone", "forged"))
ENTRIES += "[twin snapshot]\nPackages = snapshot\nPrograms = snapshot\nProbe = snapshot\nRecipe = snapshot\n"
# As Arch's gcc: a commit of a branch, and a patch beside the PKGBUILD.
SNAPSHOT = """pkgname=snapshot
pkgver=1.0+r1+g{short}
pkgrel=1
arch=(x86_64)
options=(!debug)
makedepends=(git)
source=(git+{url}#commit={commit} word.patch)
sha256sums=(SKIP SKIP)
prepare() {{
    patch -d source -p1 <word.patch
}}
build() {{ cc source/main.c -o snapshot; }}
package() {{ install -D snapshot -t "$pkgdir/usr/bin"; }}
"""
MAIN = '#include <stdio.h>\nint main(void) { puts(\n"upstream"\n); }\n'
WORD_PATCH = '--- a/main.c\n+++ b/main.c\n@@ -3 +3 @@\n-"upstream"\n+"patched"\n'
PORT_PATCH = """--- a/PKGBUILD
+++ b/PKGBUILD
@@ -3 +3 @@
-pkgrel=1
+pkgrel=1.1
@@ -10,0 +11 @@
+    sed -i s/patched/ported/ source/main.c
"""
TWIN = """source ./common.sh
makedepends=(git)
build() {
    cc "$(_find_tree main.c)/main.c" -o snapshot
    echo "nice $(nice), policy $(cut -d' ' -f41 /proc/self/stat), $(cat /proc/self/autogroup)"
}
package() { install -D snapshot -t "$pkgdir$_twin_prefix/usr/bin"; }
"""


class World:
    """A port and the host's distribution, each with a signed [core] above stage 0."""

    def __init__(self, server, signer, folder):
        self.server, self.signer = server, signer
        self.ports = folder / "ports"
        self.host = self.write_profile(folder / "host", f"Extends = {NATIVE}\nArchive = {server.url('archive')}\n")
        self.port = self.write_profile(
            folder / "port", f"Extends = {EMULATED}\n[twins]\nProfile = {self.host}\n[update]\nRecipes = {server.url('git')}\n"
        )
        table = (SHIPPED / "debian/twins.conf").read_text().replace("Origins = stage0", "Origins = stage0 core")
        (self.port / "twins.conf").write_text(table + ENTRIES.replace("Programs", "Rebuild = -[0-9]+\\K\\.[0-9]+$\nPrograms"))
        (self.port / "twin-recipes/snapshot").mkdir(parents=True)
        (self.port / "twin-recipes/snapshot/twin.sh").write_text(TWIN)

    def write_profile(self, folder, settings):
        folder.mkdir()
        (folder / "profile.conf").write_text(f"[profile]\nKeyring = keys.gpg\n{settings}")
        (folder / "keys.gpg").write_bytes(self.signer.export())
        server = self.server.url(folder.name)
        (folder / "pacman.conf").write_text(f"[core]\nSigLevel = Required DatabaseOptional\nServer = {server}\n")
        return folder

    def publish(self, place, package):
        self.signer.sign(package)
        if place != "archive":
            subprocess.run(["repo-add", "--quiet", "core.db.tar.gz", package.name], cwd=package.parent, check=True)
        return package

    def add(self, place, name, version):
        return self.publish(place, write_package(self.server.folder / place, name, version, {f"usr/bin/{name}": "#!/bin/sh\n"}))

    def release_snapshot(self, driver, folder):
        """The port's package is the distribution's recipe with the port's patch."""
        distribution = Distribution(self.server, "recipes", "x86_64")
        distribution.commit("source", None, {"main.c": MAIN})
        commit = git(self.server.folder / "work/source", "rev-parse", "HEAD")
        distribution.commit("source", None, {"main.c": "a later commit"})
        text = SNAPSHOT.format(commit=commit, short=commit[:12], url=self.server.url("git/source.git"))
        distribution.commit("snapshot", f"1.0+r1+g{commit[:12]}-1", {"PKGBUILD": text, "word.patch": WORD_PATCH})
        recipe = shutil.copytree(self.server.folder / "work/snapshot", folder / "snapshot")
        distribution.commit("snapshot", "2.0-1", {"PKGBUILD": "a later release"})
        (self.ports / "snapshot").mkdir(parents=True)
        (self.ports / "snapshot/riscv64.patch").write_text(PORT_PATCH)
        (package,) = driver.build(recipe, "--ports", self.ports, profile=EMULATED).expect().packages
        self.publish("port", self.server.folder / shutil.copy(package, self.server.folder / "port"))


@pytest.fixture(scope="module")
def world(module_driver, tmp_path_factory):
    folder = tmp_path_factory.mktemp("world")
    (folder / "served").mkdir()
    with HttpServer(folder / "served") as server, Signer() as signer:
        world = World(server, signer, folder)
        for name in "same", "lagging", "gone", "forged":
            world.add("port", name, "1-1.1")
            world.add("host", name, "1-1" if name == "same" else "2-1")
        world.add("archive", "lagging", "1-1")
        forged = world.add("archive", "forged", "1-1")
        forged.with_name(f"{forged.name}.sig").write_bytes((server.folder / "archive/lagging-1-1-any.pkg.tar.xz.sig").read_bytes())
        world.release_snapshot(module_driver, folder)
        yield world


def reasons(twins):
    return {twin["name"]: twin["reason"] for twin in twins["unused"]}


@pytest.fixture(scope="module")
def story(world, module_driver, tmp_path_factory):
    """A build that lacks the snapshot's twin, the job that it leaves, and the next build."""
    body = 'makedepends=(same lagging gone snapshot)\npackage() { snapshot >"$pkgdir/said"; }'
    recipe = write_recipe(tmp_path_factory.mktemp("user"), body)

    def build(**env):
        world.server.reset()
        result = module_driver.build(recipe, "--ports", world.ports, profile=world.port, env={"SOURCE_DATE_EPOCH": 1, **env})
        result.requests = [request.path for request in world.server.requests]
        result.jobs = [job for job in json.loads(module_driver.run("jobs", "--json").stdout)["jobs"] if job["name"] == "snapshot-twin"]
        return result.expect()

    settings = module_driver.config / "pkgferry/hosts.conf"
    settings.write_text("[pkgferry]\nFormat = 1\n[local]\nMakeTwins = no\n")
    first = build(**MAKING)
    settings.unlink()
    second = build(**MAKING)
    made = module_driver.run("twins", "-p", world.port, "--make", "--json")
    assert made.returncode == 0, made.stderr[-6000:]
    return first, second, json.loads(made.stdout), build(**MAKING)


def test_versions_are_compared_before_anything_is_downloaded(story):
    twins = story[0].record["twins"]
    assert (origins(twins)["same"], origins(twins)["lagging"]) == ("repository", "archive")
    assert reasons(twins)["gone"] == "gone is 1-1.1 in the root, but its twin is 2-1"
    assert "/archive/gone-1-1-any.pkg.tar.zst" in story[0].requests
    assert not [path for path in story[0].requests if "-2-1-" in path]


def test_a_partial_match_is_remembered(story):
    assert origins(story[1].record["twins"]) == origins(story[0].record["twins"])
    assert not [path for path in story[1].requests if path.startswith(("/host/", "/archive/"))]


def test_a_build_goes_on_emulated_and_leaves_an_idle_job(story, module_driver):
    first, second, _, last = story
    assert first.jobs == [], "MakeTwins = no"
    assert runs_of(second, "snapshot") == (0, 1)
    assert "times as long" in second.log
    (job,) = last.jobs
    assert f"Job {job['job']} makes the twin of snapshot" in second.stderr
    log = module_driver.run("log", job["job"]).stdout
    assert re.search(rf"^nice 19, policy {os.SCHED_IDLE}, (/autogroup-\d+ nice 19)?$", log, re.M)


def test_a_version_leads_to_its_commit_and_patches(story):
    _, emulated, overview, last = story
    assert origins(overview)["snapshot"] == origins(last.record["twins"])["snapshot"] == "made"
    assert runs_of(last, "snapshot") == (1, 0)
    assert package_file(last.packages[0], "said") == b"ported\n"
    assert last.record["artifacts"] == emulated.record["artifacts"]


def test_a_replay_has_the_made_twin(story, module_driver):
    replay = module_driver.collect("replay", story[3].record_path).expect()
    assert origins(replay.record["twins"]) == origins(story[3].record["twins"])


def test_an_archived_package_needs_its_signature(world, module_driver):
    twins = json.loads(module_driver.run("twins", "-p", world.port, "--json", "forged", "lagging").stdout)
    assert list(reasons(twins)) == ["forged"] and "signature" in reasons(twins)["forged"]
    assert origins(twins)["lagging"] == "archive"


def test_a_driver_gathers_archived_twins_for_a_detached_job(world, driver, tmp_path):
    (driver.config / "pkgferry/hosts.conf").write_text("[local]\nDownloads = driver\n")
    job = driver.detach(write_recipe(tmp_path / "r", "makedepends=(lagging forged)"), profile=world.port)
    driver.wait_for_log(job, "Finished making")
    result = driver.collect("attach", job).expect()
    assert "Waiting for a download" not in result.log
    assert origins(result.record["twins"])["lagging"] == "archive" and "signature" in reasons(result.record["twins"])["forged"]


def test_gc_keeps_a_twin_that_a_job_uses(story, tmp_path):
    """In a cache that has nothing else."""
    driver, record = Driver(tmp_path, cache=tmp_path / "cache"), story[3].record
    (entry,) = next(twin["made"] for twin in record["twins"]["used"] if twin["name"] == "snapshot")
    sha256 = entry["files"][0]["sha256"]
    paths = [driver.cache / "pkgferry" / path for path in (f"made-twins/{entry['key']}", f"store/{sha256[:2]}/{sha256}", f"made-twins/{'0' * 64}")]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("{}")
        os.utime(path, (0, 0))
    driver.job_folder(record["job"]).mkdir(parents=True)
    (driver.job_folder(record["job"]) / "record.json").write_text(json.dumps(record))
    assert driver.run("gc").returncode == 0
    assert [path.exists() for path in paths] == [True, True, False]


def own_twins_cache(folder, shared):
    """A cache that has the roots of another, but none of its made twins."""
    (folder / "pkgferry").mkdir(parents=True)
    for name in "layers", "locks", "stage0", "store", "twins":
        (shared / "pkgferry" / name).mkdir(parents=True, exist_ok=True)
    for area in (shared / "pkgferry").iterdir():
        if area.name != "made-twins":
            (folder / "pkgferry" / area.name).symlink_to(area)
    return folder


@pytest.mark.parametrize("downloads", ["host", "driver"])
def test_a_farm_makes_the_twin_of_a_porters_tool_once(driver, tmp_path, downloads):
    shared = driver.cache
    driver.environment["XDG_CACHE_HOME"] = str(own_twins_cache(tmp_path / "driver", shared))
    # It runs the command that ssh would, with the folders of the host that it is given.
    ssh = tmp_path / "ssh"
    ssh.write_text(f'#!/bin/sh\nshift $(($# - 2))\nXDG_CACHE_HOME={tmp_path}/$1 XDG_STATE_HOME={tmp_path}/$1/state exec sh -c "$2"\n')
    ssh.chmod(0o755)
    sections = "".join(f"[{name}]\nLabels = {name}\nAgentPath = {PKGFERRY}\nDownloads = {downloads}\n" for name in ("a", "b"))
    (driver.config / "pkgferry/hosts.conf").write_text(f"[pkgferry]\nFormat = 1\n{sections}")
    recipes = tmp_path / "recipes"
    write_porters_tool(recipes)
    for name in "a", "b":
        own_twins_cache(tmp_path / name, shared)
        write_recipe(recipes / name, USES_PORTERS_TOOL, name, {"pkgferry.conf": f"[port]\nLabels = {name}\n"})

    env = {**MAKING, "PKGFERRY_SSH": ssh}
    result = driver.build(recipes, "-H", "a", "-H", "b", profile=EMULATED, env=env).expect()
    for record in result.records[2:]:
        assert origins(record["twins"])["patchelf"] == "made"
        assert package_file(result.output / record["artifacts"][0]["name"], "status") == b"42\n"
        assert [(run["native"], run["emulated"]) for run in record["twins"]["runs"]["programs"] if run["name"] == "patchelf"] == [(1, 0)]
    jobs = json.loads(driver.run("jobs", "--json", "-H", "a", "-H", "b", env=env).stdout)["jobs"]
    assert sorted(job["name"] for job in jobs) == ["a", "b", "own-answer", "own-answer-twin", "patchelf", "patchelf-twin"]
    assert [twin["state"] for twin in json.loads(result.stdout)["plan"]["twins"]] == ["made", "made"]


def test_a_plan_lists_the_twins_that_its_run_would_make(driver, tmp_path):
    recipes, repo = tmp_path / "recipes", ("--local-repo", tmp_path / "repo")
    write_porters_tool(recipes, mark=uuid.uuid4().hex)
    write_recipe(recipes / "user", USES_PORTERS_TOOL, "user")

    def plan(*options, env=MAKING):
        run = driver.run("plan", "-p", EMULATED, recipes, *repo, *options, env=env)
        assert run.returncode == 0 and "WARNING" not in run.stderr, run.stderr
        return json.loads(run.stdout).get("twins") if "--json" in options else run.stdout

    assert plan("--json") == [{"tools": ["patchelf"], "state": "missing", "after": [1]}]
    assert plan().endswith("Twins to make:\n      patchelf, after step 2\n")
    assert plan("--json", env={}) is plan("--json", "--twins", "off") is plan("--json", "--offline") is None

    driver.build(recipes / "own-answer", recipes / "patchelf", *repo, profile=EMULATED).expect()
    assert [(twin["tools"], twin["state"]) for twin in plan("--json")] == [(["patchelf"], "missing")] * 2
    assert "Twins to make:\n      patchelf, before the first step that uses it\n==>" in plan()
    assert plan("--rebuild").endswith("Twins to make:\n      patchelf, after step 2\n")
    assert len(json.loads(driver.run("jobs", "--json").stdout)["jobs"]) == 2


def configure_like_arch(folder, name, marker, build):
    """Runs the shipped recipe on one in Arch's style, whose configure writes down what it gets."""
    source = folder / "src/tree"
    (source / marker).parent.mkdir(parents=True)
    (source / marker).touch()
    (source / "configure").write_text(f'#!/bin/sh\nmkdir gcc\nprintf "%s\\n" "$@" >>{folder}/options\n')
    (source / "configure").chmod(0o755)
    for file in "common.sh", f"{name}/twin.sh":
        shutil.copy(SHIPPED / "twins/twin-recipes" / file, folder)
    subject = f"_twin_name={name}-twin _subject_name={name} _subject_version=1:2-3.1 _subject_triplet=riscv64-unknown-linux-gnu"
    (folder / "subject.sh").write_text(subject)
    script = f'make() {{ :; }}; startdir=$PWD srcdir=$PWD/src; build() {{ {build}; }}; source ./twin.sh; build; echo "$epoch $pkgver $pkgrel"'
    assert subprocess.run(["bash", "-ec", script], cwd=folder, capture_output=True, text=True, check=True).stdout == "1 2 3.1\n"
    return (folder / "options").read_text().splitlines()


def test_binutils_get_the_options_of_the_distributions_recipe(tmp_path):
    build = '"$srcdir/tree/configure" --with-pkgversion="Two words" --enable-shared --enable-relro --enable-pgo-build=lto; make'
    options = configure_like_arch(tmp_path, "binutils", "bfd/version.m4", build)
    assert options[:4] == ["--with-pkgversion=Two words", "--enable-relro", "--disable-gprofng", "--build=riscv64-unknown-linux-gnu"]


def test_gcc_gets_the_options_and_findings_of_the_targets(tmp_path):
    folder = "usr/lib/gcc/riscv64-unknown-linux-gnu/15.2.1/plugin/include"
    line = """static const char configuration_arguments[] = "/build/configure --enable-default-ssp --with-pkgversion='A 1'";\n"""
    files = {f"{folder}/configargs.h": line, f"{folder}/auto-host.h": "#define HAVE_AS_TLS 1\n"}
    write_package(tmp_path, "gcc", files=files).rename(tmp_path / "sample.pkg.tar")
    options = configure_like_arch(tmp_path, "gcc", "gcc/BASE-VER", "false")
    assert options[:3] == ["--enable-default-ssp", "--with-pkgversion=A 1", "--disable-bootstrap"]
    assert "--target=riscv64-unknown-linux-gnu" in options
    assert (tmp_path / "src/twin-build/gcc/auto-host.h").read_text() == "#define HAVE_AS_TLS 1\n"


@pytest.mark.parametrize("given, passed", [("AMDGPU;Native", "AMDGPU;Native;Native;RISCV"), ("all", "all")])
def test_a_porters_llvm_gets_the_targets_back_end(tmp_path, given, passed):
    (tmp_path / "subject.sh").write_text("_subject_arch=riscv64")
    (tmp_path / "cmake").write_text('#!/bin/sh\nprintf "%s\\n" "$@"')
    (tmp_path / "cmake").chmod(0o755)
    script = f'PATH=.; source {SHIPPED}/twins/twin-recipes/own/rocm-llvm.sh; cmake -S "a b" -D LLVM_TARGETS_TO_BUILD="{given}"'
    said = subprocess.run(["bash", "-ec", script], cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert said.splitlines() == ["-S", "a b", "-D", f"LLVM_TARGETS_TO_BUILD={passed}"]
