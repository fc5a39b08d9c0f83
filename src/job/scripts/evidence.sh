#!/bin/bash
# Part of makepkg.conf; see job/diagnosis.h. In makepkg's ERR trap, BASH_COMMAND is still the recipe's command,
# and the recipe's local variables are in sight.
# shellcheck disable=SC2317 # makepkg calls these functions
if pkgferry_wrap 'note flags and failures' error_function run_function; then
	pkgferry_note_failure() {
		local pkgferry_rest=$1
		printf '%s\0' "$PWD" "$1" >/logdest/pkgferry-failure
		{
			export -p
			while [[ $pkgferry_rest =~ \$\{?([A-Za-z_][A-Za-z0-9_]*)(.*) ]]; do
				pkgferry_rest=${BASH_REMATCH[2]}
				declare -p "${BASH_REMATCH[1]}"
			done
		} >/logdest/pkgferry-environment
	}
	error_function() {
		((BASH_SUBSHELL)) || pkgferry_note_failure "$BASH_COMMAND" 2>/dev/null || :
		pkgferry_error_function "$@"
	}
	run_function() {
		[[ -e /logdest/pkgferry-flags && $1 != build ]] ||
			printf '%s\0' CHOST "$CHOST" CPPFLAGS "$CPPFLAGS" CFLAGS "$CFLAGS" CXXFLAGS "$CXXFLAGS" \
				LDFLAGS "$LDFLAGS" RUSTFLAGS "$RUSTFLAGS" 2>/dev/null >/logdest/pkgferry-flags || :
		pkgferry_run_function "$@"
	}
fi
