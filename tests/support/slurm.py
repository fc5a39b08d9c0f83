"""A real Slurm cluster on loopback: munged, slurmdbd on MariaDB, slurmctld and two slurmd, with an sshd as its login node.

The home that they share refuses chown, and each has a disk of its own at one path. Needs root.
"""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from support.machines import USER, wait_for
from support.shared_disks import SharedHomeHost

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
TmpFS={disk}
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStoragePort={ports[3]}
AccountingStoragePass={folder}/munge.socket
AccountingStorageEnforce=limits
GresTypes=accelerator
NodeName=small NodeHostname=localhost NodeAddr=127.0.0.1 Port={ports[1]} CPUs=2 RealMemory=2000 Features=builder
NodeName=large NodeHostname=localhost NodeAddr=127.0.0.1 Port={ports[2]} CPUs=2 RealMemory=8000 \
Features=builder,sv48 Gres=accelerator:1
PartitionName=ports Nodes=ALL State=UP
PartitionName=little Nodes=small Default=YES State=UP
"""
ACCOUNTING = """\
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket
DbdHost=localhost
DbdAddr=127.0.0.1
DbdPort={ports[3]}
CommunicationParameters=NoInAddrAny
SlurmUser=root
PidFile={folder}/accounting.pid
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StoragePort={ports[4]}
"""
# What a user's profile may hold. Each would hide jobs or nodes.
USERS_DEFAULTS = {"SQUEUE_STATES": "running", "SQUEUE_PARTITION": "none", "SINFO_PARTITION": "none", "SCANCEL_STATE": "suspended"}
NODES = ("small", "large")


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
        self.login = SharedHomeHost("cluster", {"SLURM_CONF": configuration, "TMPDIR": self.folder / "tmp", **USERS_DEFAULTS})
        self.disks = {node: self.login.add_disk(node) for node in NODES}
        self.daemons = []
        self.ports = free_ports(5)
        (self.folder / "tmp").mkdir()
        (self.folder / "tmp").chmod(0o1777)
        for disk in self.folder / "tmp", *self.disks.values():
            self.login.seed(disk)
        configuration.write_text(CONFIGURATION.format(folder=self.folder, ports=self.ports, disk=self.login.disk))
        (self.folder / "slurmdbd.conf").write_text(ACCOUNTING.format(folder=self.folder, ports=self.ports))
        (self.folder / "slurmdbd.conf").chmod(0o600)
        self._calls = self.folder / "calls"
        self._calls.touch()
        self._calls.chmod(0o666)
        for name in "squeue", "sinfo":
            wrapper = self.login.program.with_name(name)
            wrapper.write_text(f'#!/bin/sh\necho {name} >>{self._calls}\nexec /usr/bin/{name} "$@"\n')
            wrapper.chmod(0o755)
        (self.folder / "gres.conf").write_text("NodeName=large Name=accelerator Count=1 Flags=CountOnly\n")

    def _start(self, program, *args, disk=None):
        """The login node's user exists only in its sshd's mount namespace, so the daemons join that."""
        path = shutil.which(program, path="/usr/sbin:/usr/bin")
        # On a node the login's TMPDIR is in memory, which leaves TmpFS.
        script = f'mount --bind "$0" {self.login.disk} && mount -t tmpfs none {self.folder}/tmp && exec "$@"'
        own_disk = ["unshare", "--mount", "sh", "-c", script, disk]
        command = [*self.login.enter, *(own_disk if disk else []), path, *args]
        with (self.folder / "daemons.log").open("a") as log:
            self.daemons.append(subprocess.Popen(command, env=self.environment, stdout=log, stderr=log))

    def run(self, *command):
        return subprocess.run([*self.login.enter, *command], env=self.environment, capture_output=True, text=True).stdout

    def calls(self, name):
        """How often the user has run squeue or sinfo."""
        return self._calls.read_text().split().count(name)

    def limit_submissions(self, count):
        self.run("sacctmgr", "--immediate", "modify", "user", USER, "set", f"MaxSubmitJobs={count}")
        shown = f"MaxSubmitJobs={count}(" if count >= 0 else "MaxSubmitJobs= "
        wait_for(lambda: shown in self.run("scontrol", "show", "assoc_mgr", f"users={USER}", "flags=assoc"), "the limit", 60)

    def set_state(self, node, state):
        self.run("scontrol", "update", f"NodeName={node}", f"State={state}", "Reason=test")
        # A resumed node counts as silent until it has answered.
        wait_for(lambda: "*" not in self.run("sinfo", "--noheader", "--Node", "--format=%T", f"--nodes={node}"), node)

    def _start_accounting(self):
        options = ("--no-defaults", "--user=root", f"--datadir={self.folder}/database", "--innodb-log-file-size=8M")
        hasty = ("--debug-no-sync", "--innodb-flush-log-at-trx-commit=0", "--innodb-flush-method=nosync")
        self.run("mariadb-install-db", *options, *hasty, "--skip-test-db", "--cross-bootstrap")
        places = (f"--socket={self.folder}/database.socket", f"--port={self.ports[4]}", "--bind-address=127.0.0.1")
        self._start("mariadbd", *options, *hasty, *places, "--skip-grant-tables")
        wait_for((self.folder / "database.socket").exists, "MariaDB", 60)
        self._start("slurmdbd", "-D")
        wait_for(lambda: "Cluster" in self.run("sacctmgr", "list", "cluster"), "slurmdbd", 120)
        for addition in ("cluster", "test"), ("account", "porters"), ("user", USER, "account=porters"):
            self.run("sacctmgr", "--immediate", "add", *addition)

    def jobs(self):
        """What Slurm knows of each pkgbase's last job."""
        lines = self.run("scontrol", "--oneliner", "show", "jobs").splitlines()
        jobs = [dict(word.split("=", 1) for word in line.split() if "=" in word) for line in lines]
        return {job["JobName"].rsplit(".", 1)[0]: job for job in jobs if job}

    def wait_until_empty(self):
        wait_for(lambda: not self.run("squeue", "--noheader"), "an empty queue")

    def clear(self):
        self.run("scancel", f"--user={USER}")
        self.wait_until_empty()

    def __enter__(self):
        try:
            (self.folder / "munge.key").write_bytes(os.urandom(64))
            (self.folder / "munge.key").chmod(0o600)
            files = ("key-file=key", "socket=socket", "pid-file=pid", "seed-file=seed")
            paths = (f"--{file}".replace("=", f"={self.folder}/munge.") for file in files)
            self._start("munged", "--foreground", "--force", *paths)
            wait_for((self.folder / "munge.socket").exists, "munged")
            self._start_accounting()
            self._start("slurmctld", "-D", "-c")
            for node in NODES:
                self._start("slurmd", "-D", "-N", node, disk=self.disks[node])
            wait_for(lambda: self.run("sinfo", "--noheader", "--Node", "--format=%t").split() == ["idle"] * 3, "Slurm", 120)
        except BaseException:
            print((self.folder / "daemons.log").read_text())
            self._stop()
            raise
        return self

    def _stop(self):
        for daemon in reversed(self.daemons):
            daemon.kill()
            daemon.wait()
        self.login.__exit__()
        shutil.rmtree(self.folder)

    def __exit__(self, *exception):
        try:
            self.clear()
        finally:
            self._stop()
