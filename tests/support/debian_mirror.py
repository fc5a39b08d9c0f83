"""A small signed Debian archive in a folder."""

import email.utils
import hashlib
import io
import lzma
import os
import tarfile
import time
from pathlib import Path


def member(name, data=b"", **attributes):
    """An entry of a package, with tarfile.TarInfo's attributes."""
    info = tarfile.TarInfo(f"./{name}")
    info.size, info.mtime = len(data), 1_700_000_000
    for key, value in attributes.items():
        setattr(info, key, value)
    return info, data


def _tar(members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.GNU_FORMAT) as tar:
        for info, data in members:
            tar.addfile(info, io.BytesIO(data))
    return lzma.compress(buffer.getvalue(), preset=0)


def _ar(files):
    parts = [b"!<arch>\n"]
    for name, data in files.items():
        parts += [f"{name:<16}{0:<12}{0:<6}{0:<6}{644:<8}{len(data):<10}`\n".encode(), data, b"\n" * (len(data) % 2)]
    return b"".join(parts)


class DebianMirror:
    SUITE = "testing-ground"
    ARCHITECTURE = "riscv64"

    def __init__(self, folder, signer):
        self.folder, self.signer, self.stanzas = Path(folder), signer, {}
        self.clock = int(time.time()) - 3600
        (self.folder / "pool").mkdir(parents=True)

    def add(self, name, version="1.0-1", members=None, **fields):
        """Adds or replaces a package. Fields are named as in a control file, with '_' for '-'."""
        fields = {"Package": name, "Version": version, "Architecture": self.ARCHITECTURE, **fields}
        fields["Description"] = f"the {name} package\n A longer text."
        control = "".join(f"{key.replace('_', '-')}: {value}\n" for key, value in fields.items())
        data = _ar({
            "debian-binary": b"2.0\n",
            "control.tar.xz": _tar([member("control", control.encode())]),
            "data.tar.xz": _tar(members or [member(f"usr/share/{name}/version", version.encode())]),
        })  # fmt: skip
        for old in self.folder.glob(f"pool/{name}_*.deb"):
            old.unlink()
        file = f"pool/{name}_{version.split(':')[-1]}.deb"
        (self.folder / file).write_bytes(data)
        self.stanzas[name] = f"{control}Filename: {file}\nSize: {len(data)}\nSHA256: {hashlib.sha256(data).hexdigest()}\n"

    def publish(self):
        """Writes and signs the lists, each time with a later date."""
        self.clock += 10
        suite = self.folder / "dists" / self.SUITE
        name = f"main/binary-{self.ARCHITECTURE}/Packages"
        text = "".join(f"{stanza}\n" for stanza in self.stanzas.values()).encode()
        (suite / name).parent.mkdir(parents=True, exist_ok=True)
        (suite / name).write_bytes(text)
        release = (
            f"Suite: {self.SUITE}\nDate: {email.utils.formatdate(self.clock, usegmt=True)}\n"
            f"Architectures: {self.ARCHITECTURE}\nComponents: main\n"
            f"SHA256:\n {hashlib.sha256(text).hexdigest()} {len(text)} {name}\n"
        )
        (suite / "InRelease").write_bytes(self.signer.gpg("--clearsign", input=release.encode()))
        for path in suite / name, suite / "InRelease":
            os.utime(path, (self.clock, self.clock))
