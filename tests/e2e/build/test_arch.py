"""The Arch profiles and devtools' habits, against a signed repository on loopback."""

import os
import subprocess

import pytest
from support import CHECKOUT, PKGFERRY
from support.arch_mirror import ArchMirror, write_package
from support.http_server import HttpServer
from support.machines import NATIVE, Result, package_file, write_recipe
from support.signer import Signer

ARCH = os.uname().machine
pytestmark = pytest.mark.skipif(ARCH not in ("x86_64", "riscv64"), reason="needs a native Arch profile")

# namcap itself is not in Debian.
NAMCAP = {"usr/bin/namcap": '#!/bin/sh\necho "stand-in W: $1"\nexit 1\n'}
RECIPE = """
makedepends=(tool)
prepare() { echo preparing; }
check() { false; }
package() {
    { tool; given; cat /cache/note; echo "$CARCH $CFLAGS $MAKEFLAGS"; } >"$pkgdir/report"
    echo used >/cache/used
}
"""


def tool(text):
    return {"usr/bin/tool": f"#!/bin/sh\necho {text}\n"}


@pytest.fixture(scope="module")
def signer():
    with Signer() as key:
        yield key


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with HttpServer(tmp_path_factory.mktemp("mirror")) as running:
        yield running


@pytest.fixture(scope="module")
def mirror(server, signer, module_driver):
    mirror = ArchMirror(server, signer, ARCH)
    mirror.add_makepkg("core", module_driver.cache)
    mirror.add("extra", "base-devel", depends=["makepkg-minimal"])
    mirror.add("extra", "tool", files=tool("stable"))
    mirror.add("extra", "namcap", files=NAMCAP)
    mirror.add("core-testing", "unused")
    mirror.add("extra-testing", "tool", version="2-1", files=tool("testing"))
    mirror.serve(module_driver)
    return mirror


def run_link(driver, name, recipe, *args, **environment):
    link = driver.new_folder() / name
    link.symlink_to(PKGFERRY)
    environment = {**driver.environment, **{key: str(value) for key, value in environment.items()}}
    run = subprocess.run([link, *args], cwd=recipe, env=environment, capture_output=True, text=True, timeout=1800)
    return Result(run, recipe)


@pytest.fixture(scope="module")
def habitual(mirror, module_driver, signer, tmp_path_factory):
    """One build as a devtools user would start it."""
    home = tmp_path_factory.mktemp("porter")
    recipe = write_recipe(home / "recipe", RECIPE)
    (home / "cache").mkdir()
    (home / "cache").chmod(0o777)
    (home / "cache/note").write_text("bound\n")
    given = write_package(home, "given", files={"usr/bin/given": "#!/bin/sh\necho given\n"})
    (home / ".makepkg.conf").write_text("PACKAGER='Porter <p@example.org>'\r\nPKGDEST=~/packages\r\nMAKEFLAGS=-j9\r\n")
    result = run_link(
        module_driver, f"extra-{ARCH}-build", recipe,
        "-c", "--json", "--sign", "--", "-cun", "-d", "../cache:/cache", "-lroot44", "-I", given, "--", "--nocheck",
        HOME=home, LOGDEST=home / "logs", MAKEFLAGS="-j7", SOURCE_DATE_EPOCH=1234567890, GNUPGHOME=signer.home,
    ).expect()  # fmt: skip
    result.home, result.output = home, home / "packages"
    return result


def test_a_link_takes_the_three_kinds_of_flags(habitual):
    stable, given, bound, settings = package_file(habitual.packages[0], "report").decode().splitlines()
    assert (stable, given, bound) == ("stable", "given", "bound")
    assert settings.startswith(f"{ARCH} -march=") and "-D_FORTIFY_SOURCE=3" in settings
    assert (habitual.home / "cache/used").exists()
    assert "[root44]" in habitual.log
    origins = {package["name"]: package["origin"] for package in habitual.record["installed"]}
    assert (origins["bash"], origins["tool"]) == ("core", "extra")


def test_the_environment_wins_over_makepkg_conf(habitual):
    info = package_file(habitual.packages[0], ".PKGINFO").decode()
    assert "packager = Porter <p@example.org>\n" in info and "builddate = 1234567890\n" in info
    assert package_file(habitual.packages[0], "report").endswith(b" -j7\n")


def test_logs_have_devtools_names(habitual):
    logs, stem = habitual.home / "logs", f"sample-1-1-{ARCH}"
    assert {path.name for path in logs.iterdir()} == {
        f"{stem}-prepare.log", f"{stem}-package.log", "PKGBUILD-namcap.log", f"{stem}.pkg.tar.zst-namcap.log",
        habitual.record["log"]["name"],
    }  # fmt: skip
    assert (logs / f"{stem}-prepare.log").read_text() == "preparing\n"
    assert (logs / "PKGBUILD-namcap.log").read_text() == "stand-in W: /startdir/PKGBUILD\n"
    assert "namcap" not in {package["name"] for package in habitual.record["installed"]}


def test_packages_are_signed_on_the_driver(habitual, signer, module_driver):
    signer.gpg("--verify", f"{habitual.packages[0]}.sig", habitual.packages[0])
    assert "sign" not in habitual.record["request"]["options"]
    refused = module_driver.run("build", "--sign", habitual.home / "recipe")
    assert refused.returncode == 2 and "no secret key" in refused.stderr


def test_attach_signs_what_was_detached(driver, signer, tmp_path):
    keys = {"GNUPGHOME": signer.home, "GPGKEY": signer.name}
    job = driver.detach(write_recipe(tmp_path), "--sign", env=keys)
    assert "cannot sign" in driver.run("attach", job).stderr, "this home has no key"
    (package,) = driver.collect("attach", job, env=keys).expect().packages
    signer.gpg("--verify", f"{package}.sig", package)


@pytest.mark.skipif(ARCH != "x86_64", reason="that port has no testing repositories")
def test_testing_comes_first_and_a_failure_leaves_its_log(mirror, module_driver, tmp_path):
    recipe = write_recipe(tmp_path / "recipe", "makedepends=(tool)\nbuild() { tool; false; }")
    run_link(module_driver, f"extra-testing-{ARCH}-build", recipe, HOME=tmp_path).expect(1)
    assert (recipe / f"sample-1-1-{ARCH}-build.log").read_text().startswith("testing\n")


def test_a_strangers_signature_fails_the_build(mirror, module_driver, tmp_path):
    with Signer("stranger@example.org") as stranger:
        mirror.add("extra", "forged", signer=stranger)
    recipe = write_recipe(tmp_path / "recipe", "makedepends=(forged)")
    result = module_driver.collect("build", "-a", ARCH, recipe).expect(3)
    message, diagnosis = result.record["error"]["message"], result.record["diagnosis"]
    assert "forged" in message and "not in the keyring" in message and stranger.fingerprint[-16:] in message
    assert diagnosis["cause"] == "package-signature" and "replace archlinux.gpg" in diagnosis["hint"]
    assert "skippgpcheck" not in result.text


def test_an_expired_key_is_named(mirror, module_driver, signer, tmp_path):
    profile = tmp_path / "profile"
    profile.mkdir()
    (profile / "profile.conf").write_text(f"[profile]\nExtends = arch-{ARCH}\nKeyring = archlinux.gpg late.gpg\n")
    with Signer("late@example.org", expired=True) as late:
        mirror.add("extra", "late", signer=late)
        (profile / "late.gpg").write_bytes(late.export())
    result = module_driver.build(write_recipe(tmp_path / "r", "makedepends=(late)"), profile=profile).expect(3)
    assert "the key has expired; it is by late@example.org" in result.record["error"]["message"]


def test_the_profile_wins_over_the_roots_makepkg_conf_d(mirror, module_driver, tmp_path):
    mirror.add("extra", "rusty", files={"etc/makepkg.conf.d/rust.conf": "RUSTFLAGS=root\nFFLAGS=root\n"})
    recipe = write_recipe(tmp_path / "r", 'makedepends=(rusty)\npackage() { echo "$RUSTFLAGS|$FFLAGS" >"$pkgdir/flags"; }')
    flags = package_file(module_driver.build(recipe, profile=f"arch-{ARCH}").expect().packages[0], "flags")
    assert flags.startswith(b"-C force-frame-pointers=yes") and flags.endswith(b"|root\n")


def test_loong64s_rewrites_and_its_list(driver, tmp_path):
    profile, ports = tmp_path / "profile", tmp_path / "ports"
    profile.mkdir()
    ports.mkdir()
    (profile / "profile.conf").write_text(f"[profile]\nExtends = {NATIVE}\n")
    (profile / "rewrite.sed").write_text((CHECKOUT / "profiles/arch-loong64/rewrite.sed").read_text())
    (ports / "update_config").write_text("other\nsample\n")
    body = """
        prepare() { echo "echo $CARCH-wrong" >configure.guess; }
        build() { :; }
        package() {
            echo cargo fetch --target "$CARCH-unknown-linux-gnu" >"$pkgdir/out"
            echo "lib.linux-${CARCH}-cpython $CARCH" >>"$pkgdir/out"
            cp configure.guess "$pkgdir"
        }
    """
    result = driver.build(write_recipe(tmp_path / "r", body), "--ports", ports, profile=profile).expect()
    assert package_file(result.packages[0], "out").decode().splitlines() == [
        "cargo fetch --target loongarch64-unknown-linux-gnu", f"lib.linux-loongarch64-cpython {ARCH}",
    ]  # fmt: skip
    assert b"CC_FOR_BUILD" in package_file(result.packages[0], "configure.guess")


@pytest.mark.parametrize(
    "link, databases",
    [
        ("extra-riscv64-build", "/repo/{}/{}.db core extra"),
        ("core-testing-riscv64-build", "/repo/{}/{}.db core extra"),
        (
            "extra-staging-loong64-build",
            "/loongarch/archlinux/{}/os/loong64/{}.db core-staging core-testing core extra-staging extra-testing extra",
        ),
    ],
)
def test_each_port_has_its_layout(link, databases, signer, driver, tmp_path):
    pattern, *repositories = databases.split()
    recipe = write_recipe(tmp_path / "recipe")
    with HttpServer(tmp_path / "mirror") as server:
        port = ArchMirror(server, signer, link.split("-")[-2])
        port.serve(driver)
        port.add("core", "unused")
        for name in set(repositories) - {"core"}:
            (port.folder(name) / f"{name}.db").symlink_to(port.folder("core") / "core.db")
        result = run_link(driver, link, recipe, "--", "-d", "CACHE:/var/cache/pacman/pkg", "-l", "root44", HOME=tmp_path)
    assert "nothing provides base-devel" in result.expect(1).text
    assert [request.path for request in server.requests_for("*.db")] == [pattern.format(n, n) for n in repositories]


@pytest.mark.parametrize(
    "arguments, named",
    [
        ("-cr /chroots", "-r has no counterpart"),
        ("-- -C", "-C has no counterpart"),
        ("-- -cU me", "-U has no counterpart"),
        ("-- -t /x", "-t has no counterpart"),
        ("-- -x failure", "pkgferry shell"),
        ("-- -l", "-l needs a value"),
        ("-- --nocheck", "no flag --nocheck"),
        ("-- -- -s", "makepkg's -s"),
        ("-z", "-z"),
    ],
)
def test_a_flag_with_no_counterpart_is_refused_by_name(arguments, named, driver, tmp_path):
    assert named in run_link(driver, "debian-riscv64-build", tmp_path, *arguments.split()).expect(2).stderr
