"""A build's network. The host is one network namespace, and "the outside" is another at the far end of a cable."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import PKGFERRY
from support.machines import NATIVE, Driver, SshHost, package_file, wait_for, write_recipe
from support.namespaces import Link, Namespace, run

FAR_6 = "2001:db8::2"
# Answers each connection with a word, and any name with one address.
SERVERS = """
import socket, sys, threading
def greet(server, word):
    while True:
        client, _ = server.accept()
        client.sendall(word.encode() + b"\\n")
        client.close()
def resolve(server, address):
    while True:
        query, client = server.recvfrom(512)
        question = query[12 : query.index(0, 12) + 5]
        answer = b"\\xc0\\x0c\\0\\1\\0\\1\\0\\0\\0\\1\\0\\4" + socket.inet_aton(address) if question[-3] == 1 else b""
        server.sendto(query[:2] + b"\\x81\\x80\\0\\1\\0" + bytes([bool(answer)]) + bytes(4) + question + answer, client)
for address, port, word in (argument.split(",") for argument in sys.argv[1:]):
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    server = socket.socket(family, socket.SOCK_DGRAM if port == "53" else socket.SOCK_STREAM)
    server.bind((address, int(port)))
    port == "53" or server.listen()
    threading.Thread(target=resolve if port == "53" else greet, args=(server, word), daemon=True).start()
print(flush=True)
sys.stdin.read()
"""
PLACES = {
    "outside": f"{Link.FAR}/80",
    "outside-6": f"{FAR_6}/80",
    "by-name": "far.test/80",
    "proxy": "localhost/3128",
    "loopback": "127.0.0.1/8000",
    "loopback-6": "::1/8000",
    "gateway": "169.254.93.2/8000",
    "gateway-6": "fd00::2/8000",
    "name-server": "169.254.93.3/8000",
}
OUTSIDE = {"outside": "far", "outside-6": "far", "by-name": "far", "proxy": "proxy"}
LOOK = "look() {\n%s}\n" % "".join(
    f"echo {name} $(timeout 5 bash -c 'cat </dev/tcp/{address}' 2>/dev/null)\n" for name, address in PLACES.items()
)
PROXY = {"https_proxy": "http://me:proxy-password@localhost:3128"}


def seen(text):
    return dict(line.split() for line in text.splitlines() if " " in line.strip())


@pytest.fixture(scope="module")
def near(tmp_path_factory):
    """The command that enters the host, whose name server, proxy and private service are on its loopback."""
    link, mounts = Link(), Namespace("--mount")
    for end, address in ((link.near, "2001:db8::1"), (link.far, FAR_6)):
        run(*end.enter, "ip", "address", "add", f"{address}/64", "dev", "cable", "nodad")
    resolv = tmp_path_factory.mktemp("etc") / "resolv.conf"
    resolv.write_text("nameserver 127.0.0.53\n")
    run(*mounts.enter, "mount", "--bind", resolv, "/etc/resolv.conf")
    at_host = [f"127.0.0.53,53,{Link.FAR}", "127.0.0.1,3128,proxy", "127.0.0.1,8000,private", "::1,8000,private"]
    servers = [
        subprocess.Popen([*end.enter, sys.executable, "-c", SERVERS, *wanted], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        for end, wanted in ((link.near, at_host), (link.far, [f"{Link.FAR},80,far", f"{FAR_6},80,far"]))
    ]
    assert all(server.stdout.readline() for server in servers)
    yield [*link.near.enter, *mounts.enter]
    for server in servers:
        server.communicate()
    mounts.close()
    link.close()


class NearDriver(Driver):
    """Runs in the host's namespaces, with the roots that a build outside them has left in the cache."""

    def __init__(self, folder, enter):
        super().__init__(folder)
        self.enter = enter

    def start(self, *args, env=None, **options):
        return super().start(*self.enter[1:], PKGFERRY, *args, env=env, executable=shutil.which("nsenter"), **options)


@pytest.fixture(scope="module")
def warm(module_driver, lapras, tmp_path_factory):
    """The host reaches no mirror."""
    recipe = write_recipe(tmp_path_factory.mktemp("warm"))
    module_driver.build(recipe).expect()
    module_driver.know(lapras).build(recipe, "-H", lapras.name).expect()


@pytest.fixture
def driver(near, warm, tmp_path_factory):
    machine = NearDriver(tmp_path_factory.mktemp("driver"), near)
    yield machine
    machine.end_jobs()


def add_online_profile(driver):
    profile = driver.config / "pkgferry/profiles/online"
    profile.mkdir(parents=True)
    (profile / "profile.conf").write_text(f"[profile]\nExtends = {NATIVE}\nNetwork = on\n")


def look_from_build(driver, folder, *arguments):
    functions = 'prepare() { look >prepare; }\nbuild() { look >build; }\npackage() { cp prepare build "$pkgdir"; }'
    result = driver.build(write_recipe(folder, LOOK + functions), *arguments, env=PROXY).expect()
    return [seen(package_file(result.packages[0], name).decode()) for name in ("prepare", "build")]


@pytest.mark.parametrize("network", ["on", "prepare", "host"])
def test_what_a_build_reaches(driver, tmp_path, network):
    everything = {**OUTSIDE, "loopback": "private", "loopback-6": "private"}
    expected = {"on": [OUTSIDE, OUTSIDE], "prepare": [OUTSIDE, {}], "host": [everything, everything]}
    assert look_from_build(driver, tmp_path / "r", "--network", network) == expected[network]


def test_an_installed_agent_of_an_ordinary_user_brings_the_helper(driver, near, tmp_path):
    hidden = ["unshare", "--mount", "sh", "-c", 'mount --bind /dev/null "$0" && exec "$@"', shutil.which("slirp4netns")]
    with SshHost(enter=[*near, *hidden], environment=PROXY) as host:
        recipe = write_recipe(tmp_path / "r")
        lacking = driver.know(host).build(recipe, "-H", host.name, "--network", "on").expect(3)
        assert "slirp4netns is not installed" in lacking.stderr and "--network host" in lacking.stderr
        added = driver.run("host", "add", "new", host.name, "--install")
        assert added.returncode == 0, added.stderr
        assert look_from_build(driver, recipe, "-H", "new", "--network", "on") == [OUTSIDE, OUTSIDE]


def test_a_closed_tun_device_is_an_error_that_doctor_foretells(driver, near, tmp_path):
    class Closed(SshHost):
        tun_mode = 0o600

    add_online_profile(driver)
    with Closed(enter=near) as host:
        recipe = write_recipe(tmp_path / "r", "build() { echo IT RAN; }")
        result = driver.know(host).build(recipe, "-H", host.name, profile="online").expect(3)
        assert "chmod 666 /dev/net/tun" in result.stderr and "IT RAN" not in result.log
        for name, status in ((NATIVE, 0), ("online", 1)):
            check = driver.run("host", "check", host.name, "-p", name)
            assert check.returncode == status and "chmod 666 /dev/net/tun" in check.stdout + check.stderr


def test_a_shell_has_the_network_of_its_job(driver, tmp_path):
    result = driver.build(write_recipe(tmp_path / "r", LOOK + "build() { false; }"), "--network", "on").expect(1)
    shell = driver.run("shell", result.record["job"], "--", "look", env=PROXY)
    assert seen(shell.stdout) == OUTSIDE, shell.stderr


def children(process):
    found = Path(f"/proc/{process}/task/{process}/children").read_text().split()
    return [*found, *(grandchild for child in found for grandchild in children(child))]


def is_alive(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rsplit(") ", 1)[1][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_two_builds_listen_on_one_port_and_leave_no_process_however_they_end(driver, tmp_path):
    listener = "#include <arpa/inet.h>\n#include <stdio.h>\n#include <unistd.h>\n" + (
        "int main(void) { int fd = socket(AF_INET, SOCK_STREAM, 0); struct sockaddr_in at = { AF_INET, htons(8000) };"
        'if (bind(fd, (void *)&at, sizeof(at)) || listen(fd, 1)) return 1; dprintf(1, "LISTENING\\n"); pause(); }'
    )
    recipe = write_recipe(tmp_path / "r", "build() { gcc /startdir/listen.c && ./a.out; }", files={"listen.c": listener})
    jobs = [driver.detach(recipe, "--network", "on", env=PROXY) for _ in range(2)]
    for job in jobs:
        driver.wait_for_log(job, "LISTENING")
    supervisors = [int((driver.job_folder(job) / "pid").read_text()) for job in jobs]
    processes = [process for supervisor in supervisors for process in children(supervisor)]
    assert [Path(f"/proc/{process}/comm").read_text() for process in processes].count("slirp4netns\n") == 2

    assert driver.run("cancel", jobs[0]).returncode == 0
    os.kill(supervisors[1], signal.SIGKILL)
    wait_for(lambda: not any(map(is_alive, processes)), "the jobs' processes to end", 30)
    assert [job["status"] for job in json.loads(driver.run("jobs", "--json").stdout)["jobs"]] == ["cancelled", "lost"]


def test_a_port_can_widen_the_network_and_a_recipe_can_only_narrow_it(driver, tmp_path):
    def network(recipe_says, *arguments, profile=NATIVE):
        recipe = write_recipe(tmp_path / "r", files={"pkgferry.conf": f"[port]\nNetwork = {recipe_says}\n"})
        result = driver.build(recipe, *arguments, profile=profile).expect()
        return result.record["network"], "cannot widen" in result.text

    (tmp_path / "ports/sample").mkdir(parents=True)
    (tmp_path / "ports/sample/pkgferry.conf").write_text("[port]\nNetwork = host\n")
    add_online_profile(driver)
    assert network("on") == ("off", True)
    assert network("host", profile="online") == ("on", True)
    assert network("off", profile="online") == ("off", False)
    assert network("off", "--ports", tmp_path / "ports") == ("host", False)
