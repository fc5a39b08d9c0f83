"""A real Slurm cluster on loopback: munged, slurmctld and two slurmd, with an sshd as its login node. Needs root."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from support.machines import SshHost, wait_for

CONFIGURATION = """\
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1,bf_interval=1
ReturnToService=2
GresTypes=accelerator
NodeName=small NodeHostname=localhost NodeAddr=127.0.0.1 Port={ports[1]} CPUs=2 RealMemory=2000 Features=builder
NodeName=large NodeHostname=localhost NodeAddr=127.0.0.1 Port={ports[2]} CPUs=2 RealMemory=8000 \
Features=builder,sv48 Gres=accelerator:1
PartitionName=ports Nodes=ALL Default=YES State=UP
"""


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


class Cluster:
    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="pkgferry-slurm-", dir="/var/tmp"))
        self.folder.chmod(0o755)
        configuration = self.folder / "slurm.conf"
        self.environment = {**os.environ, "SLURM_CONF": str(configuration)}
        self.login = SshHost("cluster", environment={"SLURM_CONF": configuration, "TMPDIR": self.folder / "tmp"})
        self.daemons = []
        (self.folder / "tmp").mkdir()
        (self.folder / "tmp").chmod(0o1777)
        configuration.write_text(CONFIGURATION.format(folder=self.folder, ports=free_ports(3)))
        (self.folder / "gres.conf").write_text("NodeName=large Name=accelerator Count=1 Flags=CountOnly\n")

    def _start(self, program, *args):
        """The login node's user exists only in its sshd's mount namespace, so the daemons join that."""
        path = shutil.which(program, path="/usr/sbin:/usr/bin")
        command = ["nsenter", "--mount", f"--target={self.login.sshd.pid}", path, *args]
        with (self.folder / "daemons.log").open("a") as log:
            self.daemons.append(subprocess.Popen(command, env=self.environment, stdout=log, stderr=log))

    def run(self, *command):
        return subprocess.run(command, env=self.environment, capture_output=True, text=True).stdout

    def jobs(self):
        """What Slurm knows of each pkgbase's last job."""
        lines = self.run("scontrol", "--oneliner", "show", "jobs").splitlines()
        jobs = [dict(word.split("=", 1) for word in line.split() if "=" in word) for line in lines]
        return {job["JobName"].rsplit(".", 1)[0]: job for job in jobs if job}

    def wait_until_empty(self):
        wait_for(lambda: not self.run("squeue", "--noheader"), "an empty queue")

    def clear(self):
        self.run("scancel", "--partition=ports")
        self.wait_until_empty()

    def __enter__(self):
        try:
            (self.folder / "munge.key").write_bytes(os.urandom(64))
            (self.folder / "munge.key").chmod(0o600)
            files = ("key-file=key", "socket=socket", "pid-file=pid", "seed-file=seed")
            paths = (f"--{file}".replace("=", f"={self.folder}/munge.") for file in files)
            self._start("munged", "--foreground", "--force", *paths)
            wait_for((self.folder / "munge.socket").exists, "munged")
            self._start("slurmctld", "-D", "-c")
            for node in ("small", "large"):
                self._start("slurmd", "-D", "-N", node)
            wait_for(lambda: self.run("sinfo", "--noheader", "--Node", "--format=%t").split() == ["idle"] * 2, "Slurm", 120)
        except BaseException:
            print((self.folder / "daemons.log").read_text())
            self._stop()
            raise
        return self

    def _stop(self):
        for daemon in reversed(self.daemons):
            daemon.terminate()
            daemon.wait()
        self.login.__exit__()
        shutil.rmtree(self.folder)

    def __exit__(self, *exception):
        try:
            self.clear()
        finally:
            self._stop()
