"""pkgferry diagnose, on logs and on build trees."""

import csv
import gzip
import json
import lzma
import os
import re
import shutil
import subprocess
import tarfile

import pytest
from support import CHECKOUT, pkgferry, shared
from support.failures import FAILURES, NOISE

START = "==> Making package: demo 1-1\n==> Starting build()...\n"
STOP = "make: *** [Makefile:20: all] Error 2\n==> ERROR: A failure occurred in build().\n    Aborting...\n"
FINISH = "==> Finished making: demo 1-1\n"
ERROR = "src/q.cc:787:49: error: use of undeclared identifier 'store_fence'"
FAILED = f"{START}{NOISE}{ERROR}\n  store_fence();\n  ^\n{STOP}"


@pytest.fixture(autouse=True)
def rules_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    folder = tmp_path / "config/pkgferry/rules"
    folder.mkdir(parents=True)
    return folder


def diagnose(log, *options):
    result = pkgferry("diagnose", "--json", *options, "-", input=log.encode() if isinstance(log, str) else log, text=False)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def warnings(diagnosis, kind):
    return [warning["text"] for warning in diagnosis["warnings"] if warning["kind"] == kind]


@pytest.mark.parametrize("cause, sample", FAILURES, ids=[cause for cause, _ in FAILURES])
def test_a_failure_is_named_alone_and_within_a_noisy_build(cause, sample):
    key = re.search("»(.*)", sample)[1].strip()
    for log in sample, f"{START}{NOISE}{sample}\n{STOP}":
        found = diagnose(log.replace("»", ""))
        assert (found["status"], found["cause"], found["text"]) == ("failed", cause, key)
        assert found["line"] == log[: log.index("»")].count("\n") + 1
        assert found["hint"] and "{" not in found["hint"]


def each_line(change):
    return lambda log: "".join(change(number, line) + "\n" for number, line in enumerate(log.splitlines())).encode()


def coloured(log):
    return log.replace("error: ", "\033[01;31m\033[Kerror: \033[m\033[K").replace("==>", "\033[1;32m==>\033(B\033[m")


SHAPES = {
    "colours": lambda log: coloured(log).encode(),
    "colours without the escape": lambda log: log.replace("error: ", "[1;31merror: [0m").encode(),
    "no-break spaces": lambda log: log.replace(" ", "\u00a0").encode(),
    "crlf": lambda log: log.replace("\n", "\r\n").encode(),
    "carriage returns": lambda log: log.replace("\n", "\r").encode(),
    "progress": each_line(lambda n, line: f"[{n}/90] Building\r\033[K{line}"),
    "iso time": each_line(lambda n, line: f"2026-01-02T03:04:{n:02}.1234567Z {line}"),
    "clock": each_line(lambda n, line: f"[03:04:{n:02}] {line}"),
    "seconds": each_line(lambda n, line: f"{n}.5\t{line}"),
    "docker": each_line(lambda n, line: f"#7 {n}.25 {line}"),
    "gzip": lambda log: gzip.compress(log.encode()),
    "xz": lambda log: lzma.compress(log.encode()),
    "zstd": lambda log: subprocess.run(["zstd", "-c"], input=log.encode(), capture_output=True, check=True).stdout,
    "invalid utf-8": lambda log: b"\xef\xbb\xbf" + log.encode().replace(b"checking", b"\xff\0\xc3checking"),
    "cut short": lambda log: log[: log.index("  store_fence();")].encode(),
    "joined": lambda log: log.replace("\n", " ").encode(),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_logs_as_people_have_them_give_the_same_answer(shape):
    found = diagnose(SHAPES[shape](FAILED))
    assert [found[key] for key in ("status", "cause", "stage", "text", "file", "file_line")] == [
        "failed", "compile-error", "build", ERROR, "src/q.cc", 787]
    assert found["line"] == (1 if shape == "joined" else FAILED.splitlines().index(ERROR) + 1)
    if shape != "cut short":
        assert diagnose(SHAPES[shape](START + NOISE + FINISH))["status"] == "ok"


def test_tags_and_mixed_output_change_no_cause():
    tagged = each_line(lambda n, line: f"[job 7] [demo build] {line}")
    for log in tagged(FAILED), FAILED.replace(ERROR, f"[ 43%] Building CXX object a.cc.oclang{ERROR}"):
        found = diagnose(log)
        assert found["cause"] == "compile-error" and found["text"].endswith(ERROR)
    assert diagnose(tagged(NOISE + "[100%] Built target x\n"))["status"] == "ok"


def test_a_compressed_log_that_is_cut_short_is_read_as_far_as_it_goes():
    log = gzip.compress((FAILED + "".join(f"line {n}\n" for n in range(200_000))).encode())
    found = diagnose(log[: len(log) // 2])
    assert found["text"] == ERROR and warnings(found, "damaged-log")


def test_errors_of_steps_that_passed_are_not_the_cause():
    probe = "probe.c:1:10: fatal error: xmmintrin.h: No such file or directory\n"
    assert diagnose(START + probe + FINISH)["status"] == "ok"
    assert diagnose(START + probe + "-- Configuring done\n" + ERROR + "\n" + STOP)["text"] == ERROR
    assert diagnose(START + probe + "cc -c a.c\n" * 100 + ERROR + "\n" + STOP)["text"] == ERROR
    expected = "".join(f"t{n}.c:1:1: error: expected failure {n}\n" for n in range(20_000))
    assert diagnose(START + expected + "cc -c a.c\n" * 100 + ERROR + "\n" + STOP)["text"] == ERROR


def test_a_long_error_message_does_not_hide_its_first_line():
    notes = "vector:90:3: note: in instantiation of this template\n" * 30_000
    assert diagnose(f"{START}{ERROR}\n{notes}{STOP}")["text"] == ERROR


def test_an_unknown_failure_says_so_and_shows_the_likeliest_lines():
    found = diagnose(f"{START}frobnicate: cannot align the widget\ncleaning up\n{STOP}")
    assert (found["status"], found["cause"], found["line"]) == ("failed", "unknown", 3)
    assert "cleaning up" in [line["text"] for line in found["context"]]


@pytest.mark.parametrize("stage, cause", [
    ("prepare", "recipe-error"), ("build", "script-error"), ("check", "test-failure"), ("package", "recipe-error")])
def test_a_plain_command_that_fails_gets_the_cause_of_its_stage(stage, cause):
    message = "mkdir: cannot create directory 'out': File exists"
    found = diagnose(f"error: harmless\n==> Starting {stage}()...\n{message}\n==> ERROR: A failure occurred in {stage}().\n")
    assert (found["cause"], found["text"]) == (cause, message)


def test_a_failed_check_of_dependencies_outlasts_the_next_check():
    found = diagnose("==> Checking runtime dependencies...\nerror: target not found: libring\n==> ERROR: 'pacman' failed.\n"
                     f"==> Checking buildtime dependencies...\n{NOISE}==> ERROR: Could not resolve all dependencies.\n")
    assert (found["cause"], found["line"]) == ("missing-dependency", 2) and "libring" in found["hint"]


def test_failing_tests_are_named_and_told_from_those_that_time_out():
    log = ("1/3 Test #1: add ....***Failed    0.1 sec\n2/3 Test #2: slow ...***Timeout  30.0 sec\n3/3 Test #3: ok ....   Passed    0.1 sec\n"
           "The following tests FAILED:\n\t  1 - add (Failed)\n\t  2 - slow (Timeout)\nErrors while running CTest\n")
    assert diagnose(log)["tests"] == [{"name": "add", "status": "failed"}, {"name": "slow", "status": "timeout"}]
    assert re.search(r"tests +add\n +slow \(timed out\)\n", pkgferry("diagnose", "-", input=log).stdout)


@pytest.mark.parametrize("path, text, tests, cause", [
    ("b/Testing/Temporary/LastTestsFailed.log", "2:round\n", {"round": "failed"}, "test-failure"),
    (".pytest_cache/v/cache/lastfailed", '{\n  "t.py::test_a": true\n}', {"t.py::test_a": "failed"}, "test-failure"),
    ("b/meson-logs/testlog.json", "".join(json.dumps({"name": name, "stdout": '"result": "FAIL"', "result": result}) + "\n"
                                          for name, result in [("a", "OK"), ("b", "FAIL"), ("c", "TIMEOUT")]),
     {"b": "failed", "c": "timeout"}, "test-failure"),
    ("tests/test-suite.log", "# FAIL:  1\n\nFAIL: ring\n==========\n\nr.c:4:E:c:wrap:0: Test timeout expired\n",
     {"ring": "timeout"}, "test-timeout"),
    ("tests/test-suite.log", "FAIL: a\n=======\n\nwrong\n\nFAIL: b\n=======\n\nTest timeout expired\n",
     {"a": "failed", "b": "timeout"}, "test-failure"),
])
def test_failing_tests_are_read_from_the_runners_log(tmp_path, path, text, tests, cause):
    (tmp_path / path).parent.mkdir(parents=True)
    (tmp_path / path).write_text(text)
    found = diagnose("==> Starting check()...\n==> ERROR: A failure occurred in check().\n", "--tree", tmp_path)
    assert ({test["name"]: test["status"] for test in found["tests"]}, found["cause"]) == (tests, cause)


@pytest.mark.parametrize("log, right, wrong", [
    ("error: option 'cf-protection=return' cannot be specified on this target\n1 error generated when compiling for gfx90a.",
     "GPU passes", "x86"),
    ("clang: error: invalid offload arch combinations: 'gfx90a' and 'gfx90a:xnack+'", "gfx90a both with and without", "know"),
    ("a ... FAILED (the public key 0123456789ABCDEF is not trusted)", "validpgpkeys does not list", "keys/pgp"),
    ("==> ERROR: One or more PGP signatures could not be verified!", "could not be verified", "at hand"),
    ("==> ERROR: a.patch was not found in the build directory and is not a URL.", "a.patch", "source=()"),
    ("curl: (22) The requested URL returned error: 429", "later", "no longer"),
    ("curl: (6) Could not resolve host: example.org\n==> ERROR: Failure while downloading https://example.org/a", "to fetch a source", "source=()"),
    ("a.c:1:1: error: invalid parameter for ‘__builtin_vec_sel’", "__builtin_vec_sel belongs", "\ufffd"),
    ("fatal: repository '/srv/git/ring' not found", "damaged", "no longer"),
    ("error: failed retrieving file 'local.db' from disk : Couldn't open file /repo/local.db", "damaged", "no longer"),
    ("gen: error while loading shared libraries: cannot allocate memory in static TLS block\n" + STOP, "", "cannot"),
    ('Failed to find required Qt component "Svg".', "component Svg of Qt", "find Qt"),
])
def test_a_hint_fits_its_message(log, right, wrong):
    hint = diagnose(log + "\n")["hint"]
    assert right in hint and wrong not in hint


@pytest.mark.parametrize("word, hint", [
    ("'zlib',", "Install zlib. Ask zlib for help. See zlib notes."),
    ("", "Ask us for help. See notes."), ("cannot", "Ask us for help. See notes."), ("''", "Ask us for help. See notes.")])
def test_a_hint_shows_no_empty_or_wrong_capture(rules_folder, word, hint):
    (rules_folder / "own.rules").write_text(
        "[error x]\nMatch=lacking:(?<it>\\S*)\nHint=Install {it}. Ask {it|us} for help. See {it|} notes.\n")
    assert diagnose(f"lacking:{word}\n")["hint"] == hint


@pytest.mark.parametrize("log", ["", START + NOISE, START + "[100%] Built target x\n"])
def test_a_log_without_an_end_is_unknown(log):
    assert diagnose(log)["status"] == "unknown"


def test_errors_with_one_cause_are_counted_and_reported_once():
    places = ["a.cc:1", "a.cc:9", "b.cc:4", "b.cc:4", "c.cc:2"]
    log = START + "".join(f"{place}:5: error: 'fence' was not declared in this scope\n" for place in places)
    log += "make: *** [Makefile:3: a.o] Error 1\ncc: error: unrecognized command-line option '-mavx'\n"
    log += "".join(f"ld: x.o: undefined reference to `name{n}'\n" for n in range(60)) + STOP
    errors = diagnose(log)["errors"]
    assert [(error["cause"], error["count"]) for error in errors] == [
        ("compile-error", 5), ("x86-only-flag", 1), ("link-error", 60)]
    assert (errors[0]["places"], errors[0]["files"]) == (4, 3)
    assert "5 times, at 4 places in 3 files" in pkgferry("diagnose", "-", input=log).stdout


def test_the_failing_command_is_read_from_make_and_ninja():
    make = ("make[1]: Entering directory '/build/x/lib'\ncc -O2 -c -o q.o q.cc\ncc -c -o r.o r.c\n"
            f"{ERROR}\nmake[1]: *** [Makefile:7: q.o] Error 1\n")
    assert diagnose(make)["command"] == {
        "tool": "make", "target": "q.o", "makefile": "Makefile", "folder": "/build/x/lib", "text": "cc -O2 -c -o q.o q.cc"}
    ninja = f"ninja: Entering directory `build'\nFAILED: [code=1] q.o \nc++ -c q.cc\n{ERROR}\n"
    assert diagnose(ninja)["command"] == {"tool": "ninja", "target": "q.o", "folder": "build", "text": "c++ -c q.cc"}


def test_the_slowest_steps_come_from_time_stamps_even_over_midnight():
    log = "[23:59:00] configure\n[23:59:05] link\n[00:04:05] strip\n[00:04:05] ==> Finished making: x\n"
    assert warnings(diagnose(log), "slow-step") == ["300.0 s after: link", "5.0 s after: configure"]


def test_text_from_a_log_cannot_drive_the_terminal():
    shown = pkgferry("diagnose", "-", input=b"a.c:1:1: error: \033]0;title\a\x07\x9b\xc2\x9b%s%n boom\n", text=False).stdout
    assert b"%s%n boom" in shown and not re.search("[\x00-\x09\x0b-\x1f\x80-\x9f]", shown.decode())


def test_bad_input_is_refused_with_the_reason(tmp_path):
    (tmp_path / "wide.log").write_text(FAILED, encoding="utf-16")
    for arguments, reason in [([tmp_path / "none"], "No such file"), ([tmp_path], "is a folder"),
                              ([tmp_path / "wide.log"], "UTF-16"), (["--tree", tmp_path / "none", "-"], "not a folder")]:
        result = pkgferry("diagnose", *arguments, input="")
        assert result.returncode == 2 and reason in result.stderr


def test_users_add_rules_and_turn_others_off(rules_folder):
    shutil.copy(CHECKOUT / "tests/fixtures/formats/rules-1/site.rules", rules_folder)
    found = diagnose("firmware 1.2 detected\na.c:1:1: error: licence for ‘vcc’ has expired\n")
    assert (found["cause"], found["hint"]) == ("licence-expired", "Renew the licence for vcc.")
    assert warnings(found, "old-firmware") == ["firmware 1.2 is old"]
    assert diagnose("cp: No space left on device\n" + STOP)["cause"] == "unknown"


@pytest.mark.parametrize("text, message", [
    ("[error x]\nMatch=(unclosed\n", "own.rules:2: bad value"),
    ("[error x]\nMatch=a.*b\n", "four plain characters"),
    ("[error x]\nMatch=boom!\nRank=high\n", "own.rules:3"),
    ("[error x]\nHint=no pattern\n", "lacks Match"),
    ("[error x]\nMtach=boom!\n", "unknown key 'Mtach'"),
    ("[error x]\nMatch=boom!\nHint.rainy=Wait.\n", "facts among: native"),
    ("[rules]\nFormat=2\n", "Upgrade pkgferry"),
])
def test_a_bad_rule_is_refused_with_its_place(rules_folder, text, message):
    (rules_folder / "own.rules").write_text(text)
    result = pkgferry("diagnose", "-", input=FAILED)
    assert result.returncode == 2 and message in result.stderr


CHAIN = """\
/* store_fence() orders writes.
#if 0 */
#ifndef __NVCC__
#if defined(__PPC__) || \\
    defined(__aarch64__)
static inline void store_fence(void) { sync(); }
#elif __x86_64__
#define store_fence() _mm_sfence()
%s#endif
#endif
"""


@pytest.fixture
def tree(tmp_path):
    folder = tmp_path / "tree"
    (folder / "src").mkdir(parents=True)
    (folder / "src/q.cc").write_text("void f() {\n  store_fence();\n  if (x) store_fence();\n  return store_fence();\n}\n")
    return folder


def test_a_name_defined_only_for_other_architectures_is_unsupported_arch(tree):
    (tree / "build").mkdir()
    (tree / "build/CMakeCache.txt").touch()
    for folder in "build", "src":
        (tree / folder / "fence.h").write_text(CHAIN % "")
    found = diagnose(FAILED, "--tree", tree, "--arch", "riscv64")
    chain = found["if_chains"][0]
    assert found["cause"] == "unsupported-arch" and "src/fence.h:4-9" in found["hint"]
    assert (chain["definitions"], [branch["line"] for branch in chain["branches"]]) == ([6, 8], [4, 7])
    assert diagnose(FAILED, "--tree", tree, "--arch", "aarch64")["cause"] == "compile-error"


@pytest.mark.parametrize("branch", ["#else", "#elif defined(__riscv) && __riscv_xlen == 64", "#elif HAVE_FENCE"])
def test_a_name_that_this_architecture_can_have_stays_a_compile_error(tree, branch):
    (tree / "src/fence.h").write_text(CHAIN % f"{branch}\nvoid store_fence(void);\n")
    assert diagnose(f"cc -march=rv64gc -c q.cc\n{FAILED}", "--tree", tree)["cause"] == "compile-error"


def test_an_error_directive_after_other_architectures_is_unsupported_arch(tree):
    (tree / "src/fence.h").write_text(CHAIN % "#else\n#error sorry\n")
    found = diagnose("src/fence.h:10:2: error: #error sorry\n", "--tree", tree)
    assert found["cause"] == "unsupported-arch" and "src/fence.h:4-11" in found["hint"]


def test_no_link_is_followed_out_of_the_tree(tree, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/fence.h").write_text(CHAIN % "")
    (tree / "folder").symlink_to(tmp_path / "outside")
    (tree / "fence.h").symlink_to(tmp_path / "outside/fence.h")
    os.mkfifo(tree / "pipe.h")
    assert diagnose(FAILED, "--tree", tree)["cause"] == "compile-error"


def test_the_real_rccl_log(tmp_path):
    log = shared("data/pasted/rccl-riscv64.log").read_bytes()
    found = diagnose(log)
    assert found["text"].endswith("enqueue.cc:787:49: error: use of undeclared identifier 'wc_store_fence'")
    assert (found["stage"], len(found["errors"]), found["failed_gpu_passes"]) == ("build", 1, 12)
    assert set(found["gpu_targets"]) == {
        f"gfx{n}" for n in "803 900 906 908 90a 940 941 1030 1100 1101 1102".split()}
    assert "no one GPU target is to blame" in found["notes"][0]

    with tarfile.open(shared("sources/rccl_5.4.3.orig.tar.gz")) as sources:
        sources.extractall(tmp_path / "rccl")
    found = diagnose(log, "--tree", tmp_path / "rccl")
    assert found["cause"] == "unsupported-arch" and "src/include/gdrwrap.h:39-52" in found["hint"]


def test_the_real_therock_logs_succeeded_with_warnings():
    found = diagnose(shared("data/pasted/therock-hipdnn-configure.log").read_bytes())
    assert found["status"] == "ok"
    assert warnings(found, "tool-crashed") == ["clang-tidy crashed"]
    assert len(warnings(found, "version-mismatch")) == len(warnings(found, "deprecated-variable")) == 2
    assert warnings(found, "unused-variable")[0].endswith(": HIP_DNN_BUILD_PLUGINS ROCM_DIR THEROCK_STAGE_INSTALL_ROOT")

    found = diagnose(shared("data/pasted/therock-hipblaslt-configure.log").read_bytes())
    assert (found["status"], found["gpu_targets"]) == ("ok", ["gfx1200", "gfx1201"])
    assert warnings(found, "slow-step")[0].startswith("9.5 s after: -- Resolving super-project find_package(ROCmCMake")


def test_cause_and_key_line_are_right_for_nine_in_ten_real_logs():
    folder = shared("data/logs")
    with open(folder / "index.tsv", encoding="utf-8") as index:
        rows = list(csv.DictReader(index, delimiter="\t", quoting=csv.QUOTE_NONE))
    wrong = []
    for row in rows:
        found = diagnose((folder / row["file"]).read_bytes())
        if found["cause"] != row["cause"] or row["key_line"].strip() not in found["text"]:
            wrong.append(row["file"])
    assert len(wrong) <= len(rows) / 10, wrong
