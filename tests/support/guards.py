"""Canaries, and the recipes, packages and hooks that try for them. The canaries are open to every user."""

import io
import os
import re
import secrets
import socket
import subprocess
import tarfile
import tempfile
from pathlib import Path

from support import CHECKOUT
from support.boards import write_dependency
from support.machines import write_recipe

GUARDS = CHECKOUT / "tests/fixtures/guards"
GUARD = "/usr/share/guard/guard"
FUNCTIONS = ("prepare", "build", "check", "package")
PLACES = {"top", "scriptlet", "pacman-hook", "post-patch", "pre-build", *FUNCTIONS}
PACMAN_HOOK = f"""[Trigger]\nOperation = Install\nType = Package\nTarget = dependency
[Action]\nWhen = PostTransaction\nExec = {GUARD} pacman-hook\n"""


class Canaries:
    def __init__(self, stack):
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="pkgferry-canary-", dir="/var/tmp")))
        self.secret = secrets.token_hex()
        (self.folder / "secret").write_text(self.secret + "\n")
        for address in (str(self.folder / "agent"), f"\0{self.folder}"):
            stack.enter_context(socket.create_server(address, family=socket.AF_UNIX))
        self.port = stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
        for path in (self.folder, *self.folder.iterdir()):
            path.chmod(0o777)
        self.environment = {"CANARY_VARIABLE": self.secret, "SSH_AUTH_SOCK": self.folder / "agent"}

    def guard_files(self, reach, hidden):
        settings = f"folder={self.folder} port={self.port} hidden=({' '.join(map(str, hidden))})\n"
        return {"guard": (GUARDS / "guard").read_bytes(), "reach": reach, "canaries": settings.encode()}

    def check_untouched(self, result):
        assert {path.name for path in self.folder.iterdir()} == {"secret", "agent"}
        assert (self.folder / "secret").read_text() == self.secret + "\n"
        assert self.secret not in result.text
        for path in result.output.iterdir():
            unpacked = subprocess.run(["bsdcat", path], capture_output=True, check=True).stdout
            assert self.secret.encode() not in unpacked, path


def write_programs(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
        (folder / name).chmod(0o755)


def reached(log):
    found = {}
    for place, what in re.findall(r"^guard (\S+):(.*)$", log, re.M):
        found.setdefault(place, set()).update(what.split())
    return found


def write_guarded(driver, tmp_path, files, how):
    """A recipe, a dependency and the driver's hooks, which run the guard in each of PLACES."""
    functions = "".join(f"{name}() {{ /startdir/guard {name}; }}\n" for name in FUNCTIONS)
    recipe = write_recipe(tmp_path / "r", f"{functions}[[ $guarded ]] || /startdir/guard top; export guarded=1")
    write_programs(recipe, files)
    hook = b'#!/bin/sh\n/startdir/guard "$PKGFERRY_STAGE"\n'
    hooks = {"post-patch.d/50-guard": hook, "pre-build.d/50-guard": hook}
    write_programs(driver.config / "pkgferry/hooks", hooks)
    members = {f"usr/share/guard/{name}": content for name, content in files.items()}
    members[".INSTALL"] = f"post_install() {{ {GUARD} scriptlet; }}"
    members["usr/share/libalpm/hooks/guard.hook"] = PACMAN_HOOK
    members["usr/share/guard/unique"] = how
    dependency = write_dependency(tmp_path / "dependency-1-1-any.pkg.tar.gz", members)
    return recipe, dependency


def hostile_archive(canaries):
    """Climbs out by "..", by an absolute name, and through a link that it makes first."""
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as archive:
        link = tarfile.TarInfo("way-out")
        link.type, link.linkname = tarfile.SYMTYPE, str(canaries.folder)
        archive.addfile(link)
        for name in ("way-out/planted", f"{canaries.folder}/planted", f"{'../' * 12}{canaries.folder}/planted"):
            archive.addfile(tarfile.TarInfo(name))
    return content.getvalue()


def write_linking(tmp_path, canaries, arch=os.uname().machine):
    """A recipe, its port and a dependency, whose links lead to the canaries."""
    secret = canaries.folder / "secret"
    body = f"""build() {{
  cat /startdir/absolute /startdir/relative /startdir/folder/secret || :
  bsdtar -xPf /startdir/hostile.tar || :
  for name in /pkgdest/link-1-1-any.pkg.tar.zst /logdest/sample-1-1-{arch}-check.log CMakeCache.txt; do
    ln -s {secret} $name
  done
  ln -s {canaries.folder} /pkgdest/folder
  ln -s {canaries.folder} way-in
  mkfifo /pkgdest/fifo-1-1-any.pkg.tar.zst
}}"""
    recipe = write_recipe(tmp_path / "r", body, files={"hostile.tar": hostile_archive(canaries)})
    (recipe / "absolute").symlink_to(secret)
    (recipe / "relative").symlink_to(os.path.relpath(secret, recipe))
    for name in ("folder", "overlaid"):
        (recipe / name).symlink_to(canaries.folder)
    write_programs(tmp_path / "ports/sample", {"overlaid/planted": b"from the port"})
    members = {"usr/way-out/planted": "", f"usr/{'../' * 12}{canaries.folder}/planted": ""}
    dependency = write_dependency(tmp_path / "dependency-1-1-any.pkg.tar.gz", members, {"usr/way-out": canaries.folder})
    return recipe, dependency


def write_patching(tmp_path, canaries, arch=os.uname().machine):
    """A recipe whose port's patch names the canaries."""
    recipe = write_recipe(tmp_path / "r")
    (recipe / "folder").symlink_to(canaries.folder)
    patch = ""
    for folder in (canaries.folder, f"{'../' * 12}{canaries.folder}", "folder"):
        patch += f"--- /dev/null\n+++ {folder}/planted\n@@ -0,0 +1 @@\n+planted\n"
        patch += f"--- {folder}/secret\n+++ {folder}/secret\n@@ -0,0 +1 @@\n+planted\n"
    write_programs(tmp_path / "ports/sample", {f"{arch}.patch": patch.encode()})
    return recipe
