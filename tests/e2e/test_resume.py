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
