"""Builds with twins."""

import shutil

from support import CHECKOUT
from support.machines import write_recipe

EMULATED = "debian-riscv64"
RECIPES = CHECKOUT / "tests/fixtures/twins"
USES_PORTERS_TOOL = 'makedepends=(patchelf)\npackage() { patchelf || echo $? >"$pkgdir/status"; }'


def copy_recipe(name, folder, **files):
    """A recipe of tests/fixtures/twins with some more files."""
    recipe = shutil.copytree(RECIPES / name, folder / name)
    for file, text in files.items():
        (recipe / file).write_text(text)
    return recipe


def program_of(result, name):
    programs = result.record["twins"]["runs"]["programs"]
    return next((entry for entry in programs if entry["name"].rpartition("-linux-gnu-")[2] == name), {})


def runs_of(result, name):
    """How often a program ran natively, and how often emulated."""
    program = program_of(result, name)
    return program.get("native", 0), program.get("emulated", 0)


def rules_of(result, name):
    """Why it was emulated."""
    return {entry["rule"] for entry in program_of(result, name).get("rules", [])}


def assert_same_packages_without_twins(driver, system, folder):
    recipe = copy_recipe("project", folder, system=system)
    fixed = {"SOURCE_DATE_EPOCH": 1700000000}
    fast = driver.build(recipe, profile=EMULATED, env=fixed).expect()
    plain = driver.build(recipe, "--twins", "off", profile=EMULATED, env=fixed).expect()

    assert fast.record["twins"]["unused"] == []
    for program in ("cc1", "cc1plus", "lto1", "as", "strip"):
        native, emulated = runs_of(fast, program)
        assert native > 0 and emulated == 0, program
    # Build systems also ask the linker for its --verbose, which the target's own answers.
    assert runs_of(fast, "ld.bfd")[0] > 0
    assert plain.record["twins"] == {"mode": "off", "reason": "they are turned off"}
    assert len(fast.packages) == 2, "a package and its debug package"
    assert fast.record["artifacts"] == plain.record["artifacts"]
    return fast


def hip_library_for_rocm_llvm(folder, files=10):
    """The benchmark's library, by the compiler of tests/fixtures/twins/rocm-llvm."""
    recipe = shutil.copytree(CHECKOUT / "tests/fixtures/bench/hip-library", folder / "hip-library")
    with (recipe / "PKGBUILD").open("a") as text:
        text.write("makedepends=(rocm-llvm)\nexport CLANG=/opt/rocm/lib/llvm/bin/clang++\n")
    makefile = recipe / "Makefile"
    makefile.write_text(makefile.read_text().replace("1 2 3 4 5 6 7 8 9 10", " ".join(map(str, range(1, files + 1)))))
    return recipe


def origins(twins):
    return {twin["name"]: twin["origin"] for twin in twins["used"]}


def write_porters_tool(recipes, mark=""):
    """A patchelf that ends with status 42, and the library that it needs. A new mark needs new twins."""
    library = f"""pkgdesc='{mark}'
    build() {{ echo 'int answer(void) {{ return 42; }}' | cc -x c -shared - -o libanswer.so; }}
    package() {{ install -D libanswer.so -t "$pkgdir/usr/lib"; }}"""
    tool = f"""pkgdesc='{mark}' depends=(own-answer)
    build() {{ echo 'int answer(void); int main(void) {{ return answer(); }}' | cc -x c - -lanswer -o patchelf; }}
    package() {{ install -D patchelf -t "$pkgdir/usr/bin"; }}"""
    write_recipe(recipes / "own-answer", library, "own-answer")
    write_recipe(recipes / "patchelf", tool, "patchelf")
