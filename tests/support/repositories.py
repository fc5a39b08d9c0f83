"""Programs and libraries for small packages, and a real pacman that installs from a repository."""

import functools
import subprocess
import tempfile
from pathlib import Path

from support.machines import IS_ROOT


@functools.cache
def library(soname, needs=()):
    """The bytes of a shared object with that soname, which needs those."""
    with tempfile.TemporaryDirectory() as folder:
        for needed in needs:
            Path(folder, needed).write_bytes(library(needed))
        command = ["cc", "-shared", "-nostdlib", f"-Wl,--no-as-needed,-soname,{soname}", "-o", "out", *needs, "-xc", "/dev/null"]
        subprocess.run(command, cwd=folder, check=True)
        return Path(folder, "out").read_bytes()


def program(*needs):
    return library("program", needs)


class Pacman:
    """A system of its own. With a signer, it takes only what they have signed."""

    def __init__(self, root, repository, signer=None, server=None):
        self.root = root
        (root / "db").mkdir(parents=True)
        (root / "cache").mkdir()
        trust = f"Required\nGPGDir = {signer.home}" if signer else "Never"
        (root / "conf").write_text(f"[options]\nSigLevel = {trust}\n[{repository.name}]\nServer = {server or f'file://{repository}'}\n")

    def run(self, *args):
        places = ["--config=conf", "--root=.", "--dbpath=db", f"--cachedir={self.root}/cache", "--logfile=log", "--hookdir=hooks"]
        command = [*([] if IS_ROOT else ["unshare", "-r"]), "pacman", *places, "--noconfirm", *args]
        run = subprocess.run(command, cwd=self.root, capture_output=True, text=True)
        assert run.returncode == 0, run.stdout + run.stderr
        return run.stdout

    def installed(self):
        return dict(line.split() for line in self.run("-Q").splitlines())
