"""`plan --trust-srcinfo`, which needs no host. tests/e2e/farm/test_farm.py plans through describe jobs."""

import json
import re
import subprocess

import pytest
from support import pkgferry, shared


def write_srcinfo(parent, name, *lines):
    folder = parent / name
    folder.mkdir(parents=True)
    body = "".join(f"\t{line}\n" for line in ("pkgver = 1", "pkgrel = 1", *lines))
    (folder / ".SRCINFO").write_text(f"pkgbase = {name}\n{body}\npkgname = {name}\n")
    return folder


def plan(*args):
    result = pkgferry("plan", "--trust-srcinfo", "--json", *args)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.fixture
def recipes(tmp_path):
    parent = tmp_path / "recipes"
    write_srcinfo(parent, "app", "depends = lib>=1", "depends_riscv64 = atomic")
    write_srcinfo(parent, "lib", "checkdepends = app")
    write_srcinfo(parent, "egg", "makedepends = hen")
    write_srcinfo(parent, "hen", "depends = egg")
    write_srcinfo(parent, "odd", 'depends = a"b\\', "depends = \033]0;title\007c")
    return parent


def test_text(recipes):
    result = pkgferry("plan", "--trust-srcinfo", "-a", "x86_64", *sorted(recipes.iterdir()))
    assert result.returncode == 0, result.stderr
    assert "1. lib 1-1 (nocheck): no repository has this version\n   2. app 1-1, after lib: no repo" in result.stdout
    assert "4. lib 1-1 (again, with check), after lib, app: check() has yet to run\n" in result.stdout
    assert "egg -> hen (makedepends: hen)\n    hen -> egg (depends: egg)\n" in result.stdout
    assert 'a"b\\, needed by odd\n      blocks odd\n' in result.stdout
    assert "\033" not in result.stdout


def test_architecture_counts(recipes):
    assert "atomic" in plan("-a", "riscv64", recipes)["missing"]
    assert "atomic" not in plan("-a", "x86_64", recipes)["missing"]


def test_graphviz_reads_the_graph(recipes):
    graph = pkgferry("plan", "--trust-srcinfo", "--dot", recipes).stdout
    drawn = subprocess.run(["dot", "-Tjson0"], input=graph, capture_output=True, text=True, check=True)
    drawing = json.loads(drawn.stdout)
    names = [node["name"] for node in drawing["objects"]]
    edges = {(names[edge["tail"]], names[edge["head"]]) for edge in drawing["edges"]}
    assert {("lib", "app"), ("app", "lib again"), ("egg", "hen"), ("hen", "egg")} <= edges
    assert not drawn.stderr


def test_bad_input(recipes, tmp_path):
    def refusal(*folders):
        result = pkgferry("plan", "--trust-srcinfo", *folders)
        assert result.returncode == 2
        return result.stderr

    assert "is not a folder" in refusal(tmp_path / "absent")
    assert "both recipes for app" in refusal(recipes, write_srcinfo(tmp_path / "copy", "app"))
    assert plan(recipes, recipes / "app") == plan(recipes)
    (recipes / "app/.SRCINFO").write_text("pkgbase = app\nwords\n")
    assert "app: bad .SRCINFO: line 2" in refusal(recipes / "app")
    (recipes / "app/.SRCINFO").rename(recipes / "app/PKGBUILD")
    assert "app has no .SRCINFO" in refusal(recipes / "app")


def test_every_bad_srcinfo_is_named_and_the_rest_is_planned(tmp_path):
    for name in "good", "garbled", "absent":
        write_srcinfo(tmp_path, name)
    (tmp_path / "garbled/.SRCINFO").write_text("pkgbase = garbled\nwords\n")
    (tmp_path / "absent/.SRCINFO").rename(tmp_path / "absent/PKGBUILD")
    document = plan(tmp_path)
    assert [step["pkgbase"] for step in document["steps"]] == ["good"]
    messages = {item["path"]: item["message"] for item in document["unreadable"]}
    assert list(messages) == [str(tmp_path / "absent"), str(tmp_path / "garbled")]
    assert "bad .SRCINFO: line 2" in messages[str(tmp_path / "garbled")]


def test_trees_are_searched_as_by_port_check(tmp_path):
    for parent, name in ("", "flat"), ("", "blob"), ("core", "nested"), ("ports", "own"), ("old", "old"):
        write_srcinfo(tmp_path / parent, name)
    (tmp_path / "old/old").rename(tmp_path / "old/trunk")
    (tmp_path / "ports/blacklist.txt").write_text("blob\n")
    document = plan("--ports", tmp_path / "ports", tmp_path)
    assert sorted(step["pkgbase"] for step in document["steps"]) == ["flat", "nested", "old"]
    assert document["blacklisted"] == [{"pkgbase": "blob", "list": "blacklist.txt"}]


def assert_valid_order(parent, document):
    """Each step waits for a maker of every name that its build needs, unless a cycle has them all."""
    makers, needs = {}, {}
    for path in parent.glob("*/.SRCINFO"):
        text = path.read_text()
        base = re.search(r"^pkgbase = (.*)", text, re.M)[1]
        head = re.split(r"^pkgname", text, flags=re.M)[0]
        needs[base] = re.findall(r"^\s*(make|check|)depends = (\S+)$", head, re.M)
        for name in re.findall(r"^\s*(?:pkgname|provides) = ([^=\n]+)", text, re.M):
            makers.setdefault(name, set()).add(base)
    steps = document["steps"]
    in_cycles = {base for cycle in document["cycles"] for base in cycle}
    assert {step["pkgbase"] for step in steps if not step["nocheck"]} == set(needs) - in_cycles
    built = []
    for index, step in enumerate(steps):
        assert all(earlier < index for earlier in step["after"])
        before = set().union(*(built[earlier] for earlier in step["after"]))
        for kind, name in needs[step["pkgbase"]]:
            if name in makers and not makers[name] & in_cycles and not (kind == "check" and step["nocheck"]):
                assert makers[name] & before, (step, name)
        built.append(before | {step["pkgbase"]})


@pytest.mark.parametrize("stack", ["rocm-5.3", "rocm-6"])
def test_rocm_stacks(stack):
    parent = shared(f"data/srcinfo/{stack}")
    document = plan(*parent.iterdir())
    assert_valid_order(parent, document)
    assert document["cycles"] == []
    assert "cmake" in document["missing"] and "hsa-rocr" not in document["missing"]


def test_a_distribution(tmp_path):
    subprocess.run(["bsdtar", "-xf", shared("data/srcinfo/distro.tar.zst"), "-C", tmp_path], check=True)
    document = plan(tmp_path / "distro")
    assert_valid_order(tmp_path / "distro", document)
    assert any("glibc" in cycle for cycle in document["cycles"])
