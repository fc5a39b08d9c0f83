"""port refresh keeps all that was there or changes nothing, and patches by git work everywhere."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support.machines import NATIVE, package_file, write_recipe

PATCH = f"{NATIVE.split('-')[1]}.patch"
LINES = "".join(f"_line{number}=x\n" for number in range(20))
FILES = {"old name": LINES, "gone": "gone\n", "tool": "tool\n", "empty": "", "data.bin": b"\0\1"}


def shell(folder, script):
    identity = {f"GIT_{role}_{key}": "a@b" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}
    run = subprocess.run(["bash", "-ec", script], cwd=folder, env={**os.environ, **identity}, capture_output=True, check=True)
    return run.stdout.decode()


def snapshot(folder):
    return {
        str(path.relative_to(folder)): os.readlink(path) if path.is_symlink() else (path.read_bytes(), os.access(path, os.X_OK))
        for path in folder.rglob("*")
        if path.is_symlink() or path.is_file()
    }


class Porter:
    def __init__(self, driver, top):
        self.driver, self.top = driver, top
        self.recipe = write_recipe(top / "sample", LINES + 'package() { cp -r "$startdir" "$pkgdir/s"; }', files=FILES)
        self.port = top / "ports/sample"
        self.port.mkdir(parents=True)
        self.patch = self.port / PATCH

    def run(self, command, *options, editor="true"):
        arguments = ("port", command, "-p", NATIVE, "--ports", self.port.parent, *options, self.recipe)
        return self.driver.run(*arguments, env={"EDITOR": editor, "VISUAL": ""})

    def verdict(self):
        return json.loads(self.run("check", "--json").stdout)["ports"][0]["status"]

    def edit(self, script="true"):
        run = self.run("edit")
        assert run.returncode == 0, run.stderr
        shell(run.stdout.strip(), script)
        return Path(run.stdout.strip())

    def refresh(self):
        run = self.run("refresh")
        assert run.returncode == 0, run.stderr

    def refuses(self):
        before = snapshot(self.port)
        run = self.run("refresh")
        assert run.returncode == 1 and snapshot(self.port) == before, run.stderr
        return run.stderr

    def commit(self, script, command="git diff HEAD~", below="."):
        """Writes the port's patch with git."""
        clone = self.top / "clone"
        shutil.rmtree(clone, ignore_errors=True)
        shutil.copytree(self.recipe, clone / below)
        shell(clone, "git init -q; git add -A; git commit -qm one")
        commit = "git add -A; git commit -qm 'Port it' -m 'Because of the fence.'"
        self.patch.write_text(shell(clone / below, f"{script}; {commit}; {command}"))
        return {path: file for path, file in snapshot(clone / below).items() if not path.startswith(".git/")}

    def move_recipe(self):
        shell(self.recipe, "sed -i '1i # Maintainer: someone' PKGBUILD")


@pytest.fixture
def porter(driver, tmp_path):
    return Porter(driver, tmp_path)


CHANGES = """sed -i s/line10=x/line10=riscv/ PKGBUILD; mv 'old name' 'new name'; echo more >> 'new name'; rm gone
chmod +x tool; mkdir sub; echo made > sub/made; chmod +x sub/made; ln -s tool link"""


@pytest.mark.parametrize(
    "command, below",
    [
        ("git diff HEAD~", "."),
        ("git diff --no-prefix HEAD~", "."),
        ("git format-patch -1 --stdout", "."),
        ("git diff HEAD~", "extra/sample"),
    ],
)
def test_a_patch_by_git_works_in_check_refresh_and_builds(porter, command, below):
    wanted = porter.commit(CHANGES, command, below)
    before = porter.patch.read_text()
    assert porter.verdict() == "applies" and snapshot(porter.edit()) == wanted
    porter.refresh()
    assert porter.patch.read_text() == before

    porter.move_recipe()
    wanted["PKGBUILD"] = (b"# Maintainer: someone\n" + wanted["PKGBUILD"][0], False)
    porter.refresh()
    after = porter.patch.read_text()
    assert after != before and "rename from" in after and os.listdir(porter.port) == [PATCH]
    assert after.split("diff --git")[0] == before.split("diff --git")[0]
    assert snapshot(porter.edit()) == wanted

    porter.patch.write_text(before)
    package = porter.driver.build(porter.recipe, "--ports", porter.port.parent).expect().packages[0]
    assert package_file(package, "s/sub/made") == b"made\n" and package_file(package, "s/new name").endswith(b"more\n")


def test_a_diff_by_git_may_follow_a_plain_one_and_have_spaces_in_names(porter):
    wanted = porter.commit("mv 'old name' 'new name'; echo made > made; touch 'also empty'")
    porter.patch.write_text("--- tool\n+++ tool\n@@ -1 +1 @@\n-tool\n+new\n" + porter.patch.read_text())
    assert snapshot(porter.edit()) == {**wanted, "tool": (b"new\n", False)}
    package = porter.driver.build(porter.recipe, "--ports", porter.port.parent).expect().packages[0]
    assert package_file(package, "s/made") == b"made\n" and package_file(package, "s/new name") == LINES.encode()


def test_a_removal_without_context_is_not_dropped_as_upstream(porter):
    porter.commit("sed -i /line10=x/d PKGBUILD", "git diff -U0 HEAD~")
    shell(porter.recipe, "sed -i s/line10=x/line10=y/ PKGBUILD")
    porter.refuses()


def test_every_kind_of_edit_reaches_the_port(porter):
    script = CHANGES + "; rm empty; echo x > data.bin; touch blank notes.orig expected-build.log; echo x > PKGBUILD~"
    wanted = snapshot(porter.edit(script))
    del wanted["PKGBUILD~"]
    porter.refresh()
    assert {"notes.orig", "expected-build.log", "data.bin"} < set(os.listdir(porter.port))
    del wanted["expected-build.log"]  # The recipe does not name it.
    assert snapshot(porter.edit()) == wanted


@pytest.mark.parametrize("form", ["-u", "-c"])
def test_messages_stay(porter, form):
    script = f"""echo 'Why: a fence'; sed s/line10=x/line10=y/ PKGBUILD | diff {form} --label PKGBUILD --label PKGBUILD PKGBUILD - || :
    echo 'About the tool'; echo new | diff {form} --label tool --label tool tool - || :; echo 'Last words'"""
    porter.patch.write_text(shell(porter.recipe, script))
    porter.edit("sed -i s/line1=x/line1=z/ PKGBUILD")
    porter.refresh()
    lines = [line for line in porter.patch.read_text().splitlines() if line[0] not in " -@"]
    assert lines == ["Why: a fence", "+++ PKGBUILD", "+_line1=z", "+_line10=y", "About the tool", "+++ tool", "+new", "Last words"]


@pytest.mark.parametrize(
    "damage",
    [
        "printf -- '--- a/x\\n+++ b/x\\n@@ -1 +1 @@\\n-old\\n+new\\n' >> $0",
        "sed -i 's/^+_line10.*/&\\n+extra/' $0",
        "echo +extra >> $0",
        "echo 'not a patch' > $0",
        "printf 'Index: PKGBUILD\\n1a\\nline\\n.\\n' > $0",
        "printf 'diff --git a/data.bin b/data.bin\\nindex 1..2 100644\\nBinary files a/data.bin and b/data.bin differ\\n' >> $0",
    ],
)
def test_a_patch_that_is_not_understood_whole_is_left_alone(porter, damage):
    porter.commit("sed -i s/line10=x/line10=riscv/ PKGBUILD")
    shell(porter.port, damage.replace("$0", PATCH))
    porter.move_recipe()
    porter.refuses()
    assert not list((porter.driver.state / "pkgferry/drafts").glob("*"))
    draft = porter.edit("echo x > tool")
    assert (draft / f"{PATCH}.rej").read_text() == porter.patch.read_text() and ".rej" in porter.refuses()


def test_a_mode_that_upstream_lacks_keeps_the_patch(porter):
    porter.commit("echo new > tool; chmod +x tool")
    (porter.recipe / "tool").write_text("new\n")
    assert porter.verdict() == "fails"
    porter.refuses()
    (porter.recipe / "tool").chmod(0o755)
    assert porter.verdict() == "upstream"


def test_an_old_draft_never_overwrites_a_newer_port(porter):
    porter.edit()
    porter.commit("echo newer > tool")
    porter.refresh()
    assert "+newer" in porter.patch.read_text()

    draft = porter.edit("echo mine > fix.patch")
    (porter.port / "fix.patch").write_text("theirs\n")
    assert "fix.patch has changed" in porter.refuses()
    (porter.port / "fix.patch").rename(porter.port / "other.patch")
    porter.commit("echo newest > tool")
    assert f"{PATCH} has changed" in porter.refuses() and (draft / "fix.patch").exists()


def test_a_ports_own_file_stays_as_other_architectures_see_it(porter):
    (porter.port / "shared").write_text("all\n")
    porter.patch.write_text("--- shared\n+++ shared\n@@ -1 +1 @@\n-all\n+one\n")
    porter.edit("echo two >> shared; git init -q")
    assert ".git/" in porter.refuses()
    porter.edit("rm -r .git")
    porter.refresh()
    assert (porter.port / "shared").read_text() == "all\n" and "+one\n+two\n" in porter.patch.read_text()
