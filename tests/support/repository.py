"""A git repository on a web server, and a recipe that packages its file."""

import os
import subprocess

from support.machines import package_file, write_recipe


class Repository:
    def __init__(self, server):
        name = os.urandom(8).hex()
        self.folder, self.url = server.folder / name, f"git+{server.url(name)}/.git"
        self.folder.mkdir()
        self.git("init", "-q", "-b", "main")

    def git(self, *args):
        command = ["git", "-C", self.folder, "-c", "user.name=Test", "-c", "user.email=test@example.org", *args]
        return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()

    def commit(self, text, *options):
        (self.folder / "file").write_text(text)
        self.git("add", "file")
        self.git("commit", "-qm", text, *options)
        self.git("update-server-info")
        return self.git("rev-parse", "HEAD")


def git_recipe(folder, url, more=""):
    body = f"makedepends=(git)\nsource=('code::{url}')\nmd5sums=(SKIP)\n"
    return write_recipe(folder, body + 'package() { cp code/file "$pkgdir"; }\n' + more)


def built(result):
    return package_file(result.packages[0], "file").decode(), result.record["sources"][0]["commit"]
