#!/bin/bash
# Starts a shell in a kept tree. It is not ~/.bashrc, since the build could write that.
# shellcheck disable=SC1090,SC1091,SC2034,SC2164,SC2317 # these are the sandbox's files, and the user's to call
[[ ! -r /etc/profile ]] || source /etc/profile
set -a
for _file in /etc/makepkg.conf /etc/makepkg.conf.d/*.conf; do [[ ! -r $_file ]] || source "$_file"; done
startdir=/startdir srcdir=/build/$PKGFERRY_PKGBASE/src pkgdir=/build/$PKGFERRY_PKGBASE/pkg/$PKGFERRY_PKGBASE
set +a
source /startdir/PKGBUILD >/dev/null
# The file and the status are those of job/kept.h.
port-save() { printf '%s\n' "$PWD" "$@" >/logdest/port-save && exit 75; }
export -f port-save
cd "$srcdir" 2>/dev/null
HISTFILE=/logdest/bash_history
PS1='[$PKGFERRY_PKGBASE $CARCH] \W\$ '

[[ -v PKGFERRY_FAILED ]] || return 0
rerun() (
	case $1 in
	'') set -- "$PKGFERRY_FAILED_IN" "$PKGFERRY_FAILED" ;;
	--recipe) set -- "$PKGFERRY_RECIPE_FAILED_IN" "$PKGFERRY_RECIPE_FAILED" ;;
	*) echo 'Usage: rerun [--recipe]' >&2 && exit 2 ;;
	esac
	# The job's fakeroot is gone, and its twins and proxies are for this shell to choose.
	source <(grep -Ev '^declare -[a-z]+ (LD_PRELOAD|FAKEROOTKEY|PKGFERRY_\w+|\w+_(proxy|PROXY))=' \
		/logdest/pkgferry-environment) 2>/dev/null
	printf '+ cd %q && %s\n' "$1" "$2" >&2
	cd "$1" && eval "$2"
)
export -f rerun
[[ $- != *i* ]] || {
	echo "'rerun' runs the command that failed, in its folder and environment."
	echo "'rerun --recipe' runs the recipe's whole command."
}
