"""What a job says about its own failure, and the times of its log."""

import json
import os
import re
import shlex
import signal

import pytest
from support.http_server import HttpServer, Status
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


def saying(*lines, function="build"):
    return f"{function}() {{ printf '%s\\n' {shlex.join(lines)}; false; }}"


def hints(result):
    return {error["cause"]: error["hint"] for error in result.expect(1).record["diagnosis"]["errors"]}


def test_hints_fit_a_native_build_on_stage_0_and_its_sources(driver):
    body = "source=(fix.patch)\nsha256sums=(SKIP)\n" + saying(
        "FAIL: t-sum", "a.c:1:10: fatal error: zlib.h: No such file or directory", "ptrace: Function not implemented",
        "patch: **** Can't open patch file ../fix.patch : No such file or directory")
    found = hints(driver.build(write_recipe(driver.folder / "r", body, files={"fix.patch": "x"})))
    assert "t-sum" in found["test-failure"] and "real hardware" not in found["test-failure"]
    assert "apt-file" in found["missing-dependency"] and "pacman -F" not in found["missing-dependency"]
    assert "fix.patch is in source=()" in found["missing-source-file"]
    assert "qemu-user" not in found


def test_hints_fit_an_emulated_build(driver):
    recipe = write_recipe(driver.folder / "r", saying("FAIL: t-sum", "ptrace: Function not implemented"))
    found = hints(driver.build(recipe, "--twins", "off", profile="debian-riscv64"))
    assert "only under qemu" in found["test-failure"] and "Build on real hardware" in found["qemu-user"]


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="only the x86 profiles have this flag")
def test_a_hint_says_that_a_flag_is_the_profiles(driver):
    body = saying("error: option 'cf-protection=return' cannot be specified on this target",
                  "1 error generated when compiling for gfx90a.")
    hint = hints(driver.build(write_recipe(driver.folder / "r", body)))["x86-only-flag"]
    assert hint.startswith("The profile's flags have -fcf-protection, which the GPU passes refuse")


def test_a_silent_command_and_a_quiet_test_runner_are_named(driver):
    found = driver.build(write_recipe(driver.folder / "a", "prepare() { test -e absent; }")).expect(1).record["diagnosis"]
    assert (found["cause"], found["notes"]) == ("recipe-error", ["The recipe stopped at: test -e absent"])

    body = """makedepends=(cmake ninja)
check() { echo 'add_test(round false)' >CTestTestfile.cmake; ctest --quiet; }"""
    found = driver.build(write_recipe(driver.folder / "b", body)).expect(1).record["diagnosis"]
    assert (found["cause"], found["tests"]) == ("test-failure", [{"name": "round", "status": "failed"}])


@pytest.mark.parametrize("status, cause", [(404, "download-404"), (429, "download-failed"), (403, "download-failed")])
def test_only_a_file_that_is_gone_is_download_404(driver, tmp_path, status, cause):
    with HttpServer(tmp_path) as server:
        server.always("*", Status(status))
        record = driver.build(write_recipe(driver.folder / "r", f"source=({server.url('a')})\nsha256sums=(SKIP)")).expect(1).record
    assert record["error"]["cause"] == record["diagnosis"]["cause"] == cause
    assert ("again later" in record["diagnosis"]["hint"]) == (status == 429)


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
