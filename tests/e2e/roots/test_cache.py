"""Mirrors that fail, signatures, damaged caches and gc, with a signed repository on two loopback mirrors."""

import hashlib
import json
import os
import re
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.arch_mirror import ArchMirror, write_package
from support.http_server import Body, Call, HttpServer, Stall, Status
from support.machines import CACHES, Driver, package_file, remove_tree, wait_for, write_recipe
from support.signer import Signer

ARCH = os.uname().machine
pytestmark = pytest.mark.skipif(ARCH not in ("x86_64", "riscv64"), reason="needs a native Arch profile")


class Site:
    """A driver with an empty cache of its own, and a profile whose repositories have two mirrors."""

    def __init__(self, folder, signer, first, second):
        self.signer, self.first, self.second = signer, first, second
        self.driver = Driver(folder, cache=folder / "cache")
        self.cache = folder / "cache/pkgferry"
        self.mirror = ArchMirror(first, signer, ARCH)
        self.mirror.add_makepkg("core", CACHES / "local")
        self.add("unused")
        self.profile = self.write_profile("site")

    def write_profile(self, name, level="Required DatabaseOptional", files=None):
        folder = self.driver.folder / name
        servers = "".join(f"Server = {server.url(self.mirror.layout)}\n" for server in (self.first, self.second))
        texts = {
            "profile.conf": f"[profile]\nExtends = arch-{ARCH}\nBase = makepkg-minimal\nKeyring = keys.gpg\nArchive =\n",
            "pacman.conf": f"[options]\nSigLevel = Required DatabaseOptional\n[core]\n{servers}"
            f"[extra]\nSigLevel = {level}\n{servers}",
        }
        folder.mkdir()
        for file, text in texts.items():
            (folder / file).write_text(text)
        for file, data in {"keys.gpg": self.signer.export(), **(files or {})}.items():
            (folder / file).write_bytes(data)
        return folder

    def add(self, name, text="", **details):
        return self.mirror.add("extra", name, files={f"usr/bin/{name}": f"#!/bin/sh\necho {text}\n"}, **details)

    def build(self, *depends, body="", profile=None, **options):
        tools = "; ".join(depends) or ":"
        body = f'makedepends=({" ".join(depends)})\npackage() {{ {{ {tools}; }} >"$pkgdir/out"; }}\n{body}'
        recipe = write_recipe(self.driver.new_folder(), body)
        return self.driver.build(recipe, profile=profile or self.profile, **options)

    def gc(self, *args):
        run = self.driver.run("gc", "--json", *args)
        assert run.returncode == 0, run.stderr
        return json.loads(run.stdout)["hosts"][0]

    def stored(self, sha256):
        return self.cache / "store" / sha256[:2] / sha256


@pytest.fixture(scope="module")
def module_site(tmp_path_factory):
    www, folder = tmp_path_factory.mktemp("www"), tmp_path_factory.mktemp("site")
    with Signer() as signer, HttpServer(www) as first, HttpServer(www) as second:
        site = Site(folder, signer, first, second)
        yield site
        site.driver.end_jobs()
    remove_tree(site.cache)


@pytest.fixture
def site(module_site):
    module_site.first.reset()
    module_site.second.reset()
    for detour in module_site.cache.glob("sync/*/detour"):
        detour.unlink()
    return module_site


def output(result):
    return package_file(result.expect().packages[0], "out").decode().strip()


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def test_eight_builds_on_an_empty_cache_while_gc_runs(site):
    site.add("shared", "works")
    site.gc("--max-age", "0")
    done, rounds = threading.Event(), []

    def collect():
        while not done.wait(1):
            rounds.append(site.gc("--max-age", "0", "--max-size", "0"))

    with ThreadPoolExecutor(9) as pool:
        collector = pool.submit(collect)
        try:
            results = list(pool.map(lambda _: site.build("shared"), range(8)))
        finally:
            done.set()
        collector.result()
    assert [output(result) for result in results] == 8 * ["works"] and len(rounds) > 1
    made = [key for result in results for key in re.findall(r"into layer (\w+)", result.log)]
    assert sorted(made) == sorted(key[:12] for key in results[0].record["layers"])
    fetched = [request.path for request in site.first.requests if re.search(r"\.pkg\.tar[.a-z]*(?<!sig)$", request.path)]
    assert len(fetched) == len(set(fetched)) == len(results[0].record["installed"])


def test_the_next_mirror_stands_in(site):
    faults = {"gone": Status(404), "stalled": Stall(10), "altered": Body(b"other")}
    for name, fault in faults.items():
        site.add(name, name)
        site.first.always(f"*/{name}-*.xz", fault)
    site.first.always("*/core.db", Status(404))
    site.first.always("*/extra.db", Body(b"<html>Log in to this network</html>"))
    assert output(site.build(*faults, env={"PKGFERRY_STALL_TIMEOUT": "2"})).split() == list(faults)


def test_a_mirror_that_stalls_on_a_database(site):
    site.first.always("*/extra.db", Stall())
    site.add("patient", "works")
    assert output(site.build("patient")) == "works"
    assert len(site.first.requests_for("*/extra.db")) == 1


def test_a_repository_that_changes_during_the_update(site):
    old = site.add("moving", "old")

    def move_on():
        site.add("moving", "new", version="2-1")
        old.unlink()

    site.first.script(f"*/{old.name}", Call(move_on))
    assert output(site.build("moving")) == "new"


def test_corrupt_packages_and_databases_are_fetched_again(site):
    package = site.add("fragile", "whole")
    site.add("another")
    site.build("fragile").expect()
    for path in site.stored(sha256(package)), *site.cache.glob("sync/*/sync/*.db"):
        before = path.stat()
        path.chmod(0o644)
        path.write_bytes(os.urandom(before.st_size))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert output(site.build("fragile", "another")) == "whole"
    assert sha256(site.stored(sha256(package))) == sha256(package)


@pytest.mark.parametrize("fault", ["bad", "missing", "unknown"])
def test_a_package_without_a_good_signature_is_refused(site, fault):
    folder = site.mirror.folder("extra")
    package = write_package(folder, fault, files={f"usr/bin/{fault}": "#!/bin/sh\n"})
    if fault == "bad":
        package.with_name(package.name + ".sig").write_bytes(site.signer.gpg("--detach-sign", input=b"other"))
    elif fault == "unknown":
        with Signer("stranger@example.org") as stranger:
            stranger.sign(package)
    subprocess.run(["repo-add", "--quiet", "extra.db.tar.gz", package.name], cwd=folder, check=True)

    result = site.build(fault).expect(3)
    assert f"the signature of {package.name}" in result.record["error"]["message"]
    assert "into layer" not in result.log.partition("Resolving dependencies")[2]


def test_a_database_without_a_good_signature_is_refused(site):
    site.add("signed", "works")
    strict = site.write_profile("strict", level="Required")
    database = site.mirror.folder("extra") / "extra.db"
    assert "valid database" in site.build("signed", profile=strict).expect(3).text
    signature = site.signer.gpg("--detach-sign", input=database.read_bytes())
    try:
        database.with_name("extra.db.sig").write_bytes(signature)
        assert output(site.build("signed", profile=strict)) == "works"
        site.add("smuggled")
        database.with_name("extra.db.sig").write_bytes(signature)
        assert "valid database" in site.build("smuggled", profile=strict).expect(3).text
    finally:
        database.with_name("extra.db.sig").unlink()


def test_a_revoked_key_no_longer_counts(site):
    revoked = site.write_profile("revoked", files={"keys-revoked": site.signer.fingerprint.encode()})
    assert "is not accepted" in site.build(profile=revoked).expect(3).text


def test_gc_keeps_what_records_and_running_jobs_need(site, tmp_path):
    package = site.add("precious", "kept")
    failed = site.build("precious", body="build() { false; }").expect(1)
    driver, job = site.driver, failed.record["job"]
    needed = [site.stored(entry["sha256"]) for entry in failed.record["installed"]]
    assert site.gc()["removed"] == []

    tmp_path.chmod(0o755)
    waiting = write_recipe(tmp_path / "r", "build() { echo waiting; until [[ -e /gate/open ]]; do sleep .1; done; }")
    running = driver.detach(waiting, "-D", f"{tmp_path}:/gate", profile=site.profile)
    driver.wait_for_log(running, "waiting\n")
    planned = site.gc("--max-size", "0", "--dry-run")
    assert all(os.path.lexists(item["path"]) for item in planned["removed"])
    report = site.gc("--max-size", "0")
    assert report["removed"] == planned["removed"] and report["totals"]["layer"]["count"] > 0
    assert not any(os.path.lexists(item["path"]) for item in report["removed"])
    assert not driver.work_folder(job).exists() and driver.job_folder(job).exists()
    assert all(path.exists() for path in needed)

    site.gc("--max-age", "0", "--keep", failed.record_path)
    assert {folder.name for folder in driver.job_folder(job).parent.iterdir()} == {job, running}
    assert all(path.exists() for path in needed)
    (tmp_path / "open").touch()
    driver.collect("attach", running).expect()

    wait_for(lambda: site.gc("--max-age", "0")["size"] == 0, "an empty cache", 30)
    assert not site.stored(sha256(package)).exists() and not list(site.cache.glob("layers/*"))
