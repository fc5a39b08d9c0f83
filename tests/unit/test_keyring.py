"""A profile's keyrings give the trust that pacman-key would."""

import contextlib
import os
import subprocess
from pathlib import Path

import pytest
from support import BUILD
from support.signer import Signer


def prepare(folder, files, wrapper=()):
    for name, data in {"profile.conf": b"[profile]\nArch=riscv64\nKeyring=keys.gpg", **files}.items():
        (folder / name).write_bytes(data)
    for name in "pacman.conf", "makepkg.conf":
        (folder / name).touch()
    environment = {**os.environ, "XDG_CACHE_HOME": str(folder / ".cache")}
    return subprocess.run([*wrapper, BUILD / "probes/keyring", folder], env=environment, capture_output=True, text=True)


def validity(run):
    assert run.returncode == 0, run.stderr
    command = ["gpg", "--homedir", run.stdout.strip(), "--list-keys", "--with-colons"]
    rows = [line.split(":") for line in subprocess.check_output(command, text=True).splitlines()]
    return {row[9]: row[1] for row in rows if row[0] == "uid"}


def test_web_of_trust(tmp_path):
    with contextlib.ExitStack() as stack:
        names = ["one", "two", "three", "vouched", "doubtful"]
        *masters, vouched, doubtful = keys = [stack.enter_context(Signer(name)) for name in names]
        for master in masters:
            for packager in [vouched] if master is masters[0] else [vouched, doubtful]:
                master.gpg("--import", input=packager.export())
                master.gpg("--quick-sign-key", packager.fingerprint)
        files = {
            "keys.gpg": b"".join(key.export() for key in keys),
            "keys-trusted": "".join(f"{master.fingerprint}:4:\r\n" for master in masters).encode(),
        }

    first = prepare(tmp_path, files)
    assert [validity(first)[name] for name in names] == ["f", "f", "f", "f", "m"]
    assert {path.name for path in Path(first.stdout.strip()).iterdir()} == {"gpg.conf", "pubring.gpg", "trustdb.gpg"}
    assert validity(prepare(tmp_path, {"keys-revoked": masters[0].fingerprint.encode()}))["vouched"] == "m"


@pytest.mark.parametrize(
    "files, complaint",
    [({}, "Install keys-keyring"), ({"keys.gpg": b"<html>"}, "holds no public key")],
)
def test_a_keyring_that_is_none(tmp_path, files, complaint):
    run = prepare(tmp_path, files)
    assert run.returncode == 2 and complaint in run.stderr


def test_a_misspelt_revocation_is_refused(tmp_path):
    with Signer() as key:
        run = prepare(tmp_path, {"keys.gpg": key.export(), "keys-revoked": b"# old\n" + key.fingerprint[1:].encode()})
    assert run.returncode == 2 and "the revoked keys of keys.gpg: line 2" in run.stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_what_pacman_key_refreshed_counts_but_its_other_keys_do_not(tmp_path):
    gpgdir, profile = tmp_path / "etc/pacman.d/gnupg", tmp_path / "profile"
    gpgdir.mkdir(parents=True)
    profile.mkdir()
    with Signer("late", expired=True) as late, Signer("other") as other:
        stale = late.export()
        late.clock = []
        late.gpg("--quick-set-expire", late.fingerprint, "never")
        (gpgdir / "pubring.gpg").write_bytes(late.export() + other.export())
    script = f'mount -t overlay -o lowerdir={tmp_path}/etc:/etc none /etc && exec "$0" "$@"'
    assert validity(prepare(profile, {"keys.gpg": stale})) == {"late": "e"}
    assert validity(prepare(profile, {}, ["unshare", "--mount", "sh", "-c", script])) == {"late": "u"}
