"""What a host that lies, or is of another version, can do to the driver. The agent here is a mock."""

import hashlib
import json
import re
import shlex

import pytest
from support import CHECKOUT
from support.machines import write_recipe

JOB = "20260101-120000-abcdef"
LOG, PACKAGE = "a line\n", "the package"
NAME = "sample-1-1-any.pkg.tar.zst"
# Sets the title and the clipboard, asks for an answer, clears the screen and moves the cursor, also as C1.
ESCAPES = "\033]0;title\a\033]52;c;YQ==\a\033[6n\033[2J\033[5A\033c\033P+q544e\033\\\x9b2J\b\r"


def file(name, text):
    return {"name": name, "sha256": hashlib.sha256(text.encode("latin-1")).hexdigest(), "size": len(text)}


def record(log_text=LOG, name="sample", **fields):
    log = file(f"{name}-{JOB}.log", log_text)
    good = {"format": 1, "job": JOB, "name": name, "status": "ok", "installed": [], "log": log}
    return {**good, "artifacts": [file(NAME, PACKAGE)], **fields}


def script(log_text=LOG, **fields):
    return {"follow": [log_text, {"reply": record(log_text, **fields)}], "fetch": [PACKAGE, {"reply": True}]}


@pytest.fixture
def ask(driver, tmp_path):
    """Runs a command against the mock, in a folder of the user's whose own file must not change."""
    home = tmp_path / "home"
    (home / "out").mkdir(parents=True)
    (home / "out/PKGBUILD").write_text("the user's")

    def run(said, *command):
        (tmp_path / "script").write_text(json.dumps(said))
        agent = shlex.join([str(CHECKOUT / "tests/support/mock_agent.py"), str(tmp_path / "script")])
        result = driver.run(*(command or ("attach", JOB, "-o", "out")), "--agent-path", agent, cwd=home)
        assert (home / "out/PKGBUILD").read_text() == "the user's"
        result.files = {str(path.relative_to(home)) for path in home.rglob("*")} - {"out", "out/PKGBUILD"}
        return result

    return run


def test_honest_mock_is_believed(ask):
    result = ask(script())
    assert result.returncode == 0, result.stderr
    assert result.files == {f"out/{NAME}", f"out/sample-{JOB}.log", f"out/sample-{JOB}.ferry.json"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"fetch": ["the pAckage", {"reply": True}]}, "does not match its SHA-256"),
        ({"fetch": ["the", {"reply": True}]}, "does not match its SHA-256"),
        ({"fetch": [PACKAGE + " and more"]}, "sent more of"),
        ({"follow": ["a lime\n", {"reply": record()}]}, "log from this machine does not match"),
        ({"follow": [LOG, {"event": "checkpoint", "offset": len(LOG), "sha256": "0" * 64}]}, "does not match"),
        ({"follow": [LOG, {"reply": record(status="running")}]}, "unfinished job"),
        ({"follow": [LOG, {"reply": record(format=2)}]}, "Upgrade pkgferry"),
        ({"follow": [LOG, {"reply": [1]}]}, "the record is damaged"),
        ({"follow": [{"raw": "J\xff\xff\xff\xff"}]}, "4294967295 bytes; the limit is 16777216"),
        ({"follow": [{"raw": "D\x00\x04\x00\x01"}]}, "262145 bytes; the limit is 262144"),
        ({"follow": [{"raw": "J\x00\x01\x00\x00" + "[" * 65536}]}, "damaged message"),
        ({"follow": [{"raw": "You have new mail.\n"}]}, "no frame"),
    ],
)
def test_wrong_hashes_and_frames_give_no_package(ask, change, message):
    result = ask({**script(), **change})
    assert result.returncode == 3 and message in result.stderr
    assert not [name for name in result.files if name.endswith((".zst", ".json"))]


@pytest.mark.parametrize(
    "fields",
    [
        *({"artifacts": [file(name, PACKAGE)]} for name in (f"../{NAME}", f"a/{NAME}", f"-{NAME}", f"a\n{NAME}")),
        *({"artifacts": [file(name, PACKAGE)]} for name in ("PKGBUILD", ".bashrc", "..", "")),
        *({"attachments": [file(name, PACKAGE)]} for name in ("PKGBUILD", f"sample-{JOB}./../../escaped")),
        *({"name": name} for name in ("../sample", ".sample", "--sample", "x" * 230)),
        {"log": file("PKGBUILD", LOG)},
        {"artifacts": [{**file(NAME, PACKAGE), "sha256": "../" * 21 + "x"}]},
        {"artifacts": [{**file(NAME, PACKAGE), "size": -1}]},
    ],
)
def test_names_that_are_no_results_are_refused(ask, fields):
    result = ask(script(**fields))
    assert result.returncode == 3 and "the record is damaged" in result.stderr
    assert not result.files


@pytest.mark.parametrize("name", ["notes.log", f"sample-{JOB}.log", "other-1-1-x86_64-build.log"])
def test_step_logs_replace_no_other_log(ask, tmp_path, name):
    output = tmp_path / "home/out"
    if JOB not in name:
        (output / name).write_text(LOG)
    said = {**script(artifacts=[], step_logs=[file(name, "forged")]), "fetch": ["forged", {"reply": True}]}
    assert ask(said).returncode == 0
    assert (output / name).read_text() == LOG and (output / f"sample-{JOB}" / name).read_text() == "forged"


def test_host_does_not_choose_where_later_commands_go(ask):
    result = ask(script(job=f"{JOB}@elsewhere"), "attach", JOB, "-o", "out", "--json")
    assert json.loads(result.stdout)["jobs"][0]["job"] == JOB


def test_host_gets_no_file_but_the_jobs(ask, driver, tmp_path):
    private = write_recipe(tmp_path / "private", files={"secret": "for another host"})
    ask({}, "build", private)
    wanted = file("secret", "for another host")["sha256"]
    assert list(driver.cache.glob(f"pkgferry/store/*/{wanted}"))
    result = ask({"missing": [{"reply": [{"sha256": wanted}]}]}, "build", write_recipe(tmp_path / "r"))
    assert result.returncode == 3 and "not part of the job" in result.stderr
    assert "put" not in (tmp_path / "script.calls").read_text()


def test_only_colours_reach_the_terminal(ask):
    text = f"before{ESCAPES}after"
    failed = script(
        f"\033[1;31mred\033[0m {text}\n",
        status="failed",
        stage=text,
        stages=[{"name": text, "seconds": 1}],
        error={"message": f"{text}\n{text}", "cause": text},
        diagnosis={"status": "failed", "cause": text, "text": text, "hint": text, "stage": text},
        request={"profile": {"name": text}},
    )
    summary = "\t".join(["failed", "build", JOB.split("@")[0], "name", "", *4 * [re.sub("[\t\n]", "", text)], "\n"])
    failed["jobs"] = [summary, {"event": "record", "record": failed["follow"][1]["reply"]}, {"reply": True}]
    results = [
        ask(failed),
        ask(failed, "log", JOB),
        ask(failed, "jobs"),
        ask(failed, "jobs", "--json"),
        ask({"follow": [{"error": {"message": text}}]}),
        ask({"hello": {"protocol": 0, "version": "before\033[2Jafter"}}),
    ]
    assert "\033[1;31mred\033[0m" in results[0].stdout
    for result in results:
        shown = result.stdout + result.stderr
        assert "before" in shown and "after" in shown
        assert not re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", re.sub(r"\033\[[0-9;]*m", "", shown))


@pytest.mark.parametrize(
    ("hello", "status", "message"),
    [
        ({"protocol": 0, "version": "0.0.1"}, 3, "is version 0.0.1 with protocol 0"),
        ({"protocol": 7, "version": "9.0"}, 3, "Upgrade the one on this machine"),
        ({"protocol": 2, "version": "9.0", "news": []}, 0, "Built sample"),
    ],
)
def test_versions_differ(ask, hello, status, message):
    said = script(later_field=1)
    said["follow"].insert(0, {"event": "of a later version"})
    result = ask({**said, "hello": hello})
    assert result.returncode == status and message in result.stderr
