#!/bin/bash
# Part of makepkg.conf. If the recipe's version is among pkgferry_published, it gives the build the next
# suffix of pkgrel. makepkg reads the PKGBUILD through source_safe, at its start and after pkgver().
# shellcheck disable=SC2154,SC2317 # the variables are makepkg's and the PKGBUILD's

# What the recipe's top level derived from its version: "lib=1-1" in a list, or "1-1" itself.
pkgferry_follow_pkgrel() {
	local old=$1 new=$2 name index
	for name in $(compgen -v | grep -E '^(_[a-z]|provides|(opt)?depends)'); do
		local -n values=$name
		for index in "${!values[@]}"; do
			[[ ${values[index]} =~ ^(([^=<>]+)=)?([0-9]+:)?"$old"$ ]] || continue
			[[ $name != *depends* || " ${pkgname[*]} " == *" ${BASH_REMATCH[2]} "* ]] || continue
			values[index]=${values[index]%"$old"}$new
		done
		unset -n values
	done
}

pkgferry_next_pkgrel() {
	local stem version old=$pkgrel suffix=0 own
	stem=$(get_full_version)
	stem=${stem%-*}-${pkgrel%%.*}
	[[ $pkgrel != *.* ]] || suffix=$((10#${pkgrel#*.}))
	own=$suffix
	for version in "${pkgferry_published[@]}"; do
		[[ $version == *-*.* ]] || version+=.0
		[[ $version =~ ^"$stem".([0-9]+)$ ]] && ((10#${BASH_REMATCH[1]} >= suffix)) &&
			suffix=$((10#${BASH_REMATCH[1]} + 1))
	done
	((suffix > own)) || return 0
	pkgrel=${pkgrel%%.*}.$suffix
	pkgferry_follow_pkgrel "$pkgver-$old" "$pkgver-$pkgrel"
}

if pkgferry_wrap 'raise pkgrel' source_safe; then
	source_safe() {
		pkgferry_source_safe "$@"
		[[ -z $pkgver || $1 != "$BUILDFILE" ]] || pkgferry_next_pkgrel
	}
fi
