"""The ROCm port, under qemu. It takes minutes, so only `make check-rocm` runs it."""

import json
import os
import shutil
import struct
import subprocess
from pathlib import Path

import pytest
from support import CHECKOUT, shared
from support.machines import package_file

ROCM = CHECKOUT / "examples/rocm"
EM_RISCV = 243


@pytest.fixture
def made():
    """What `make rocm` has left."""
    output = Path(os.environ.get("ROCM_OUTPUT", CHECKOUT / "build/rocm"))
    if not any(output.glob("repo/rccl-*")):
        pytest.skip("`make rocm` has not been run")
    return output


def test_one_command_builds_the_thunk_and_the_runtime(driver, tmp_path):
    result = driver.collect("build", "-p", "debian-riscv64", "--ports", ROCM / "ports", "--local-repo", tmp_path,
                            ROCM / "hsa-rocr", ROCM / "hsakmt-roct", env={"SRCDEST": shared("sources")}).expect()
    records = {record["name"]: record for record in result.records}
    [thunk] = [file for file in records["hsakmt-roct"]["artifacts"] if "-debug-" not in file["name"]]
    [runtime] = records["hsa-rocr"]["artifacts"]

    installed = {package["name"]: package["sha256"] for package in records["hsa-rocr"]["installed"]}
    assert installed["hsakmt-roct"] == thunk["sha256"]
    assert "hsa_init() returned 0x1008" in (result.output / records["hsa-rocr"]["log"]["name"]).read_text()
    library = package_file(tmp_path / runtime["name"], "opt/rocm/lib/libhsa-runtime64.so.1.13.0")
    assert struct.unpack_from("<H", library, 18) == (EM_RISCV,)


def test_rccl_is_for_riscv64_and_gfx1030(driver, made):
    [package] = made.glob("repo/rccl-*.pkg.tar.zst")
    path = "opt/rocm/lib/librccl.so.1.0"
    assert struct.unpack_from("<H", package_file(package, path), 18) == (EM_RISCV,)
    files = json.loads(driver.run("targets", "--json", package).stdout)["files"]
    assert [(file["path"], file["targets"]) for file in files] == [(path, ["gfx1030"])]


def test_no_package_has_an_empty_file(made):
    for package in made.glob("repo/*.pkg.tar.zst"):
        listing = subprocess.run(["bsdtar", "-tvf", package], capture_output=True, text=True, check=True).stdout
        assert [line for line in listing.splitlines() if line[0] == "-" and line.split()[4] == "0"] == []


def test_rccl_without_its_port_fails_on_the_missing_fence(driver, made, tmp_path):
    repo = shutil.copytree(made / "repo", tmp_path / "repo", symlinks=True)
    result = driver.build(ROCM / "rccl", "--local-repo", repo, profile="debian-riscv64",
                          env={"SRCDEST": os.environ.get("SRCDEST") or made / "sources"}).expect(1)
    diagnosis = result.record["diagnosis"]
    assert diagnosis["cause"] == "unsupported-arch" and "'wc_store_fence'" in diagnosis["text"]
    assert "#if chain at /build/rccl/src/rccl-rocm-5.4.3/src/include/gdrwrap.h:39-52" in diagnosis["hint"]
