"""Networks, disks and memory limits of a test's own, in which it causes real faults. All need root."""

import fcntl
import json
import os
import shutil
import struct
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.machines import IS_ROOT

MB = 1 << 20


def require_root():
    if not IS_ROOT:
        pytest.skip("only root can cause this fault")


def run(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True, **options).stdout


class Namespace:
    """Namespaces that last as long as this process, or until close(). `enter` starts a command in them."""

    def __init__(self, *kinds):
        command = ["unshare", *kinds, "sh", "-c", "echo; read line"]
        self.holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.holder.stdout.readline(), f"cannot make the namespaces {kinds}"
        self.pid = self.holder.pid
        self.enter = ["nsenter", f"--target={self.pid}", *kinds]

    def close(self):
        self.holder.communicate()


class Link:
    """Two network namespaces and a cable. `up` is from the near end to the far one, `down` the other way."""

    NEAR, FAR = "10.0.0.1", "10.0.0.2"

    def __init__(self):
        require_root()
        self.near, self.far = Namespace("--net"), Namespace("--net")
        run(*self.near.enter, "ip", *f"link add name cable type veth peer name cable netns {self.far.pid}".split())
        for end, address in ((self.near, self.NEAR), (self.far, self.FAR)):
            script = f"address add {address}/24 dev cable\nlink set cable up\nlink set lo up\n"
            run(*end.enter, "ip", "-batch", "-", input=script)
            self._nft(
                end,
                "table ip link { counter passed { }; chain fault { };"
                " chain arrivals { type filter hook input priority 0; jump fault; counter name passed; }; }",
            )

    def _nft(self, end, script):
        return run(*end.enter, "nft", script)

    def _receiver(self, direction):
        return {"up": self.far, "down": self.near}[direction]

    def cut(self, how, direction="down", after=0):
        """Once that many bytes have passed, each packet is answered with a "reset", or lost in "silence"."""
        verdict = {"reset": "reject with tcp reset", "silence": "drop"}[how]
        quota = f"quota over {after} bytes" if after else ""
        self._nft(self._receiver(direction), f"add rule ip link fault meta l4proto tcp {quota} counter {verdict}")

    def _list(self, direction, *what):
        return json.loads(run(*self._receiver(direction).enter, "nft", "--json", "list", *what))["nftables"][-1]

    def is_cut(self, direction):
        """Whether the cut has met a packet yet."""
        return self._list(direction, "chain", "ip", "link", "fault")["rule"]["expr"][-2]["counter"]["packets"] > 0

    def passed(self, direction):
        return self._list(direction, "counter", "ip", "link", "passed")["counter"]["bytes"]

    def connections(self):
        """How many a process at the near end holds open."""
        return run(*self.near.enter, "ss", "--tcp", "--no-header", "state", "established").count("\n")

    def mend(self):
        for end in (self.near, self.far):
            self._nft(end, "flush chain ip link fault")

    def close(self):
        self.near.close()
        self.far.close()


class Disk:
    """A tmpfs, whose free space a test sets."""

    def __init__(self, size):
        require_root()
        self.size = size
        self.path = Path(tempfile.mkdtemp(prefix="pkgferry-disk-", dir="/var/tmp"))
        run("mount", "-t", "tmpfs", "-o", f"size={size},mode=1777", "tmpfs", self.path)

    def leave(self, free=None):
        """Leaves that many bytes free, or restores the size."""
        size = self.size if free is None else max(shutil.disk_usage(self.path).used + free, 4096)
        run("mount", "-o", f"remount,size={size}", self.path)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        run("umount", "--lazy", self.path)
        self.path.rmdir()


class UnpluggableDisk:
    """An ext4 image that, like XFS, writes a file's content only when it is told to or half a minute later."""

    SHUTDOWN, WITHOUT_FLUSH = 0x8004587D, 2

    def __init__(self, folder):
        require_root()
        self.image = folder / "disk.img"
        self.path = Path(tempfile.mkdtemp(prefix="pkgferry-disk-", dir="/var/tmp"))
        run("mkfs.ext4", "-q", self.image, "32M")
        self._mount()
        self.path.chmod(0o1777)

    def _mount(self):
        run("mount", "-o", "loop,noauto_da_alloc", self.image, self.path)

    def cut_power(self):
        """Drops all that has not reached the disk. It answers with errors until restore_power()."""
        assert self.path.is_mount()
        folder = os.open(self.path, os.O_RDONLY)
        fcntl.ioctl(folder, self.SHUTDOWN, struct.pack("I", self.WITHOUT_FLUSH))
        os.close(folder)

    def restore_power(self):
        # A copy, since another mount namespace may keep the dead file system alive.
        run("umount", "--lazy", self.path)
        self.image = Path(shutil.copy(self.image, f"{self.image}.after"))
        self._mount()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        run("umount", "--lazy", self.path)
        self.path.rmdir()


class MemoryLimit:
    """A new memory cgroup below this process's own. `enter` starts a command in it."""

    def __init__(self, size):
        require_root()
        groups = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
        if "memory" in groups:
            parent = Path("/sys/fs/cgroup/memory" + groups["memory"])
            settings = {"memory.limit_in_bytes": size, "memory.swappiness": 0, "memory.oom_control": 0}
        else:
            parent = Path("/sys/fs/cgroup" + groups[""])
            settings = {"memory.max": size, "memory.swap.max": 0}
        try:
            self.path = Path(tempfile.mkdtemp(prefix="pkgferry-test-", dir=parent))
        except OSError as error:
            pytest.skip(f"cannot make a memory cgroup: {error}")
        if not (self.path / next(iter(settings))).exists():
            self.path.rmdir()
            pytest.skip("this cgroup does not pass the memory controller on")
        self.path.chmod(0o755)
        for name, value in settings.items():
            if (self.path / name).exists():
                (self.path / name).write_text(str(value))
        self.enter = ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', self.path]

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.path.rmdir()
