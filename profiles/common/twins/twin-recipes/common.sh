# shellcheck shell=bash disable=SC2034,SC2154
# Turns the distribution's recipe into that of a twin. It keeps the sources and prepare(), and nothing else.
# shellcheck source=/dev/null
source ./subject.sh

unset -v epoch install changelog provides conflicts replaces groups backup optdepends checkdepends
unset -f pkgver check
pkgbase=$_twin_name
pkgname=("$_twin_name")
pkgdesc="Runs here in place of $_subject_name of $_subject_arch"
[[ $_subject_version != *:* ]] || epoch=${_subject_version%%:*}
pkgver=${_subject_version#*:}
pkgrel=${pkgver##*-}
pkgver=${pkgver%-*}
arch=("$CARCH")
options=(strip '!debug' '!lto' '!buildflags')

# Each program lies below this at the path of the one that it stands for.
_twin_prefix=/opt/twin

# Prints the folder of $srcdir that has this file, if it is at the commit that the version names.
_find_tree() {
	local found=("$srcdir"/*/"$1")
	local tree=${found[0]%/"$1"}

	if [[ $_subject_version =~ \+g([0-9a-f]{7,})- && $(git -C "$tree" rev-parse HEAD) != "${BASH_REMATCH[1]}"* ]]; then
		error "the recipe's source is not the commit of $_subject_name $_subject_version"
		return 1
	fi
	echo "$tree"
}

# usage: _configure_as_native TREE TRIPLET OPTION...
# A cross tool would search other folders and ignore some variables. So configure is told that this machine is
# the target, and only the compiler knows better.
_configure_as_native() {
	"$1/configure" "${@:3}" --build="$2" --host="$2" --target="$2" --disable-werror \
		CC=gcc CXX=g++ AR=ar RANLIB=ranlib CFLAGS=-O2 CXXFLAGS=-O2 LDFLAGS= MAKEINFO=true
}
