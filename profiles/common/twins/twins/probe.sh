# shellcheck shell=bash
# A probe runs twice in an empty folder, once emulated and once with the twin, and must print the same.

# Names what the following lines show. The log quotes it if they differ.
topic() {
	echo "== $*"
}

# Prints the digests of files.
files() {
	sha256sum -- "$@"
}

# What build scripts see of a compiler's search for headers, without the folders that it finds nothing in.
search_list() {
	"$@" -E -v /dev/null 2>&1 | sed -n '/^#include "/,/^End of search/p'
}

corpus=$(dirname "${BASH_SOURCE[0]}")
cp "$corpus"/corpus.* .
set -e -o pipefail
