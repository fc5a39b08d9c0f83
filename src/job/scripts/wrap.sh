#!/bin/bash
# Part of makepkg.conf, which makepkg reads after it has defined its functions, so they can be wrapped there.

# pkgferry_wrap PURPOSE FUNCTION...: keeps each as pkgferry_FUNCTION, for the caller to define anew. It is false if
# that was done before, and in any program but makepkg. A makepkg that lacks one of them ends here.
pkgferry_wrap() {
	local pkgferry_name
	! declare -F "pkgferry_$2" >/dev/null || return
	for pkgferry_name in "${@:2}"; do
		declare -F "$pkgferry_name" >/dev/null && continue
		[[ -v makepkg_version || ${BASH_SOURCE[-1]##*/} == makepkg ]] || return
		echo "==> ERROR: This makepkg has no function $pkgferry_name, so pkgferry cannot $1." >&2
		echo "    Upgrade pkgferry, or give the profile's root another version of pacman." >&2
		exit 1
	done
	eval "$(for pkgferry_name in "${@:2}"; do echo "pkgferry_$(declare -f "$pkgferry_name")"; done)"
}
