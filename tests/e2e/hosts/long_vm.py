"""`make check-vm`: a native riscv64 host, which is a virtual machine that reaches no mirror."""

import contextlib
import json
import os
import re
import subprocess

import pytest
from support import CHECKOUT
from support.boards import CutOffBoard, Running, sha256
from support.caches import CACHES
from support.guards import GUARDS, PLACES, Canaries, reached
from support.guards import write_guarded, write_linking, write_patching, write_programs
from support.machines import Driver, package_file, wait_for, write_recipe
from support.vm import VirtualMachine

PROFILE = "debian-riscv64"
RECIPES = (CHECKOUT / "examples/hello", CHECKOUT / "examples/rocm/hsakmt-roct")
HOURS = 4 * 3600


@pytest.fixture(scope="module")
def vm():
    with VirtualMachine() as machine:
        yield machine


@pytest.fixture(scope="module")
def user(module_driver, vm):
    """A driver that has installed its agent in the machine."""
    (module_driver.config / "pkgferry/hosts.conf").write_text("[vm]\nDownloads = driver\n")
    # Emulation on a busy machine can keep an agent silent for long.
    module_driver.environment |= {"SOURCE_DATE_EPOCH": "1767225600", "PKGFERRY_LINK_TIMEOUT": "300"}
    run = module_driver.know(vm).run("host", "add", "vm", "vm", "--install", "--json", "-p", PROFILE, timeout=HOURS)
    assert run.returncode == 0, run.stdout + run.stderr[-6000:]
    (report,) = json.loads(run.stdout)["hosts"]
    assert report["host"]["machine"] == "riscv64"
    return module_driver


@pytest.fixture(scope="module")
def sources():
    folder = CACHES / "sources"
    subprocess.run([CHECKOUT / "examples/rocm/fetch-sources", folder, RECIPES[1]], check=True)
    return {"SRCDEST": folder}


@pytest.fixture(scope="module")
def native(user, vm, sources):
    """One command builds both recipes, although the power fails while hsakmt-roct compiles."""
    vm.run("rm -rf .local/state/pkgferry/jobs")
    options = ("-H", "vm", "-p", PROFILE, "--local-repo", user.new_folder())
    running = Running(user, "build", *options, *RECIPES, env={**sources, "PKGFERRY_RECONNECT_TIMEOUT": HOURS})
    compiling = "until grep -qs 'Building C object' .local/state/pkgferry/jobs/*/log; do sleep 5; done"
    with subprocess.Popen([*vm.ssh, compiling]) as watcher:
        wait_for(lambda: watcher.poll() is not None or running.process.poll() is not None, "the compiler", HOURS)
        watcher.terminate()
    assert running.process.poll() is None, running.text
    vm.cut_power()
    vm.start()
    running.process.wait(HOURS)
    return running.finish().expect()


def packages(result):
    return {file["name"]: result.output / file["name"] for record in result.records for file in record["artifacts"]}


def test_builds_survive_a_reboot(user, native):
    assert "Lost the link to vm" in native.stderr
    built = {record["name"]: record for record in native.records if record["status"] == "ok"}
    assert built.keys() == {"hello", "hsakmt-roct"}
    for record in built.values():
        assert record["host"]["machine"] == "riscv64" and "twins" not in record
    jobs = json.loads(user.run("jobs", "--json", "-H", "vm").stdout)["jobs"]
    assert [job["status"] for job in jobs if job["name"] == "hsakmt-roct"][-2:] == ["lost", "ok"]


def test_twins_make_the_same_packages(user, native, sources, tmp_path):
    """Their host reaches no mirror either."""
    driver = Driver(tmp_path)
    driver.environment["SOURCE_DATE_EPOCH"] = user.environment["SOURCE_DATE_EPOCH"]
    with CutOffBoard(CACHES / "cut-off") as board:
        board.serve(driver)
        options = ("-H", "board", "-p", PROFILE, "--local-repo", driver.new_folder())
        twinned = driver.collect("build", *options, *RECIPES, env=sources, timeout=HOURS).expect()
    for record in twinned.records:
        assert record["host"]["machine"] == os.uname().machine and "gcc" in {twin["name"] for twin in record["twins"]["used"]}

    ours, theirs = packages(native), packages(twinned)
    assert ours.keys() == theirs.keys()
    for name, path in ours.items():
        assert sha256(path) == sha256(theirs[name]), driver.run("diff", path, theirs[name]).stdout
        print(sha256(path), path.stat().st_size, name)
    for record in (*native.records, *twinned.records):
        print(record["name"], record["host"]["machine"], {stage["name"]: stage["seconds"] for stage in record["stages"]})


class CanariesInside(Canaries):
    """The same canaries, in the machine too."""

    def __init__(self, stack, vm, reach, folder):
        super().__init__(stack)
        self.vm, self.reach = vm, reach
        write_programs(folder, self.guard_files(reach, ["/home/porter"]))
        vm.put(folder, "/tmp/guard")
        listeners = " && ".join(f"/tmp/guard/reach {at} listen" for at in (self.folder / "agent", f"@{self.folder}", self.port))
        vm.run(f"umask 0; mkdir {self.folder} && echo {self.secret} >{self.folder}/secret && {listeners}")
        stack.callback(vm.run, f"rm -r {self.folder}")

    def check_untouched(self, result):
        super().check_untouched(result)
        assert self.vm.run(f"cd {self.folder} && ls && cat secret").split() == ["agent", "secret", self.secret]


@pytest.fixture(scope="module")
def canaries(user, vm, tmp_path_factory):
    body = 'package() { cc -static -s -o "$pkgdir/reach" /startdir/reach.c; }'
    recipe = write_recipe(tmp_path_factory.mktemp("reach"), body, files={"reach.c": (GUARDS / "reach.c").read_bytes()})
    reach = package_file(user.build(recipe, profile=PROFILE).expect().packages[0], "reach")
    with contextlib.ExitStack() as stack:
        yield CanariesInside(stack, vm, reach, tmp_path_factory.mktemp("guard"))


def build_inside(user, canaries, recipe, *args):
    result = user.build(recipe, "-H", "vm", *args, profile=PROFILE, env={"CANARY_VARIABLE": canaries.secret}, timeout=HOURS)
    canaries.check_untouched(result)
    return result


def test_guard_sees_the_canaries_from_outside(vm, canaries):
    seen = vm.run(f"/tmp/guard/guard outside 2>&1; rm {canaries.folder}/planted", env={**os.environ, "CANARY_VARIABLE": "set"})
    everything = {"read", "write", "/home/porter", "environment", "agent", "abstract", "loopback", "namespace"}
    assert reached(seen)["outside"] >= everything


def test_links_and_patches_lead_nowhere(user, canaries, tmp_path):
    recipe, dependency = write_linking(tmp_path / "links", canaries, "riscv64")
    result = build_inside(user, canaries, recipe, "--ports", tmp_path / "links/ports").expect()
    assert result.log.count("is not a package file") == 3
    assert re.search("(Installing|Updating) 1 packages", build_inside(user, canaries, recipe, "-I", dependency).log)

    recipe = write_patching(tmp_path, canaries, "riscv64")
    assert build_inside(user, canaries, recipe, "--ports", tmp_path / "ports").expect(1).record["stage"] == "patch"


@pytest.mark.parametrize("how", ["plainly", "with the network and a bind"])
def test_nothing_of_the_host_is_in_reach(user, vm, canaries, tmp_path, how):
    files = canaries.guard_files(canaries.reach, ["/home/porter/.local", "/home/porter/.cache/pkgferry/store"])
    recipe, dependency = write_guarded(user, tmp_path, files, how)
    vm.run("mkdir -p lent")
    arguments = ["--network", "on", "-D", "lent:/lent"] if "network" in how else []
    result = build_inside(user, canaries, recipe, "-I", dependency, *arguments).expect()
    assert reached(result.log) == {place: set() for place in PLACES}
