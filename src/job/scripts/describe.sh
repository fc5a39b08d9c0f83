#!/bin/bash
# Runs in a sandbox as `describe ARCH FILE BINDS`. It has makepkg lint a throw-away copy of the recipe, and write
# its metadata to FILE. The copy ends in a call of pkgferry_adjust. BINDS is empty unless folders are bound.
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

# Prints each command of the PKGBUILD's top level, before and after expansion. Of other programs, only
# those run whose output follows from their input.
# shellcheck disable=SC1091,SC2034,SC2123 # the PKGBUILD's surroundings are made here
trace_top_level() (
	exec 9>&1 &>/dev/null </dev/null
	source /etc/makepkg.conf
	command_not_found_handle() { echo pkgferry-unknown-program >&9 && return 127; }
	startdir=$PWD PATH=/nowhere
	for program in basename cat cut dirname expr grep head rev sed seq tail tr; do
		hash -p "/usr/bin/$program" "$program"
	done
	BASH_XTRACEFD=9 PS4='+ '
	set --
	shopt -s extglob
	trap 'printf "= %s\n" "$BASH_COMMAND" >&9' DEBUG
	set -Tx
	source PKGBUILD
	echo pkgferry-end-of-recipe >&9
)

# Whether the metadata may depend on more than the recipe's files: on the time, chance or the machine.
is_volatile() {
	local trace signs=(
		pkgferry-unknown-program
		$'\n\\++ ([^ =\n]*/|command |exec |times|PATH\\+?=)'
		'RANDOM|SECONDS|EPOCH|BASHPID|PPID|\$\$|PACKAGER|MAKEFLAGS|NPROC|\)T|@P\}'
		"[ <'\"=]/(proc|sys|dev/u?random)"
	)
	# Without its programs, a recipe may loop for ever.
	trace=$(trace_top_level | head -c 4M)
	local IFS='|'
	[[ $trace != *pkgferry-end-of-recipe* || $trace =~ ${signs[*]} ]]
}

export -f pkgferry_adjust pkgferry_skip_vain_searches
cp -as /startdir /tmp/recipe && cd /tmp/recipe && cp --remove-destination /startdir/PKGBUILD . &&
	printf '\n\npkgferry_adjust\n' >>PKGBUILD &&
	PKGFERRY_TARGET=$1 MAKEPKG_LINT_PKGBUILD=1 makepkg --ignorearch --printsrcinfo >"$2" || exit
cp /startdir/PKGBUILD . && [[ -z $3 ]] && ! is_volatile || echo '# volatile' >>"$2"
