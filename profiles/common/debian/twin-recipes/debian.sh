# shellcheck shell=bash disable=SC2034,SC2154
# Debian ships the source of its toolchain, with the rules that build it, as binary packages.
# shellcheck source=/dev/null
source ./subject.sh
license=(GPL-3.0-or-later)

# Copies debian/ from the folder of that name in /usr/src, unless the mirror has moved on to another version.
_take_rules() {
	local version
	version=$(pacman -Q "$1-source")
	version=${version#* }

	if [[ $_subject_version != "$version" && $_subject_version != "$version"[.+]* ]]; then
		error "the mirror has the source of $1 $version, but the root has $_subject_version"
		return 1
	fi
	cp -a "/usr/src/$1/debian" .
}

# Runs debian/rules as the target's own machines do.
_run_rules() {
	local architecture
	architecture=$(dpkg-architecture -f -t"$_subject_triplet" -qDEB_HOST_ARCH 2>/dev/null)

	DEB_BUILD_ARCH=$architecture DEB_BUILD_GNU_TYPE=$_subject_triplet DEB_BUILD_OPTIONS=nocheck MAKEFLAGS='' \
		dpkg-architecture -a"$architecture" -c make -f debian/rules distribution=Debian derivative=Debian "$@"
}
