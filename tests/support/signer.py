"""A throw-away OpenPGP key."""

import subprocess
import tempfile
from pathlib import Path


class Signer:
    """Use it in a `with`, which ends its gpg-agent."""

    def __init__(self, name="packager@example.org", expired=False):
        # The path of the agent's socket must be short.
        self._folder = tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True)
        self.home, self.name = Path(self._folder.name), name
        # An expired key lives in the past until `clock` is emptied.
        self.clock = ["--faked-system-time", "1600000000!"] if expired else []
        self.gpg("--passphrase", "", "--quick-gen-key", name, "ed25519", "sign", "1d" if expired else "never")
        self.fingerprint = self.gpg("--list-keys", "--with-colons").decode().split("\nfpr")[1].split(":")[9]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        subprocess.run(["gpgconf", "--homedir", self.home, "--kill", "gpg-agent"], check=False)
        self._folder.cleanup()

    def gpg(self, *args, **options):
        command = ["gpg", "--homedir", self.home, "--batch", "--yes", "--quiet", *self.clock, *args]
        return subprocess.run(command, stdout=subprocess.PIPE, check=True, **options).stdout

    def export(self):
        return self.gpg("--export")

    def sign(self, path):
        """Writes PATH.sig."""
        self.gpg("--detach-sign", path)
