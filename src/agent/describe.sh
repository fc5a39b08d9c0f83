#!/bin/bash
# Runs in a sandbox as `describe ARCH FILE`. It has makepkg lint a throw-away copy of the recipe, and write
# its metadata to FILE. The copy ends in a call of pkgferry_adjust.
# shellcheck disable=SC2154,SC2317 # these functions run inside makepkg, on the PKGBUILD's variables

# makepkg starts grep for each variable that a package function might set, hundreds of times a package.
# Where no such function has the assignment, the answer is known.
pkgferry_skip_vain_searches() {
	local original
	original=$(declare -f extract_function_variable) || return 0
	eval "pkgferry_$original"
	pkgferry_functions=$(declare -f package "${pkgname[@]/#/package_}" || :)
	extract_function_variable() {
		[[ $pkgferry_functions == *"$2="* || $pkgferry_functions == *"$2+="* ]] &&
			pkgferry_extract_function_variable "$@"
	}
}

pkgferry_adjust() {
	# makepkg prints the arrays of an architecture only if the recipe lists it.
	[[ " ${arch[*]} " =~ " "(any|"$PKGFERRY_TARGET")" " ]] || arch+=("$PKGFERRY_TARGET")
	[[ -v pkgferry_functions ]] || pkgferry_skip_vain_searches
}

export -f pkgferry_adjust pkgferry_skip_vain_searches
cp -as /startdir /tmp/recipe && cd /tmp/recipe && cp --remove-destination /startdir/PKGBUILD . &&
	printf '\n\npkgferry_adjust\n' >>PKGBUILD &&
	PKGFERRY_TARGET=$1 MAKEPKG_LINT_PKGBUILD=1 exec makepkg --ignorearch --printsrcinfo >"$2"
