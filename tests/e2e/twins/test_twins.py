"""Twins run, and a build can tell neither by asking nor by what it makes."""

import os
import re

import pytest
from support import CHECKOUT
from support.arch_mirror import write_package
from support.machines import package_file, write_recipe
from support.twins import EMULATED, RECIPES, assert_same_packages_without_twins, copy_recipe, program_of, rules_of, runs_of

pytestmark = pytest.mark.skipif(os.uname().machine == "riscv64", reason="riscv64 is not emulated here")

TABLE = (CHECKOUT / "profiles/common/debian/twins.conf").read_text()
TRIPLE = "riscv64-unknown-linux-gnu"
# What each case of cases.sh must print, besides printing the same with and without twins.
CASES = {
    "host_names": [f"riscv64\nriscv64 {TRIPLE} {TRIPLE}\nriscv64\nmine\n{TRIPLE} default\n"],
    "environment": [f"CHOST={TRIPLE}\n", "/usr/bin/readlink\nalias\n"],
    "cmake": ["riscv64 riscv64 FALSE /usr/bin/cmake /usr/share/cmake"],
    "processor": ["rv64imafdc", "\n0;0;1\n"],
    "long_double": [
        "0.1 0.1000000000000000000000000|+001.234e+03|1e-05   |  -2.67|0x1p+0\n0.100000000000000000000000000000000004814",
        "\n0.1 0.1000000000000000000000000\n0.1000000000000000000000000\n0.2000000000000000000000000\n",
        "\n36893488147419103233\n1.00000000000000000000001\n1.00000000000000000000002\nb ",
    ],
    "make_libraries": ["cc -o prog prog.o /usr/lib/riscv64-linux-gnu/libm.so\n", "RISC-V"],
    "precompiled_headers": ["! a.h.gch\n", "RISC-V"],
    "compiler_questions": ["riscv64-linux-gnu\ncc (Debian", "--host=riscv64-linux-gnu"],
    "error_messages": ["cc1plus: fatal error: absent.cpp", "ld: a.o: in function", "sed: unrecognized"],
    "dependency_files": ["a.o: a.c /usr/include/stdc-predef.h", "/usr/include/c++/14/cstddef", "RISC-V"],
    "own_include_options": ["stddef.h", "cstddef: No such file", "from the other root", "from /usr/local"],
    "search_variables": ["RISC-V"],
    "preload": ["loaded\n", "grep: symbol lookup error"],
    "plugin": ["gcc plug-in\nld plug-in\n97\n", r'"\301"'],
    "clang": ["RVC, double-float ABI", "Flags:                             0x0\n", r'%"struct.\C3\A9"'],
    "hip": ["RISC-V"],
    "interpreters": ["/usr/bin/perl riscv64 argument\nriscv64-linux-gnu", "riscv64 /usr/bin/python3 ", "313-riscv64"],
    "python": ["['.cpython-313-riscv64-linux-gnu.so', ", "tagged.cpython-313.pyc"],
    "c_types": [
        "7ff8000000000000\n255 255 False\n0\nyaml 7ff8000000000000\n7ff8000000000000\n3fff8000",
        "\n0 114 -2147483647\n", "wrapped in pack at -e line 1.\n2c\n97,98\n",
    ],
    "long_doubles_of_modules": [
        "3fff8000" + "0" * 24 + "\n1.0\n('2.550690257394216899e+206',)\n40004000" + "0" * 24 + "\n3ff0000000000001\n"
    ],
    "plain_numbers": ["first\n1.00 0.333333 0.101\nfirst\n1.00 2.0 -0.5 0.001 0.1 2\n"],
    "awk_order": ["é bü 中 ß aé 文 Ωx a ü b zñ c ñ \n" * 4 + " 00\n"],
    "processor_settings": ["255 0\n['']\n"],
    "kernel_constants": ["O_DIRECTORY=65536\n", "TIOCGWINSZ=21523\n"],
    "python_nans": ["7ff8000000000000 " * 15],
    "perl_nans": ["7ff8000000000000\n" * 4 + "000000000000f87f\n0\n1\n0\n0\n1.5\n"],
    "own_modules": [
        "loaded\nonce 18 []\ndynamic module does not define",
        "input\n ['script.py', 'argument']\nTrue\nloaded\nonce ./mine",
        "\n1\nlib/riscv64-linux-gnu-thread-multi lib\n",
    ],
    "fakeroot": ["12 34 4711 regular", "character special file", "mode=4711 gid=34 uid=12"],
}


def changed_profile(folder, *changes):
    """The shipped profile, with each (old, new) applied to its table."""
    table = TABLE
    for old, new in changes:
        assert old in table
        table = table.replace(old, new, 1)
    profile = folder / "profile"
    profile.mkdir()
    (profile / "profile.conf").write_text(f"[profile]\nExtends = {EMULATED}\n")
    (profile / "twins.conf").write_text(table)
    return profile


def build_witness(driver, folder, names, profile=EMULATED):
    header = write_package(folder, "local-header", files={"usr/local/include/local.h": b"from /usr/local\n"})
    recipe = copy_recipe("witness", folder, names=" ".join(names))
    return driver.build(recipe, "-I", header, profile=profile).expect()


def printed(result, way, case):
    return package_file(result.packages[0], f"{way}/{case}").decode()


@pytest.fixture(scope="module")
def witness(module_driver, tmp_path_factory):
    return build_witness(module_driver, tmp_path_factory.mktemp("witness"), CASES)


def test_every_case_is_checked():
    assert re.findall(r"^case_(\w+)\(\)", (RECIPES / "witness/cases.sh").read_text(), re.M) == list(CASES)


@pytest.mark.parametrize("case", CASES)
def test_twins_do_not_show(witness, case):
    text = printed(witness, "on", case)
    assert text == printed(witness, "off", case)
    assert "CASE FAILED" not in text
    for part in CASES[case]:
        assert part in text


def test_the_cases_ran_both_ways(witness):
    assert witness.record["twins"]["unused"] == []
    for program in "bash uname make cmake gcc-14 cc1 cc1plus as ar ld.bfd clang lld llvm-mc perl python3.13".split():
        assert min(runs_of(witness, program)) > 0, program


def test_the_record_says_by_which_rule_a_call_was_emulated(witness):
    assert rules_of(witness, "python3.13") >= {
        "PKGFERRY_TWINS is off",
        "its twin cannot load mine.cpython-313-riscv64-linux-gnu.so",
        "its twin cannot compute a NaN or an integer out of range as the target does",
        "its twin cannot use a long double",
    }
    assert "an argument matches -print-sysroot*" in rules_of(witness, "gcc-14")
    costliest = witness.record["twins"]["runs"]["programs"][0]
    assert f"s: {costliest['rules'][0]['rule']}\n" in witness.stderr


def test_a_copied_tool_is_the_targets(witness):
    assert package_file(witness.packages[0], "sed")[18:20] == (243).to_bytes(2, "little")


def test_the_record_and_the_summary_name_what_was_emulated(witness):
    twins = witness.record["twins"]
    programs = twins["runs"]["programs"]
    assert twins["runs"]["native"] == sum(program["native"] for program in programs)
    assert programs[0]["seconds"] == max(program["seconds"] for program in programs) > 0
    assert f"{twins['runs']['native']} programs ran natively, {twins['runs']['emulated']} emulated" in witness.stderr
    assert f"emulated {programs[0]['name']} " in witness.stderr
    (bash,) = next(twin["packages"] for twin in twins["used"] if twin["name"] == "bash")
    assert bash["version"] == next(p["version"] for p in witness.record["installed"] if p["name"] == "bash")


def test_gpu_passes_alone_can_be_twins(driver, tmp_path):
    """As in Arch's table: the driver and the processor's pass stay emulated."""
    arch_table = (CHECKOUT / "profiles/common/arch/twins.conf").read_text()
    for_clang, for_lld = re.findall(r"^\[twin .*(?:clang|lld|llvm).*\]\n(?:.+\n)*?(Commands = .*\n)", arch_table, re.M)
    profile = changed_profile(
        tmp_path,
        ("Programs = clang\n", "Programs = clang\n" + for_clang),
        ("clang.sh /usr/lib/llvm-{each}/bin", "clang.sh /usr/lib/llvm-{each}/bin gpu"),
        ("Programs = lld\n", "Programs = lld\n" + for_lld),
    )
    result = build_witness(driver, tmp_path, ["hip"], profile)
    assert printed(result, "on", "hip") == printed(result, "off", "hip")
    assert runs_of(result, "clang") == (1, 5)
    assert runs_of(result, "lld") == (1, 1)


def test_packages_are_the_same_without_twins(driver, tmp_path):
    assert_same_packages_without_twins(driver, "make", tmp_path)


def test_a_module_that_no_rule_foresees_makes_the_build_run_again(driver, tmp_path):
    body = r"""
    build() {
        echo 'int plugin_is_GPL_compatible; int mine_gmk_setup(void) { return 1; }' | cc -x c -shared - -o mine.so
        printf -- '-load ./mine.so\nall:; echo "loaded $(.LOADED)" >>loaded\n' | make -f -
    }
    package() { cp loaded "$pkgdir"; }
    """
    result = driver.build(write_recipe(tmp_path, body), profile=EMULATED).expect()
    assert package_file(result.packages[0], "loaded") == b"loaded mine.so\n"
    assert "building again with make emulated: its twin cannot load /build/sample/src/mine.so" in result.log
    assert [twin["name"] for twin in result.record["twins"]["unused"]] == ["make"]


CMAKE_SORT = """printf '%s\\n' 'set(l é a aé)' 'list(SORT l COMPARE {})' 'message("${{l}}")' >a; cmake -P a 2>&1"""


@pytest.mark.parametrize("script, unused", [
    ('declare -A a; for k in é ü 中 aé b; do a[$k]=$k; done; echo "${!a[@]}"', ["bash"]),
    ('f() { local -A a=([é]=1 [ü]=2 [中]=3 [aé]=4 [b]=5); v="${a[*]}"; }; f; echo "$v"', ["bash"]),
    ("alias é=x a=y; alias", ["bash"]),
    ('declare -A a=([x]=é [y]=中); b=(é ü); echo "${a[@]}" "${b[@]}"', []),
    (CMAKE_SORT.format("NATURAL"), ["cmake"]),
    (CMAKE_SORT.format("STRING"), []),
], ids=["keys", "local-values", "aliases", "ascii-keys", "cmake-natural", "cmake-string"])
def test_text_outside_ascii_has_the_targets_order(driver, tmp_path, script, unused):
    body = """makedepends=(cmake)
    package() { for way in off on; do PKGFERRY_TWINS=$way bash "$startdir/script" >"$pkgdir/$way"; done; }"""
    result = driver.build(write_recipe(tmp_path, body, files={"script": script}), profile=EMULATED).expect()
    assert package_file(result.packages[0], "on") == package_file(result.packages[0], "off") != b""
    assert [twin["name"] for twin in result.record["twins"]["unused"]] == unused


@pytest.mark.parametrize("words, unused", [("b zñ aé", []), ("b é a", ["make"])])
def test_make_sorts_as_the_target_does(driver, tmp_path, words, unused):
    body = f"""package() {{ echo 'all:; @echo $(sort {words})' | make -f - >"$pkgdir/sorted"; }}"""
    result = driver.build(write_recipe(tmp_path, body), profile=EMULATED).expect()
    assert package_file(result.packages[0], "sorted").decode().split() == sorted(words.split())
    assert [twin["name"] for twin in result.record["twins"]["unused"]] == unused


def test_an_interpreter_that_has_acted_is_not_started_twice(driver, tmp_path):
    body = r"""
    build() {
        echo 'int mine;' | cc -x c -shared - -o mine.so
        perl -e 'open F, ">>notes"; print F "once\n"; close F; require DynaLoader; DynaLoader::dl_load_file("./mine.so")'
        echo "went on"
    }
    package() { cp notes "$pkgdir"; }
    """
    result = driver.build(write_recipe(tmp_path, body), profile=EMULATED).expect()
    assert package_file(result.packages[0], "notes") == b"once\n"
    assert "building again with perl emulated: its twin cannot load /build/sample/src/mine.so" in result.log
    assert result.log.count("went on") == 1


def test_tests_meet_the_targets_interpreter_and_its_forks_are_counted(driver, tmp_path):
    body = """
    build() { perl -e 1; }
    check() { perl -e 'fork ? wait : do { 1 while (times)[0] < 0.7 }'; }
    package() { perl -e 1; }
    """
    result = driver.build(write_recipe(tmp_path, body), profile=EMULATED).expect()
    assert runs_of(result, "perl") == (2, 1)
    assert rules_of(result, "perl") == {"it ran in check(), or outside the build"}
    assert program_of(result, "perl")["seconds"] > 0.5


NAN_IN_WORKER = """import concurrent.futures, struct
with concurrent.futures.{}PoolExecutor(1) as pool:
    print(struct.pack(">d", pool.submit(float.__sub__, 1e999, 1e999).result()).hex())"""


@pytest.mark.parametrize("command, text", [
    ("awk 'BEGIN { infinite = 2^9999; print infinite - infinite }'", b"+nan\n"),
    ("echo -nan | awk '{ print $1 * 2 }'", b"+nan\n"),
    (f"python3 -c '{NAN_IN_WORKER.format('Thread')}'", b"7ff8000000000000\n"),
    (f"python3 -c '{NAN_IN_WORKER.format('Process')}'", b"7ff8000000000000\n"),
], ids=["awk", "awk-text", "thread", "process"])
def test_a_nan_has_the_targets_sign(driver, tmp_path, command, text):
    body = f"""makedepends=(python3)\npackage() {{ {command} >"$pkgdir/nan"; }}"""
    result = driver.build(write_recipe(tmp_path, body), profile=EMULATED).expect()
    assert package_file(result.packages[0], "nan") == text


def test_common_modules_and_plain_numbers_keep_the_twin(driver, tmp_path):
    body = """makedepends=(python3 python-yaml)
    build() {
        python3 -c 'import json, locale, yaml; print(json.loads("NaN") + 1)'
        perl -MPOSIX -MStorable=dclone -e 'print pack "Ad", floor(1.5), dclone([2.5])->[0]'
    }"""
    result = driver.build(write_recipe(tmp_path, body), profile=EMULATED).expect()
    assert rules_of(result, "python3.13") == {"PKGFERRY_TWINS is off"} and runs_of(result, "perl") == (1, 0)


@pytest.fixture(scope="module")
def doubtful(module_driver, tmp_path_factory):
    """An audit, with a table in which several twins are wrong."""
    folder = tmp_path_factory.mktemp("doubtful")
    profile = changed_profile(
        folder,
        ("[twin sed]\n", "[twin older]\nPackages = m4=sed\n[twin absent]\nPackages = m4=no-such-package\n[twin sed]\n"),
        ("Programs = make\nTriple = {machine}-unknown-linux-gnu\n", "Programs = make\n"),
        ("Programs = flex\n", "Programs = flex\nArguments = --no-such-option\nProbe = flex --version\n"),
        ("Probe = bash {files}/gcc.sh\nRecipe = gcc\n", ""),
        ("[twin gcc/driver]\n", "[twin gcc/driver]\nArguments = -DWRONG=1\n"),
    )
    body = """
    options=(!buildflags !lto)
    build() {
        echo 'int main(void) { return 0; }' >good.c
        cc -flto -MD -c good.c
        cc -x c -E -P - <good.c >same.c && cmp good.c same.c && test -s good.d
        printf '#ifdef WRONG\\nint wrong;\\n#endif\\n' >bad.c
        cc -c bad.c -o bad.o || echo swallowed
    }
    """
    recipe = write_recipe(folder / "recipe", body, files={"pkgferry.conf": "[port]\nTwins = audit\nSkipTwins = bis*\n"})
    return module_driver.build(recipe, profile=profile)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("older", r"m4 is 1\.4\S+ in the root, but its twin is 4\.\S+"),
        ("absent", r"debian-\w+ cannot supply no-such-package"),
        ("make", r"its probe differs in its output: 'Built for \S+' with the twin, 'Built for riscv64\S+' without"),
        ("flex", "its probe fails with the twin: .*flex.*"),
        ("bison", "the port asks for that"),
    ],
)
def test_a_doubtful_twin_stays_unused_and_one_line_says_why(doubtful, name, reason):
    assert len(re.findall(rf"-> {name} stays emulated: {reason}$", doubtful.log, re.M)) == 1
    assert name in [twin["name"] for twin in doubtful.record["twins"]["unused"]]
    assert name not in [twin["name"] for twin in doubtful.record["twins"]["used"]]


def test_an_audit_fails_with_the_command_that_differs(doubtful):
    doubtful.expect(1)
    assert "swallowed" in doubtful.log
    assert "bad.o differs in /build/sample/src: cc -c bad.c -o bad.o\n" in doubtful.record["error"]["message"]
    assert doubtful.record["twins"]["runs"]["audited"] == 2
    assert doubtful.record["artifacts"] == []


def test_a_faulty_table_is_bad_input(driver, tmp_path):
    profile = changed_profile(tmp_path, ("Format = 1\n", "Format = 1\nColour = red\n"))
    result = driver.build(write_recipe(tmp_path / "recipe"), profile=profile).expect(2)
    assert "twins.conf:4: unknown key 'Colour'" in result.record["error"]["message"]
