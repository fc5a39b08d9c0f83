"""Passwords and query values of URLs stay out of logs, records and the status page."""

import base64
import json
import os
import re
import subprocess

import pytest
from support.http_server import HttpServer
from support.machines import NATIVE, package_file, write_recipe


@pytest.fixture
def server(tmp_path):
    (tmp_path / "www").mkdir()
    with HttpServer(tmp_path / "www") as running:
        yield running


def with_password(url, password):
    return url.replace("//", f"//me:{password}@")


def assert_no_leak(driver, *results):
    site = driver.folder / "site"
    assert driver.run("report", "-o", site, *(result.output for result in results)).returncode == 0
    jobs = driver.state / "pkgferry/jobs"
    files = [*site.rglob("*.*"), *jobs.glob("*/log"), *jobs.glob("*/record.json"), *jobs.glob("*/SRCINFO")]
    files += [file for result in results for file in result.output.iterdir() if ".pkg.tar" not in file.name]
    texts = {file: file.read_text(errors="replace") for file in files}
    texts.update({"output": "".join(result.text for result in results), "jobs": driver.run("jobs", "--json").stdout})
    assert {name: found for name, text in texts.items() if (found := re.findall(r".{0,40}S3CRET", text))} == {}


def forget(driver, record):
    for source in record["sources"]:
        for stored in (driver.cache / "pkgferry/store").glob("*/" + source.get("sha256", "none")):
            stored.unlink()


def test_sources(driver, server, tmp_path):
    data = os.urandom(100)
    (server.folder / "f").write_bytes(data)
    code = server.folder / os.urandom(8).hex()
    git = ["git", "-C", code, "-c", "user.name=Test", "-c", "user.email=test@example.org"]
    code.mkdir()
    for command in ["init", "-q"], ["commit", "-qm", "first", "--allow-empty"], ["update-server-info"]:
        subprocess.run([*git, *command], check=True)
    sources = [
        "a::" + with_password(server.url("f"), "pass%2FS3CRET"),
        server.url("f?id=1S3CRET"),
        server.url("f?id=2S3CRET"),
        server.url("f?v=1&private_token=tokenS3CRET"),
        "code::git+" + server.url(f"{code.name}/.git").replace("//", "//userS3CRET@"),
    ]
    body = f"""
        makedepends=(git) source=({" ".join(f"'{source}'" for source in sources)}) md5sums=(SKIP SKIP SKIP SKIP SKIP)
        build() {{
            ls; env; echo "${{source[@]}}" pass/S3CRET; echo "URL:STRING=${{source[0]}}" >CMakeCache.txt
            printf 'in pieces http:/'; sleep 0.1; printf /other:S3C; sleep 0.1; echo RET@host/x
            printf tokenS3; sleep 0.1; echo CRET
        }}
        package() {{ cat a f\\?* >"$pkgdir/all"; [[ -e /startdir/pass ]] || false tokenS3CRET "{sources[1]}"; }}
    """
    proxy = {"ftp_proxy": "me:proxyS3CRET@127.0.0.1:9"}
    failed = driver.build(write_recipe(tmp_path / "r", body), "--network", "host", "--", "--log", env=proxy).expect(1)
    assert "in pieces http://other:***@host/x\n***\n" in failed.log
    assert failed.record["step_logs"] and failed.record["attachments"]
    assert [source["name"] for source in failed.record["sources"][1:3]] == ["f?id=***", "f?id=***#3"]
    assert failed.record["sources"][0]["url"] == with_password(server.url("f"), "***")

    good = driver.build(write_recipe(tmp_path / "r", body, files={"pass": ""})).expect()
    assert package_file(good.packages[0], "all") == data * 4
    gone = f"source=('{with_password(server.url('gone'), 'S3CRET')}?t=S3CRET') md5sums=(SKIP)"
    missing = driver.build(write_recipe(tmp_path / "gone", gone)).expect(1)
    assert "/gone?t=***: HTTP status 404" in missing.record["error"]["message"]
    unreadable = driver.build(write_recipe(tmp_path / "bad", f"source=({sources[0]}?a=S3CRET&b=S3CRET)")).expect(1)
    assert_no_leak(driver, failed, good, missing, unreadable)

    bundle = tmp_path / "bundle.tar"
    assert driver.run("bundle", good.record_path, "-o", bundle).returncode == 0
    for replayed, downloads in (bundle, False), (good.record_path, True):
        forget(driver, good.record)
        server.reset()
        replay = driver.run("replay", replayed, "-o", driver.new_folder())
        assert replay.returncode == 0 and "S3CRET" not in replay.stderr + replay.stdout, replay.stderr
        assert bool(server.requests_for("/f")) == downloads

    forget(driver, good.record)
    (server.folder / "f").write_text("changed")
    assert driver.run("replay", good.record_path, "-o", driver.new_folder()).returncode == 3
    drifted = driver.run("replay", good.record_path, "-o", driver.new_folder(), "--allow-drift", "--json")
    assert json.loads(drifted.stdout)["jobs"][0]["status"] == "ok", drifted.stderr


def test_a_command_is_hidden_in_the_diagnosis_and_whole_in_a_rerun(driver, tmp_path):
    url = "http://me:S3CRET@example.org/a.tar?key=S3CRET"
    recipe = write_recipe(tmp_path / "r", f"build() {{ test '{url}' = \"$(cat /srcdest/wanted)\"; }}")
    failed = driver.build(recipe).expect(1)
    assert_no_leak(driver, failed)
    rerun = driver.run("shell", failed.record["job"], "--", "bash", "-c", f"echo '{url}' >/srcdest/wanted; rerun")
    assert rerun.returncode == 0, rerun.stderr


def test_a_mirror_keeps_its_password_for_a_replay(driver, server, tmp_path):
    def passwords():
        given = (request.headers.get("Authorization") for request in server.requests)
        return {base64.b64decode(header.split()[1]) for header in given if header}

    profile = tmp_path / "private"
    profile.mkdir()
    mirror = with_password(server.url("debian"), "mirrorS3CRET")
    (profile / "profile.conf").write_text(f"[profile]\nExtends = {NATIVE}\n[stage0]\nMirror = {mirror}\n")
    result = driver.build(write_recipe(tmp_path / "r"), profile=profile).expect(3)
    assert result.record["request"]["profile"]["settings"]["stage0"]["Mirror"] == mirror.replace("mirrorS3CRET", "***")
    assert passwords() == {b"me:mirrorS3CRET"}
    assert_no_leak(driver, result)

    server.reset()
    driver.run("replay", result.record_path, "-o", driver.new_folder())
    assert passwords() == {b"me:mirrorS3CRET"}


def test_the_page_hides_what_an_earlier_release_recorded(driver, tmp_path):
    result = driver.build(write_recipe(tmp_path / "r", "build() { false; }")).expect(1)
    url = "https://me:S3CRET@example.org/f?token=oldS3CRET"
    record = {**result.record, "sources": [{"name": "f?token=oldS3CRET", "url": url}]}
    record["diagnosis"]["text"] = record["error"]["message"] = f"cannot download f?token=oldS3CRET from {url}"
    result.record_path.write_text(json.dumps(record))
    (result.output / record["log"]["name"]).write_text(f"{url}\nFound f?token=oldS3CRET\n")
    assert driver.run("report", "-o", tmp_path / "site", result.output).returncode == 0
    site = "".join(file.read_text() for file in (tmp_path / "site").rglob("*.*"))
    assert "Found f?token=***" in site and "cannot download f?token=***" in site and "S3CRET" not in site
