#!/bin/bash
# Arch's makepkg turns libfoo.so in provides and depends into libfoo.so=VERSION-BITS. This does the same.
# shellcheck disable=SC2154 # makepkg sets these variables

autodep_functions+=(stage0_version_sonames)

# Prints "VERSION-BITS" for each soname of the library $1 that the files on standard input have or need.
stage0_soname_versions() {
	LC_ALL=C xargs -0r readelf --file-header --dynamic 2>/dev/null |
		awk -v library="$1" -v tag="($2)" '
			$1 == "Class:" { bits = substr($2, 4) }
			$2 == tag {
				soname = substr($NF, 2, length($NF) - 2)
				if (tag == "(NEEDED)" && soname != library && index(soname, library ".") != 1) next
				sub(/.*\.so\./, "", soname)
				print soname "-" bits
			}' | LC_ALL=C sort -u
}

stage0_version_list() {
	local -n entries=$1
	local entry version versions result=()

	for entry in "${entries[@]}"; do
		if [[ $entry != *.so || $entry == *[\<=\>]* ]]; then
			result+=("$entry")
			continue
		elif [[ $1 == provides ]]; then
			versions=$(find "$pkgdir" -type f -name "$entry*" -print0 | stage0_soname_versions "$entry" SONAME) || :
		else
			versions=$(find "$pkgdir" -type f -perm -u+x -print0 | stage0_soname_versions "$entry" NEEDED) || :
		fi
		if [[ -z $versions ]]; then
			warning "No file of the package gives a version for %s in %s." "$entry" "$1" >&2
			result+=("$entry")
		fi
		for version in $versions; do
			result+=("$entry=$version")
		done
	done
	entries=("${result[@]}")
}

stage0_version_sonames() {
	stage0_version_list provides
	stage0_version_list depends
}
