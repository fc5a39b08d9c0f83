"""What pkgferry is timed against: devtools where it is set up, and otherwise a baseline that does its steps."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path
from typing import Any

# ELF, 64 bits, little-endian, ET_EXEC or ET_DYN, EM_RISCV.
RISCV_MAGIC = r"\x7fELF\x02\x01\x01" + r"\x00" * 9 + r"\x02\x00\xf3\x00"
RISCV_MASK = r"\xff" * 7 + r"\x00" + r"\xff" * 8 + r"\xfe\xff\xff\xff"

Record = dict[str, Any]


def devtools_command(arch: str) -> list[str] | None:
    chroot = Path(f"/var/lib/archbuild/extra-{arch}")
    if shutil.which("makechrootpkg") and (chroot / "root").is_dir():
        return ["makechrootpkg", "-c", "-r", str(chroot), "--", "--ignorearch"]
    return None


class Baseline:
    """makechrootpkg -c without systemd-nspawn and sudo, on the packages of one of pkgferry's records.

    It copies a clean root with rsync, installs the dependencies with the root's own pacman and runs makepkg
    there. It leaves out devtools' update of the root, the resolving and the source check outside.
    """

    def __init__(self, record: Record, store: Path, folder: Path) -> None:
        self.folder = folder
        self.store = store
        self.record = record
        self.arch: str = record["request"]["profile"]["settings"]["profile"]["Arch"]
        self.root = folder / "root"
        self.copy = folder / "copy"
        if not self.root.exists():
            self._make_root()
        shutil.rmtree(folder / "packages", ignore_errors=True)
        self._link_packages(folder / "packages", base=False)

    def _stored(self, sha256: str) -> Path:
        return self.store / sha256[:2] / sha256

    def _link_packages(self, folder: Path, base: bool) -> list[Path]:
        folder.mkdir(parents=True)
        chosen = [package for package in self.record["installed"] if package["base"] == base]
        return [shutil.copy(self._stored(package["sha256"]), folder / package["file"]) for package in chosen]

    def _in_namespace(self, script: str) -> list[str]:
        """A command that runs the script as the root of a user namespace with a binfmt_misc of its own."""
        if self.arch != os.uname().machine:
            binfmt = shlex.quote(str(self.folder / "binfmt"))
            rule = f":riscv64:M::{RISCV_MAGIC}:{RISCV_MASK}:{shutil.which('qemu-riscv64-static')}:PF"
            script = f"mkdir -p {binfmt}; mount -t binfmt_misc none {binfmt}; echo '{rule}' >{binfmt}/register\n{script}"
        return ["env", "-i", "PATH=/usr/bin:/usr/sbin", "LANG=C.UTF-8", "unshare", "-Urmipf", "bash", "-ec", script]

    def _make_root(self) -> None:
        packages = self._link_packages(self.folder / "base", base=True)
        for name in ("var/lib/pacman", "build", "startdir", "srcdest", "pkgdest", "packages"):
            (self.root / name).mkdir(parents=True)
        (self.folder / "pacman.conf").write_text("[options]\nSigLevel = Never\n")
        install = ["pacman", "-U", "--noconfirm", "--config", self.folder / "pacman.conf", "--root", self.root,
                   "--arch", self.arch, *packages]
        subprocess.run(self._in_namespace(shlex.join(map(str, install))), check=True, capture_output=True)
        for file in self.record["request"]["profile"]["files"]:
            if file["path"] == "makepkg.conf":
                shutil.copyfile(self._stored(file["sha256"]), self.root / "etc" / file["path"])
        with open(self.root / "etc/passwd", "a") as passwd:
            passwd.write("builduser:x:1000:1000::/build:/bin/bash\n")
        with open(self.root / "etc/pacman.conf", "a") as settings:
            settings.write("SigLevel = Never\n")
        shutil.copytree(self.root, self.copy, symlinks=True)

    def command(self, recipe: Path, sources: Path) -> list[str]:
        root, copy, packages, recipe_folder, source_folder = (
            shlex.quote(str(path)) for path in (self.root, self.copy, self.folder / "packages", recipe, sources))
        return self._in_namespace(f"""
            rsync -a --delete -q -W -x {root}/ {copy}
            cd {copy}
            cp -r {recipe_folder}/. startdir
            mount -t proc proc proc; mount --rbind /dev dev; mount -t tmpfs tmpfs tmp
            mount --bind {packages} packages; mount --bind {source_folder} srcdest
            chroot . bash -c 'pacman -U --asdeps --noconfirm /packages/*'
            BUILDDIR=/build SRCDEST=/srcdest PKGDEST=/pkgdest LOGDEST=/build HOME=/build MAKEFLAGS=-j{os.cpu_count()} \\
                unshare --map-user=1000 --map-group=1000 --root=. --wd=/startdir \\
                makepkg --ignorearch --noconfirm --log --holdver --skipinteg
            """)
