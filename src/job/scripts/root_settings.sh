#!/bin/bash
# The start of makepkg.conf. makepkg would read the files that packages put beside it last, and they would
# override the profile. So they are read here, and makepkg is left no folder to look in.
# shellcheck disable=SC1090,SC2034 # makepkg reads the variable
if [[ " ${FUNCNAME[*]-} " == *' source_makepkg_config '* ]]; then
	for pkgferry_file in /etc/makepkg.conf.d/*.conf; do
		[[ ! -f $pkgferry_file ]] || source "$pkgferry_file"
	done
	unset pkgferry_file
	MAKEPKG_CONF=/dev/null
fi
