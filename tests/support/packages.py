"""Small pacman packages and repositories, written directly so that a test needs no build to get one."""

import io
import subprocess
import tarfile

from support.machines import NATIVE


def write_package(folder, name, version="1-1", files=None, install=None, arch="any", unlisted=(), **fields):
    """`files` maps paths to text; one that is a script or ELF is executable. `fields` are .PKGINFO's, each a list.

    The paths in `unlisted` are left out of its list of files. The same arguments give the same bytes.
    """
    files = {path: content.encode() if isinstance(content, str) else content for path, content in (files or {}).items()}
    description = {"pkgname": [name], "pkgbase": [name], "pkgver": [version], "arch": [arch]}
    description |= {"size": [sum(map(len, files.values()))], **fields}
    members = {".PKGINFO": "".join(f"{key} = {value}\n" for key, values in description.items() for value in values).encode()}
    if install:
        members[".INSTALL"] = install.encode()
    folders = {path.rsplit("/", depth)[0] for path in files for depth in range(1, path.count("/") + 1)}
    if unlisted:
        kinds = {**dict.fromkeys(folders, "dir"), **dict.fromkeys(set(files) - set(unlisted), "file")}
        members[".MTREE"] = "".join(["#mtree\n", *(f"./{path} type={kinds[path]}\n" for path in sorted(kinds))]).encode()
    members |= dict(sorted({**dict.fromkeys(folders), **files}.items()))

    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{name}-{version}-{arch}.pkg.tar.xz"
    with tarfile.open(path, "w:xz") as archive:
        for member, content in members.items():
            entry = tarfile.TarInfo(member)
            entry.type = tarfile.DIRTYPE if content is None else tarfile.REGTYPE
            entry.mode = 0o755 if content is None or content.startswith((b"#!", b"\x7fELF")) else 0o644
            entry.size = len(content or b"")
            archive.addfile(entry, io.BytesIO(content or b""))
    return path


def write_profile(folder, repository, extends=NATIVE):
    """A profile that has the packages in the folder `repository` above stage 0."""
    packages = sorted(repository.glob("*.pkg.tar.*"))
    subprocess.run(["repo-add", "--quiet", repository / "own.db.tar.gz", *packages], check=True, capture_output=True)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "profile.conf").write_text(f"[profile]\nExtends = {extends}\n")
    (folder / "pacman.conf").write_text(f"[own]\nSigLevel = Never\nServer = file://{repository}\n")
    return folder
