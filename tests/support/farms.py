"""Recipes that depend on each other, and what farm tests look at."""

import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from support.machines import IS_ROOT, NATIVE, Driver, wait_for, write_recipe


class Gate:
    """A folder, bound into builds, at which one waits until the test lets it go on."""

    def __init__(self, folder):
        self.folder = folder
        self.bind = ("-d", f"{folder}:/gate")
        folder.mkdir(exist_ok=True)
        folder.chmod(0o777)

    def is_reached(self):
        return (self.folder / "reached").exists()

    def wait_until_reached(self):
        wait_for(self.is_reached, "a build at the gate")

    def open(self):
        (self.folder / "open").touch()


class Recipes:
    def __init__(self, folder):
        self.folder = folder

    def add(self, name, body="", uses=(), content=None, settings=None):
        """Its package has /usr/share/NAME: those files of the packages in `uses`, and then a line of its own."""
        inputs = " ".join(f"/usr/share/{used}" for used in uses)
        script = f'{{ cat /dev/null {inputs}; echo {content or name}; }} >"$pkgdir/usr/share/{name}"'
        package = "" if "package()" in body else f'package() {{ mkdir -p "$pkgdir/usr/share"; {script}; }}'
        files = {"pkgferry.conf": f"[port]\n{settings}\n"} if settings else None
        return write_recipe(self.folder / name, f"options+=(!strip)\n{body}\n{package}", name, files)

    def add_gated(self, name, body="", gate=None, **options):
        wait = "echo at the gate; touch /gate/reached; until [[ -e /gate/open ]]; do sleep 0.1; done"
        self.add(name, f"{body}\nbuild() {{ {wait}; }}", **options)
        return Gate(gate or self.folder.parent / "gate")

    def remove(self, name):
        shutil.rmtree(self.folder / name)


class Farm:
    def __init__(self, folder):
        self.driver = Driver(folder)
        self.recipes = Recipes(folder / "recipes")
        self.repo, self.ports = folder / "port", folder / "ports"
        self.ports.mkdir()
        self.options = ("--local-repo", self.repo, "--ports", self.ports, "--slots", "2")

    def build(self, *args, **options):
        return self.driver.build(self.recipes.folder, *self.options, *args, **options)

    def start(self, *args, **options):
        output = self.driver.new_folder()
        return self.driver.start("build", "-p", NATIVE, "-o", output, *self.options, self.recipes.folder, *args, **options)

    def plan(self, *args):
        run = self.driver.run("plan", "--json", "-p", NATIVE, *self.options, self.recipes.folder, *args)
        assert run.returncode == 0, run.stderr
        return json.loads(run.stdout)

    def reasons(self, *args):
        return {step["pkgbase"]: step["reason"] for step in self.plan(*args)["steps"]}

    def detach_until_done(self, *args, **options):
        """Gives the same command, as a timer would, until nothing is under way. Returns the records."""
        records = []
        for _ in range(10):
            result = self.build("--detach", *args, **options).expect()
            records += [record for record in result.records if record["status"] == "ok"]
            if not set(states(result).values()) - {"built"}:
                return records
            wait_for(lambda: not re.search("running|queued", self.driver.run("jobs").stdout), "the jobs' end")
        raise AssertionError("the runs never come to an end")


def built(result):
    return sorted(record["name"] for record in result.records if record["status"] == "ok")


def states(result):
    """The state of each pkgbase's last step."""
    return {step["pkgbase"]: step["state"] for step in json.loads(result.stdout)["plan"]["steps"]}


def pacman_lists(repository, signer=None):
    """The "name version" of each package that `pacman -Sy` finds there. With a signer, the database must be theirs."""
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "pacman.conf")
        trust = f"Required\nGPGDir = {signer.home}" if signer else "Never"
        config.write_text(f"[options]\nSigLevel = {trust}\n[{repository.name}]\nServer = file://{repository}\n")
        command = ["pacman", "--config", config, "--dbpath", folder, "--logfile", f"{folder}/log", "-Syl"]
        run = subprocess.run([*([] if IS_ROOT else ["unshare", "-r"]), *command], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return [line.split(" ", 1)[1] for line in run.stdout.splitlines() if line.startswith(repository.name + " ")]
