"""The downloader against a real server that fails in the ways that mirrors do."""

import hashlib
import json
import os
import random
import subprocess
from pathlib import Path

import pytest
from support import BUILD
from support.http_server import Body, Call, Cut, HttpServer, Ignore, Redirect, Stall, Status

DATA = random.Random(1).randbytes(300_000)
SHA256 = hashlib.sha256(DATA).hexdigest()


class Client:
    def __init__(self, cache):
        self.cache = cache

    def start(self, *downloads, stall="60", wrapper=()):
        environment = {"XDG_CACHE_HOME": str(self.cache), "PKGFERRY_STALL_TIMEOUT": stall, "PATH": os.defpath}
        listing = json.dumps([{"name": "file", **download} for download in downloads])
        return subprocess.Popen(
            [*wrapper, BUILD / "probes/download", listing],
            env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True,
        )  # fmt: skip

    def finish(self, process):
        paths, complaint = process.communicate(timeout=120)
        assert process.returncode == 0, complaint
        return [None if path == "-" else Path(path).read_bytes() for path in paths.splitlines()]

    def fetch(self, *urls, stall="60", **fields):
        return self.finish(self.start({"urls": urls, **fields}, stall=stall))[0]

    def fail(self, *urls, wrapper=(), **fields):
        process = self.start({"urls": urls, **fields}, wrapper=wrapper)
        complaint = process.communicate(timeout=120)[1]
        assert process.returncode == 3, complaint
        return complaint

    def files(self):
        """All but the lock by which processes keep gc from what they use, which stays for good."""
        return [path for path in self.cache.rglob("*") if path.is_file() and path != self.cache / "pkgferry/locks/holds"]

    def kill_midway(self, server, **fields):
        server.script("/a", Stall(100_000))
        process = self.start({"urls": [server.url("a")], **fields})
        while sum(path.stat().st_size for path in self.cache.glob("*/incoming/*.part")) < 100_000:
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.02)
        process.kill()
        process.communicate()


@pytest.fixture
def client(tmp_path):
    return Client(tmp_path / "cache")


@pytest.fixture
def server(tmp_path):
    for name in "a", "b", "with space":
        (tmp_path / name).write_bytes(DATA)
    with HttpServer(tmp_path) as running:
        yield running


def traffic(server):
    return [(request.path, request.status, request.sent) for request in server.requests]


@pytest.mark.parametrize("identity", [{"sha256": SHA256}, {"alias": "md5:1"}])
def test_a_known_file_is_fetched_once_and_again_when_corrupt(client, server, identity):
    assert client.fetch(server.url("a"), **identity) == client.fetch(server.url("a"), **identity) == DATA
    assert len(server.requests) == 1
    (stored,) = client.cache.rglob(SHA256)
    stored.chmod(0o644)
    stored.write_bytes(DATA[::-1])
    assert client.fetch(server.url("a"), **identity) == DATA


def test_an_unknown_file_is_always_asked_for(client, server):
    assert client.fetch(server.url("with space")) == DATA
    (server.folder / "with space").write_bytes(b"")
    assert client.fetch(server.url("with space")) == b""


@pytest.mark.parametrize("identity", [{"sha256": SHA256}, {}])
def test_cut_transfers_go_on_as_long_as_they_gain(client, server, identity):
    server.always("/a", Cut(50_000))
    assert client.fetch(server.url("a"), **identity) == DATA
    assert traffic(server) == [("/a", 200, 50_000)] + 5 * [("/a", 206, 50_000)]


@pytest.mark.parametrize("identity", [{"sha256": SHA256}, {}])
def test_the_next_run_goes_on_after_a_kill(client, server, identity):
    client.kill_midway(server, **identity)
    assert client.fetch(server.url("a"), **identity) == DATA
    assert traffic(server)[1:] == [("/a", 206, 200_000)]
    assert [path.name for path in client.files()] == [SHA256]


@pytest.mark.parametrize("fault", [None, Ignore("If-Range"), Ignore("Range")])
@pytest.mark.parametrize("new", [DATA[::-1], b"short"], ids=["same size", "shorter"])
def test_two_versions_of_a_file_are_never_spliced(client, server, fault, new):
    client.kill_midway(server)
    (server.folder / "a").write_bytes(new)
    server.always("/a", fault)
    assert client.fetch(server.url("a")) == new


def test_a_damaged_partial_file_is_dropped(client, server):
    client.kill_midway(server, sha256=SHA256)
    (partial,) = client.files()
    partial.write_bytes(b"damaged")
    assert client.fetch(server.url("a"), sha256=SHA256) == DATA


@pytest.mark.parametrize("fault", [Status(404), Status(503), Body(b"other"), Body(DATA + b"more"), Cut(0), Stall()])
def test_the_next_mirror_takes_over(client, server, fault):
    server.always("/a", fault)
    assert client.fetch(server.url("a"), server.url("b"), sha256=SHA256, size=len(DATA), stall="1") == DATA


def test_a_busy_server_is_left_alone_for_as_long_as_it_asks(client, server):
    server.script("/a", Status(429, {"Retry-After": 4}), Status(503))
    process = client.start({"urls": [server.url("a")]})
    assert client.finish(process) == [DATA]
    first, second, third = (request.time for request in server.requests)
    assert second - first >= 4 and third - second >= 3


def test_a_stalled_mirror_is_not_asked_for_every_file(client, server):
    downloads = []
    with HttpServer(server.folder) as stalled:
        stalled.always("*", Stall())
        for name in map(str, range(30)):
            (server.folder / name).write_text(name)
            downloads.append({"urls": [stalled.url(name), server.url(name)]})
        assert client.finish(client.start(*downloads, stall="1")) == [str(n).encode() for n in range(30)]
        assert len(stalled.requests) < 15


def test_files_are_fetched_side_by_side(client, server):
    first = Stall()
    server.script("/a", first)
    server.script("/b", Call(first.release.set))
    assert client.finish(client.start({"urls": [server.url("a")]}, {"urls": [server.url("b")]})) == [DATA, DATA]
    assert len(server.requests) == 2


@pytest.mark.parametrize("identity", [{"sha256": SHA256}, {"alias": "x"}, {}])
def test_concurrent_jobs_fetch_a_file_once(client, server, identity):
    stall = Stall(1000)
    server.script("/a", stall)
    download = {"urls": [server.url("a")], **identity}
    first = client.start(download)
    assert stall.reached.wait(60)
    others = [client.start(download) for _ in range(3)]
    assert all("Waiting for file" in other.stderr.readline() for other in others)
    stall.release.set()
    assert [client.finish(process) for process in (first, *others)] == 4 * [[DATA]]
    assert len(server.requests) == 1


def test_a_failure_names_each_answer_and_leaves_nothing(client, server):
    secret = server.url("gone").replace("//", "//user:secret@")
    complaint = client.fail(secret, server.url("a"), sha256="0" * 64)
    assert "file does not match its checksum" in complaint
    assert "/gone: HTTP status 404" in complaint and f"/a: its sha256 is {SHA256}" in complaint
    assert "secret" not in complaint
    assert client.files() == []


def test_an_optional_file_may_be_missing(client, server):
    assert client.fetch(server.url("gone"), optional=True) is None


def test_local_files_need_leave_and_no_redirect_reaches_them(client, server):
    local = (server.folder / "b").as_uri()
    assert client.fetch(local, allow_local=True) == DATA
    assert "only http, https and ftp" in client.fail(local)
    server.script("/a", Redirect(local), Redirect(server.url("b")))
    assert "only http, https and ftp" in client.fail(server.url("a"), allow_local=True)
    assert client.fetch(server.url("a")) == DATA


def test_a_full_disk_is_not_blamed_on_the_mirror(client, server):
    client.cache.mkdir()
    small_disk = ("unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=64k none "$XDG_CACHE_HOME" && exec "$@"', "sh")
    complaint = client.fail(server.url("a"), server.url("b"), sha256=SHA256, wrapper=small_disk)
    assert "No space left on device" in complaint and "pkgferry gc" in complaint
    assert len(server.requests) == 1
