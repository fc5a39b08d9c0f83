#!/bin/sh
# Signs the keys in "$@" with a new local key, as `pacman-key --populate` does.
gpg --homedir . --batch --quiet --passphrase '' --quick-gen-key pkgferry ed25519 cert never
for key; do gpg --homedir . --batch --quiet --yes --quick-lsign-key "$key" || :; done
