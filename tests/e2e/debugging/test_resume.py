"""What a porter does after a failure: shell, --resume and --ccache."""

import os
import pty
import re
import select
import subprocess
import uuid

import pytest
from support.farms import pacman_lists
from support.machines import package_file, write_recipe

MAKEFILE = "app: a.o b.o c.o\n\t@echo LINK; $(CC) -o $@ $^\n%.o: %.c\n\t@echo COMPILE $<; $(CC) -c $<\n"
SOURCES = {
    "Makefile": MAKEFILE,
    "a.c": "int b(void), c(void);\nint main(void) { return b() + c(); }\n",
    "b.c": "int b(void) { return 1; }\n",
    "c.c": "int c(void) { return fence; }\n",
}
BODY = """source=(Makefile a.c b.c c.c)
sha256sums=(SKIP SKIP SKIP SKIP)
prepare() {
  mkdir -p app; cp -L Makefile *.c app
}
build() { make -j1 -C app; }
package() { install -D app/app "$pkgdir/usr/bin/app"; }
"""


@pytest.fixture(scope="module")
def failed(module_driver, lapras):
    recipe = write_recipe(module_driver.folder / "sample", BODY, files=SOURCES)
    (module_driver.folder / "ports").mkdir()
    result = module_driver.know(lapras).build(recipe, "-H", "lapras", "--ports", module_driver.folder / "ports")
    return recipe, result.expect(1).record["job"]


def steps(log):
    return re.findall(r"^(COMPILE \S+|LINK)$", log, re.M)


def test_resume_runs_only_what_a_fix_touches(module_driver, failed, tmp_path):
    _, job = failed
    repository = ("--local-repo", tmp_path / "repo")
    fixed = write_recipe(tmp_path / "r", BODY.replace("*.c app\n", "*.c app; sed -i s/fence/2/ app/c.c\n"), files=SOURCES)
    result = module_driver.collect("build", "--resume", job, fixed, *repository).expect()
    assert steps(result.log) == ["COMPILE c.c", "LINK"]
    assert "stays out of" in result.stderr and not list(tmp_path.glob("repo/*.pkg.*"))
    assert result.record["resumed_from"] == job

    # The same job again, now with a change to a file that was compiled already: no stale object.
    (fixed / "b.c").write_text("int b(void) { return 5; }\n")
    result = module_driver.collect("build", "--resume", job, fixed, *repository, "--add-resumed").expect()
    assert "sample 1-1" in pacman_lists(tmp_path / "repo")
    assert steps(result.log) == ["COMPILE b.c", "COMPILE c.c", "LINK"]
    program = tmp_path / "app"
    program.write_bytes(package_file(result.packages[0], "usr/bin/app"))
    program.chmod(0o755)
    assert subprocess.run([program], check=False).returncode == 7

    for command in (["build", "--resume"], ["shell"]):
        refused = module_driver.run(*command, result.record["job"])
        assert refused.returncode == 2 and "succeeded" in refused.stderr


def test_resume_refuses_another_recipe(module_driver, failed, tmp_path):
    result = module_driver.collect("build", "--resume", failed[1], write_recipe(tmp_path / "r", name="other"))
    assert "this recipe is other" in result.expect(2).record["error"]["message"]


def test_shell_runs_commands_in_the_kept_tree(module_driver, failed):
    run = module_driver.run("shell", failed[1], "--", "sh", "-c", 'pwd; ls app/*.o; id -un; echo "$CFLAGS" "$1"; exit 9', "sh", "a 'b' $c")
    assert run.returncode == 9, run.stderr
    assert run.stdout.startswith("/build/sample/src\napp/a.o\napp/b.o\nbuilduser\n")
    assert "-O2" in run.stdout and run.stdout.endswith("a 'b' $c\n")


def test_shell_has_tools_that_the_job_does_not_keep(module_driver, failed):
    def shell(script, *options):
        return module_driver.run("shell", failed[1], *options, "--", "bash", "-ec", script)

    traced = shell("strace -e trace=execve /bin/true", "--with", "which,strace", "--with", "make")
    assert traced.returncode == 0 and 'execve("/bin/true"' in traced.stderr, traced.stderr
    plain = shell("$EDITOR --version; $PAGER --version; ! type strace")
    assert plain.returncode == 0 and "GNU nano" in plain.stdout and "\nless " in plain.stdout, plain.stderr
    absent = shell("echo started", "--with", "absent-thing")
    assert absent.returncode != 0 and "absent-thing" in absent.stderr and not absent.stdout

    resumed = module_driver.collect("build", "--resume", failed[1]).expect(1)
    assert steps(resumed.log) == ["COMPILE c.c"]
    assert not {"nano", "less", "strace"} & {package["name"] for package in resumed.record["installed"]}


def read_until(terminal, text):
    seen = b""
    while text not in seen:
        assert select.select([terminal], [], [], 300)[0], seen
        seen += os.read(terminal, 4096)
    return seen


def test_shell_is_interactive_over_ssh(module_driver, failed):
    terminal, inner = pty.openpty()
    with module_driver.start("shell", failed[1], stdin=inner, stdout=inner, stderr=inner, env={"TERM": "xterm"}) as shell:
        seen = read_until(terminal, b"src$ ")
        os.write(terminal, b"sh -c 'echo $((6 * 7)); exec sleep 1000'\n")
        seen += read_until(terminal, b"42")
        os.write(terminal, b"\x03")
        seen += read_until(terminal, b"src$ ")
        os.write(terminal, b"exit 4\n")
        assert shell.wait(300) == 4
    assert b"no job control" not in seen


def test_ccache_survives_a_rewritten_header(driver, tmp_path):
    body = """source=(a.c); sha256sums=(SKIP)
build() { echo '#define N 1' > config.h; gcc -I. -c a.c; /usr/bin/env cc -I. -O1 -c a.c -o b.o; }"""
    name = f"cached-{uuid.uuid4().hex[:8]}"
    recipe = write_recipe(tmp_path / "r", body, name=name, files={"a.c": '#include "config.h"\nint n = N;\n'})
    assert driver.build(recipe, "--ccache").expect().record["ccache"] == {"hits": 0, "misses": 2}
    assert driver.build(recipe, "--ccache").expect().record["ccache"] == {"hits": 2, "misses": 0}


def result_of(result):
    return package_file(result.expect().packages[0], "result").decode().strip()


def test_ccache_serves_only_the_roots_own_compilers(driver, tmp_path):
    """Each way brings in a part of the compiler, which changes between the builds."""
    ways = [
        'ccache "$srcdir/own/gcc"',
        'PATH=/tmp/.ccache:$srcdir/own:$PATH gcc',
        'PATH=$PATH:$srcdir/own ccache /tmp/.ccache/gcc -B "$srcdir/own/"',
        "gcc -Bown/",
        "gcc @options",
        "COMPILER_PATH=$srcdir/own gcc",
        "ccache /opt/bound/gcc",
    ]
    body = f"""source=(a.c); sha256sums=(SKIP)
build() {{
  cp -r /opt/bound own; echo -B own/ >options; gcc -O1 -c a.c
  {"; ".join(f"{way} -c a.c -o {number}.o" for number, way in enumerate(ways))}
}}
package() {{ grep -aho 'compiler-.' [0-9].o >"$pkgdir/result"; }}"""
    recipe = write_recipe(tmp_path / "r", body, name=f"cached-{uuid.uuid4().hex[:8]}", files={"a.c": 'char name[] = "compiler-0";\n'})
    bound = tmp_path / "bound"
    bound.mkdir()
    for version in (1, 2):
        (bound / "gcc").write_text('#!/bin/sh\nexec /usr/bin/gcc -B/opt/bound/ "$@"\n')
        (bound / "as").write_text(f'#!/bin/bash\nsed -i s/compiler-0/compiler-{version}/ "${{@: -1}}"; exec /usr/bin/as "$@"\n')
        for tool in bound.iterdir():
            tool.chmod(0o755)
        result = driver.build(recipe, "--ccache", "-D", f"{bound}:/opt/bound")
        assert result_of(result).split() == [f"compiler-{version}"] * len(ways)
        assert result.record["ccache"] == {"hits": version - 1, "misses": 2 - version}


def test_ccache_joins_a_resumed_build_and_a_replay(driver, tmp_path):
    body = "source=(a.c); sha256sums=(SKIP)\nbuild() { gcc -c a.c; false; }"
    sample = {"name": f"cached-{uuid.uuid4().hex[:8]}", "files": {"a.c": "int a;\n"}}
    job = driver.build(write_recipe(tmp_path / "r", body, **sample)).expect(1).record["job"]
    recipe = write_recipe(tmp_path / "r", body.replace("false; ", ""), **sample)
    assert driver.collect("build", "--resume", job, "--ccache").expect().record["ccache"] == {"hits": 0, "misses": 1}
    replayed = driver.collect("replay", driver.build(recipe).expect().record_path, "--ccache").expect()
    assert sum(replayed.record["ccache"].values()) == 1 and '"outcome": "identical"' in replayed.stdout


def test_resume_drops_what_is_no_longer_prepared(driver, tmp_path):
    def recipe(prepare, end):
        makefile = "app: $(patsubst %.c,%.o,$(wildcard *.c))\n\t$(CC) -o $@ *.o\n"
        files = {"Makefile": makefile, "main.c": "int main(void) {}\n", "extra.c": "int extra_symbol;\n"}
        body = f"""source=({" ".join(files)}); sha256sums=(SKIP SKIP SKIP)
prepare() {{ mkdir app; cp -L Makefile *.c app; {prepare}; }}
build() {{ make -C app; touch built; {end}; }}
package() {{ {{ ls -d built old 2>&1 | grep -v ^ls: || :; grep -ao extra_symbol app/app || :; }} >"$pkgdir/result"; }}"""
        return write_recipe(tmp_path / "r", body, files=files)

    job = driver.build(recipe("mkdir old; touch old/file", "false")).expect(1).record["job"]
    # What was prepared is remembered through a resumed build that fails early, and one that fails late.
    for prepare in ("false", "mkdir old"):
        recipe(prepare, "false")
        job = driver.collect("build", "--resume", job).expect(1).record["job"]
    recipe("rm app/extra.c", ":")
    assert result_of(driver.collect("build", "--resume", job)) == "built"

    job = driver.build(recipe("mkdir old; false", ":")).expect(1).record["job"]
    recipe("rm app/extra.c", ":")
    assert result_of(driver.collect("build", "--resume", job)) == "built"


FLAGGED = """_value=1
_helper() { echo "$_value"; }
prepare() { export FROM_PREPARE=1; }
build() { _helper; }
package() { false; }"""


@pytest.fixture(scope="module")
def flagged(module_driver):
    return module_driver.build(write_recipe(module_driver.folder / "flagged", FLAGGED)).expect(1).record["job"]


@pytest.mark.parametrize(
    "old, new, named",
    [
        ("false", ":", None),
        ("_helper; }", "CFLAGS+=' -DV'; _helper; }", "build()"),
        ("echo", "echo -n", "_helper()"),
        ("_value=1", "_value=2; CXXFLAGS+=' -DV'", "CXXFLAGS, _value"),
        ("PREPARE=1", "PREPARE=2", "FROM_PREPARE"),
    ],
)
def test_resume_says_what_has_changed_in_the_build(module_driver, flagged, tmp_path, old, new, named):
    fixed = write_recipe(tmp_path / "r", FLAGGED.replace(old, new).replace("false", ":"))
    log = module_driver.collect("build", "--resume", flagged, fixed).expect().log
    assert re.findall(r"WARNING: The flags or commands of the build have changed: (.*)", log) == ([named] if named else [])


def test_resume_installs_a_new_dependency(module_driver, flagged, tmp_path):
    for depends, status, words in (("absent-thing", 1, "nothing provides"), ("'make<1'", 2, "another version")):
        recipe = write_recipe(tmp_path / "r", f"makedepends=({depends})")
        assert words in module_driver.collect("build", "--resume", flagged, recipe).expect(status).record["error"]["message"]
    recipe = write_recipe(tmp_path / "r", 'makedepends=(ccache)\npackage() { ccache --version >"$pkgdir/result"; }')
    result = module_driver.collect("build", "--resume", flagged, recipe)
    assert result_of(result).startswith("ccache version") and "ccache" in [package["name"] for package in result.record["installed"]]


def test_a_new_dependency_of_a_resumed_build_is_the_porters_own(driver, tmp_path):
    repository = ("--local-repo", tmp_path / "repo")
    own = write_recipe(tmp_path / "own", 'package() { echo mine >"$pkgdir/own"; }', name="jq")
    driver.build(own, *repository).expect()
    job = driver.build(write_recipe(tmp_path / "r", "build() { false; }"), *repository).expect(1).record["job"]
    write_recipe(tmp_path / "r", 'makedepends=(jq)\npackage() { cp /own "$pkgdir/result"; }')
    assert "Give --local-repo" in driver.collect("build", "--resume", job).expect(2).record["error"]["message"]
    assert result_of(driver.collect("build", "--resume", job, *repository)) == "mine"


def test_variables_of_prepare_outlast_the_closing_of_the_network(driver, tmp_path):
    body = """_gone=1
prepare() { export CFLAGS="-DA 'b'"; _list=(x $'y\\nz'); unset _gone; }
build() { echo "$(printenv CFLAGS) ${_list[1]} ${_gone-none}" >result; }
package() { cp result "$pkgdir"; printenv CFLAGS >>"$pkgdir/result"; }"""
    recipe = write_recipe(tmp_path / "r", body)
    whole, halves = (result_of(driver.build(recipe, "--network", network)) for network in ("off", "prepare"))
    assert whole == halves and whole.startswith("-DA 'b'") and "y\nz none" in whole
