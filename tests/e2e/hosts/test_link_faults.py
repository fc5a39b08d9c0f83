"""A host at the far end of a link that nftables cuts, and drivers that die."""

import os
import random
import re
import signal

import pytest
from support.boards import Board, Running, check_results, sha256
from support.machines import Driver, package_file, wait_for, write_recipe
from support.namespaces import MB, Link

SIZE, CUT = 16 * MB, 12 * MB
LOST, BACK = "Lost the link to board", "Reconnected to board"
# It prints without a pause, so that any cut falls into the middle of its log.
COUNTING = """build() {
  echo at the gate
  for ((line = 1; ; line++)); do echo "line $line"; [[ -e /build/go ]] && break; sleep 0.01; done
}
package() { cp "$startdir/payload" "$pkgdir"; }"""


@pytest.fixture(scope="module")
def far_board(small_cache):
    link = Link()
    with Board(link=link) as board:
        yield board
    link.close()


@pytest.fixture
def board(far_board):
    yield far_board
    far_board.link.mend()
    far_board.end_jobs()


@pytest.fixture
def recipe(board, tmp_path):
    """With a large file that the host lacks."""
    folder = write_recipe(tmp_path / "r", COUNTING, files={"payload": random.Random(1).randbytes(SIZE)})
    digest = sha256(folder / "payload")
    for path in [*board.cache.glob(f"pkgferry/store/*/{digest}"), *board.cache.glob(f"pkgferry/incoming/{digest}*")]:
        path.unlink()
    return folder


def numbers(text):
    return [int(number) for number in re.findall(r"line (\d+)\n", text)]


def sit_out(running, link, direction):
    """Waits until the cut has bitten and the driver knows, and mends it."""
    running.wait_until(lambda: link.is_cut(direction), "cut")
    running.wait_until(lambda: running.text.count(LOST) > running.text.count(BACK), "word of the lost link")
    link.mend()
    running.wait_for(BACK, running.text.count(LOST))


@pytest.mark.parametrize("how", ["reset", "silence"])
def test_link_fails_in_upload_build_and_download(driver, board, recipe, how):
    link = board.link
    before = link.passed("up")
    link.cut(how, "up", after=CUT)
    running = Running(driver, "build", *board.serve(driver), recipe, env={"PKGFERRY_LINK_TIMEOUT": 1})
    sit_out(running, link, "up")
    running.wait_for("line 3\n")
    assert SIZE < link.passed("up") - before < SIZE + CUT / 2

    link.cut(how, "down")
    running.wait_until(lambda: running.text.count(LOST) > running.text.count(BACK), "word of the lost link")
    wait_for(lambda: link.connections() == 0, "the dead link's ssh to end", 60)
    sit_out(running, link, "down")

    before = link.passed("down")
    link.cut(how, "down", after=CUT)
    board.open_gate(running.job)
    sit_out(running, link, "down")
    result = check_results(running.finish().expect())
    assert SIZE < link.passed("down") - before < SIZE + CUT / 2

    assert package_file(result.packages[0], "payload") == (recipe / "payload").read_bytes()
    assert result.log == (board.job_folder(running.job) / "log").read_text()
    counted = numbers(result.log)
    assert counted == list(range(1, len(counted) + 1)) == numbers(result.stderr)
    assert not list(board.cache.glob("pkgferry/incoming/*.upload"))


def test_job_outlasts_every_driver(driver, board, recipe, tmp_path):
    """The link stays down, Ctrl-C, SIGKILL during the build, SIGKILL during the download on another machine."""
    link = board.link
    first = Running(driver, "build", *board.serve(driver), recipe, env={"PKGFERRY_RECONNECT_TIMEOUT": 1})
    first.wait_for("line 3\n")
    link.cut("reset", "up")
    job, given_up = first.job, first.finish().expect(3)
    assert "gave up on the link to board" in given_up.stderr and f"pkgferry attach {job}" in given_up.stderr
    link.mend()

    second = Running(driver, "attach", job, start_new_session=True)
    second.wait_for("line 3\n")
    os.killpg(second.process.pid, signal.SIGINT)
    detached = second.finish().expect(130)
    assert f"pkgferry attach {job}" in detached.stderr and f"pkgferry cancel {job}" in detached.stderr
    assert not list(detached.output.iterdir())

    other = Driver(tmp_path / "other", cache=tmp_path / "other-cache")
    board.serve(other)
    third = Running(other, "attach", job)
    third.wait_for("line 3\n")
    third.process.kill()
    third.finish()

    before = link.passed("down")
    link.cut("silence", "down", after=CUT)
    fourth = Running(other, "attach", job, output=third.output)
    board.open_gate(job)
    fourth.wait_until(lambda: any(p.stat().st_size > CUT * 0.8 for p in fourth.output.glob(".*.part")), "download")
    fourth.process.kill()
    fourth.finish()
    assert not list(fourth.output.glob("*.pkg.tar")) and not list(fourth.output.glob("*.ferry.json"))
    link.mend()

    result = check_results(Running(other, "attach", job, output=third.output).finish().expect())
    assert link.passed("down") - before < SIZE + CUT / 2
    assert package_file(result.packages[0], "payload") == (recipe / "payload").read_bytes()
    assert numbers(result.log) == list(range(1, len(numbers(result.log)) + 1))


def test_damaged_part_of_an_upload_is_sent_again(driver, board, recipe):
    leftover = board.cache / f"pkgferry/incoming/{sha256(recipe / 'payload')}.1.upload"
    leftover.write_bytes(b"not its beginning")
    board.give(leftover)
    job = driver.detach(recipe, *board.serve(driver))
    board.wait_for_log(job, "at the gate")
    assert sha256(board.work_folder(job) / "startdir/payload") == sha256(recipe / "payload")
