"""What a job says about its own failure, and the times of its log."""

import json
import os
import re
import signal

import pytest
from support.machines import wait_for, write_recipe

FENCE = """\
#if defined(__PPC__)
static inline void store_fence(void) { __asm__("sync"); }
#elif defined(__s390x__)
static inline void store_fence(void) { __asm__("bcr 14,0"); }
#endif
"""
FILES = {
    "fence.h": FENCE,
    "a.c": '#include "fence.h"\nvoid a(void) { store_fence(); }\n',
    "b.c": '#include "fence.h"\nvoid b(void) { store_fence(); }\nvoid c(void)\n{ undeclared_too = 1; }\n',
    "CMakeLists.txt": "cmake_minimum_required(VERSION 3.16)\nproject(x NONE)\nset(CMAKE_C_COMPILER_WORKS ON)\n"
                      "enable_language(C)\nadd_library(x STATIC a.c b.c)\n",
}
SOURCES = f"source=({' '.join(FILES)})\nsha256sums=({'SKIP ' * len(FILES)})\n"
CMAKE = SOURCES + """makedepends=(cmake ninja)
build() {
  local folder=out
  export ONLY_IN_BUILD=yes
  cmake -B $folder -G '%s'
  echo 'a slow step'
  sleep 1.2
  cmake --build "$folder" -j1
}"""


@pytest.fixture(scope="module", params=["Unix Makefiles", "Ninja"])
def failed(request, module_driver):
    recipe = write_recipe(module_driver.new_folder(), CMAKE % request.param, files=FILES)
    return module_driver.build(recipe, "--keep-going").expect(1)


def test_a_failed_build_ends_with_its_stage_cause_error_and_next_step(failed):
    found = failed.record["diagnosis"]
    assert (found["status"], found["stage"], found["cause"], found["file_line"]) == ("failed", "build", "unsupported-arch", 2)
    assert found["text"] in failed.log.splitlines()[found["line"] - 1]
    ending = failed.stderr[failed.stderr.index("==> Failed in build; the cause is unsupported-arch"):]
    assert "a.c:2:" in ending and "fence.h:1-5" in ending and len(ending.splitlines()) < 16


def test_keep_going_finds_every_error_and_each_is_reported_once(failed):
    errors = failed.record["diagnosis"]["errors"]
    assert [(error["symbol"], error["files"]) for error in errors] == [("store_fence", 2), ("undeclared_too", 1)]


def test_the_failing_command_and_the_cmake_cache_are_kept(failed):
    command = failed.record["diagnosis"]["command"]
    assert command["folder"] == "/build/sample/src/out" and "a.c.o" in command["text"]
    assert command["recipe"] == {"folder": "/build/sample/src", "text": 'cmake --build "$folder" -j1'}
    assert "-O2" in failed.record["flags"]["CFLAGS"]
    (cache,) = [kept for kept in failed.record["attachments"] if kept["kind"] == "cmake-cache"]
    assert cache["path"] == "sample/src/out/CMakeCache.txt"
    assert "CMAKE_GENERATOR" in (failed.output / cache["name"]).read_text()


def test_the_log_has_times(failed, module_driver):
    job = failed.record["job"]
    stamped = module_driver.run("log", "--timestamps", job).stdout.splitlines()
    assert [line[13:] for line in stamped] == module_driver.run("log", job).stdout.splitlines()
    seconds = [int(line[4:6]) * 60 + float(line[7:11]) for line in stamped]
    pause = [line[13:] for line in stamped].index("a slow step")
    assert seconds == sorted(seconds) and seconds[pause + 1] - seconds[pause] >= 0.5

    slowest = json.loads(module_driver.run("log", "--slowest", "--json", job).stdout)["slowest"]
    assert (pause + 1, "a slow step") in [(silence["line"], silence["text"]) for silence in slowest]
    assert re.search(r"\d s  after line \d+: a slow step", module_driver.run("log", "--slowest", job).stdout)


def test_without_keep_going_make_stops_and_the_users_rules_travel(driver, lapras):
    rules = driver.know(lapras).config / "pkgferry/rules"
    rules.mkdir()
    (rules / "own.rules").write_text("[error fence-missing]\nMatch=error: .*store_fence\nHint=Ask the fence team.\n")
    recipe = write_recipe(driver.folder / "r", SOURCES + "build() { make -j1 a.o b.o; }", files=FILES)
    found = driver.build(recipe, "-H", "lapras").expect(1).record["diagnosis"]
    assert [(error["cause"], error["count"]) for error in found["errors"]] == [("fence-missing", 1)]
    assert found["command"]["text"].endswith("-o a.o a.c")

    (rules / "own.rules").write_text("[error x]\nMatch=(\n")
    assert "own.rules:2" in driver.build(recipe).expect(2).stderr


def test_a_good_build_full_of_errors_is_ok(driver):
    body = "build() { echo 'a.c:1:1: error: expected failure'; make -f /dev/null none || true; }"
    found = driver.build(write_recipe(driver.folder / "r", body)).expect(0).record["diagnosis"]
    assert (found["status"], found["cause"], found["errors"]) == ("ok", None, [])


@pytest.mark.parametrize("body, stage, cause, words", [
    ("pkgrel=one", "describe", "recipe-error", "pkgrel"),
    ("PKGDEST=/tmp", "collect", "stage-failed", "made no package"),
])
def test_pkgferrys_own_failures_are_diagnosed_too(driver, body, stage, cause, words):
    result = driver.build(write_recipe(driver.folder / "r", body))
    found = result.record["diagnosis"]
    assert (found["stage"], found["cause"]) == (stage, cause) and words in found["text"] and found["hint"]
    assert f"Failed in {stage}; the cause is {cause}" in result.stderr


def test_a_time_limit_outranks_the_errors_in_the_log(driver):
    recipe = write_recipe(driver.folder / "r", "check() { echo 'a.c:1:1: error: expected'; sleep 600; }")
    assert driver.build(recipe, "--silence-timeout", "2").record["diagnosis"]["cause"] == "subprocess-timeout"


def test_a_killed_job_is_diagnosed_as_lost(driver):
    job = driver.detach(write_recipe(driver.folder / "r", "build() { echo waiting; sleep 600; }"))
    driver.wait_for_log(job, "waiting")
    with driver.start("log", "-f", "--timestamps", job) as follower:
        wait_for(lambda: follower.stdout.readline().endswith("] waiting\n"), "the stamped line")
        os.kill(int((driver.job_folder(job) / "pid").read_text()), signal.SIGKILL)
        follower.communicate()
    result = driver.collect("attach", job).expect(3)
    assert (result.record["diagnosis"]["stage"], result.record["diagnosis"]["cause"]) == ("build", "job-lost")
    assert "the cause is job-lost" in result.stderr
