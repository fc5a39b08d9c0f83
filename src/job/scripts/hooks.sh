#!/bin/bash
# Part of makepkg.conf. Wrapping the function that calls the recipe's keeps the build in one makepkg run, and
# with it the variables that prepare() exports.
# shellcheck disable=SC2154,SC2317 # makepkg sets these variables, and calls these functions
if pkgferry_wrap 'run hooks' run_function_safe; then
	pkgferry_run_hooks() {
		local hook
		for hook in /run/pkgferry/hooks/"$1".d/*; do
			[[ -f $hook && -x $hook ]] || continue
			(cd "$srcdir" && export srcdir pkgdir pkgbase pkgver CARCH CHOST &&
				PKGFERRY_STAGE=$1 exec "$hook") && continue
			error 'The hook %s failed.' "$1.d/${hook##*/}"
			exit 4
		done
	}
	# For a recipe in the port's list update_config. The shipped hook replaces only scripts that fail on the target.
	pkgferry_update_config() {
		local script newest
		while IFS= read -rd '' script; do
			for newest in /usr/share/{misc,autoconf/build-aux,automake-*}/config."${script##*.}"; do
				[[ -f $newest ]] || continue
				msg2 'Refreshing %s, as update_config asks' "${script#"$srcdir"/}"
				install -m755 -- "$newest" "$script.new" && touch -r "$script" -- "$script.new" &&
					mv -f -- "$script.new" "$script" || exit 4
				break
			done
		done < <(find "$srcdir" -type f -regextype egrep -regex '.*/config(ure)?\.(guess|sub)' -print0)
	}
	run_function_safe() {
		[[ $1 != build || ! -v pkgferry_updates_config ]] || pkgferry_update_config
		pkgferry_run_hooks "pre-${1%%_*}"
		pkgferry_run_function_safe "$@"
		pkgferry_run_hooks "post-${1%%_*}"
	}
fi
