"""replay, bundle and diff of records."""

import json
import shutil
import subprocess
import tarfile
from types import SimpleNamespace

import pytest
from support import CHECKOUT
from support.http_server import HttpServer
from support.machines import NATIVE, Driver, package_file, remove_tree, write_recipe

RECIPE = """\
makedepends=(git tool)
source=('{server}data.txt' 'git+{server}code.git' main.c)
sha256sums=(SKIP SKIP SKIP)
build() {{ cc $CFLAGS -o main main.c; }}
package() {{
  install -D -t "$pkgdir/usr/share/sample" main data.txt code/state /usr/share/tool-version
}}"""


def git(folder, *arguments):
    subprocess.run(["git", "-C", folder, "-c", "user.name=Test", "-c", "user.email=test@example.org", *arguments],
                   check=True, capture_output=True)


def publish(served, state):
    """Replaces the file, and the repository with all its history."""
    (served / "data.txt").write_text(state)
    work = served.parent / "code"
    for folder in work, served / "code.git":
        shutil.rmtree(folder, ignore_errors=True)
    work.mkdir()
    (work / "state").write_text(state)
    for step in "init -b main", "add .", "commit -m state", f"clone --bare . {served}/code.git":
        git(work, *step.split())
    git(served / "code.git", "update-server-info")


def build_tool(driver, version):
    body = f'pkgver={version}\npackage() {{ install -D /dev/stdin "$pkgdir/usr/share/tool-version" <<<"{version} {driver.folder}"; }}'
    return driver.build(write_recipe(driver.new_folder(), body, name="tool")).expect().packages[0]


@pytest.fixture(scope="module")
def world(module_driver):
    """A good build, after which its dependency, its source, its repository and its recipe have all gone."""
    driver = module_driver
    served = driver.folder / "served"
    served.mkdir()
    with HttpServer(served) as server:
        publish(served, f"old {driver.folder}")
        tool = build_tool(driver, 1)
        recipe = write_recipe(driver.new_folder(), RECIPE.format(server=server.url("").rstrip("/") + "/"), files={"main.c": "int main(void) { return 0; }"})
        built = driver.build(recipe, "-I", tool).expect()
        publish(served, "new")
        moved = recipe.rename(driver.folder / "moved")
        yield SimpleNamespace(driver=driver, built=built, server=server, served=served, recipe=moved, tool=tool)


def verdict(result):
    return json.loads(result.stdout)["replay"]


def edited(world, tmp_path, change):
    record = world.built.record
    change(record)
    (tmp_path / "edited.ferry.json").write_text(json.dumps(record))
    return tmp_path / "edited.ferry.json"


@pytest.fixture(scope="module")
def bundle(world):
    path = world.driver.folder / "sample.ferry.tar"
    run = world.driver.run("bundle", world.built.record_path, "-o", path)
    assert run.returncode == 0, run.stderr
    yield path
    path.unlink()


def test_a_replay_is_identical_after_the_world_has_moved_on(world):
    replayed = world.driver.collect("replay", world.built.record_path).expect()
    assert replayed.packages[0].read_bytes() == world.built.packages[0].read_bytes()
    assert (verdict(replayed)["outcome"], verdict(replayed)["drift"]) == ("identical", [])
    assert "identical to the byte" in replayed.stderr


def test_a_bundle_replays_on_an_empty_cache_with_no_network(world, bundle, tmp_path):
    stranger = Driver(tmp_path, cache=tmp_path / "cache")
    try:
        world.server.requests.clear()
        replayed = stranger.collect("replay", bundle, env={"http_proxy": "http://127.0.0.1:1", "no_proxy": ""}).expect()
        assert verdict(replayed)["outcome"] == "identical" and not world.server.requests
        assert not (stranger.cache / "pkgferry/stage0").exists()
    finally:
        remove_tree(stranger.cache)


def test_what_is_gone_is_listed_and_allow_drift_says_what_changed(world, tmp_path):
    def lose(record):
        record["installed"].append({**record["installed"][-1], "name": "gone", "version": "3-1", "sha256": "1" * 64, "origin": "core"})
        record["sources"][0]["sha256"] = "2" * 64
        record["sources"][1]["commit"] = "3" * 40

    path = edited(world, tmp_path, lose)
    jobs = len(list((world.driver.state / "pkgferry/jobs").iterdir()))
    refused = world.driver.collect("replay", path).expect(3)
    assert "package  gone 3-1" in refused.stderr and "source   data.txt" in refused.stderr
    assert len(list((world.driver.state / "pkgferry/jobs").iterdir())) == jobs

    drifted = world.driver.collect("replay", path, world.built.output, "--allow-drift").expect()
    assert package_file(drifted.packages[0], "usr/share/sample/state") == b"new"
    assert {(change["kind"], change["name"]) for change in verdict(drifted)["drift"]} == {
        ("packages", "gone"), ("sources", "data.txt"), ("sources", "code")}
    (package,) = verdict(drifted)["packages"]
    assert {file["path"] for file in package["files"] if file["change"] == "content"} - {".PKGINFO"} == {
        ".MTREE", "usr/share/sample/data.txt", "usr/share/sample/state"}


def test_an_unreproducible_package_is_compared_even_when_it_is_overwritten(driver):
    built = driver.build(write_recipe(driver.folder / "r", 'package() { date +%N >"$pkgdir/now"; echo a >"$pkgdir/same"; }')).expect()
    run = driver.run("replay", built.record_path, "-o", built.output)
    assert run.returncode == 1 and "content   now" in run.stderr and "content   same" not in run.stderr


def test_a_remote_failure_replays_here_and_its_shell_reruns_the_command(driver, lapras):
    body = f"""# {driver.folder}
build() {{
  mkdir deep && cd deep
  local goal=bad.o
  export PORTER=here
  echo 'int x = ;' >bad.c
  make $goal
}}"""
    recipe = write_recipe(driver.folder / "r", body)
    failed = driver.know(lapras).build(recipe, "-H", "lapras").expect(1)
    # Only the host still has the recipe.
    shutil.rmtree(recipe)
    digest = failed.record["request"]["inputs"]["recipe"][0]["sha256"]
    next((driver.cache / "pkgferry/store").rglob(digest)).unlink()

    script = "rerun; echo 'int x;' >deep/bad.c; rerun --recipe && ls deep"
    with driver.start("replay", failed.record_path, "--shell", "-o", driver.new_folder(), stdin=subprocess.PIPE) as process:
        stdout, stderr = process.communicate(script, timeout=600)
    assert process.returncode == 1 and "it fails with the same error" in stderr
    shell = stderr[stderr.index("it fails with the same error"):]
    assert "+ cd /build/sample/src/deep && cc " in shell and "bad.c:1:9: error" in shell
    assert stdout.endswith("bad.c\nbad.o\n")


def test_a_package_replays_from_its_buildinfo_and_the_archive(world, tmp_path):
    driver = world.driver
    recipe = write_recipe(tmp_path / "r", 'makedepends=(tool)\npackage() { cp /usr/share/tool-version "$pkgdir"; }')
    (package,) = driver.build(recipe, "-I", world.tool).expect().packages
    profile = tmp_path / "profile"
    profile.mkdir()
    (profile / "profile.conf").write_text(f"[profile]\nFormat=1\nExtends={NATIVE}\nArchive={world.server.url(tmp_path.name)}\n")

    refused = driver.collect("replay", package, recipe, "-p", profile).expect(3)
    assert "can no longer be had: tool-1-1-" in refused.stderr
    (world.served / tmp_path.name).mkdir()
    shutil.copy(world.tool, world.served / tmp_path.name)
    assert verdict(driver.collect("replay", package, recipe, "-p", profile).expect())["outcome"] == "identical"

    buildinfo = tmp_path / ".BUILDINFO"
    buildinfo.write_bytes(package_file(package, ".BUILDINFO").replace(b"\n", b"\r\n"))
    assert verdict(driver.collect("replay", buildinfo, recipe, "-p", profile).expect())["outcome"] == "same-buildinfo"
    with (recipe / "PKGBUILD").open("a") as text:
        text.write("# changed\n")
    assert "not the one that built sample 1-1" in driver.collect("replay", buildinfo, recipe).expect(2).stderr


@pytest.mark.parametrize("change, reason", [
    (lambda record: record.update(format=99), "format 99"),
    (lambda record: record["request"].update(format=99), "format 99"),
    (lambda record: record.pop("request"), "damaged"),
    (lambda record: record["installed"][0].update(sha256="../x"), "damaged"),
    (lambda record: record["sources"][0].update(name="../x"), "damaged"),
    (lambda record: record["request"]["inputs"]["recipe"][0].update(path="../x"), "../x"),
    (lambda record: record.update(job="20200101-000000-000000", log={**record["log"], "name": "sample-20200101-000000-000000.log"})
     or record["request"]["options"].update(binds=[{"source": "/home", "writable": True}]), "-d /home"),
])
def test_a_damaged_newer_or_grasping_record_is_refused(world, tmp_path, change, reason):
    assert reason in world.driver.collect("replay", edited(world, tmp_path, change)).expect(2).stderr


def test_a_damaged_or_newer_bundle_is_refused(world, bundle, tmp_path):
    with tarfile.open(bundle) as tar:
        first = tar.next(), tar.next(), tar.next()
    with bundle.open("rb") as whole:
        start = whole.read(first[2].offset_data + first[2].size + 512)
    flipped = bytearray(start)
    flipped[first[2].offset_data] ^= 1
    for data, reason in [(start, "damaged"), (flipped, "does not match its SHA-256"),
                         (start.replace(b'"sample"', b'"simple"', 1), "its index does not match"),
                         (start.replace(b'"format": 1', b'"format": 7', 1), "format 7"),
                         (world.built.record_path.read_bytes()[:900], "damaged.tar"), (b"", "not a record, a bundle")]:
        (tmp_path / "damaged.tar").write_bytes(data)
        assert reason in world.driver.collect("replay", tmp_path / "damaged.tar").expect(2).stderr


def test_a_bundle_of_format_1_opens(driver):
    repacked = driver.folder / "again.tar"
    sample = CHECKOUT / "tests/fixtures/formats/bundle-1.tar"
    assert driver.run("bundle", sample, "-o", repacked).returncode == 0
    with tarfile.open(sample) as old, tarfile.open(repacked) as new:
        assert old.getnames() == new.getnames()


def test_diff_answers_it_built_last_week(world, tmp_path):
    driver = world.driver
    body = 'makedepends=(tool)\nbuild() { printf "# This is the CMakeCache file.\\nBLAS:STRING=%s\\n" >CMakeCache.txt; %s }'
    old = driver.build(write_recipe(tmp_path / "r", body % ("OpenBLAS", "")), "-I", world.tool).expect()
    (tmp_path / "ports/sample").mkdir(parents=True)
    (tmp_path / "ports/sample/extra.patch").write_text("")
    new = driver.build(write_recipe(tmp_path / "r", body % ("MKL", "false;") + "\noptions+=(!lto)"), "-I", build_tool(driver, 2),
                       "--ports", tmp_path / "ports").expect(1)

    changes = json.loads(driver.run("diff", "--json", old.record_path, new.record_path).stdout)["changes"]
    found = {(change["kind"], change["name"]): (change["old"], change["new"]) for change in changes}
    assert (found["packages", "tool"], found["cmake", "BLAS"]) == (("1-1", "2-1"), ("OpenBLAS", "MKL"))
    assert found["outcome", "status"] == ("ok", "failed") and found["patch", "extra.patch"][0] is None
    assert "-flto" in found["flags", "CFLAGS"][0] and "-flto" not in found["flags", "CFLAGS"][1]
    assert ("recipe", "PKGBUILD") in found and sum(kind == "packages" for kind, _ in found) == 1
    assert "tool: 1-1 -> 2-1" in driver.run("diff", old.record_path, new.record_path).stdout
    assert driver.run("diff", old.record_path, old.record_path).stdout == "Nothing differs.\n"
