"""Hosts that a test may harm. Each has a PID namespace, so every process on it is one that the test started."""

import contextlib
import hashlib
import gzip
import io
import json
import os
import shlex
import signal
import subprocess
import tarfile
from pathlib import Path
from typing import NamedTuple

from support.machines import CACHES, NATIVE, Result, SshHost, wait_for, write_recipe
from support.namespaces import Link, require_root

SMALL_CACHE = CACHES / "small"
# For build(): waits until the test calls open_gate().
GATE = "echo at the gate; until [[ -e /build/go ]]; do sleep 0.02; done"


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def add_small_profile(driver):
    """The profile `small`: makepkg with no compiler, and packages that are not compressed."""
    folder = driver.config / "pkgferry/profiles/small"
    (folder / "makepkg.conf.d").mkdir(parents=True, exist_ok=True)
    (folder / "profile.conf").write_text(f"[profile]\nFormat = 1\nExtends = {NATIVE}\nBase = makepkg-minimal\n")
    (folder / "makepkg.conf.d/small.conf").write_text("PKGEXT=.pkg.tar\nOPTIONS=(!strip !debug !lto)\n")


def write_dependency(path, files, links=None):
    """A package for -I. `files` maps its members, such as ".INSTALL", to their content."""
    info = f"pkgname = dependency\npkgver = 1-1\narch = any\nsize = {sum(map(len, files.values()))}\n"
    # With no time in it, so that the same content gives the same layer.
    with gzip.GzipFile(path, "wb", 1, mtime=0) as packed, tarfile.open(fileobj=packed, mode="w") as archive:
        for name, target in (links or {}).items():
            member = tarfile.TarInfo(name)
            member.type, member.linkname = tarfile.SYMTYPE, str(target)
            archive.addfile(member)
        for name, content in {".PKGINFO": info, **files}.items():
            data = content if isinstance(content, bytes) else content.encode()
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(data), 0o755
            archive.addfile(member, io.BytesIO(data))
    return path


def check_results(result):
    """The output folder holds the record and what it names, whole, and nothing else."""
    record = result.record
    files = [record["log"], *record["artifacts"], *record.get("attachments", [])]
    for file in files:
        assert sha256(result.output / file["name"]) == file["sha256"]
    assert json.loads(result.record_path.read_text()) == record
    assert {path.name for path in result.output.iterdir()} == {result.record_path.name, *(f["name"] for f in files)}
    return result


def is_locked(path):
    status = path.stat()
    inode = f" {os.major(status.st_dev):02x}:{os.minor(status.st_dev):02x}:{status.st_ino} "
    return inode in Path("/proc/locks").read_text()


class Running:
    """A command with --json that is left to run, with what it has printed so far."""

    def __init__(self, driver, command, *args, output=None, env=None, **options):
        # A test that fails must not leave a driver reconnecting for an hour.
        options["env"] = {"PKGFERRY_RECONNECT_TIMEOUT": 300, **(env or {})}
        self.output = output or driver.new_folder()
        self.screen = driver.new_folder() / "stderr"
        # A record is larger than a pipe, so a driver that wrote to one could not end until it was read.
        self.document = self.screen.with_name("stdout")
        with self.screen.open("w") as screen, self.document.open("w") as document:
            options |= {"stdout": document, "stderr": screen}
            self.process = driver.start(command, "--json", "-o", self.output, *args, **options)

    @property
    def text(self):
        return self.screen.read_text(errors="replace")

    def wait_until(self, condition, what):
        wait_for(lambda: condition() or self.process.poll() is not None, what)
        assert condition(), f"no {what}:\n{self.text[-3000:]}"

    def wait_for(self, text, count=1):
        self.wait_until(lambda: self.text.count(text) >= count, f"'{text}'")

    @property
    def job(self):
        self.wait_for("Started job ")
        return self.text.split("Started job ")[1].split()[0]

    def finish(self):
        status = self.process.wait(600)
        return Result(subprocess.CompletedProcess([], status, self.document.read_text(), self.text), self.output)


class Process(NamedTuple):
    pid: int
    parent: int
    words: list


def children_of(parent):
    """The process, or any of its threads, may end at any moment."""
    children = []
    with contextlib.suppress(OSError):
        for thread in os.listdir(f"/proc/{parent}/task"):
            with contextlib.suppress(OSError):
                children += map(int, Path(f"/proc/{parent}/task/{thread}/children").read_text().split())
    return children


class Board(SshHost):
    """The host `board`. With a `link` it is at the far end of that."""

    def __init__(self, cache=SMALL_CACHE, state=None, link=None, enter=(), environment=None):
        require_root()
        self.link = link
        enter = [*enter, *(link.far.enter if link else []), "unshare", "--pid", "--kill-child", "--mount-proc"]
        environment = {**({"XDG_STATE_HOME": state} if state else {}), **(environment or {})}
        super().__init__("board", cache, link.FAR if link else "127.0.0.1", enter, environment)
        self.state = state or self.state

    def serve(self, driver):
        """Lets a driver build here. Returns the arguments that make it do so."""
        add_small_profile(driver.know(self))
        if self.link:
            ssh = [*self.link.near.enter, "ssh", "-F", str(driver.ssh_config)]
            driver.environment["PKGFERRY_SSH"] = shlex.join(ssh)
        return ("-H", self.name, "-p", "small")

    def processes(self):
        """All that live on the board, parents first. The first is sshd."""
        found, parents = [], [self.sshd.pid]
        for parent in parents:
            for pid in children_of(parent):
                parents.append(pid)
                with contextlib.suppress(OSError):
                    if words := Path(f"/proc/{pid}/cmdline").read_text(errors="replace"):
                        found.append(Process(pid, parent, words.rstrip("\0").split("\0")))
        return found

    def agents(self):
        return [process for process in self.processes() if process.words == ["pkgferry", "agent"]]

    def job_processes(self, job=""):
        """The supervisor, its worker, the sandbox's first process, and all below them."""
        found = {}
        for process in self.processes():
            is_ours = process.words[1:3] == ["job", "--detach"] and job.split("@")[0] in process.words[-1]
            if is_ours or process.parent in found:
                found[process.pid] = process
        return list(found.values())

    def kill(self, processes, number=signal.SIGKILL):
        for process in processes:
            with contextlib.suppress(ProcessLookupError):
                os.kill(process.pid, number)

    def stop(self):
        """Kills everything on the board at once."""
        self.kill(self.processes()[:1])
        self.sshd.wait()

    def open_gate(self, job):
        self.wait_for_log(job, "at the gate")
        (self.work_folder(job) / "build/go").touch()

    def check_is_idle(self):
        """No process but sshd is left, no mount in the cache, and no lock is held."""
        wait_for(lambda: len(self.processes()) == 1, "the board's processes to end", 120)
        assert f" {self.cache}/" not in Path(f"/proc/{self.processes()[0].pid}/mountinfo").read_text()
        # Another board may be at work in the small cache.
        own = [] if self.cache == SMALL_CACHE else self.cache.glob("pkgferry/locks/*")
        paths = [*own, *self.state.glob("pkgferry/jobs/*/*lock")]
        # A dying process loses its command line before it closes its files.
        wait_for(lambda: not any(map(is_locked, paths)), "the board's locks to be free", 120)


class CutOffBoard(Board):
    """It reaches nothing, and has no apt, gpg or keyring. Its cache starts empty, unless one is given."""

    HIDE = """for file in /usr/bin/apt-* /usr/bin/gpg*; do mount --bind /dev/null "$file" || exit; done
        mount -t tmpfs tmpfs /usr/share/keyrings && exec "$@" """

    def __init__(self, cache="own"):
        super().__init__(cache, link=Link(), enter=["unshare", "--mount", "sh", "-c", self.HIDE, "sh"])

    def serve(self, driver):
        with (driver.config / "pkgferry/hosts.conf").open("a") as settings:
            settings.write(f"[{self.name}]\nDownloads = driver\n")
        return super().serve(driver)

    def __exit__(self, *exception):
        super().__exit__(*exception)
        self.link.close()


def warm_small_cache(driver):
    """Makes the small root while Debian is within reach, for boards that have no way out."""
    with Board() as board:
        driver.collect("build", *board.serve(driver), write_recipe(driver.folder / "warm")).expect()


def board_on(disk, **options):
    """A board whose jobs, and a copy of the small cache, are on that disk."""
    subprocess.run(["cp", "-a", SMALL_CACHE, disk.path / "cache"], check=True)
    return Board(disk.path / "cache", disk.path / "state", **options)
