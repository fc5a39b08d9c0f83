"""A signed repository in the layout of an Arch port's mirror, with a root from stage 0."""

import os
import re
import shutil
import subprocess
import tarfile

from support import BUILD, CHECKOUT
from support.machines import NATIVE
from support.packages import write_package


class ArchMirror:
    """Serves the shipped profile `arch-ARCH` from `server`, under the path that its real mirror has."""

    def __init__(self, server, signer, arch):
        self.server, self.signer, self.arch = server, signer, arch
        shipped = (CHECKOUT / f"profiles/arch-{arch}/mirrorlist").read_text()
        self.layout = re.search(r"^Server = https://[^/]+/(.*)", shipped, re.MULTILINE)[1]

    def serve(self, driver):
        """Gives the driver a profile that hides the shipped one, with this mirror and its key."""
        folder = driver.config / f"pkgferry/profiles/arch-{self.arch}"
        folder.mkdir(parents=True)
        # Twins would come from the real mirror of this machine's architecture.
        (folder / "profile.conf").write_text(f"[profile]\nExtends = arch-{self.arch}\n[twins]\nProfile =\n")
        (folder / "mirrorlist").write_text(f"Server = {self.server.url(self.layout)}\n")
        for keyring in "archlinux.gpg", "archlinux-lcpu.gpg":
            (folder / keyring).write_bytes(self.signer.export())

    def folder(self, repository):
        folder = self.server.folder / self.layout.replace("$repo", repository).replace("$arch", self.arch)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def add(self, repository, name, signer=None, depends=(), **details):
        folder = self.folder(repository)
        package = write_package(folder, name, depend=depends, **details)
        (signer or self.signer).sign(package)
        subprocess.run(["repo-add", "--quiet", f"{repository}.db.tar.gz", package.name], cwd=folder, check=True)
        return package

    def add_makepkg(self, repository, cache):
        """Fills a repository with stage 0's `makepkg-minimal` for this machine."""
        folder = self.folder(repository)
        made = subprocess.run(
            [BUILD / "probes/stage0", NATIVE, "makepkg-minimal"],
            env={**os.environ, "XDG_CACHE_HOME": str(cache)}, stdout=subprocess.PIPE, text=True, check=True,
        )  # fmt: skip
        database = shutil.copy(made.stdout.strip(), folder / f"{repository}.db")
        with tarfile.open(database) as tar:
            for entry in filter(tarfile.TarInfo.isfile, tar):
                fields = dict(re.findall(r"%(\w+)%\n(.*)", tar.extractfile(entry).read().decode()))
                package = folder / fields["FILENAME"]
                package.symlink_to(cache / "pkgferry/store" / fields["SHA256SUM"][:2] / fields["SHA256SUM"])
                self.signer.sign(package)
