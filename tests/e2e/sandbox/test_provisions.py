"""What a root gives to test suites, and what a port has to ask for."""

import json
import os
import re
import subprocess
import uuid

import pytest
from support import CHECKOUT
from support.machines import write_recipe
from support.packages import write_package

GUARDS = CHECKOUT / "tests/fixtures/guards"
ALWAYS_REFUSED = "trace-init read-init mount network"
SURROUNDINGS = """
  echo "locales:" $(locale -a | grep _) $(LC_ALL=de_DE.UTF-8 date -ud @0 +%A) $(printf '%s\\n' B a | LC_ALL=en_US.UTF-8 sort)
  echo "id: $(</etc/machine-id)"
  echo "interfaces:" $(ls /sys/class/net | grep -v 'tun\\|sit\\|gre\\|vti\\|tnl') $(</sys/class/net/lo/mtu)
  echo "hardware:" /sys/class/* $(find /sys/{bus,block,firmware,module} -mindepth 1)
  echo "sys:" $(awk '$2 == "/sys" { print substr($4, 1, 2) }' /proc/mounts) $(</sys/devices/system/cpu/online)
  yes unseen | head -c 200000 >/dev/tty || :
  read -r </dev/tty || read -r </dev/tty || echo "terminal:" $(stty size </dev/tty) $([[ -t 0 || -t 1 || -t 2 ]] || echo piped)
"""


def facts(result):
    return dict(re.findall(r"^(\w+): (.*)$", result.expect().log, re.M))


def check_surroundings(result):
    found = facts(result)
    assert found["locales"] == "de_DE.utf8 en_US.utf8 Donnerstag a B"
    assert found["id"] == b"pkgferrypkgferry".hex()
    assert found["interfaces"] == "lo 65536"
    assert found["hardware"] == "/sys/class/mem /sys/class/net"
    assert found["sys"] == "ro " + open("/sys/devices/system/cpu/online").read().strip()
    assert found["terminal"] == "24 80 piped" and "unseen" not in result.log


@pytest.fixture(scope="module")
def attempt(tmp_path_factory):
    program = tmp_path_factory.mktemp("attempt") / "attempt"
    subprocess.run(["cc", "-static", "-s", "-o", program, GUARDS / "attempt.c"], check=True)
    return program.read_bytes()


def write_attempts(folder, attempt, more=""):
    recipe = write_recipe(folder, f'build() {{\n  echo "refused:$(/startdir/attempt)"\n{more}\n}}', files={"attempt": attempt})
    (recipe / "attempt").chmod(0o755)
    return recipe


def test_a_root_has_what_test_suites_need(driver, lapras, attempt, tmp_path):
    sanitized = "echo 'int main() {}' | gcc -fsanitize=address -xc - -o sanitized; ./sanitized"
    recipe = write_attempts(tmp_path / "r", attempt, SURROUNDINGS + sanitized)
    (recipe / "pkgferry.conf").write_text("[port]\nAllow = namespaces io_uring\n")
    result = driver.know(lapras).build(recipe, "-H", "lapras")
    check_surroundings(result)
    assert facts(result)["refused"] == f"{ALWAYS_REFUSED} namespaces io_uring"
    assert "a recipe cannot widen its own sandbox" in result.stderr


def test_an_emulated_root_has_it_too(driver, tmp_path):
    check_surroundings(driver.build(write_recipe(tmp_path / "r", f"build() {{ {SURROUNDINGS} }}"), profile="debian-riscv64"))


def test_a_port_allows_more_and_a_record_cannot(driver, attempt, tmp_path):
    undo = "unshare -rm sh -c 'umount -l /sys/kernel/mm || mount -o remount,bind,rw /sys/kernel/mm || echo mounts: locked'"
    recipe = write_attempts(tmp_path / "r", attempt, undo)
    settings = tmp_path / "ports/sample/pkgferry.conf"
    settings.parent.mkdir(parents=True)
    settings.write_text("[port]\nAllow = everything\n")
    refused = driver.run("build", "-p", "debian-x86_64", recipe, "--ports", tmp_path / "ports")
    assert refused.returncode == 2 and "namespaces,io_uring" in refused.stderr

    settings.write_text("[port]\nAllow = namespaces\n")
    first = driver.build(recipe, "--ports", tmp_path / "ports")
    assert facts(first)["refused"] == f"{ALWAYS_REFUSED} io_uring" and facts(first)["mounts"] == "locked"

    record = first.record
    record["request"]["options"]["allow"] = "namespaces,io_uring"
    first.record_path.write_text(json.dumps(record))
    assert facts(driver.collect("replay", first.record_path))["refused"] == f"{ALWAYS_REFUSED} io_uring"

    for note in driver.state.rglob(f"submitted/{record['job']}*"):
        note.unlink()
    refused = driver.run("replay", first.record_path)
    assert refused.returncode == 2 and "--allow namespaces,io_uring" in refused.stderr
    assert facts(driver.collect("replay", first.record_path, "--allow", "io_uring,namespaces"))["refused"] == ALWAYS_REFUSED


def test_scriptlets_run_under_cachyos_libalpm_and_cannot_trace_it(driver, attempt, tmp_path):
    library = tmp_path / "cachyos.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, GUARDS / "cachyos.c"], check=True)
    script = f"""# {uuid.uuid4()}
post_install() {{ chmod +x /attempt; echo "refused:$(/attempt)"; cat /proc/2/environ &>/dev/null || echo installer: closed; }}"""
    package = write_package(tmp_path, "scripted", files={"attempt": attempt}, install=script)
    options = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    found = facts(driver.build(write_recipe(tmp_path / "r"), "-I", package, env={"LD_PRELOAD": library, "ASAN_OPTIONS": options}))
    assert found["refused"] == f"{ALWAYS_REFUSED} namespaces io_uring" and found["installer"] == "closed"
