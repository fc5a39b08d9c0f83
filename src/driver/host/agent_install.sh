#!/bin/sh
# agent_install.sh PLACE LINK: unpacks the agent from standard input, and points the link at it if it runs.
set -e
mkdir -p "${1%/*}"
scratch=$(mktemp -d "${1%/*}/tmp.XXXXXX")
trap 'rm -rf "$scratch"' EXIT
trap 'exit 1' HUP TERM PIPE
tar -xzf - -C "$scratch"
[ ! -e "$1" ] || mv "$1" "$scratch/replaced"
mv "$scratch/agent" "$1"
"$1/bin/pkgferry" --version
ln -sfn "${1##*/}" "$2"
