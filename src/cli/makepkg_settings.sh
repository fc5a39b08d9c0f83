#!/bin/bash
# Prints NAME=VALUE for what makepkg's configuration sets, from the files that makepkg would read.
user=${XDG_CONFIG_HOME:-$HOME/.config}/pacman/makepkg.conf
[[ -r $user ]] || user=$HOME/.makepkg.conf
system=${MAKEPKG_CONF:-/etc/makepkg.conf}
for file in "$system" "$system".d/*.conf "$user"; do
	# shellcheck source=/dev/null
	[[ ! -r $file ]] || source <(sed '1s/^\xef\xbb\xbf//; s/\r$//' "$file") >&2
done
for name in PKGDEST SRCDEST LOGDEST PACKAGER MAKEFLAGS NPROC GPGKEY; do
	[[ -z ${!name} ]] || printf '%s=%s\n' "$name" "${!name}"
done
