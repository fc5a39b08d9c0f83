#!/bin/bash
# Compiles each locale that is named into its folder, if the root has the means.
type localedef &>/dev/null || exit 0
compilers=()
for name; do
	[[ -e /usr/share/i18n/locales/$name ]] || continue
	localedef --no-archive -i "$name" -f UTF-8 "/usr/lib/locale/$name.utf8/" &
	compilers+=($!)
done
for compiler in "${compilers[@]}"; do
	wait "$compiler" || exit
done
