"""A host whose home is on a file system that, like NFS, gives no file to another id. bindfs stands in for that."""

import hashlib
import os
import subprocess
from pathlib import Path

from support.boards import SMALL_CACHE
from support.machines import UID, SshHost, wait_for
from support.namespaces import require_root, run


class SharedHomeHost(SshHost):
    """Its cache starts with the packages of the profile `small`, and no root. `disk` is a folder on a local disk."""

    def __init__(self, name, environment=None):
        require_root()
        super().__init__(name, "own", environment=environment)
        self.enter = ["nsenter", "--mount", f"--target={self.sshd.pid}"]
        self.disk = self.add_disk("disk")
        (self.cache / "pkgferry").mkdir()
        self.give(self.cache / "pkgferry")
        run("cp", "-al", SMALL_CACHE / "pkgferry/store", self.cache / "pkgferry")
        run("cp", "-a", SMALL_CACHE / "pkgferry/stage0", self.cache / "pkgferry")
        # Lustre, and NFS with Kerberos, let no id that they do not know read anything.
        rules = ("--chown-deny", "--chgrp-deny", "--perms=go-rwx")
        self.server = subprocess.Popen([*self.enter, "bindfs", "-f", *rules, self.home, self.home])
        wait_for(lambda: f" {self.home} " in Path(f"/proc/{self.sshd.pid}/mountinfo").read_text(), "bindfs", 60)

    def add_disk(self, name):
        (self.folder / name).mkdir()
        (self.folder / name).chmod(0o1777)
        return self.folder / name

    def seed(self, disk):
        """Gives a disk the scratch folder of this cache, with the roots of `small`, which are slow to make."""
        digest = hashlib.sha256(bytes(self.cache / "pkgferry")).hexdigest()
        scratch = disk / f"pkgferry-{UID}-{digest[:8]}-0"
        (scratch / "layers").mkdir(parents=True)
        (scratch / "intact").touch()
        for path in scratch, *scratch.iterdir():
            self.give(path)
        run("cp", "-al", *(layer for layer in SMALL_CACHE.glob("pkgferry/layers/*") if not layer.suffix), scratch / "layers")

    def check_shares_no_tree(self):
        assert not {"layers", "copies", "work", "locales", "mirrors"} & set(os.listdir(self.cache / "pkgferry"))

    def __exit__(self, *exception):
        self.server.kill()
        self.server.wait()
        super().__exit__()
