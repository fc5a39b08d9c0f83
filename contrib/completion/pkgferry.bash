#!/usr/bin/env bash
# bash completion for pkgferry. Commands, options and their values come from the program's own --help.

_pkgferry_commands() {
	"$@" --help 2>/dev/null | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p'
}

_pkgferry_profiles() {
	local program file
	program=$(realpath "$(type -P "$1")")
	for file in {"${XDG_CONFIG_HOME:-$HOME/.config}/pkgferry","${program%/*}"/{..,../share/pkgferry}}/profiles/*/profile.conf; do
		[[ ! -f $file ]] || basename "${file%/*}"
	done
}

_pkgferry() {
	local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
	local command=("${COMP_WORDS[0]}") words help value index

	for ((index = 1; index <= COMP_CWORD; index++)); do
		words=$(_pkgferry_commands "${command[@]}")
		[[ $words && $index -lt $COMP_CWORD ]] || break
		command+=("${COMP_WORDS[index]}")
	done
	if [[ ! $words ]]; then
		help=$("${command[@]}" --help 2>/dev/null)
		[[ $previous != -* ]] ||
			value=$(awk -v option="$previous" '$1 == option "," { $0 = $2 } index($1, option "=") == 1 || (NF == 1 && /=/) { sub(/^[^=]*=/, "", $1); print $1 }' <<<"$help")
		case $previous:$value in
		-p:* | --profile:*) words=$(_pkgferry_profiles "${command[0]}") ;;
		*:*'|'*) words=${value//|/$'\n'} ;;
		*:DEST) words=$(sed -n '/^\[pkgferry\]/!s/^\[\(.*\)\].*/\1/p' "${XDG_CONFIG_HOME:-$HOME/.config}/pkgferry/hosts.conf" 2>/dev/null) ;;
		*:JOB) words=$(_pkgferry_jobs) ;;
		*:)
			if [[ $current == -* ]]; then
				words=$(sed -n 's/^  \(-., \)\{0,1\}\(--[a-z-]*\).*/\2/p' <<<"$help")
			elif [[ $help == *'] JOB'* ]]; then
				words=$(_pkgferry_jobs)
			fi
			;;
		esac
	fi
	# Not compgen -W, which would expand what the words hold.
	COMPREPLY=()
	while IFS= read -r value; do
		[[ ! $value || $value != "$current"* ]] || COMPREPLY+=("$value")
	done <<<"$words"
}

# The jobs that this machine submitted. No host is asked.
_pkgferry_jobs() {
	sed -n 's/^ "job": "\(.*\)",\{0,1\}$/\1/p' "${XDG_STATE_HOME:-$HOME/.local/state}"/pkgferry/submitted/* 2>/dev/null
}

complete -o default -F _pkgferry pkgferry
