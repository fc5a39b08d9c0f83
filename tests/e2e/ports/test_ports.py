"""port check, edit, refresh and save."""

import json
import random
import subprocess
import tarfile
from pathlib import Path

import pytest
from support.machines import NATIVE, package_file, write_recipe

RECIPE = "".join(f"line{number}=x\n" for number in range(20))
PROFILE = ("-p", "debian-riscv64")


def diff(folder, old, new, context=3):
    (folder / "old").write_text(old)
    (folder / "new").write_text(new)
    command = ["diff", f"-U{context}", "--label", "PKGBUILD", "--label", "PKGBUILD", "old", "new"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False).stdout


def write_pair(top, name, recipe, patch, patch_name="riscv64.patch"):
    for folder, file, text in (("recipes", "PKGBUILD", recipe), ("ports", patch_name, patch)):
        (top / folder / name).mkdir(parents=True, exist_ok=True)
        (top / folder / name / file).write_bytes(text.encode())


def check(driver, top, *options):
    run = driver.run("port", "check", "--json", "--ports", top / "ports", *(options or PROFILE), top / "recipes")
    return run.returncode, {port["pkgbase"]: port["status"] for port in json.loads(run.stdout)["ports"]}


def port(driver, command, top, name, *options, **settings):
    return driver.run("port", command, "--ports", top / "ports", *(options or PROFILE), top / "recipes" / name, **settings)


def gnu_patch(folder, text, patch, strip=0):
    (folder / "PKGBUILD").write_text(text)
    command = ["patch", "--forward", "--batch", "--no-backup-if-mismatch", "--reject-file=-", f"-p{strip}"]
    run = subprocess.run(command, input=patch, cwd=folder, capture_output=True, text=True, check=False)
    return run, (folder / "PKGBUILD").read_text()


@pytest.fixture
def tree(tmp_path):
    ported = RECIPE.replace("line10=x", "line10=riscv")
    patch = diff(tmp_path, RECIPE, ported)
    write_pair(tmp_path, "clean", RECIPE, patch)
    write_pair(tmp_path, "moved", "new=1\n" * 5 + RECIPE, patch)
    write_pair(tmp_path, "saved-on-windows", RECIPE, patch.replace("\n", "\r\n"))
    write_pair(tmp_path, "fuzzy", RECIPE.replace("line7=x", "line7=y"), patch)
    write_pair(tmp_path, "cut-short", RECIPE, patch.rstrip())
    write_pair(tmp_path, "taken", ported, patch)
    write_pair(tmp_path, "rotten", RECIPE.replace("line10=x", "line10=z"), patch)
    write_pair(tmp_path, "garbled", RECIPE, patch.replace("-line10", "?line10"))
    write_pair(tmp_path, "escaping", RECIPE, "--- /dev/null\n+++ ../../outside\n@@ -0,0 +1 @@\n+x\n")
    write_pair(tmp_path, "dropped", RECIPE, patch)
    (tmp_path / "recipes/dropped/PKGBUILD").unlink()
    return tmp_path


def test_check_names_the_hunk_and_the_line_that_fail(driver, tmp_path):
    patch = diff(tmp_path, RECIPE, RECIPE.replace("line1=x", "line1=riscv").replace("line15=x", "line15=riscv"))
    write_pair(tmp_path, "changed", "new=1\n" * 5 + RECIPE.replace("line15=x", "line15=z"), patch)
    write_pair(tmp_path, "shortened", RECIPE.partition("line14")[0], patch)
    run = driver.run("port", "check", "--ports", tmp_path / "ports", *PROFILE, tmp_path / "recipes")
    hunk = "PKGBUILD: hunk 2 (line 10 of riscv64.patch) does not fit"
    assert patch.splitlines()[9].startswith("@@")
    assert f"{hunk}: line 21 is 'line15=z', not 'line15=x'" in run.stdout
    assert f"{hunk}: the file ends before line 16, 'line15=x'" in run.stdout


def test_check_notices_a_misnamed_patch(driver, tmp_path):
    patch = diff(tmp_path, RECIPE, RECIPE.replace("line1=x", "line1=riscv"))
    misnamed = ["risc64.patch", "RISCV64.patch", "riscv64.path", "riscv64.diff", "port.patch"]
    for number, name in enumerate(misnamed):
        write_pair(tmp_path, f"misnamed{number}", RECIPE, patch, name)
    for name in "riscv32.patch", "loong.patch":
        write_pair(tmp_path, "other-machine", RECIPE, patch, name)
    write_pair(tmp_path, "source", RECIPE, patch.replace("PKGBUILD", "main.c"), "fix.patch")
    for name in "riscv64.patch", "riscv.patch":
        write_pair(tmp_path, "both", RECIPE, patch, name)
    assert check(driver, tmp_path) == (1, {"both": "applies", **{f"misnamed{number}": "misnamed" for number in range(5)}})


def test_check_judges_a_whole_tree(driver, tree):
    assert check(driver, tree) == (
        1,
        {
            **dict.fromkeys(["clean", "moved", "saved-on-windows"], "applies"),
            **dict.fromkeys(["rotten", "garbled", "escaping"], "fails"),
            **dict.fromkeys(["fuzzy", "cut-short"], "fuzz"),
            "taken": "upstream",
            "dropped": "no-recipe",
        },
    )
    assert port(driver, "check", tree, "clean").returncode == 0
    assert "riscv64.patch: line 7:" in port(driver, "check", tree, "garbled").stdout


def mutate(lines, chance, edits):
    lines = list(lines)
    for _ in range(edits):
        at = chance.randrange(len(lines) + 1)
        lines[at : at + chance.randrange(2)] = [f"v{chance.randrange(40)}=1\n"] * chance.randrange(3)
    return lines


def test_verdicts_and_results_agree_with_gnu_patch(driver, tmp_path):
    chance = random.Random(8)
    expected, results = {}, {}
    for number in range(300):
        old = [f"v{chance.randrange(40)}=1\n" for _ in range(chance.randrange(4, 40))]
        new = mutate(old, chance, chance.randint(1, 3))
        today = "".join(mutate(chance.choice([old, old, new]), chance, chance.randrange(4)))
        if patch := diff(tmp_path, "".join(old), "".join(new)):
            write_pair(tmp_path, f"p{number}", today, patch)
            run, results[f"p{number}"] = gnu_patch(tmp_path, today, patch)
            expected[f"p{number}"] = "refused" if run.returncode else "fuzz" if "fuzz" in run.stdout else "applies"
    found = check(driver, tmp_path)[1]
    assert {name: "refused" if status in ("fails", "upstream") else status for name, status in found.items()} == expected
    assert set(found.values()) == {"applies", "fuzz", "upstream", "fails"}
    for name in [name for name in expected if expected[name] == "fuzz"][:25]:
        folder = port(driver, "edit", tmp_path, name, env={"EDITOR": "true"}).stdout.strip()
        assert (Path(folder) / "PKGBUILD").read_text() == results[name]


def test_refresh_refits_a_patch_and_drops_one_that_is_upstream(driver, tree):
    for name in ("fuzzy", "taken"):
        assert port(driver, "refresh", tree, name).returncode == 0
    verdicts = check(driver, tree)[1]
    assert verdicts["fuzzy"] == "applies" and not (tree / "ports/taken").exists()


def test_rejected_hunks_must_be_dealt_with(driver, tree):
    before = (tree / "ports/rotten/riscv64.patch").read_text()
    folder = Path(port(driver, "edit", tree, "rotten", env={"EDITOR": "sed -i s/line10=z/line10=riscv/"}).stdout.strip())
    assert "+line10=riscv" in (folder / "PKGBUILD.rej").read_text()
    refused = port(driver, "refresh", tree, "rotten")
    assert refused.returncode == 1 and "PKGBUILD.rej" in refused.stderr
    assert (tree / "ports/rotten/riscv64.patch").read_text() == before

    assert port(driver, "edit", tree, "rotten", env={"EDITOR": "true"}).stdout.strip() == str(folder)
    (folder / "PKGBUILD.rej").unlink()
    (folder / "extra.patch").write_text("more\n")
    (folder / "PKGBUILD~").write_text("")
    assert port(driver, "refresh", tree, "rotten").returncode == 0
    assert sorted(path.name for path in (tree / "ports/rotten").iterdir()) == ["extra.patch", "riscv64.patch"]
    original = (tree / "recipes/rotten/PKGBUILD").read_text()
    assert "line10=z" in original
    assert "line10=riscv" in gnu_patch(tree, original, (tree / "ports/rotten/riscv64.patch").read_text())[1]


def test_a_port_is_named_after_a_pkgbase_made_of_variables(driver, tmp_path):
    write_pair(tmp_path, "folder", "_name=x\npkgname=python-${_name}\n", "")
    port(driver, "edit", tmp_path, "folder", env={"EDITOR": "sed -i 1ia=1"})
    assert port(driver, "refresh", tmp_path, "folder").returncode == 0
    assert "+a=1" in (tmp_path / "ports/python-x/riscv64.patch").read_text()


def test_loong64s_layout(driver, tmp_path):
    patch = diff(tmp_path, RECIPE, RECIPE + "a=1\n").replace("--- ", "--- a/").replace("+++ ", "+++ b/")
    write_pair(tmp_path, "p", RECIPE, "diff --git a/PKGBUILD b/PKGBUILD\nindex 1..2 100644\n" + patch, "loong.patch")
    assert check(driver, tmp_path, "-a", "loong64") == (0, {"p": "applies"})
    port(driver, "edit", tmp_path, "p", "-a", "loong64", env={"EDITOR": "sed -i s/a=1/a=2/"})
    assert port(driver, "refresh", tmp_path, "p", "-a", "loong64").returncode == 0
    assert gnu_patch(tmp_path, RECIPE, (tmp_path / "ports/p/loong.patch").read_text(), strip=1)[1] == RECIPE + "a=2\n"


@pytest.mark.parametrize("prepare", ["prepare() {\n  cd sample-1\n  echo prepared >> notes\n}", "_n=1; prepare() { cd sample-1; echo prepared >> notes; }"])
def test_edits_in_a_shell_become_a_source_patch(driver, tmp_path, prepare):
    (tmp_path / "sample-1").mkdir()
    for name in ("notes", "rewritten", "a file", "uses", "tool"):
        (tmp_path / "sample-1" / name).write_text("broken\n")
    body = f"""source=(sample.tar); md5sums=(SKIP)
b2sums=(SKIP) # once sha1sums=(SKIP)
{prepare}
build() {{ cd sample-1; date > rewritten; touch generated; test -x tool; cat new.h; ! grep broken notes 'a file'; }}
package() {{ cp -r sample-1 "$pkgdir"; }}"""
    recipe = write_recipe(tmp_path / "sample", body)
    with tarfile.open(recipe / "sample.tar", "w") as archive:
        archive.add(tmp_path / "sample-1", "sample-1")
    ports = tmp_path / "ports"
    ports.mkdir()
    job = driver.build(recipe, "--ports", ports).expect(1).record["job"]

    with driver.start("shell", job, stdin=subprocess.PIPE) as shell:
        edits = "sed -i s/broken/mended/ notes 'a file'; echo x | tee made.txt > new.h; echo 'see new.h' >> uses; chmod +x tool"
        _, messages = shell.communicate(f"cd sample-1; {edits}; port-save mend\n")
    assert shell.returncode == 0, messages
    source_patch = (ports / "sample/mend.patch").read_text()
    assert "+mended" in source_patch and "rewritten" not in source_patch and "generated" not in source_patch
    assert "made.txt" not in source_patch
    port_patch = (ports / f"sample/{NATIVE.split('-')[1]}.patch").read_text()
    assert "+md5sums+=('" in port_patch and "+b2sums+=('" in port_patch and "sample-$pkgver" in port_patch
    assert "+sha1sums" not in port_patch

    result = driver.build(recipe, "--ports", ports).expect()
    assert package_file(result.packages[0], "sample-1/notes") == b"mended\nprepared\n"
    assert package_file(result.packages[0], "sample-1/a file") == b"mended\n"
