#!/bin/bash
# Part of makepkg.conf. It lets a recipe build for an architecture that it does not list.
# shellcheck disable=SC2034,SC2154,SC2317 # the variables are makepkg's and the PKGBUILD's

# From 7.1 on, makepkg skips a split package whose own arch lacks CARCH, and ports rely on that. --ignorearch
# would turn it off, so CARCH is added to the recipe's arch, as the ports' own tools do. An older makepkg fails
# on such a package without that option.
if [[ $(declare -f get_pkg_arch) != *IGNOREARCH* ]]; then
	IGNOREARCH=1
elif pkgferry_wrap 'add the architecture' source_buildfile update_pkgver; then
	pkgferry_add_arch() {
		in_array any "${arch[@]}" || in_array "$CARCH" "${arch[@]}" || arch+=("$CARCH")
	}
	pkgferry_name_skipped() {
		local pkgferry_name pkgferry_count=0
		((${#pkgname[@]} > 1)) || have_function "package_$pkgname" || return 0
		for pkgferry_name in "${pkgname[@]}"; do
			get_pkg_arch "$pkgferry_name" >/dev/null && continue
			warning 'Skipping the split package %s, whose own arch lacks %s.' "$pkgferry_name" "$CARCH"
			pkgferry_count=$((pkgferry_count + 1))
		done
		((pkgferry_count == ${#pkgname[@]})) || return 0
		error "%s is not available for the '%s' architecture." "${pkgbase:-$pkgname}" "$CARCH"
		plainerr "Add it to arch in the package functions, in the port's patch."
		exit "$E_PKGBUILD_ERROR"
	}
	source_buildfile() {
		pkgferry_source_buildfile "$@"
		pkgferry_add_arch
		((INFAKEROOT || NOEXTRACT || IGNOREARCH)) || pkgferry_name_skipped
	}
	update_pkgver() {
		pkgferry_update_pkgver
		pkgferry_add_arch
	}
fi
