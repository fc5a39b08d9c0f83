"""The machines of end-to-end tests: a driver, which is also a local build host, and hosts behind a real sshd.

Caches are shared by all tests and kept between runs, since roots are slow to make. A test that harms a
cache, or counts what is in it, asks for `cache=` a folder of its own.
"""

import json
import os
import pwd
import shlex
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from support import PKGFERRY
from support.caches import CACHES

NATIVE = f"debian-{os.uname().machine}"
IS_ROOT = os.geteuid() == 0
# When tests run as root, hosts have this user, who exists only in their sshd's mount namespace.
USER, UID, FIRST_SUBORDINATE = ("porter", 61000, 3000000) if IS_ROOT else (pwd.getpwuid(os.getuid())[0], None, None)
USERS_VARIABLES = ("PKGDEST", "SRCDEST", "LOGDEST", "MAKEFLAGS", "MAKELEVEL", "PACKAGER", "SOURCE_DATE_EPOCH", "NO_COLOR")


def wait_for(condition, what, seconds=300):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.05)
    return value


def remove_tree(path):
    """Also removes what belongs to subordinate ids."""
    as_owner = [] if IS_ROOT else ["unshare", "--map-auto", "--map-root-user"]
    subprocess.run([*as_owner, "rm", "-rf", "--", path], check=False)


def own_tun(mode=0o666):
    """A command that gives a mount namespace its own /dev/net/tun, since the machine's may be closed to users."""
    return f"{{ [ ! -d /dev/net ] || {{ mount -t tmpfs tmpfs /dev/net && mknod -m {mode:o} /dev/net/tun c 10 200; }}; }}"


def write_recipe(folder, body="", name="sample", files=None):
    """A recipe for x86_64 that makes an empty package. `body` adds to it and overrides it."""
    folder.mkdir(parents=True, exist_ok=True)
    head = f"pkgname={name}\npkgver=1\npkgrel=1\narch=(x86_64)\nlicense=(0BSD)\noptions=(!debug)\n"
    package = "" if "package()" in body or "package_" in body else "package() { :; }\n"
    (folder / "PKGBUILD").write_text(head + package + body + "\n")
    for path, content in (files or {}).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def package_file(package, path):
    """The bytes of one file in a package."""
    return subprocess.run(["bsdtar", "-xOf", package, path], capture_output=True, check=True).stdout


class Result:
    """A finished command that started or followed jobs."""

    def __init__(self, run, output):
        self.status = run.returncode
        self.stdout, self.stderr = run.stdout, run.stderr
        self.text = run.stdout + run.stderr
        self.output = output

    @property
    def records(self):
        return json.loads(self.stdout)["jobs"]

    @property
    def record(self):
        (record,) = self.records
        return record

    @property
    def record_path(self):
        return self.output / self.record["log"]["name"].replace(".log", ".ferry.json")

    @property
    def log(self):
        return (self.output / self.record["log"]["name"]).read_text(errors="replace")

    @property
    def packages(self):
        return [self.output / artifact["name"] for artifact in self.record["artifacts"]]

    def expect(self, status=0):
        assert self.status == status, self.stderr[-6000:]
        return self


class BuildHost:
    """Folders as the agent sees them."""

    state: Path
    cache: Path

    def job_folder(self, job):
        return self.state / "pkgferry/jobs" / job.split("@")[0]

    def work_folder(self, job):
        return self.cache / "pkgferry/work" / job.split("@")[0]

    def wait_for_log(self, job, text):
        log = self.job_folder(job) / "log"
        wait_for(lambda: log.exists() and text in log.read_text(errors="replace"), f"'{text}' in the log")

    def end_jobs(self):
        """Cancels what still runs, and takes kept build trees out of the shared cache."""
        for folder in (self.state / "pkgferry/jobs").glob("*"):
            (folder / "cancel").touch()
            subprocess.run(["flock", "--shared", "--wait", "60", folder / "lock", "true"], check=False)
            if self.work_folder(folder.name).exists():
                remove_tree(self.work_folder(folder.name))


class Driver(BuildHost):
    """A user's machine. Without -H it builds too."""

    def __init__(self, folder, cache=None):
        self.folder = folder
        self.state, self.config = folder / "state", folder / "config"
        self.cache = cache or CACHES / "local"
        self.ssh_config = folder / "ssh_config"
        (self.config / "pkgferry").mkdir(parents=True)
        self.ssh_config.write_text("")
        self.environment = {name: value for name, value in os.environ.items() if name not in USERS_VARIABLES}
        self.environment.update(
            XDG_STATE_HOME=str(self.state),
            XDG_CONFIG_HOME=str(self.config),
            XDG_CACHE_HOME=str(self.cache),
            GNUPGHOME=str(folder / "gnupg"),
            PKGFERRY_MAKE_TWINS="no",
            PKGFERRY_SSH=f"ssh -F {shlex.quote(str(self.ssh_config))}",
        )

    def know(self, host):
        with self.ssh_config.open("a") as config:
            config.write(host.ssh_config)
        return self

    def start(self, *args, env=None, **options):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        environment = {**self.environment, **{name: str(value) for name, value in (env or {}).items()}}
        return subprocess.Popen([PKGFERRY, *map(str, args)], env=environment, text=True, errors="replace", **options)

    def run(self, *args, timeout=1800, **options):
        with self.start(*args, **options) as process:
            try:
                stdout, stderr = process.communicate(timeout=timeout)
            except subprocess.TimeoutExpired:
                process.kill()
                raise
        return subprocess.CompletedProcess(args, process.returncode, stdout, stderr)

    def new_folder(self):
        return Path(tempfile.mkdtemp(dir=self.folder, prefix="out"))

    def collect(self, command, *args, **options):
        """Runs a command with --json and a new output folder."""
        output = self.new_folder()
        return Result(self.run(command, "--json", "-o", output, *args, **options), output)

    def build(self, recipe, *args, profile=NATIVE, **options):
        return self.collect("build", "-p", profile, recipe, *args, **options)

    def detach(self, recipe, *args, profile=NATIVE, **options):
        """Starts a build and returns its id."""
        run = self.run("build", "--detach", "-p", profile, "-o", self.new_folder(), recipe, *args, **options)
        assert run.returncode == 0, run.stderr
        return run.stdout.strip()


class SshHost(BuildHost):
    """An sshd whose user has subordinate ids, pkgferry on PATH, and no other rights.

    `enter` is a command to start it under, such as `ip netns exec NAME`. `environment` is added to logins.
    """

    tun_mode = 0o666

    def __init__(self, name="lapras", cache=None, address="127.0.0.1", enter=(), environment=None, subordinate=True):
        self.name, self.address = name, address
        self.folder = Path(tempfile.mkdtemp(prefix="pkgferry-host-", dir="/var/tmp"))
        self.folder.chmod(0o755)
        self.home = self.folder / "home"
        self.state = self.home / "state"
        self.cache = self.home / "cache" if cache == "own" else cache or CACHES / "ssh"
        self.program = self.folder / "bin/pkgferry"
        self.program.parent.mkdir()
        shutil.copy(PKGFERRY, self.program)
        for folder in (self.home, self.cache):
            folder.mkdir(parents=True, exist_ok=True)
            self.give(folder)
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self._write_configuration(environment or {})
        self._command = [*enter, *self._with_own_user(subordinate), shutil.which("sshd", path="/usr/sbin:/usr/bin")]
        self.start()

    def give(self, path):
        """Makes a file the host's user's."""
        if IS_ROOT:
            os.chown(path, UID, UID)

    def _write_configuration(self, environment):
        for key in ("host_key", "user_key"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.folder / key], check=True)
        variables = {
            "PATH": f"{self.program.parent}:/usr/bin:/bin",
            "XDG_STATE_HOME": self.state,
            "XDG_CACHE_HOME": self.cache,
            "XDG_CONFIG_HOME": self.home / "config",
            **environment,
        }
        settings = " ".join(f'"{name}={value}"' for name, value in variables.items())
        (self.folder / "sshd_config").write_text(
            f"Port {self.port}\nListenAddress {self.address}\nHostKey {self.folder}/host_key\nPidFile none\n"
            f"AuthorizedKeysFile {self.folder}/user_key.pub\nStrictModes no\nUsePAM no\nMaxStartups 100\n"
            f"PasswordAuthentication no\nKbdInteractiveAuthentication no\nSetEnv {settings}\n"
        )
        (self.folder / "known_hosts").write_text("test " + (self.folder / "host_key.pub").read_text())
        self.ssh_config = (
            f"Host {self.name}\n HostName {self.address}\n Port {self.port}\n User {USER}\n BatchMode yes\n"
            f" IdentityFile {self.folder}/user_key\n IdentitiesOnly yes\n KexAlgorithms curve25519-sha256\n"
            f" HostKeyAlias test\n UserKnownHostsFile {self.folder}/known_hosts\n"
        )

    def _with_own_user(self, subordinate):
        if not IS_ROOT:
            return []
        Path("/run/sshd").mkdir(exist_ok=True)
        ids = f"{USER}:{FIRST_SUBORDINATE}:65536\n" if subordinate else ""
        files = {
            "passwd": Path("/etc/passwd").read_text() + f"{USER}:*:{UID}:{UID}::{self.home}:/bin/bash\n",
            "group": Path("/etc/group").read_text() + f"{USER}:x:{UID}:\n",
            "subuid": ids,
            "subgid": ids,
        }
        for name, text in files.items():
            (self.folder / name).write_text(text)
        script = f'for name in {" ".join(files)}; do mount --bind "$0/$name" "/etc/$name" || exit; done; '
        return ["unshare", "--mount", "sh", "-c", f'{script}{own_tun(self.tun_mode)} && exec "$@"', self.folder]

    def start(self):
        log = self.folder / "sshd.log"
        log.write_text("")
        command = [*self._command, "-D", "-f", self.folder / "sshd_config", "-E", log]
        self.sshd = subprocess.Popen(command, stdin=subprocess.DEVNULL)
        wait_for(lambda: "Server listening" in log.read_text() or self.sshd.poll() is not None, "sshd")
        assert self.sshd.poll() is None, log.read_text()

    def stop(self):
        """Stops taking logins. Sessions and jobs go on."""
        self.sshd.terminate()
        self.sshd.wait()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.stop()
        self.end_jobs()
        remove_tree(self.folder)
