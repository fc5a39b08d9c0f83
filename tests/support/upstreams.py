"""A distribution on a loopback web server: pacman's databases, and the recipes' git repositories."""

import io
import os
import subprocess
import tarfile
import time

GIT_ENVIRONMENT = {**os.environ, "GIT_CONFIG_GLOBAL": os.devnull}


def git(folder, *arguments):
    command = ["git", "-C", folder, "-c", "user.name=Tester", "-c", "user.email=tester@example.org", *arguments]
    return subprocess.run(command, env=GIT_ENVIRONMENT, capture_output=True, text=True, check=True).stdout.strip()


def entry(name, version, **fields):
    """A package in a database. Each of `fields`, such as depends, has words with spaces between them."""
    usual = {"filename": f"{name}-{version}-any.pkg.tar.zst", "name": name, "base": name, "version": version}
    return usual | {"csize": "1", "sha256sum": "0" * 64, "arch": "any"} | fields


def write_database(path, entries):
    """It is dated back, and later each time, so that a server can tell whether it has changed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    stamp = path.stat().st_mtime + 10 if path.exists() else time.time() - 3600
    with tarfile.open(path, "w:gz") as archive:
        for fields in entries:
            folder = tarfile.TarInfo(f"{fields['name']}-{fields['version']}")
            folder.type = tarfile.DIRTYPE
            archive.addfile(folder)
            data = "".join("\n".join([f"%{key.upper()}%", *value.split(), "\n"]) for key, value in fields.items() if value).encode()
            member = tarfile.TarInfo(f"{folder.name}/desc")
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    os.utime(path, (stamp, stamp))


class Distribution:
    def __init__(self, server, name, arch):
        self.server, self.name = server, name
        self.profile = server.folder / "profiles" / name
        self.profile.mkdir(parents=True)
        (self.profile / "profile.conf").write_text(f"[profile]\nArch = {arch}\n[update]\nRecipes = {server.url('git')}\n")
        (self.profile / "makepkg.conf").write_text("")
        self.offer(core=[])

    def offer(self, **repositories):
        """Each keyword is a repository with its entries, in order of rank."""
        for name, entries in repositories.items():
            write_database(self.server.folder / self.name / f"{name}.db", entries)
        sections = [f"[{name}]\nSigLevel = Never\nServer = {self.server.url(self.name)}\n" for name in repositories]
        (self.profile / "pacman.conf").write_text("".join(sections))

    def commit(self, project, tag, files):
        """Adds a commit to a recipe's repository. Without a tag it is not released."""
        work, served = self.server.folder / "work" / project, self.server.folder / "git" / f"{project}.git"
        if not work.exists():
            git(self.server.folder, "init", "--quiet", "--initial-branch=main", work)
            served.parent.mkdir(exist_ok=True)
            served.symlink_to(work / ".git")
        for name, text in files.items():
            (work / name).write_text(text)
        git(work, "add", "--force", ".")
        git(work, "commit", "--quiet", "--allow-empty", "--message", f"upgpkg: {tag}")
        if tag:
            git(work, "tag", "--annotate", "--message", tag, tag)
        git(work, "update-server-info")
