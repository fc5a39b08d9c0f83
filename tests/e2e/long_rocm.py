"""The first half of the ROCm port, under qemu. It takes minutes, so only `make check-rocm` runs it."""

import struct

from support import CHECKOUT, shared
from support.machines import package_file

ROCM = CHECKOUT / "examples/rocm"
EM_RISCV = 243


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
