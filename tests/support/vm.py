"""A riscv64 machine: Debian's kernel under qemu-system, with no network but ssh on loopback. It has no apt.

Making its disk needs root. The disk lies among the tests' caches, and is kept as they are.
"""

import os
import shutil
import socket
import subprocess
import time

from support.caches import CACHES
from support.machines import wait_for
from support.namespaces import require_root, run

FOLDER = CACHES / "vm"
PACKAGES = """linux-image-riscv64 busybox-static base-files bash dash coreutils util-linux mount sed grep findutils tar gzip
    libc-bin openssh-server uidmap""".split()
MODULES = "virtio_blk virtio_net crc32c_generic ext4 overlay binfmt_misc tun".split()
READY = "Server listening on 0.0.0.0"

EARLY_INIT = """#!/busybox sh
for module in /*.ko; do /busybox insmod "$module"; done
/busybox mount -t devtmpfs dev /dev
/busybox mount -t ext4 /dev/vda /disk
/busybox mount --move /dev /disk/dev
exec /busybox switch_root /disk /init
"""
INIT = """#!/bin/bash
export PATH=/usr/bin:/usr/sbin
date -s "@$now"
mkdir /dev/pts /dev/shm
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devpts pts /dev/pts
for folder in /run /tmp /dev/shm; do mount -t tmpfs tmpfs "$folder"; done
ln -s /proc/self/fd /dev/fd
chmod 666 /dev/net/tun
mkdir /run/sshd
busybox hostname vm
busybox ip link set lo up
busybox ip link set eth0 up
busybox ip address add 10.0.2.15/24 dev eth0
/usr/sbin/sshd -D -e &
wait
"""
FILES = {
    "etc/passwd": "root:*:0:0::/root:/bin/bash\nsshd:*:100:100::/run/sshd:/bin/false\nporter:*:1000:1000::/home/porter:/bin/bash\n",
    "etc/group": "root:x:0:\nsshd:x:100:\nporter:x:1000:\n",
    "etc/subuid": "porter:100000:65536\n",
    "etc/subgid": "porter:100000:65536\n",
    "etc/ssh/sshd_config": "HostKey /etc/ssh/host_key\nAuthorizedKeysFile /etc/ssh/user_key.pub\nUsePAM no\n"
    "PasswordAuthentication no\nAcceptEnv CANARY_VARIABLE\n",
}


def write_program(path, text):
    path.write_text(text)
    path.chmod(0o755)


def unpack_debian(root):
    query = ("indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian")
    network = root.with_name("network.conf")
    network.write_text(run("apt-config", "dump", "--no-empty", "Acquire::http", "Acquire::https", "Acquire::Check-Date"))
    links = 'for name in bin sbin lib; do mkdir -p "$1/usr/$name"; ln -s "usr/$name" "$1/$name"; done'
    run("mmdebstrap", "--variant=extract", "--architectures=riscv64", "--skip=check/qemu", f"--aptopt={network}",
        f"--setup-hook={links}", f"--include={' '.join(PACKAGES)}", "trixie", root,
        f"deb {run('apt-get', *query).split()[0]} trixie main")  # fmt: skip


def make_initramfs(root, path):
    """ext4 and virtio are modules."""
    (version,) = os.listdir(root / "usr/lib/modules")
    folder = root.with_name("early")
    for name in ("dev", "disk"):
        (folder / name).mkdir(parents=True)
    run("/usr/sbin/depmod", "-b", root, version)
    lines = run("/usr/sbin/modprobe", "-d", root, "-S", version, "--show-depends", "--all", *MODULES).splitlines()
    for index, module in enumerate(dict.fromkeys(line.split()[1] for line in lines if line.startswith("insmod"))):
        (folder / f"{index:02}.ko").write_bytes(subprocess.check_output(["bsdcat", module]))
    shutil.copy(root / "usr/bin/busybox", folder)
    write_program(folder / "init", EARLY_INIT)
    run("bsdtar", "--format=newc", "-cf", path, "-C", folder, ".")


def make_machine():
    require_root()
    work = FOLDER / "work"
    root = work / "root"
    shutil.rmtree(FOLDER, ignore_errors=True)
    work.mkdir(parents=True)
    unpack_debian(root)
    make_initramfs(root, FOLDER / "initramfs")
    shutil.move(*root.glob("boot/vmlinu*"), FOLDER / "kernel")
    shutil.rmtree(root / "usr/lib/modules")
    for name, text in FILES.items():
        (root / name).write_text(text)
    write_program(root / "init", INIT)
    for key in ("host_key", "user_key"):
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", FOLDER / key)
    for key in ("host_key", "user_key.pub"):
        shutil.copy(FOLDER / key, root / "etc/ssh")
    (FOLDER / "known_hosts").write_text("vm " + (FOLDER / "host_key.pub").read_text())
    (root / "home/porter").mkdir(parents=True)
    os.chown(root / "home/porter", 1000, 1000)
    run("/usr/sbin/mke2fs", "-q", "-t", "ext4", "-d", root, work / "disk", "24G")
    (work / "disk").rename(FOLDER / "disk")
    shutil.rmtree(work)


class VirtualMachine:
    """The host `vm`, whose user has subordinate ids and no other rights."""

    name = "vm"

    def __init__(self):
        if not (FOLDER / "disk").exists():
            make_machine()
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.ssh_config = (
            f"Host vm\n HostName 127.0.0.1\n Port {self.port}\n User porter\n BatchMode yes\n"
            f" IdentityFile {FOLDER}/user_key\n IdentitiesOnly yes\n KexAlgorithms curve25519-sha256\n"
            f" HostKeyAlias vm\n UserKnownHostsFile {FOLDER}/known_hosts\n SendEnv CANARY_VARIABLE\n"
        )
        (FOLDER / "ssh_config").write_text(self.ssh_config)
        self.ssh = ["ssh", "-F", FOLDER / "ssh_config", "vm"]

    def start(self):
        """The forwarded port accepts before sshd does, so this waits for a word on the console."""
        console = FOLDER / "console"
        console.write_text("")
        command = f"""qemu-system-riscv64 -M virt -smp 2 -m 4G -nodefaults -display none -serial file:console
            -kernel kernel -initrd initramfs -drive file=disk,format=raw,if=virtio,cache=unsafe
            -netdev user,id=n,restrict=on,hostfwd=tcp:127.0.0.1:{self.port}-:22 -device virtio-net-pci,netdev=n,romfile="""
        arguments = f"console=ttyS0 quiet panic=-1 now={int(time.time())}"
        self.qemu = subprocess.Popen([*command.split(), "-no-reboot", "-append", arguments], cwd=FOLDER)
        wait_for(lambda: READY in console.read_text(errors="replace") or self.qemu.poll() is not None, "the machine", 900)
        assert self.qemu.poll() is None, console.read_text(errors="replace")

    def cut_power(self):
        """What the machine has not written to its disk is lost."""
        self.qemu.kill()
        self.qemu.wait()

    def run(self, script, **options):
        return run(*self.ssh, script, **options)

    def put(self, folder, target):
        archive = subprocess.check_output(["tar", "-c", "-C", folder, "."])
        subprocess.run([*self.ssh, f"mkdir -p {target} && tar -xmpC {target}"], input=archive, check=True)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        subprocess.run([*self.ssh, "sync"], check=False)
        self.cut_power()
