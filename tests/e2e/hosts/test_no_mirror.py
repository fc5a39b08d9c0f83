"""`Downloads = driver`, for a host whose only cable leads to the driver's ssh, and which has no apt, gpg or keyring."""

import hashlib
import json
import os
import shutil
import subprocess
import uuid
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.boards import GATE, CutOffBoard, Running
from support.farms import Recipes, built
from support.http_server import Body, HttpServer, Status
from support.machines import package_file, remove_tree, wait_for, write_recipe
from support.packages import write_package
from support.signer import Signer
from support.slurm import Cluster
from support.upstreams import Distribution, git

SIGNED = ("library", "extra", "tool", "for-the-test", "at-run-time")


@pytest.fixture(scope="module")
def site(module_driver, tmp_path_factory):
    """The profile `signed` has a signed repository on a server that only the driver reaches, above stage 0."""
    folder = tmp_path_factory.mktemp("site")
    with HttpServer(folder) as server, Signer() as signer, Signer("other@example.org") as other, CutOffBoard() as board:
        board.serve(module_driver)
        # Bytes that no earlier run has left in the driver's cache.
        mark = uuid.uuid4().hex
        packages = {name: write_package(folder, name, files={f"usr/share/{name}": f"{name} {mark}"}) for name in (*SIGNED, "forged")}
        for name, package in packages.items():
            (signer if name in SIGNED else other).sign(package)
        subprocess.run(["repo-add", "--quiet", folder / "own.db.tar.gz", *packages.values()], check=True)
        profile = module_driver.config / "pkgferry/profiles/signed"
        profile.mkdir()
        (profile / "profile.conf").write_text("[profile]\nExtends = small\nKeyring = keys.gpg\n")
        (profile / "pacman.conf").write_text(f"[own]\nSigLevel = Required DatabaseOptional\nServer = {server.url()}\n")
        (profile / "keys.gpg").write_bytes(signer.export())
        module_driver.environment["GNUPGHOME"] = str(signer.home)
        yield SimpleNamespace(driver=module_driver, server=server, board=board, signer=signer, packages=packages, mark=mark)


@pytest.fixture(autouse=True)
def serve_well(site):
    site.server.reset()


def build(site, recipe, *args):
    return site.driver.build(recipe, "-H", "board", *args, profile="signed")


def detach(site, recipe, *args):
    return site.driver.detach(recipe, "-H", "board", *args, profile="signed")


def await_end(site, job):
    """With no driver."""
    path = site.board.job_folder(job) / "record.json"
    wait_for(lambda: json.loads(path.read_text())["status"] not in ("queued", "running"), "the job's end")


def stored(machine, content):
    digest = hashlib.sha256(content).hexdigest()
    return machine.cache / "pkgferry/store" / digest[:2] / digest


def source(site, name, content):
    (site.server.folder / name).write_bytes(content)
    return f"source+=({site.server.url(name)}) b2sums+=({hashlib.blake2b(content).hexdigest()})\n"


def test_check_suggests_it_and_then_looks_at_the_driver(site, driver):
    site.board.serve(driver)

    def checks(*args):
        run = driver.run("host", "check", "--json", "board", *args)
        return run.returncode, {check["name"]: check for check in json.loads(run.stdout)["hosts"][0]["checks"]}

    status, found = checks("-p", "small")
    assert status == 0 and found["apt-get"]["text"].startswith("on the driver")

    settings = driver.config / "pkgferry/hosts.conf"
    settings.write_text("")
    status, found = checks("-p", "small")
    assert status == 1 and "Downloads = driver" in found["downloads"]["fix"]
    assert checks()[1]["mirror"]["status"] == "warning"
    profile = Distribution(site.server, "loopback", "x86_64").profile
    assert site.server.url() in checks("-p", profile)[1]["mirror"]["text"]

    settings.write_text("[board]\nDownloads = both\n")
    run = driver.run("host", "check", "board")
    assert run.returncode == 2 and "host or driver" in run.stderr


def test_a_detached_job_has_all_that_it_needs(site, tmp_path):
    """Then the same again: offline, and from its record and its bundle on a host that has lost the files."""
    upstream = Distribution(site.server, "upstream", "x86_64")
    upstream.commit("project", "v1", {"text": "first"})
    body = source(site, "data", site.mark.encode())
    body += f"""source+=(git+{site.server.url("git/project.git")}) b2sums+=(SKIP)
depends=(library) makedepends=(git)
package() {{ cat /usr/share/library data project/text >"$pkgdir/made"; }}"""
    recipe = write_recipe(tmp_path / "r", body)
    expected = f"library {site.mark}{site.mark}first".encode()

    job = detach(site, recipe, "--sign")
    site.server.always("*", Status(404))
    site.server.requests.clear()
    await_end(site, job)
    first = site.driver.collect("attach", job).expect()
    assert package_file(first.packages[0], "made") == expected
    site.signer.gpg("--verify", f"{first.packages[0]}.sig", first.packages[0])
    assert first.record["request"]["downloads"] == {"by_driver": True}

    lost = [stored(site.board, content) for content in (site.mark.encode(), site.packages["library"].read_bytes())]
    for path in (*lost, site.board.cache / "pkgferry/mirrors"):
        remove_tree(path)
    assert package_file(build(site, recipe, "--offline").expect().packages[0], "made") == expected
    assert site.server.requests == []

    site.server.reset()
    upstream.commit("project", "v2", {"text": "second"})
    moved = build(site, recipe).expect()
    assert package_file(moved.packages[0], "made").endswith(b"second")
    assert moved.record["sources"][1]["commit"] == git(site.server.folder / "work/project", "rev-parse", "HEAD")

    for path in (*lost, stored(site.driver, site.mark.encode())):
        path.unlink()
    site.driver.collect("replay", first.record_path, "-H", "board").expect()
    assert site.driver.run("bundle", first.record_path, "-o", tmp_path / "bundle.tar").returncode == 0


def test_offline_names_all_that_neither_side_has(site, tmp_path):
    body = source(site, "unseen", b"unseen" + site.mark.encode())
    body += f"source+=(git+{site.server.url('git/unknown.git')}) b2sums+=(SKIP) depends=(for-the-test)"
    recipe = write_recipe(tmp_path / "r", body)
    assert site.driver.run("plan", "-H", "board", "-p", "signed", recipe).returncode == 0, "this fetches the base"
    site.server.reset()
    result = build(site, recipe, "--offline").expect(3)
    listed = [line.split()[:2] for line in result.record["error"]["message"].splitlines()[1:-1]]
    assert listed == [["package", "for-the-test"], ["source", "unseen"], ["clone", "unknown"]]
    assert site.server.requests == []


def test_a_failed_download_fails_the_detached_job(site, tmp_path):
    forged = detach(site, write_recipe(tmp_path / "forged", "depends=(forged)"))
    body = source(site, "altered", b"right" + site.mark.encode())
    site.server.script("/altered", Body(b"wrong"), Body(b"wrong"))
    altered = detach(site, write_recipe(tmp_path / "altered", body))
    for job, status, cause in (forged, 3, "package-signature"), (altered, 1, "checksum-mismatch"):
        await_end(site, job)
        assert site.driver.collect("attach", job).expect(status).record["error"]["cause"] == cause
    assert not stored(site.board, site.packages["forged"].read_bytes()).exists()
    build(site, tmp_path / "altered").expect()


def test_shell_and_resume_get_more_packages(site, tmp_path):
    recipe = write_recipe(tmp_path / "r", "build() { cat /usr/share/extra; }")
    job = build(site, recipe).expect(1).record["job"]
    run = site.driver.run("shell", job, "--with", "tool", "--", "cat", "/usr/share/tool")
    assert run.stdout == f"tool {site.mark}" and "no editor" not in run.stderr

    write_recipe(recipe, "makedepends=(extra); build() { cat /usr/share/extra; }")
    resumed = site.driver.run("build", "--resume", job, "--detach").stdout.strip()
    await_end(site, resumed)
    assert f"extra {site.mark}" in site.driver.collect("attach", resumed).expect().log


def test_it_tests_what_another_host_has_built(site, tmp_path):
    files = {"test.sh": "cat /usr/share/for-the-test # hipcc\n", "pkgferry.conf": "[port]\nGpuLoad = no\n"}
    recipe = write_recipe(tmp_path / "r", "package() { depends=(for-the-test); }", files=files)
    record = site.driver.build(recipe, "--gpu-host", "board", "--gpu-test-prefix", "env", profile="signed").expect().record
    assert record["gpu"]["status"] == "passed" and record["gpu"]["job"].endswith("@board")
    assert f"for-the-test {site.mark}" in site.driver.run("log", record["gpu"]["job"]).stdout


def test_edits_in_its_tree_become_a_port(site, tmp_path):
    (tmp_path / "code").mkdir()
    (tmp_path / "code/text").write_text(f"wrong {site.mark}\n")
    archive = Path(shutil.make_archive(tmp_path / "code", "tar", tmp_path, "code"))
    recipe = write_recipe(tmp_path / "r", source(site, "code.tar", archive.read_bytes()) + "build() { grep right code/text; }")
    (tmp_path / "ports").mkdir()
    job = build(site, recipe, "--ports", tmp_path / "ports").expect(1).record["job"]
    assert site.driver.run("shell", job, "--", "sed", "-i", "s/wrong/right/", "code/text").returncode == 0
    saved = site.driver.run("port", "save", job, "word")
    assert saved.returncode == 0, saved.stderr
    assert f"right {site.mark}" in build(site, recipe, "--ports", tmp_path / "ports").expect().log


def test_gc_keeps_what_was_gathered_for_the_gpu_test(site, tmp_path):
    files = {"test.sh": "cat /usr/share/for-the-test # hipcc\n", "pkgferry.conf": "[port]\nGpuLoad = no\n"}
    recipe = write_recipe(tmp_path / "r", f"build() {{ {GATE}; }}\npackage() {{ depends=(for-the-test); }}", files=files)
    job = detach(site, recipe, "--gpu-test-prefix", "env")
    package = stored(site.board, site.packages["for-the-test"].read_bytes())
    site.board.wait_for_log(job, "at the gate")
    run = site.driver.run("gc", "-H", "board", "--dry-run", "--max-size", "0", "--json")
    assert run.returncode == 0 and package.exists() and package.name not in run.stdout
    site.board.open_gate(job)
    await_end(site, job)
    result = site.driver.collect("attach", job).expect()
    assert result.record["gpu"]["status"] == "passed" and f"for-the-test {site.mark}" in result.log


def test_a_whole_plan_runs_on_a_cluster_after_the_driver_has_left(site, driver, tmp_path):
    """Only the packages of `lower`, which do not exist yet, lead the others to at-run-time."""
    recipes = Recipes(tmp_path / "recipes")
    shutil.copytree(site.driver.config, driver.config, dirs_exist_ok=True)
    with Cluster() as cluster:
        (driver.config / "pkgferry/hosts.conf").write_text("[cluster]\nLauncher = slurm\nSbatch = --mem=900M\nDownloads = driver\n")
        lower = "provides=(virtual); package() { depends=(at-run-time bc); }"
        gate = recipes.add_gated("lower", lower, gate=cluster.login.folder / "gate")
        recipes.add("middle", "depends=(virtual)")
        recipes.add("top", "makedepends=(middle tool)\n" + source(site, "late", site.mark.encode() * 2), uses=["at-run-time", "tool"])
        options = ("-H", "cluster", "--local-repo", tmp_path / "port", *gate.bind)
        assert len(driver.know(cluster.login).detach(recipes.folder, *options, profile="signed").split()) == 3
        site.server.requests.clear()
        gate.open()
        cluster.wait_until_empty()
        assert site.server.requests == []
        result = driver.build(recipes.folder, *options, profile="signed").expect()
        assert driver.build(recipes.folder, *options, profile="signed").expect().records == []
    assert built(result) == ["lower", "middle", "top"]
    assert {"bc", "at-run-time"} <= {package["name"] for package in result.records[-1]["installed"]}


def test_a_host_gets_only_what_the_job_names(site, tmp_path):
    """The test writes errands into a running job's folder, as a host could."""
    private = b"private" + site.mark.encode()
    (tmp_path / "private").write_bytes(private)
    digest = stored(site.driver, private)
    digest.parent.mkdir(exist_ok=True)
    digest.write_bytes(private)
    package = {"name": "library", "version": "1-1", "file": "library-1-1-any.pkg.tar.xz", "sha256": digest.name}
    recipe = write_recipe(tmp_path / "r", f"build() {{ {GATE}; }}")
    running = Running(site.driver, "build", "-H", "board", "-p", "signed", recipe)
    running.wait_for("at the gate")
    folder = site.board.job_folder(running.job) / "errands"
    folder.mkdir(exist_ok=True)
    site.board.give(folder)

    def ask(kind, item, arch=os.uname().machine):
        ticket = str(uuid.uuid4())
        (folder / "new").write_text(json.dumps({"kind": kind, "ticket": ticket, "arch": arch, "items": [item]}))
        (folder / "new").rename(folder / f"{ticket}.errand")
        wait_for((folder / f"{ticket}.answer").exists, "the answer")
        return (folder / f"{ticket}.answer").read_text()

    with HttpServer(tmp_path) as intranet:
        for url in (intranet.url("private"), f"file://{tmp_path}/private"):
            assert "does not name that server" in ask("downloads", {"name": "x", "urls": [url]})
            assert "does not name that server" in ask("clone", {"url": f"git+{url}"})
        assert intranet.requests == []
    by_digest = {"name": "x", "urls": [site.server.url("own.db")], "sha256": digest.name}
    assert "does not match its checksum" in ask("downloads", by_digest)
    assert "no longer offered" in ask("packages", {**package, "origin": "own"})
    assert "no longer offered" in ask("packages", {**package, "origin": "stage0"})
    assert "not part of the job" in ask("databases", {}, "loong64")
    site.board.open_gate(running.job)
    running.finish().expect()
    assert not stored(site.board, private).exists()
    digest.unlink()
