#!/bin/sh
# agent_copy.sh PROGRAM FOLDER [SLIRP4NETNS]: copies the programs there, with their libraries and loader.
set -e
to=$2/lib/pkgferry

copy_libraries() {
	libraries=$(LC_ALL=C ldd "$1")
	printf '%s\n' "$libraries" | sed -n 's|^[^/]*\(/.*\) (0x[0-9a-f]*)$|\1|p' | while read -r library; do
		library=${library##* => }
		[ -e "$to/${library##*/}" ] || cp "$library" "$to/"
	done
}

mkdir -p "$2/bin" "$to"
cp "$1" "$2/bin/pkgferry"
copy_libraries "$1"
if [ -n "$3" ]; then
	cp "$3" "$to/slirp4netns"
	case $3 in
	# One that came with an installed agent has its libraries beside it.
	*/lib/pkgferry/slirp4netns) cp "${3%/*}"/* "$to/" ;;
	*) copy_libraries "$3" ;;
	esac
fi
