"""Builds that hang, eat memory or will not stop."""

import signal

import pytest
from support.boards import GATE, Board, check_results
from support.machines import NATIVE, wait_for, write_recipe
from support.namespaces import MB, MemoryLimit

# Out of the session, deaf to signals, orphaned, and back again when killed.
STUBBORN = """setsid --fork bash -c 'trap "" TERM HUP INT; while :; do sleep 600; done' &>/dev/null"""
HOLD_64_MB = """head -c 64M /dev/zero | tail |
  { head -c 1 >/dev/null; echo holding; until [[ -e /build/go ]]; do sleep 0.1; done; }"""


@pytest.fixture(scope="module")
def board(small_cache):
    with Board() as made:
        yield made


@pytest.fixture
def start(driver, board, tmp_path):
    arguments = board.serve(driver)
    return lambda body, *more: driver.detach(write_recipe(tmp_path / "r", body), *arguments, *more)


@pytest.mark.parametrize(
    ("option", "hang", "message"),
    [
        ("--timeout", f"{STUBBORN}; while sleep 0.1; do echo busy; done", "seconds, in: "),
        # makepkg has a tee of its own, which must not excuse this one.
        ("--silence-timeout", "mkfifo /tmp/never; exec tee <>/tmp/never", "seconds of silence, in: tee"),
    ],
    ids=["busy", "silent"],
)
def test_time_limits(driver, board, start, option, hang, message):
    # On a busy machine a short limit passes before the recipe is read.
    for seconds in (1, 4, 16, 64):
        result = driver.collect("attach", start(f"echo hanging >&2; {hang}", option, seconds)).expect(1)
        if "hanging" in result.log and message in result.record["error"]["message"]:
            break
    record = check_results(result).record
    assert record["status"] == "failed" and record["error"]["cause"] == "subprocess-timeout"
    assert "hanging" in result.log and f"timed out after {seconds} {message}" in record["error"]["message"]
    board.check_is_idle()


@pytest.mark.parametrize("profile", [NATIVE, "debian-riscv64"])
def test_a_build_does_not_wait_for_a_fakeroot_daemon_that_was_killed(driver, tmp_path, profile):
    body = """package() {
  for name in /proc/[0-9]*/comm; do [[ $(<"$name") != faked* ]] || kill -KILL "${name//[^0-9]}"; done
  touch "$pkgdir/file"; chown 33 "$pkgdir/file"
}"""
    result = driver.build(write_recipe(tmp_path / "r", body), "--silence-timeout", 120, profile=profile).expect(3)
    assert result.record["error"]["message"].startswith("faked was killed") and not result.packages


def test_cancel_leaves_no_process(driver, board, start):
    job = start(f"package() {{ {STUBBORN}; {STUBBORN}; {GATE}; }}")
    board.wait_for_log(job, "at the gate")
    wait_for(lambda: [process.words for process in board.processes()].count(["sleep", "600"]) == 2, "the daemons")
    board.kill(board.job_processes(job), signal.SIGSTOP)
    assert driver.run("cancel", job).returncode == 0
    assert not [process for process in board.processes() if process.words[0] in ("sleep", "bash", "faked")]
    board.check_is_idle()
    assert check_results(driver.collect("attach", job).expect(1)).record["status"] == "cancelled"


def test_peak_memory_is_of_the_whole_tree(driver, board, start):
    job = start(f"build() {{ {STUBBORN}; for i in 1 2 3; do {HOLD_64_MB} & done; {GATE}; }}")
    log, activity = (board.job_folder(job) / name for name in ("log", "activity"))
    wait_for(lambda: log.read_text().count("holding") == 3, "the memory to be taken")
    # This file appears with a look at the processes that was taken after the last output.
    activity.unlink(missing_ok=True)
    wait_for(activity.exists, "a look")
    board.open_gate(job)
    assert 3 * 64 * MB < driver.collect("attach", job).expect().record["peak_memory"] < 5 * 64 * MB
    board.check_is_idle()


def test_out_of_memory_kill_is_told_from_another(driver, small_cache, tmp_path):
    with MemoryLimit(200 * MB) as limit, Board(enter=limit.enter) as board:
        arguments = board.serve(driver)
        hungry = driver.collect("build", *arguments, write_recipe(tmp_path / "a", "build() { tail /dev/zero; }"))
        other = driver.collect("build", *arguments, write_recipe(tmp_path / "b", "build() { sh -c 'kill -9 $$'; }"))
    error = check_results(hungry.expect(1)).record["error"]
    assert error["cause"] == hungry.record["diagnosis"]["cause"] == "oom-kill" and "ran out of memory" in hungry.stderr
    assert 100 * MB < hungry.record["peak_memory"] < 300 * MB
    assert "Killed" in other.expect(1).log and "cause" not in other.record["error"]
