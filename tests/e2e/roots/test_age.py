"""A host that has run for long: the index of its jobs, a disk that fills, and the driver's notes."""

import fcntl
import json
import os
import shutil

from support import CHECKOUT
from support.boards import GATE, board_on, sha256, write_dependency
from support.farms import Gate, built
from support.http_server import HttpServer
from support.machines import Driver, wait_for, write_recipe
from support.namespaces import Disk

FORMATS = CHECKOUT / "tests/fixtures/formats"
RECORD = (FORMATS / "job-1/record.json").read_text()
JOB = json.loads(RECORD)["job"]
MB = 1 << 20


def add_old_job(machine, job, text=RECORD):
    path = machine.job_folder(job) / "record.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text.replace(JOB, job))
    os.utime(path, (10**9, 10**9))
    return path


def listed(driver):
    run = driver.run("jobs")
    assert run.returncode == 0, run.stderr
    return {line.split()[0]: line.split()[3] for line in run.stdout.splitlines()[1:]}


def test_the_index_spares_reading_records_and_never_lies(tmp_path):
    driver = Driver(tmp_path, cache=tmp_path / "cache")
    index = driver.state / "pkgferry/job-index-1"
    truth = {f"20200101-000000-{number:06x}": "failed" for number in range(1100)}
    first, second, third, *_ = [add_old_job(driver, job) for job in truth]
    assert list(listed(driver).items()) == list(truth.items())
    assert [record["job"] for record in json.loads(driver.run("jobs", "--json").stdout)["jobs"]] == list(truth)

    # As a power cut, or two writers on NFS, may leave it.
    whole = index.read_bytes()
    assert whole.count(b"\n") == len(truth)
    index.write_bytes(whole[:5000].replace(b" failed\t", b" ok\t", 3) + bytes(4096) + whole[9000:-20])
    second.write_text(second.read_text().replace('"status": "failed"', '"status": "lost"', 1))
    shutil.rmtree(third.parent)
    del truth[third.parent.name]
    add_old_job(driver, JOB, RECORD.replace('"status": "failed"', '"status": "running"', 1))
    assert listed(driver) == {**truth, second.parent.name: "lost", JOB: "lost"}

    # The first line that was added again was joined to the torn one.
    listed(driver)
    add_old_job(driver, first.parent.name, " " * len(RECORD))
    assert first.parent.name in listed(driver)
    assert driver.run("gc").returncode == 0
    assert listed(driver) == {second.parent.name: "lost", JOB: "lost"} and index.read_text().count("\n") == 2


def test_an_index_of_format_1(tmp_path):
    driver = Driver(tmp_path, cache=tmp_path / "cache")
    add_old_job(driver, JOB, " " * len(RECORD))
    shutil.copy(FORMATS / "job-index-1", driver.state / "pkgferry")
    assert listed(driver) == {JOB: "failed"}


def test_gc_takes_the_notes_of_jobs_that_are_gone_and_free_lock_files(driver, tmp_path):
    recipe = write_recipe(tmp_path / "r", f"# {tmp_path}")
    plain, bound = driver.build(recipe).expect(), driver.build(recipe, "-D", f"{recipe}:/bound").expect()
    unfetched = driver.detach(recipe)
    driver.run("log", "-f", unfetched)
    notes, locks = driver.state / "pkgferry/submitted", tmp_path / "cache/pkgferry/locks"
    elsewhere = notes / "20261225-120000-a1b2c3"
    shutil.copy(FORMATS / "submitted-2.json", elsewhere)
    locks.mkdir(parents=True)
    (locks / "layer-free").touch()

    def gc(*args):
        run = driver.run("gc", "--json", *args, env={"XDG_CACHE_HOME": tmp_path / "cache"})
        return json.loads(run.stdout)["hosts"][0]["notes"]

    with (locks / "layer-held").open("w") as held:
        fcntl.flock(held, fcntl.LOCK_SH)
        assert [gc(), gc("--max-age", "0", "--dry-run"), gc("--max-age", "0")] == [0, 1, 1]
    assert {path.name for path in notes.iterdir()} == {bound.record["job"], unfetched, elsewhere.name}
    assert [path.name for path in locks.glob("layer-*")] == ["layer-held"]
    # A replay still finds the recipe, which no store has.
    digest = sha256(recipe / "PKGBUILD")
    (driver.cache / "pkgferry/store" / digest[:2] / digest).unlink()
    driver.collect("replay", plain.record_path).expect()
    bound.record_path.unlink()
    assert gc("--max-age", "0") == 2 and not (notes / bound.record["job"]).exists()


def test_a_small_disk_is_freed_of_what_can_be_had_again(driver, tmp_path, small_cache):
    def recipe(name, body="", megabytes=1):
        package = f'package() {{ head -c {megabytes}M /dev/urandom >"$pkgdir/data"; }}'
        return write_recipe(tmp_path / name, f"{package}\n{body}", name)

    def source(name):
        (www / name).write_bytes(os.urandom(MB))
        stored[name] = board.cache / "pkgferry/store" / sha256(www / name)[:2] / sha256(www / name)
        return f"source=({server.url(name)})\nsha256sums=({stored[name].name})"

    def packages(job):
        return list(board.job_folder(job).glob("files/*.pkg.tar"))

    www, stored = tmp_path / "www", {}
    www.mkdir()
    with Disk("4g") as disk, board_on(disk) as board, HttpServer(www) as server:
        there = board.serve(driver)
        offered = driver.collect("build", *there, recipe("offered", source("offered"))).expect()
        gone = driver.collect("build", *there, recipe("gone", source("gone"))).expect()
        (www / "gone").unlink()
        failing = recipe("failing", source("failing") + "\nbuild() { [[ -e mended ]]; }")
        failed = driver.collect("build", *there, failing).expect(1).record["job"]
        edit = board.work_folder(failed) / "build/failing/src/mended"
        edit.touch()
        os.chown(edit, edit.parent.stat().st_uid, edit.parent.stat().st_gid)
        unfetched = driver.detach(recipe("unfetched"), "-H", "board", profile="small")
        driver.run("log", "-f", unfetched)
        for path in stored.values():
            os.utime(path, ns=(path.stat().st_atime_ns - 3600 * 10**9, path.stat().st_mtime_ns))

        # A job that only waits notices too.
        dependency = write_dependency(tmp_path / "own.pkg.tar.gz", {"own": "own"})
        waiting = recipe("waiting", f"build() {{ {GATE}; cat /own; }}")
        running = driver.detach(waiting, "-H", "board", "-I", dependency, profile="small")
        board.wait_for_log(running, "at the gate")
        assert packages(offered.record["job"])
        wait_for(lambda: disk.leave(32 * MB) or not stored["offered"].exists(), "room to be made", 60)
        assert not packages(offered.record["job"]) and not packages(gone.record["job"])
        board.open_gate(running)
        driver.collect("attach", running).expect()

        # Together these leave more than there is room for.
        disk.leave(40 * MB)
        for number in range(3):
            dependency = write_dependency(tmp_path / f"{number}.pkg.tar.gz", {"bulk": bytes([number]) * 10 * MB})
            driver.collect("build", *there, "-I", dependency, recipe("large", megabytes=8)).expect()

        assert stored["gone"].exists() and stored["failing"].exists()
        assert "removed the packages" in driver.collect("attach", gone.record["job"]).expect(2).stderr
        assert driver.run("attach", gone.record["job"]).returncode == 0
        assert driver.collect("attach", unfetched).expect().packages[0].stat().st_size > MB
        driver.collect("build", "--resume", failed).expect()
        for result in gone, offered:
            assert driver.collect("replay", "-H", "board", result.record_path).record["status"] == "ok"


def test_a_full_disk_takes_compiler_caches_and_the_untouched_trees_of_repeated_failures(driver, tmp_path, small_cache):
    failing = write_recipe(tmp_path / "failing", "build() { false; }", "failing")
    with Disk("4g") as disk, board_on(disk) as board:
        there = board.serve(driver)
        edited, untouched, last = (driver.collect("build", *there, failing).expect(1).record["job"] for _ in range(3))
        (board.work_folder(edited) / "build/failing/src/notes").touch()
        caches = [board.cache / "pkgferry/ccache/x86_64-1000" / name for name in ("idle", "busy")]
        for cache in caches:
            cache.mkdir(parents=True)
            for folder in cache, *cache.parents[:2]:
                os.chown(folder, board.cache.stat().st_uid, board.cache.stat().st_gid)
        lock = board.cache / "pkgferry/locks/ccache-busy"
        lock.touch(0o666)
        with lock.open() as held:
            fcntl.flock(held, fcntl.LOCK_SH)
            running = driver.detach(write_recipe(tmp_path / "waiting", f"build() {{ {GATE}; }}"), "-H", "board", profile="small")
            board.wait_for_log(running, "at the gate")
            wait_for(lambda: disk.leave(32 * MB) or not board.work_folder(untouched).exists(), "room to be made", 60)
            disk.leave()
            board.open_gate(running)
            driver.collect("attach", running).expect()

        assert [board.work_folder(job).exists() for job in (edited, untouched, last)] == [True, False, True]
        assert [cache.exists() for cache in caches] == [False, True]
        assert "has removed it" in driver.collect("build", "--resume", untouched).expect(2).stderr


def test_a_host_starts_the_next_job_while_one_is_packaged(farm, tmp_path):
    """No two build at once, and neither ends its package() before the other has begun it."""
    for name, other in ("first", "second"), ("second", "first"):
        wait = f"touch /gate/{name}; timeout 300 sh -c 'until [ -e /gate/{other} ]; do sleep 0.1; done'"
        farm.recipes.add(name, f"build() {{ mkdir /gate/busy; sleep 0.5; rmdir /gate/busy; }}\npackage() {{ {wait}; }}")
    assert built(farm.driver.build(farm.recipes.folder, *Gate(tmp_path / "gate").bind).expect()) == ["first", "second"]


def test_a_job_is_found_again_if_only_bash_can_tell_its_name(farm):
    farm.recipes.add("folder", "pkgname=$(rev <<<detupmoc)")
    assert [record["name"] for record in farm.detach_until_done()] == ["computed"] and len(listed(farm.driver)) == 1
