"""The emulated processor is the profile's, and tests get more time on it."""

import json
import os
import re
import subprocess

import pytest
from support.machines import package_file, write_recipe
from support.twins import EMULATED, RECIPES

pytestmark = pytest.mark.skipif(os.uname().machine == "riscv64", reason="riscv64 is not emulated here")

# sh1add is of Zba, which every qemu has by default and an RV64GC board lacks.
PROBE = """
options=(!buildflags !debug !lto !strip)
build() {
    printf '.globl _start; _start: sh1add a0, zero, zero; li a7, 93; ecall' | as -march=rv64gc_zba -o probe.o
    ld probe.o -o probe
}
package() {
    echo "$(</proc/cpuinfo)" >"$pkgdir/cpuinfo"
    { env -i ./probe && echo has || echo lacks; } >"$pkgdir/zba"
}
"""


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    return write_recipe(tmp_path_factory.mktemp("probe"), PROBE)


@pytest.fixture(scope="module")
def baseline(module_driver, probe):
    return module_driver.build(probe, profile=EMULATED).expect()


def test_the_processor_is_the_ports_baseline(baseline):
    assert package_file(baseline.packages[0], "zba") == b"lacks\n"
    qemu = baseline.record["host"]["qemu"]
    assert qemu["cpu"] == "sifive-u54"
    assert f"version {qemu['version']} " in subprocess.check_output(["qemu-riscv64-static", "--version"], text=True)


def test_it_is_that_without_twins_too(driver, probe):
    (package,) = driver.build(probe, "--twins", "off", profile=EMULATED).expect().packages
    assert package_file(package, "zba") == b"lacks\n"
    assert b"rv64imafdc" in package_file(package, "cpuinfo") and b"sse2" not in package_file(package, "cpuinfo")


def test_a_profile_can_name_another(driver, probe, tmp_path):
    (tmp_path / "profile").mkdir()
    (tmp_path / "profile/profile.conf").write_text(f"[profile]\nExtends = {EMULATED}\nCpu = rv64,zba=true\n")
    result = driver.build(probe, profile=tmp_path / "profile").expect()
    assert package_file(result.packages[0], "zba") == b"has\n"


def test_diff_and_replay_name_another_qemu(module_driver, baseline, tmp_path):
    record = json.loads(json.dumps(baseline.record))
    record["host"]["qemu"]["version"] = "5.2.0"
    older, newer = tmp_path / "older.ferry.json", tmp_path / "newer.ferry.json"
    older.write_text(json.dumps(record))
    newer.write_text(json.dumps(baseline.record))
    change = rf"qemu version.*5\.2\.0.*{re.escape(baseline.record['host']['qemu']['version'])}"
    assert re.search(change, module_driver.run("diff", older, newer).stdout)
    assert re.search(change, module_driver.run("replay", "-o", tmp_path, older).stderr)


def test_time_limits_are_ten_times_as_long(driver):
    (package,) = driver.build(RECIPES / "time-limits", profile=EMULATED).expect().packages
    limits = re.findall(r"timeout computed to be: (\S+)", package_file(package, "ctest").decode())
    assert limits == ["25", "15000", "25", "70"]
    assert package_file(package, "ctest").count(b"A=1 B=2") == 2
    assert package_file(package, "before") == package_file(package, "after")
    assert package_file(package, "meson").count(b"OK") == 2
    assert package_file(package, "libcheck") == b"10\n"
