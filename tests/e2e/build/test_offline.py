"""--offline, and clones in $SRCDEST."""

import os
import shutil
import tarfile

import pytest
from support.arch_mirror import ArchMirror
from support.debian_mirror import DebianMirror
from support.http_server import HttpServer, Status
from support.machines import NATIVE, package_file, write_recipe
from support.repository import Repository, built, git_recipe
from support.signer import Signer

ARCH = os.uname().machine


@pytest.fixture
def server(tmp_path):
    (tmp_path / "www").mkdir()
    with HttpServer(tmp_path / "www") as running:
        yield running


def lacking(result):
    """The first two words of each line of the list."""
    error = result.expect(3).record["error"]
    assert error["cause"] == "offline"
    return [" ".join(line.split()[:2]) for line in error["message"].splitlines()[1:-1]]


@pytest.mark.skipif(ARCH not in ("x86_64", "riscv64"), reason="needs a native Arch profile")
def test_all_that_is_missing_is_listed_and_what_was_fetched_once_serves(driver, server, tmp_path):
    name = os.urandom(8).hex()
    (server.folder / name).write_text("source")
    with Signer() as signer:
        mirror = ArchMirror(server, signer, ARCH)
        mirror.add_makepkg("core", driver.cache)
        mirror.add("extra", "base-devel", depends=["makepkg-minimal"])
        mirror.add("extra", "first", files={"usr/share/first": name})
        mirror.add("extra", "second", files={"usr/share/second": name})
        mirror.serve(driver)

    def build(body, *args):
        return driver.build(write_recipe(tmp_path / "r/sample", body), *args, profile=f"arch-{ARCH}")

    body = f'makedepends=(first)\nsource=(a::{server.url(name)})\nmd5sums=(SKIP)\npackage() {{ cp a "$pkgdir"; }}\n'
    assert lacking(build(body, "--offline")) == ["database core", "database extra"] and not server.requests
    failed = build(body + "build() { false; }").expect(1)
    # A try without a network must not cost the cached databases.
    server.always("*", Status(404))
    build(body).expect(3)
    server.reset()

    more = f"makedepends+=(second)\nsource+=({server.url('b')} git+{server.url('c')})\nmd5sums+=(SKIP SKIP)"
    assert lacking(build(body + more, "--offline")) == ["package second", "source b", "clone c"]
    resumed = build(body, "--offline", "--resume", failed.record["job"]).expect()
    assert (failed.record["network"], resumed.record["network"]) == ("on", "off")
    farmed = build(body, "--offline", "--local-repo", tmp_path / "repo").expect()
    assert package_file(farmed.packages[0], "a") == b"source"
    sha256 = farmed.record["sources"][0]["sha256"]
    (driver.cache / "pkgferry/store" / sha256[:2] / sha256).unlink()
    replayed = driver.collect("replay", "--offline", farmed.record_path).expect(3)
    assert "--offline forbids" in replayed.stderr and "source   a" in replayed.stderr
    assert not server.requests


def test_stage_0_asks_no_mirror_however_old_its_lists_are(driver, server, tmp_path):
    profile = tmp_path / "profile"
    profile.mkdir()
    with Signer() as signer:
        mirror = DebianMirror(server.folder, signer)
        mirror.add("tool", version=f"1.{server.server_port}-1")
        mirror.publish()
        (profile / "keys.gpg").write_bytes(signer.export())
    (profile / "profile.conf").write_text(
        "[profile]\nExtends = debian-riscv64\nBase = tool\n"
        f"[stage0]\nSuite = {mirror.SUITE}\nMirror = {server.url()}\nKeyring = keys.gpg\nRefresh = 0\n"
    )
    driver.environment["XDG_CACHE_HOME"] = str(tmp_path / "cache")
    recipe = write_recipe(tmp_path / "r")
    assert lacking(driver.build(recipe, "--offline", profile=profile)) == ["database Debian's"] and not server.requests
    server.always("/pool/*", Status(403))
    driver.build(recipe, profile=profile).expect(3)
    server.reset()
    assert lacking(driver.build(recipe, "--offline", profile=profile)) == ["package tool"] and not server.requests


def test_a_clone_in_srcdest_serves_and_is_bundled(driver, server, tmp_path):
    def build(fragment, *args):
        return driver.build(git_recipe(tmp_path / "r", upstream.url + fragment), *args, env={"SRCDEST": srcdest})

    upstream, srcdest = Repository(server), tmp_path / "srcdest"
    first = upstream.commit("first")
    upstream.git("tag", "v1")
    upstream.git("clone", "-q", "--mirror", "--shared", ".", srcdest / "code")
    origin = upstream.url.removeprefix("git+").replace("://", "://porter:hunter2@")
    upstream.git("-C", srcdest / "code", "remote", "set-url", "origin", origin)
    second = upstream.commit("second")

    tagged = build("#tag=v1").expect()
    assert built(tagged) == built(build("", "--offline").expect()) == ("first", first)
    assert lacking(build(f"#commit={second}", "--offline"))[0].startswith("commit ") and not server.requests
    assert built(build(f"#commit={second}").expect()) == ("second", second)

    server.reset()
    shutil.rmtree(srcdest)
    assert built(build("#branch=main", "--offline").expect()) == ("second", second), "from the host's mirror"
    bundle = tmp_path / "bundle.tar"
    assert driver.run("bundle", "-o", bundle, tagged.record_path).returncode == 0
    (clone,) = tagged.record["request"]["inputs"]["repositories"]
    with tarfile.open(bundle) as tar:
        assert b"hunter2" not in tar.extractfile(f"files/{clone['sha256']}").read()
    (driver.cache / "pkgferry/store" / clone["sha256"][:2] / clone["sha256"]).unlink()
    assert built(driver.collect("replay", "--offline", "-p", NATIVE, bundle).expect()) == ("first", first)
    assert not server.requests
