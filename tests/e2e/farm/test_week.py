"""The farm guide's week, with its own commands, against an upstream on loopback."""

import json
import os
import re
import subprocess

from support import CHECKOUT, PKGFERRY
from support.farms import pacman_lists
from support.http_server import HttpServer
from support.machines import NATIVE, wait_for
from support.signer import Signer
from support.upstreams import Distribution, entry

HEAD = "pkgname={}\npkgver={}\npkgrel=1\narch=(x86_64)\nlicense=(0BSD)\noptions=(!debug !strip !lto)\n"
LIBRARY = """package() {
    mkdir -p "$pkgdir/usr/lib"
    echo 'int greet(void) { return 0; }' | cc -shared -xc - -Wl,-soname,libgreet.so.$pkgver -o "$pkgdir/usr/lib/libgreet.so.$pkgver"
    ln -s libgreet.so.$pkgver "$pkgdir/usr/lib/libgreet.so"
}
"""
PROGRAM = """depends=(libgreet)
package() {
    mkdir -p "$pkgdir/usr/bin"
    echo 'int greet(void); int main(void) { return greet(); }' | cc FLAGS -xc - -lgreet -o "$pkgdir/usr/bin/greeter"
}
"""


def test_the_week(driver, tmp_path):
    guide = (CHECKOUT / "docs/farms.md").read_text().split("## Keep a port current")[1].split("\n## ")[0]
    monday, thursday, friday = re.findall(r"```sh\n(.*?)```", guide, re.S)
    home, served = tmp_path / "home", tmp_path / "served"
    home.mkdir()
    served.mkdir()
    with HttpServer(served) as server, Signer() as signer:
        upstream, released = Distribution(server, "up", "x86_64"), {}
        port = driver.config / "pkgferry/profiles/port"
        port.mkdir(parents=True)
        (port / "profile.conf").write_text(f"[profile]\nExtends = {NATIVE}\n[update]\nRecipes = {server.url('git')}\n")
        environment = {**driver.environment, "PATH": f"{PKGFERRY.parent}:{os.environ['PATH']}", "PORT": "port",
                       "UPSTREAM": str(upstream.profile), "GNUPGHOME": str(signer.home)}

        def shell(script):
            run = subprocess.run(["bash", "-ec", script], cwd=home, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True)
            assert run.returncode == 0, run.stdout + run.stderr
            return run.stdout + run.stderr

        def release(name, version, body):
            upstream.commit(name, f"{version}-1", {"PKGBUILD": HEAD.format(name, version) + body})
            released[name] = entry(name, f"{version}-1")
            upstream.offer(core=list(released.values()))

        def tick():
            """Returns what the commands said, and what pacman then finds in public."""
            said = shell("bash tick")
            wait_for(lambda: not re.search("running|queued", driver.run("jobs").stdout), "the jobs' end")
            return said, pacman_lists(home / "public", signer) if list(home.glob("public/*.db")) else []

        def news():
            return re.findall(r'"state": "(\w+)"', (home / "news").read_text())

        release("libgreet", 1, LIBRARY)
        release("greeter", 1, PROGRAM.replace("FLAGS", ""))
        shell(monday)
        first = ["greeter 1-1", "libgreet 1-1"]
        assert [tick()[1] for _ in range(3)] == [[], first[1:], first]

        release("libgreet", 2, LIBRARY)
        assert tick()[1] == first
        said, public = tick()
        assert public == first and "libgreet.so.1" in said
        assert tick()[1] == ["greeter 1-1.1", "libgreet 2-1"]

        release("greeter", 2, PROGRAM.replace("FLAGS", "-march=itanium"))
        assert ["Building greeter" in tick()[0] for _ in range(3)] == [True, False, False] and news() == ["failing"]

        shell(thursday)
        tick()
        assert tick()[1] == ["greeter 2-1", "libgreet 2-1"] and news() == ["failing", "fixed"]

        shell(friday)
        assert sorted(path.name.rsplit("-", 1)[0] for path in home.glob("public/*.zst")) == ["greeter-2-1", "libgreet-2-1"]
        tick()
        assert [item["state"] for item in json.loads((home / "work/pkgferry-update.json").read_text())["packages"]] == ["current"] * 2
        assert (home / "site/index.html").exists()
