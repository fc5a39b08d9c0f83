"""A host whose processes are killed, whose disk fills, and whose power fails."""

import contextlib
import fcntl
import json
import shutil

import pytest
from support import PKGFERRY
from support.boards import GATE, Board, Running, board_on, check_results, write_dependency
from support.kills import KillLoop
from support.machines import Driver, package_file, wait_for, write_recipe
from support.namespaces import MB, Disk, UnpluggableDisk

GATED = f"build() {{ {GATE}; }}"


@pytest.fixture(scope="module")
def disk(small_cache):
    with Disk(2048 * MB) as made:
        yield made


@pytest.fixture(scope="module")
def shared_board(disk):
    with board_on(disk) as made:
        yield made


@pytest.fixture
def board(shared_board, disk):
    yield shared_board
    disk.leave()
    shared_board.end_jobs()


@pytest.fixture
def layers_in_use(board):
    """So that the board keeps its root when it makes room."""
    with contextlib.ExitStack() as stack:
        for layer in board.cache.glob("pkgferry/layers/*"):
            lock = stack.enter_context((board.cache / "pkgferry/locks" / f"layer-{layer.name}").open("a"))
            board.give(lock.name)
            fcntl.flock(lock, fcntl.LOCK_SH)
        yield


def more_than_fits(disk):
    """Even after the board has cleared away all that earlier jobs have left."""
    return bytes(shutil.disk_usage(disk.path).used + 16 * MB)


def statuses(driver):
    return {job["job"]: job["status"] for job in json.loads(driver.run("jobs", "-H", "board", "--json").stdout)["jobs"]}


def test_killed_agent_and_upgrade_spare_the_job(driver, board, tmp_path):
    running = Running(driver, "build", *board.serve(driver), write_recipe(tmp_path / "r", GATED))
    running.wait_for("at the gate")
    board.program.unlink()
    shutil.copy(PKGFERRY, board.program)
    board.kill(board.agents())
    running.wait_for("Reconnected to board")
    board.open_gate(running.job)
    assert check_results(running.finish().expect()).stderr.count("at the gate") == 1


def test_host_dies_inside_a_scriptlet(driver, board, tmp_path):
    scriptlet = "post_install() { echo run >>/installs; echo at the gate; sleep 600 || :; }"
    dependency = write_dependency(tmp_path / "dependency-1-1-any.pkg.tar.gz", {".INSTALL": scriptlet})
    recipe = write_recipe(tmp_path / "r", 'package() { cp /installs "$pkgdir"; }')
    arguments = (*board.serve(driver), "-I", dependency)
    job = driver.detach(recipe, *arguments)
    board.wait_for_log(job, "at the gate")
    (half_made,) = board.cache.glob("pkgferry/layers/*.tmp")
    assert (half_made / "root/var/lib/pacman/db.lck").exists()
    board.stop()
    board.start()

    assert statuses(driver)[job] == "lost"
    lost = check_results(driver.collect("attach", job).expect(3))
    assert lost.record["stage"] == "root" and lost.record["installed"] and lost.log.endswith("at the gate\n")
    board.check_is_idle()

    running = Running(driver, "build", recipe, *arguments)
    board.kill(wait_for(lambda: [p for p in board.job_processes() if p.words == ["sleep", "600"]], "the scriptlet"))
    assert package_file(running.finish().expect().packages[0], "installs") == b"run\n"
    assert not half_made.exists()


def test_seeded_kills(driver, board):
    loop = KillLoop(driver, board)
    for seed, victim in enumerate(["supervisor", "worker", "all"]):
        loop.play(seed, victim, "build" if victim == "worker" else "root")


def test_host_has_no_room_for_an_upload(driver, board, disk, layers_in_use, tmp_path):
    recipe = write_recipe(tmp_path / "r", files={"payload": more_than_fits(disk)})
    disk.leave(2 * MB)
    result = driver.collect("build", *board.serve(driver), recipe).expect(3)
    assert "cannot store a file on" in result.stderr and "No space left on device" in result.stderr
    assert "pkgferry gc" in result.stderr and not list(board.cache.glob("pkgferry/incoming/*.upload"))


@pytest.mark.parametrize(
    ("body", "dependency", "stage"),
    [
        ("", True, "root"),
        ("build() { cat /dev/zero >large; }", False, "build"),
        ("build() { yes; }", False, "build"),
    ],
    ids=["layer", "tree", "log"],
)
def test_host_disk_fills(driver, board, disk, layers_in_use, tmp_path, body, dependency, stage):
    arguments = [*board.serve(driver), write_recipe(tmp_path / "r", body)]
    if dependency:
        files = {"usr/share/large": more_than_fits(disk)}
        arguments += ["-I", write_dependency(tmp_path / "dependency-1-1-any.pkg.tar.gz", files)]
    disk.leave(6 * MB)
    result = check_results(driver.collect("build", *arguments).expect(3))
    record = result.record
    assert "fresh databases" not in result.log
    assert (record["status"], record["stage"], record["error"]["cause"]) == ("failed", stage, "disk-full")
    assert not list(board.cache.glob("pkgferry/layers/*.tmp"))
    if dependency:
        disk.leave()
        driver.collect("build", *arguments).expect()


def test_lost_job_is_fetched_from_a_disk_with_no_room_at_all(driver, board, disk, tmp_path):
    job = driver.detach(write_recipe(tmp_path / "r", GATED), *board.serve(driver))
    board.wait_for_log(job, "at the gate")
    board.kill(board.job_processes(job)[:1])
    board.check_is_idle()
    (board.job_folder(job) / "reserve").unlink()
    disk.leave(0)
    result = check_results(driver.collect("attach", job).expect(3))
    assert result.record["status"] == "lost" and "at the gate" in result.log


def test_driver_disk_fills(board, tmp_path):
    recipe = write_recipe(tmp_path / "r", 'package() { head -c 4M /dev/zero >"$pkgdir/large"; }')
    with Disk(2 * MB) as small:
        driver = Driver(tmp_path / "driver", cache=small.path / "cache")
        running = Running(driver, "build", *board.serve(driver), recipe, output=small.path / "out")
        failed = running.finish().expect(3)
        assert "on this machine: No space left on device" in failed.stderr
        assert f"pkgferry attach {running.job}" in failed.stderr and not list(failed.output.glob("*.pkg.tar"))

        (recipe / "another").write_text("a file for the driver's store")
        assert "No space left on device" in driver.collect("build", *board.serve(driver), recipe).expect(3).stderr

        small.leave(8 * MB)
        result = check_results(Running(driver, "attach", running.job, output=failed.output).finish().expect())
        assert package_file(result.packages[0], "large") == bytes(4 * MB)


def test_power_cut_keeps_the_finished_job_and_shows_the_other_as_lost(driver, small_cache, tmp_path):
    with UnpluggableDisk(tmp_path) as disk, Board(state=disk.path / "state") as board:
        recipe, arguments = write_recipe(tmp_path / "r", GATED), board.serve(driver)
        cut_short, finished = Running(driver, "build", *arguments, recipe), driver.detach(recipe, *arguments)
        cut_short.wait_for("at the gate")
        board.open_gate(finished)
        wait_for(lambda: statuses(driver)[finished] == "ok" and not board.job_processes(finished), "the job's end")
        board.stop()
        disk.cut_power()
        disk.restore_power()
        board.start()

        assert check_results(driver.collect("attach", finished).expect()).packages
        assert check_results(cut_short.finish().expect(3)).record["status"] == "lost"
        assert "has lost the end of this job's log" in cut_short.text
