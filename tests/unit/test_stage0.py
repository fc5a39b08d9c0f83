"""Stage 0 with the real apt-get and pacman, against a small signed archive on loopback."""

import hashlib
import os
import shutil
import signal
import subprocess
import tarfile
from pathlib import Path

import pytest
from support import BUILD
from support.debian_mirror import DebianMirror, member
from support.http_server import Body, HttpServer, Stall, Status
from support.signer import Signer

NAMES = "base-devel shell\nzlib zlib1g-dev\nnumactl libnuma-dev numactl\npython-* python3-*\nghost not-in-debian\n"
ODD_NAME = "usr/share/tool/caf\xe9 #1=\\.txt"
TOOL_FILES = [
    member("bin/tool", b"#!/bin/sh\n", mode=0o4755, gid=42),
    member("bin/tool-too", type=tarfile.LNKTYPE, linkname="./bin/tool"),
    member("usr/lib64/libtool.so", type=tarfile.SYMTYPE, linkname="libtool.so.1", mode=0o777),
    member("usr/share/doc/tool/copyright", b"free"),
    member("usr/share/doc/tool/README", b"long"),
    member(ODD_NAME, b"odd"),
    member("usr/share/tool/" + "deep/" * 40 + "file", b"deep"),
    member("usr/bin/merged", type=tarfile.SYMTYPE, linkname="../sbin/merged", mode=0o777),
    member("usr/sbin/merged", b""),
    member("dev/null", type=tarfile.CHRTYPE),
    member(".INSTALL", b"exit 1"),
]


@pytest.fixture(scope="module")
def signer():
    with Signer() as key:
        yield key


class Stage0:
    def __init__(self, folder, mirror, server):
        self.folder, self.mirror, self.server = folder, mirror, server
        self.cache, self.profile = folder / "a cache", folder / "profile"
        self.profile.mkdir()
        (self.profile / "keys.gpg").write_bytes(mirror.signer.export())
        (self.profile / "names").write_text(NAMES)
        self.configure()

    def configure(self, refresh="1h", mirror=None):
        (self.profile / "profile.conf").write_text(
            f"[profile]\nExtends = debian-riscv64\n[stage0]\nSuite = {self.mirror.SUITE}\nKeyring = keys.gpg\n"
            f"Mirror = {self.server.url() if mirror is None else mirror}\nRefresh = {refresh}\n"
        )

    def start(self, *names, **environment):
        environment = {"XDG_CACHE_HOME": str(self.cache), "PATH": os.defpath, **environment}
        return subprocess.Popen(
            [BUILD / "probes/stage0", self.profile, *names],
            env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True,
        )  # fmt: skip

    def finish(self, process, status=0):
        path, self.said = process.communicate(timeout=120)
        assert process.returncode == status, self.said
        return Path(path.strip())

    def provide(self, *names, status=0, **environment):
        return self.finish(self.start(*names, **environment), status)

    def packages(self, database):
        """The database's entries by name, each a dictionary of lists."""
        with tarfile.open(database) as tar:
            texts = [tar.extractfile(entry).read().decode() for entry in tar if entry.isfile()]
        blocks = [[block.split("\n") for block in text.strip().split("\n\n")] for text in texts]
        entries = [{lines[0].strip("%"): lines[1:] for lines in entry} for entry in blocks]
        return {entry["NAME"][0]: entry for entry in entries}

    def stored(self, entry):
        sha256 = entry["SHA256SUM"][0]
        return self.cache / "pkgferry/store" / sha256[:2] / sha256

    def pacman(self, database, *args):
        """Runs pacman on a root of its own."""
        root, files = self.folder / "root", self.folder / "files"
        shutil.rmtree(files, ignore_errors=True)
        files.mkdir()
        (root / "var/lib/pacman/sync").mkdir(parents=True, exist_ok=True)
        shutil.copy(database, root / "var/lib/pacman/sync/stage0.db")
        text = f"[options]\nArchitecture = riscv64\nSigLevel = Never\n[stage0]\nServer = file://{files}\n"
        for entry in self.packages(database).values():
            (files / entry["FILENAME"][0]).symlink_to(self.stored(entry))
        (files / "pacman.conf").write_text(text)
        command = ["pacman", "--config", files / "pacman.conf", "--root", root, "--cachedir", files, "--noconfirm"]
        return subprocess.run([*command, *args], capture_output=True, text=True, check=False)

    def resolve(self, database, *names):
        result = self.pacman(database, "-Sp", "--print-format", "%n", *names)
        return set(result.stdout.split()) if result.returncode == 0 else None

    def downloads(self):
        return sorted(Path(request.path).name for request in self.server.requests_for("*.deb"))


@pytest.fixture
def stage0(tmp_path, signer):
    mirror = DebianMirror(tmp_path / "mirror", signer)
    mirror.add("libc6", "2.41-12+deb13u5", Depends="libgcc-s1")
    mirror.add("libgcc-s1", Depends="libc6 (>= 2.35)")
    mirror.add("shell", Pre_Depends="libc6", Depends="debconf (>= 0.5) | debconf-2.0, mawk | awk")
    mirror.add("debconf", Architecture="all", Provides="debconf-2.0", Depends="libc6")
    mirror.add("mawk", Provides="awk")
    mirror.add("gawk", Provides="awk")
    mirror.add("tool", "4:3.31.6+dfsg-2+b1", TOOL_FILES, Depends="awk, python3-yaml:any")
    mirror.add("python3-yaml", Architecture="all", Multi_Arch="allowed", Provides="a-parser")
    mirror.add("zlib1g-dev", "1:1.3.dfsg+really1.3.1-1")
    mirror.add("libelf-dev", Depends="zlib1g-dev")
    mirror.add("libnuma-dev", "2.0.19-1")
    mirror.add("numactl", "2.0.19-1", Conflicts="libelf-dev")
    mirror.publish()
    with HttpServer(mirror.folder) as server:
        yield Stage0(tmp_path, mirror, server)


BASE = {"base-devel", "stage0-filesystem", "stage0-loader", "shell", "libc6", "libgcc-s1", "mawk"}


def test_libalpm_resolves_what_apt_chose(stage0):
    names = ["base-devel", "tool>=3.20", "tool<4", "zlib=1.3.1", "numactl", "python-yaml", "a-parser", "gawk"]
    base = stage0.packages(stage0.provide("base-devel"))
    database = stage0.provide(*names, "ghost", "unheard-of", "-o", "lib.*", "")
    packages = stage0.packages(database)

    assert set(base) == BASE
    assert {name: packages[name] for name in base} == base, "gawk could have served the base too"
    more = {"tool", "python3-yaml", "python-yaml", "a-parser", "zlib", "zlib1g-dev", "numactl", "libnuma-dev", "gawk"}
    assert stage0.resolve(database, *names) == set(packages) == BASE | more
    assert stage0.resolve(database, "base-devel") == BASE
    assert stage0.resolve(database, "tool>=4") is None
    assert [packages[name]["ARCH"] for name in ("tool", "python3-yaml")] == [["riscv64"], ["any"]]
    assert len(stage0.downloads()) == len(set(stage0.downloads()))
    assert not list(stage0.cache.rglob("*.deb"))
    assert "debconf" in stage0.packages(stage0.provide("base-devel", "debconf"))


def test_rules_find_packages_by_source_and_soname(stage0):
    (stage0.profile / "names").write_text("* so:lib*\n* src:*\nlib*.so so:lib*\npy-* src:*:python3-\npy-* python3-*\n")
    for name, source, fields in (
        ("libpaint-1.0-0t64", "paint1.0", {}),
        ("libpaint1.0-dev", "paint1.0 (1-1)", {"Depends": "libpaint-1.0-0t64"}),
        ("libsound-a-dev", "sound", {}),
        ("libsound-b-dev", "sound", {"Conflicts": "libsound-a-dev"}),
        ("sound-utils", "sound", {}),
        ("sound-doc", "sound", {}),
        ("python3-snd", "sound", {}),
        ("flac", "flac", {}),
        ("libflac-dev", "flac", {}),
    ):
        stage0.mirror.add(name, Source=source, **fields)
    stage0.mirror.publish()
    meanings = {
        "paint": ["libpaint1.0-dev"],
        "libPaint_1.0.so": ["libpaint1.0-dev"],
        "sound": ["libsound-a-dev", "sound-utils"],
        "py-sound": ["python3-snd"],
        "py-yaml": ["python3-yaml"],
        "flac": ["libflac-dev"],
    }
    packages = stage0.packages(stage0.provide(*meanings))
    assert {name: packages[name]["DEPENDS"][2:] for name in meanings} == meanings


@pytest.mark.skipif(os.geteuid() != 0, reason="pacman installs only as root")
def test_files_arrive_as_debian_packed_them(stage0):
    (stage0.profile / "fixups.d").mkdir()
    (stage0.profile / "fixups.d/mine").write_text("?awk link usr/lib/awk $multiarch/awk\n")
    database = stage0.provide("tool")
    result = stage0.pacman(database, "-S", "tool")
    root = stage0.folder / "root"

    assert result.returncode == 0, result.stderr
    status = (root / "usr/bin/tool").stat()
    assert (status.st_mode & 0o7777, status.st_gid, status.st_nlink) == (0o4755, 42, 2)
    assert (root / "usr/sbin/merged").is_file()
    assert (root / "bin").readlink() == Path("usr/bin")
    assert (root / "usr/lib/libtool.so").readlink() == Path("libtool.so.1")
    assert (root / "usr/lib/awk").readlink() == Path("riscv64-linux-gnu/awk")
    assert (root / ODD_NAME).read_text() == "odd"
    assert (root / "usr/share/licenses/tool/copyright").read_text() == "free"
    assert not (root / "usr/share/doc").exists() and not (root / "dev/null").exists()
    # pacman 6.0 asks for MD5 sums, which makepkg has since stopped writing.
    checked = stage0.pacman(database, "-Qkk", "tool")
    assert "54 total files" in checked.stdout
    assert [line for line in checked.stderr.splitlines() if "MD5" not in line] == []


def test_the_same_deb_gives_the_same_package(stage0):
    first = stage0.packages(stage0.provide("tool"))["tool"]
    data = stage0.stored(first).read_bytes()
    listing = subprocess.run(["bsdtar", "-t"], input=data, capture_output=True, check=True).stdout.split()
    assert listing[:2] == [b".PKGINFO", b".MTREE"] and b".INSTALL" not in listing
    assert [hashlib.sha256(data).hexdigest(), str(len(data))] == first["SHA256SUM"] + first["CSIZE"]
    assert first["ISIZE"] == ["21"]

    stage0.cache = stage0.folder / "other"
    second = stage0.packages(stage0.provide("tool", "gawk", TZ="Asia/Tokyo", LC_ALL="C.UTF-8"))["tool"]
    assert second["SHA256SUM"] == first["SHA256SUM"]


def test_a_warm_call_runs_nothing_but_notices_damage(stage0):
    database = stage0.provide("base-devel")
    packages = stage0.packages(database)
    assert stage0.provide("base-devel", "base-devel>=1", PATH="/nowhere") == database

    stage0.stored(packages["mawk"]).unlink()
    stage0.stored(packages["shell"]).chmod(0o644)
    stage0.stored(packages["shell"]).write_bytes(b"x" * int(packages["shell"]["CSIZE"][0]))
    stage0.server.reset()
    assert stage0.packages(stage0.provide("base-devel")) == packages
    assert stage0.downloads() == ["mawk_1.0-1.deb", "shell_1.0-1.deb"]

    database.write_bytes(database.read_bytes()[:100])
    assert stage0.packages(stage0.provide("base-devel")) == packages
    for entry in packages.values():
        assert [hashlib.sha256(stage0.stored(entry).read_bytes()).hexdigest()] == entry["SHA256SUM"]


def test_lists_are_refreshed_and_outlast_the_mirror(stage0):
    def version(*more):
        return stage0.packages(stage0.provide("mawk", *more))["mawk"]["VERSION"]

    assert version() == ["1.0-1"]
    stage0.mirror.add("mawk", "2.0-1")
    stage0.mirror.add("gawk", "2.0-1")
    stage0.mirror.publish()
    assert version() == ["1.0-1"]
    assert version("gawk") == ["2.0-1"], "the old gawk answers 404"

    stage0.mirror.add("mawk", "3.0-1")
    stage0.mirror.publish()
    stage0.configure(refresh="0")
    assert version() == ["3.0-1"]

    stage0.server.always("*", Status(403))
    assert version() == ["3.0-1"]
    assert "WARNING: going on with the old lists" in stage0.said


def test_a_file_that_stays_missing_is_tried_twice(stage0):
    stage0.server.always("*/mawk*", Status(404))
    stage0.provide("mawk", status=3)
    assert "mawk_1.0-1.deb" in stage0.said and "404" in stage0.said
    assert stage0.downloads() == ["mawk_1.0-1.deb"] * 2


def test_nothing_unverified_is_used(stage0):
    good = (stage0.mirror.folder / "pool/mawk_1.0-1.deb").read_bytes()
    stage0.server.always("*/mawk*", Body(good[:-9] + b"different"))
    stage0.provide("mawk", status=3)
    assert "Hash Sum mismatch" in stage0.said

    with Signer("stranger@example.org") as stranger:
        (stage0.profile / "keys.gpg").write_bytes(stranger.export())
    stage0.provide("gawk", status=3)
    assert "cannot fetch Debian's package lists" in stage0.said and "Keyring" in stage0.said


def test_jobs_share_the_work_and_a_killed_one_leaves_no_trace(stage0):
    stall = Stall(100)
    stage0.server.script("*/shell*", stall)
    victim = stage0.start("base-devel")
    assert stall.reached.wait(120)
    victim.send_signal(signal.SIGKILL)
    victim.communicate()
    stage0.server.reset()

    jobs = [stage0.start("base-devel", *more) for more in ([], [], ["gawk"])]
    found = [stage0.packages(stage0.finish(job)) for job in jobs]
    assert [set(packages) for packages in found] == [BASE, BASE, BASE | {"gawk"}]
    assert stage0.downloads().count("shell_1.0-1.deb") == 1
    assert len(stage0.downloads()) == len(set(stage0.downloads()))
    assert not list(stage0.cache.rglob("*.deb"))


def test_the_host_gives_its_mirror_and_proxy_but_not_its_hooks(stage0):
    host = stage0.folder / "host"
    host.mkdir()
    (stage0.mirror.folder / "debian").symlink_to(".")
    # Nothing listens on port 1, so only the proxy can answer.
    (host / "sources.list").write_text("deb http://127.0.0.1:1/debian-security old main\n"
                                       "deb http://127.0.0.1:1/debian old main\n")  # fmt: skip
    (host / "apt.conf").write_text(
        f'Dir::Etc "{host}"; Dir::State "{host}"; Dir::Cache "{host}"; Acquire::http::Proxy "{stage0.server.url()}";\n'
        f'APT::Update::Pre-Invoke {{ "touch {host}/ran"; }};\n'
    )
    stage0.configure(mirror="")
    assert "mawk" in stage0.packages(stage0.provide("mawk", APT_CONFIG=str(host / "apt.conf")))
    assert stage0.server.requests_for("/debian/pool/*") and not (host / "ran").exists()

    (host / "sources.list").write_text("")
    stage0.cache = stage0.folder / "other"
    stage0.server.reset()
    assert "mawk" in stage0.packages(stage0.provide("mawk", APT_CONFIG=str(host / "apt.conf")))
    assert {request.headers["Host"] for request in stage0.server.requests} == {"mirrors.kernel.org"}


def test_conflicts_and_bad_tables_are_explained(stage0):
    stage0.provide("numactl", "libelf-dev", status=1)
    assert "numactl : Conflicts: libelf-dev" in stage0.said

    (stage0.profile / "names.d").mkdir()
    (stage0.profile / "names.d/mine").write_bytes(b"\xef\xbb\xbfzlib\tgawk  # mine\r\n")
    assert set(stage0.packages(stage0.provide("zlib"))) == {"stage0-filesystem", "stage0-loader", "zlib", "gawk"}
    (stage0.profile / "names.d/mine").write_text("\nzlib\n")
    stage0.provide("zlib", status=2)
    assert "names.d/mine:2: this line has no Debian package" in stage0.said
