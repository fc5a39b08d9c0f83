#!/bin/sh
# agent_bundle.sh PROGRAM FOLDER: copies a program there, with its libraries and its loader.
set -e
mkdir -p "$2/bin" "$2/lib/pkgferry"
cp "$1" "$2/bin/pkgferry"
libraries=$(LC_ALL=C ldd "$1")
printf '%s\n' "$libraries" | sed -n 's|^[^/]*\(/.*\) (0x[0-9a-f]*)$|\1|p' | while read -r library; do
	cp "${library##* => }" "$2/lib/pkgferry/"
done
