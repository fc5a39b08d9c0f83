"""Hosts as other people have set them up: ssh_config, shells, shared homes, directories and other distributions."""

import contextlib
import json
import os
import pty
import select
import shutil
import signal
import ssl
import subprocess
import tempfile
from pathlib import Path

import pytest
from support import CHECKOUT, PKGFERRY
from support.boards import GATE, Board, Running, add_small_profile
from support.farms import Recipes
from support.http_server import HttpServer
from support.machines import FIRST_SUBORDINATE, NATIVE, UID, USER, SshHost, wait_for, write_recipe
from support.namespaces import MemoryLimit, require_root, run
from support.packages import write_package
from support.shared_disks import SharedHomeHost

MIB = 1 << 20


def in_own_mounts(script, *args):
    """A command to start a host under."""
    return ["unshare", "--mount", "sh", "-c", f'{script} && shift {len(args)} && exec "$@"', "sh", *args]


def checks(driver, host):
    answer = driver.know(host).run("host", "check", "--json", host.name)
    return {check["name"]: check for check in json.loads(answer.stdout)["hosts"][0]["checks"]}


@pytest.fixture
def board(small_cache):
    with Board() as made:
        yield made


@pytest.fixture
def socket(driver):
    """The user's ssh_config shares connections there. Its path must be short."""
    with tempfile.TemporaryDirectory() as folder:
        driver.ssh_config.write_text(f"ControlMaster auto\nControlPath {folder}/master\nRemoteCommand tmux attach\n")
        yield Path(folder, "master")


def test_ssh_is_nobodys_master_and_goes_past_a_dead_one(driver, board, socket, tmp_path):
    arguments = board.serve(driver)
    impatient = {"PKGFERRY_LINK_TIMEOUT": 3}
    job = driver.run("build", "--detach", *arguments, write_recipe(tmp_path / "r", f"build() {{ {GATE}; }}")).stdout.strip()
    with driver.start("log", "--follow", job) as follower:
        follower.stdout.readline()
        assert not socket.exists()
        follower.terminate()

    with subprocess.Popen(["ssh", "-F", driver.ssh_config, "-N", "-oRemoteCommand=none", "board"]) as master:
        try:
            wait_for(socket.exists, "the master")
            logins = (board.folder / "sshd.log").read_text().count("Accepted")
            attached = Running(driver, "attach", job, env=impatient)
            attached.wait_for("at the gate")
            assert (board.folder / "sshd.log").read_text().count("Accepted") == logins
            board.kill([process for process in board.processes()[1:] if process.words[0].startswith("sshd")], signal.SIGSTOP)
            attached.wait_for("Reconnected")
            assert driver.run("jobs", "-H", "board", env=impatient).returncode == 0
            board.open_gate(job)
            attached.finish().expect()
        finally:
            master.kill()


def test_a_refused_login_is_not_repeated(driver, board, tmp_path):
    recipes = Recipes(tmp_path / "recipes")
    recipes.add("slow", "build() { sleep 6; }")
    with SshHost("closed") as closed:
        (closed.folder / "user_key.pub").write_text("")
        options = (*board.serve(driver.know(closed)), "-H", "closed", "--local-repo", tmp_path / "repo")
        result = driver.collect("build", *options, recipes.folder, start_new_session=True).expect()
        assert "Permission denied" in result.stderr
        assert (closed.folder / "sshd.log").read_text().count("[preauth]") == 1


def test_prompts_take_turns_at_the_terminal(driver, tmp_path):
    add_small_profile(driver)
    with contextlib.ExitStack() as stack:
        hosts = [stack.enter_context(SshHost(name)) for name in ("one", "two", "three")]
        for host in hosts:
            run("ssh-keygen", "-q", "-p", "-a1", "-P", "", "-N", "open sesame", "-f", host.folder / "user_key")
            driver.know(host)
        driver.ssh_config.write_text(driver.ssh_config.read_text().replace("BatchMode yes", "BatchMode no"))
        outer, inner = pty.openpty()
        arguments = [word for host in hosts for word in ("-H", host.name)]
        options = {"start_new_session": True, "preexec_fn": lambda: open(os.ttyname(inner), "r+b", buffering=0).close()}
        with driver.start("plan", "-p", "small", *arguments, write_recipe(tmp_path / "r"), **options) as process:
            try:
                for _ in hosts:
                    screen = b""
                    while select.select([outer], [], [], 1 if b"passphrase" in screen else 120)[0]:
                        screen += os.read(outer, 4096)
                    assert screen.count(b"passphrase") == 1
                    os.write(outer, b"open sesame\n")
                wait_for(lambda: all("Accepted" in (host.folder / "sshd.log").read_text() for host in hosts), "logins", 60)
            finally:
                process.kill()
        os.close(inner)
        os.close(outer)


def test_a_login_shell_of_the_csh_family(driver, board, tmp_path):
    accounts = board.folder / "passwd"
    accounts.write_text(accounts.read_text().replace(f"{board.home}:/bin/bash", f"{board.home}:{shutil.which('tcsh')}"))
    board.serve(driver)
    installed = driver.run("host", "add", "new", "board", "--install")
    assert installed.returncode == 0, installed.stderr

    echo = board.folder / "echo"
    echo.write_text('#!/bin/sh\nprintf %s "$5" >"$HOME/heard"\n')
    echo.chmod(0o755)
    text = "/it's !! \\n \\\\ \"$HOME\" `id`\n*\n"
    driver.run("shell", "20260101-000000-aaaaaa@board", "--agent-path", echo, "--with", text)
    assert (board.home / "heard").read_text() == text


def test_a_cache_on_a_shared_file_system(driver, small_cache, tmp_path):
    add_small_profile(driver)
    (driver.config / "pkgferry/profiles/small/rewrite.sed").write_text("s/false/exit 1/\n")
    recipe = write_recipe(tmp_path / "r", "build() { false; }")
    with SharedHomeHost("nfs") as host:
        (driver.config / "pkgferry/hosts.conf").write_text(f"[nfs]\nScratch = {host.disk}/$USER\n")
        own = host.disk / USER
        assert checks(driver, host)["sandbox"]["status"] == "ok"

        # Another user has taken the name.
        (taken,) = own.iterdir()
        shutil.rmtree(taken)
        taken.symlink_to(tmp_path)
        first = driver.build(recipe, "-H", "nfs", profile="small").expect(1).record
        scratch = Path(first["host"]["scratch"])
        assert "makepkg failed" in first["error"]["message"] and scratch.parent == own and scratch != taken
        assert (scratch.stat().st_uid, scratch.stat().st_mode & 0o7777) == (UID, 0o700)
        host.check_shares_no_tree()

        # A cleaner has taken what looked unused, a layer's programs among it.
        run("systemd-tmpfiles", "--clean", "-", input=f"e {scratch} - - - m:1s\n")
        assert not list(scratch.glob("layers/*/root/usr/bin/bash"))
        again = driver.build(write_recipe(recipe), "-H", "nfs", profile="small").expect()
        assert "Installing" in again.log

        own.chmod(0o777)
        assert "chmod +t" in driver.build(recipe, "-H", "nfs", profile="small").expect(3).stderr

        (driver.config / "pkgferry/hosts.conf").write_text(f"[nfs]\nScratch = {host.home}\n")
        assert "Set Scratch" in checks(driver, host)["sandbox"]["fix"]

        (driver.config / "pkgferry/hosts.conf").unlink()
        (host.home / ".bashrc").write_text(f"export TMPDIR={host.disk}\n")
        host.give(host.home / ".bashrc")
        found = checks(driver, host)
        assert found["sandbox"]["status"] == "ok" and str(host.disk) in found["scratch"]["text"]


def test_subordinate_ids_from_a_directory(driver, tmp_path):
    """The real libsubid, getsubids and newuidmap, with a module that stands in for SSSD's."""
    require_root()
    (tmp_path / "lib").mkdir()
    source = CHECKOUT / "tests/fixtures/sites/subid_module.c"
    run("cc", "-shared", "-fPIC", f"-DFIRST={FIRST_SUBORDINATE}", "-o", tmp_path / "lib/libsubid_directory.so", source)
    (tmp_path / "nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: files\nsubid: directory\n")
    script = 'mount -t overlay -o "lowerdir=$1/lib:/usr/lib" none /usr/lib && mount --bind "$1/nsswitch.conf" /etc/nsswitch.conf'
    with SshHost(subordinate=False, enter=in_own_mounts(script, tmp_path)) as host:
        found = checks(driver, host)
    assert str(FIRST_SUBORDINATE) in found["subuids"]["text"] and found["sandbox"]["status"] == "ok"


def test_a_namespace_without_capabilities_names_apparmor(driver, tmp_path):
    """AppArmor is played by its setting, and by a filter that refuses what its profile would."""
    require_root()
    run("cc", "-o", tmp_path / "no-chown", CHECKOUT / "tests/fixtures/sites/no_chown.c", "-lseccomp")
    script = "mount -t tmpfs none /proc/sys/kernel && echo 1 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns"
    with SshHost(enter=[*in_own_mounts(script), tmp_path / "no-chown"]) as host:
        sandbox = checks(driver, host)["sandbox"]
    assert "user namespace" in sandbox["text"] and f'profile pkgferry "{host.program}"' in sandbox["fix"]


def test_certificates_where_rhel_has_them(driver, small_cache, tmp_path):
    """A database comes through libalpm and pkgferry's own downloads, with Debian's file hidden."""
    certificate, key = tmp_path / "etc/pki/tls/certs/ca-bundle.crt", tmp_path / "key"
    certificate.parent.mkdir(parents=True)
    subject = ("-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1")
    run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", *subject, "-out", certificate, "-keyout", key)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    served = tmp_path / "served"
    served.mkdir()
    run("repo-add", "--quiet", served / "core.db.tar.gz", write_package(served, "lonely", depend=["absent"]))
    server = HttpServer(served)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    url = server.url().replace("http:", "https:")
    (tmp_path / "site").mkdir()
    (tmp_path / "site/profile.conf").write_text("[profile]\nExtends = arch-x86_64\nBase = lonely\nKeyring =\nArchive =\n[twins]\nProfile =\n")
    (tmp_path / "site/pacman.conf").write_text(f"[options]\nSigLevel = Never\n[core]\nServer = {url}\n")
    script = 'mount -t overlay -o "lowerdir=$1/etc:/etc" none /etc && mount -t tmpfs none /etc/ssl/certs'
    with server, Board(cache="own", enter=in_own_mounts(script, tmp_path)) as rhel:
        result = driver.know(rhel).build(write_recipe(tmp_path / "r"), "-H", "board", profile=tmp_path / "site").expect(1)
    assert "nothing provides absent, which lonely needs" in result.stderr


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two processors")
def test_j_follows_the_processors_and_the_memory(driver, small_cache, tmp_path):
    def build(board, body):
        recipe = write_recipe(tmp_path / "r", f'build() {{ echo "seen $MAKEFLAGS $(nproc)"; {body}; }}')
        driver.ssh_config.write_text("")
        return driver.collect("build", *board.serve(driver), recipe)

    first, second, *_ = os.sched_getaffinity(0)
    with Board(enter=["taskset", "-c", str(first)]) as board:
        assert "seen -j1 1" in build(board, ":").expect().log

    with MemoryLimit(300 * MIB) as limit, Board(enter=[*limit.enter, "taskset", "-c", f"{first},{second}"]) as board:
        assert "seen -j2 2" in build(board, "tail /dev/zero").expect(1).log
        assert "seen -j1 1" in build(board, "false").expect(1).log
        note = board.state / "pkgferry/needs" / os.uname().machine / "sample"
        assert json.loads(note.read_text()) == json.loads((CHECKOUT / "tests/fixtures/formats/need-1.json").read_text())


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two processors")
@pytest.mark.parametrize("files", [{"cpu.max": "50000 100000"}, {"cpu.cfs_quota_us": "100000", "cpu.cfs_period_us": "100000"}])
def test_a_quota_above_the_job_counts(driver, files):
    """The files of either version of cgroups, at the top of the tree."""
    require_root()
    groups = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    top = "/sys/fs/cgroup/" + next((names for names in groups if "cpu" in names.split(",")), "")
    writes = " && ".join(f"echo {text} >{top}/{name}" for name, text in files.items())
    with SshHost(enter=in_own_mounts(f"mount -t tmpfs none /sys/fs/cgroup && mkdir -p {top} && {writes}")) as host:
        answer = driver.know(host).run("host", "check", "--json", host.name)
    assert json.loads(answer.stdout)["hosts"][0]["host"]["cpus"] == 1


def test_systemd_does_not_stop_a_job_for_one_killed_compiler(driver, tmp_path):
    require_root()
    (driver.config / "pkgferry/hosts.conf").write_text("[local]\nLauncher = systemd\n")
    script = '"$@" >/dev/null && systemctl --user show -p OOMPolicy "run-*.scope"'
    build = [PKGFERRY, "build", "--detach", "-p", NATIVE, write_recipe(tmp_path / "r", "build() { sleep 600; }")]
    command = ["unshare", "--mount", "sh", CHECKOUT / "tests/fixtures/sites/with_systemd.sh", "sh", "-c", script, "sh", *build]
    with tempfile.TemporaryDirectory() as runtime:
        shown = subprocess.check_output(command, env={**driver.environment, "XDG_RUNTIME_DIR": runtime}, text=True)
    assert shown == "OOMPolicy=continue\n"
