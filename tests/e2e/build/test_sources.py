"""Sources from a real web server, real git repositories and real gpg keys."""

import hashlib
import io
import os
import subprocess
import tarfile

import pytest
from support.http_server import Body, Cut, HttpServer, Stall, Status
from support.machines import package_file, write_recipe
from support.repository import Repository, built, git_recipe
from support.signer import Signer

KINDS = ["ck", "md5", "sha1", "sha224", "sha256", "sha384", "sha512", "b2"]
KEEP_ALL = 'package() { cp -rL "$srcdir"/* "$pkgdir"; }'


def checksum(kind, data):
    return subprocess.run([f"{kind}sum"], input=data, capture_output=True, check=True).stdout.split()[0].decode()


@pytest.fixture
def server(tmp_path):
    (tmp_path / "www").mkdir()
    with HttpServer(tmp_path / "www") as running:
        yield running


def publish(server, name, data=None):
    """Returns a URL that no earlier test run has left in the shared cache, and the file's content."""
    data = data or os.urandom(2000)
    (server.folder / name).write_bytes(data)
    return f"{server.url(name)}?{os.urandom(8).hex()}", data


def entries(result):
    return {source["name"]: source for source in result.record["sources"]}


def test_every_checksum_kind_and_a_second_build_that_asks_only_for_the_unchecked(driver, server, tmp_path):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        tar.add(__file__, "unpacked.py")
    files = {kind: publish(server, f"{kind}.bin") for kind in [*KINDS, "unchecked"]}
    own_url, own_data = publish(server, "v1", archive.getvalue())
    machine = os.uname().machine
    lines = ["source=(" + " ".join(f"'{name}::{url}'" for name, (url, _) in files.items()) + ")"]
    for kind in KINDS:
        sums = [checksum(kind, data).upper() if name == kind else "SKIP" for name, (_, data) in files.items()]
        lines.append(f"{kind}sums=({' '.join(sums)})")
    lines += [
        f"source_{machine}=('own.tar.gz::{own_url}')\nb2sums_{machine}=({checksum('b2', own_data)})",
        f"source_s390x=({server.url('other')})\nb2sums_s390x=(SKIP)\narch=({machine} s390x)",
        'package() { cp -rL "$srcdir"/* "$pkgdir"; echo poison | tee /srcdest/*; }',
    ]
    recipe = write_recipe(tmp_path / "r", "\n".join(lines))
    server.script("/md5.bin", Cut(500))

    first = driver.build(recipe).expect()
    assert [request.status for request in server.requests_for("/md5.bin")] == [200, 206]
    assert list(entries(first)) == [*files, "own.tar.gz"]
    server.reset()
    second = driver.build(recipe).expect()
    assert [request.path for request in server.requests] == ["/unchecked.bin"]
    for name, (url, data) in files.items():
        assert package_file(second.packages[0], name) == data
        url = url.partition("?")[0] + "?***"
        expected = {"name": name, "url": url, "origin": "download", "sha256": checksum("sha256", data), "size": 2000}
        assert entries(second)[name] == expected
    assert package_file(second.packages[0], "unpacked.py")

    (stored,) = (driver.cache / "pkgferry/store").glob("*/" + entries(first)["sha1"]["sha256"])
    stored.chmod(0o644)
    stored.write_bytes(b"corrupt")
    server.reset()
    driver.build(recipe).expect()
    assert sorted(request.path for request in server.requests) == ["/sha1.bin", "/unchecked.bin"]


def test_a_wrong_checksum_leaves_nothing_behind(driver, server, tmp_path):
    url, data = publish(server, "a")
    body = f"source=('a::{url}')\nsha512sums=({checksum('sha512', data)})\n{KEEP_ALL}"
    recipe = write_recipe(tmp_path / "r", body)
    wrong = os.urandom(100)
    server.script("/a", Body(wrong))

    failed = driver.build(recipe).expect(1)
    message = failed.record["error"]["message"]
    assert "a does not match its checksum" in message and "updpkgsums" in message
    assert checksum("sha512", wrong) in message and checksum("sha512", data) in message
    assert (failed.record["stage"], failed.record["error"]["cause"]) == ("sources", "checksum-mismatch")
    assert not list((driver.cache / "pkgferry/store").glob("*/" + hashlib.sha256(wrong).hexdigest()))

    server.script("/a", Body(wrong))
    assert package_file(driver.build(recipe, "--", "--skipinteg").expect().packages[0], "a") == wrong
    assert package_file(driver.build(recipe).expect().packages[0], "a") == data


def test_a_new_version_with_the_old_checksum_does_not_build_the_old_file(driver, server, tmp_path):
    (old_url, old), (new_url, _) = publish(server, "1"), publish(server, "2")
    for url, status in (old_url, 0), (new_url, 1):
        recipe = write_recipe(tmp_path / "r", f"source=('a::{url}')\nsha256sums=({checksum('sha256', old)})")
        driver.build(recipe).expect(status)


def test_a_download_without_a_checksum_is_revalidated(driver, server, tmp_path):
    url, _ = publish(server, "a")
    recipe = write_recipe(tmp_path / "r", f"source=('a::{url}')\nsha256sums=(SKIP)\n{KEEP_ALL}")
    future = 4_000_000_000
    # An older file takes the place of a newer one; then one changes within the second that its ETag tells.
    for data, changed in (b"first", 2000), (b"older", 1000), (b"fresh", future), (b"again", future), (b"stays", 3000):
        publish(server, "a", data)
        os.utime(server.folder / "a", (changed, changed))
        assert package_file(driver.build(recipe).expect().packages[0], "a") == data

    server.always("/a", Stall(1))
    assert package_file(driver.build(recipe, env={"PKGFERRY_STALL_TIMEOUT": "2s"}).expect().packages[0], "a") == b"stays"
    server.always("/a", Status(404))
    assert "HTTP status 404" in driver.build(recipe).expect(1).text


@pytest.mark.parametrize(
    "source, status, complaint",
    [
        ("URL/gone", 1, "HTTP status 404"),
        ("absent.patch", 2, "not in the recipe's folder"),
        ("file:///etc/passwd", 2, "out of the build's reach"),
        ("../up::URL/a", 2, "no plain file name"),
    ],
)
def test_a_source_that_cannot_be_had(driver, server, tmp_path, source, status, complaint):
    recipe = write_recipe(tmp_path / "r", f"source=({source.replace('URL', server.url())})\nmd5sums=(SKIP)")
    assert complaint in driver.build(recipe).expect(status).record["error"]["message"]


def test_sources_at_the_driver_are_sent(driver, lapras, server, tmp_path):
    srcdest = tmp_path / "srcdest"
    srcdest.mkdir()
    for name in "b-1", "unrelated":
        (srcdest / name).write_bytes(b"from srcdest")
    body = f"source=({server.url('a')} {server.url('b-$pkgver')})\nmd5sums=(SKIP {checksum('md5', b'from srcdest')})"
    recipe = write_recipe(tmp_path / "r", f"{body}\n{KEEP_ALL}", files={"a": "from the recipe"})

    result = driver.know(lapras).build(recipe, "-H", "lapras", env={"SRCDEST": srcdest}).expect()
    assert server.requests == []
    assert [source["origin"] for source in result.record["sources"]] == ["recipe", "driver"]
    assert package_file(result.packages[0], "b-1") == b"from srcdest"
    assert [file["path"] for file in result.record["request"]["inputs"]["sources"]] == ["b-1"]

    (srcdest / "b-1").write_text("stale")
    assert "b-1 from $SRCDEST does not match" in driver.build(recipe, env={"SRCDEST": srcdest}).expect(1).text


def test_git_mirror_is_updated_and_out_of_a_recipes_reach(driver, lapras, server, tmp_path):
    repository = Repository(server)
    first = repository.commit("first")
    spoil = """
        spoil() {
            [[ -d /srcdest/code ]] || return 0
            find /srcdest/code -type f -exec chmod u+w {} \\; -exec cp /etc/hosts {} \\; 2>/dev/null
            touch /srcdest/code/spoiled
        }
        build() { cp code/file kept; spoil || :; test -e /srcdest/code/spoiled; }
    """
    driver.know(lapras)
    assert built(driver.build(git_recipe(tmp_path / "r", repository.url, spoil), "-H", "lapras").expect()) == (
        "first",
        first,
    )

    second = repository.commit("second")
    server.reset()
    versioned = "pkgver() { git -C code fsck >&2 && git -C code rev-list --count HEAD; }"
    result = driver.build(git_recipe(tmp_path / "r", repository.url + "#branch=main", versioned), "-H", "lapras")
    assert built(result.expect()) == ("second", second)
    assert result.packages[0].name.startswith("sample-2-1-")
    assert server.requests_for(f"*/{second[2:]}") and not server.requests_for(f"*/{first[2:]}")

    server.reset()
    result = driver.build(git_recipe(tmp_path / "r", f"{repository.url}#commit={first}"), "-H", "lapras")
    assert built(result.expect()) == ("first", first)
    assert server.requests == []


def test_git_faults(driver, server, tmp_path):
    repository = Repository(server)
    repository.commit("first")
    assert "cannot fetch" in driver.build(git_recipe(tmp_path / "r", repository.url + "/gone")).expect(1).text
    assert "names no commit" in driver.build(git_recipe(tmp_path / "r", repository.url + "#tag=v9")).expect(1).text


def test_a_git_update_that_fails_is_an_error_unless_the_mirror_has_what_is_pinned(driver, server, tmp_path):
    def build(fragment):
        return driver.build(git_recipe(tmp_path / "r", repository.url + fragment))

    repository = Repository(server)
    first = repository.commit("first")
    repository.git("tag", "v1")
    repository.git("update-server-info")
    build("").expect()
    repository.git("switch", "-qc", "trunk")
    second = repository.commit("second")
    assert built(build("").expect()) == ("second", second)

    server.always("*", Status(503))
    for fragment in "#tag=v1", f"#commit={first[:10]}":
        assert built(build(fragment).expect()) == ("first", first)
    for fragment in "", "#branch=main", "#commit=main", "#tag=main", "#tag=v2":
        assert "cannot update" in build(fragment).expect(1).record["error"]["message"]


def test_signatures(driver, server, tmp_path):
    url, _ = publish(server, "a")
    query = url.partition("?")[2]
    with Signer() as signer:
        signer.sign(server.folder / "a")
        fingerprint = signer.fingerprint
        body = f"source=('a::{url}' 'a.sig::{server.url('a.sig')}?{query}')\nmd5sums=(SKIP SKIP)\n"
        recipe = write_recipe(tmp_path / "r", f"{body}validpgpkeys=({fingerprint}) # (the author)")

        record = driver.build(recipe).expect(1).record
        assert record["error"]["cause"] == "pgp-unknown-key" and "validpgpkeys lists" in record["diagnosis"]["hint"]
        server.script("/a", Body(b"tampered"))
        assert "bad signature" in driver.build(recipe, env={"GNUPGHOME": signer.home}).expect(1).log
        assert "a ... Passed" in driver.build(recipe, env={"GNUPGHOME": signer.home}).expect().log
        assert "Skipping verification of source file PGP" in driver.build(recipe, "--skippgpcheck").expect().log

        keys = {f"keys/pgp/{fingerprint}.asc": signer.gpg("--armor", "--export")}
        driver.build(write_recipe(tmp_path / "r", f"{body}validpgpkeys=({fingerprint})", files=keys)).expect()
        other = driver.build(write_recipe(tmp_path / "r", f"{body}validpgpkeys=({'A' * 40})")).expect(1)
        assert "invalid public key" in other.log and "validpgpkeys does not list" in other.record["diagnosis"]["hint"]
