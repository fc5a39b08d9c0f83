"""Times made twins, and the start of a build whose twins match only in part.

Usage: bench_twins.py [--quick] [gcc] [rocm-llvm] [start]
--quick leaves out the emulated runs. The row gcc first makes gcc and binutils, unless the cache has them.
"""

import json
import os
import random
import shutil
import statistics
import subprocess
from collections.abc import Callable
from pathlib import Path

from bench_build import CACHE, CHECKOUT, EMULATED, NATIVE, PKGFERRY, RUNS, SOURCES, Bench, Result, run_rows, show, show_ours
from peer import Record
from support.http_server import HttpServer
from support.machines import write_recipe
from support.signer import Signer
from support.twins import RECIPES, hip_library_for_rocm_llvm, origins
from support.upstreams import entry, write_database

ENTRIES = 15000
AHEAD = ("sed", "m4", "flex")  # the host's repository has moved on from these


def make(bench: Bench, *options: str) -> None:
    seconds, output = bench.timed([str(PKGFERRY), "twins", "-p", EMULATED, "--make", "--json", *options])
    tools = [tool for order in json.loads(output)["orders"] for tool in order["tools"]]
    if tools:
        print(f"making the twins of {', '.join(tools)} on {os.cpu_count()} cores: {seconds / 60:.1f} min", flush=True)


def median(results: list[Result]) -> Result:
    return sorted(results[1:], key=lambda result: result.seconds)[RUNS // 2]


def bench_gcc(bench: Bench) -> None:
    recipe = CHECKOUT / "examples/rocm/hsakmt-roct"
    subprocess.run([CHECKOUT / "examples/rocm/fetch-sources", SOURCES, recipe], check=True)

    def build(disabled: str, profile: str = EMULATED) -> Result:
        bench.environment["PKGFERRY_DISABLE"] = disabled
        return bench.once(recipe, profile)

    bench.environment["PKGFERRY_DISABLE"] = "cross"
    make(bench)
    rounds = [(build("cross"), build(""), build("", NATIVE)) for _ in range(1 + RUNS)]
    made, found, native = (median(list(results)) for results in zip(*rounds))
    assert origins(made.record["twins"])["gcc"] == origins(made.record["twins"])["binutils"] == "made"
    show_ours("hsakmt-roct with made gcc and binutils", made)
    for name, other in ("Debian's cross gcc", found), ("native build", native):
        show(name, other.seconds, made, f"(the made ones take {made.seconds / other.seconds:.2f} x that)")
    bench.compare_with_off(recipe, made)


def bench_rocm_llvm(bench: Bench) -> None:
    compiler = bench.once(RECIPES / "rocm-llvm", EMULATED).record["artifacts"][0]["name"]
    install = f"--install={bench.scratch / 'out' / compiler}"
    make(bench, install)
    recipe = hip_library_for_rocm_llvm(bench.scratch)
    ours = median([bench.once(recipe, EMULATED, install) for _ in range(1 + RUNS)])
    assert origins(ours.record["twins"])["rocm-llvm-host"] == "made"
    show_ours("10 HIP files for 4 GPUs, by the porter's own clang", ours)
    if not bench.quick:
        off = bench.once(recipe, EMULATED, install, "--twins", "off")
        assert off.record["artifacts"] == ours.record["artifacts"], "the packages differ"
        show("--twins off", off.seconds, ours, "the same packages")


def write_like_arch(folder: Path, record: Record, server: HttpServer, signer: Signer, ahead: tuple[str, ...], settings: str) -> Path:
    """A profile with no stage 0, whose signed [core] has the record's packages among many others."""
    mirror = server.folder / folder.name
    mirror.mkdir(parents=True)
    chance = random.Random(1)
    entries = [
        entry(f"filler{number}", "1.0-1", desc="A package that nothing needs", url=f"https://example.org/{number}",
              pgpsig=chance.randbytes(280).hex(), depends=" ".join(f"filler{chance.randrange(ENTRIES)}" for _ in range(6)))
        for number in range(ENTRIES - len(record["installed"]))
    ]  # fmt: skip
    for package in record["installed"]:
        (mirror / package["file"]).symlink_to(CACHE / "store" / package["sha256"][:2] / package["sha256"])
        signer.sign(mirror / package["file"])
        version = f"1:{package['version']}" if package["name"] in ahead else package["version"]
        relations = {key: " ".join(package.get(key, [])) for key in ("depends", "provides")}
        entries.append(entry(package["name"], version, filename=package["file"], sha256sum=package["sha256"],
                             arch=package["arch"], csize=str(package["size"]), isize=str(package["installed_size"]), **relations))
    write_database(mirror / "core.db", entries)
    profile = record["request"]["profile"]
    shutil.copytree(CHECKOUT / "profiles" / profile["name"] / "makepkg.conf.d", folder / "makepkg.conf.d")
    head = f"Extends = common/twins\nArch = {profile['settings']['profile']['Arch']}\nBase = base-devel\nNetwork = off\n"
    (folder / "profile.conf").write_text(f"[profile]\n{head}Keyring = keys.gpg\n{settings}")
    (folder / "keys.gpg").write_bytes(signer.export())
    (folder / "pacman.conf").write_text(f"[core]\nSigLevel = Required DatabaseOptional\nServer = {server.url(folder.name)}\n")
    return folder


def bench_start(bench: Bench) -> None:
    recipe = write_recipe(bench.scratch / "empty", "makedepends=(cmake)")
    bench.environment["PKGFERRY_MAKE_TWINS"] = "no"
    with HttpServer(bench.scratch / "served") as server, Signer() as signer:
        host = write_like_arch(bench.scratch / "host", bench.once(recipe, NATIVE).record, server, signer, AHEAD, "")
        port = write_like_arch(bench.scratch / "port", bench.once(recipe, EMULATED).record, server, signer, (), f"[twins]\nProfile = {host}\n")
        table = (CHECKOUT / "profiles/common/debian/twins.conf").read_text()
        (port / "twins.conf").write_text(table.replace("Origins = stage0", "Origins = core"))
        runs = [bench.time_to_makepkg(recipe, "-p", str(port)) for _ in range(1 + RUNS)][1:]
    twins = runs[0][1]["twins"]
    assert twins["used"] and set(AHEAD) < {twin["name"] for twin in twins["unused"]}
    stages = ", ".join(f"{stage['name']} {stage['seconds']:.2f}" for stage in runs[0][1]["stages"] if stage["name"] in ("base", "root", "twins"))
    print(f"to makepkg's start, with {ENTRIES} packages in the databases and {len(twins['unused'])} twins missing")
    print(f"  {statistics.median(seconds for seconds, _ in runs):7.2f} s  ({stages})", flush=True)


ROWS: dict[str, Callable[[Bench], None]] = {"gcc": bench_gcc, "rocm-llvm": bench_rocm_llvm, "start": bench_start}


if __name__ == "__main__":
    run_rows(ROWS, __doc__)
