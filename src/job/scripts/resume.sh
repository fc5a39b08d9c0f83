#!/bin/bash
# Part of makepkg.conf, which makepkg reads after it has defined its functions. It lets one run of makepkg go
# on from another: for --resume, and where the network closes after prepare().
# shellcheck disable=SC1091,SC2154,SC2317 # makepkg sets these variables, and calls these functions
if pkgferry_wrap 'let one run go on from another' run_prepare run_build prepare_buildenv; then
	# It stays empty until the sources are prepared.
	: 2>/dev/null >>/build/.pkgferry-prepared || :

	pkgferry_list_variables() {
		local pkgferry_name
		for pkgferry_name in $(compgen -v); do
			case $pkgferry_name in
			pkgferry_* | BASH_* | BASHPID | FUNCNAME | LINENO | RANDOM | SRANDOM | SECONDS | EPOCH* | PIPESTATUS | _) ;;
			PWD | OLDPWD | DIRSTACK) ;;
			*) declare -p "$pkgferry_name" && printf '\0' ;;
			esac
		done
	}

	# What prepare() does to variables would end with this run.
	run_prepare() {
		((NOBUILD)) || {
			pkgferry_run_prepare
			return
		}
		local -A pkgferry_before
		local pkgferry_line pkgferry_name
		while IFS= read -rd '' pkgferry_line; do
			pkgferry_name=${pkgferry_line#declare * }
			pkgferry_before[${pkgferry_name%%[=$'\n']*}]=$pkgferry_line
		done < <(pkgferry_list_variables)
		pkgferry_run_prepare
		{
			while IFS= read -rd '' pkgferry_line; do
				pkgferry_name=${pkgferry_line#declare * }
				pkgferry_name=${pkgferry_name%%[=$'\n']*}
				[[ ${pkgferry_before[$pkgferry_name]} == "$pkgferry_line" ]] ||
					printf 'unset -v %s; declare -g %s' "$pkgferry_name" "${pkgferry_line#declare }"
				unset -v "pkgferry_before[$pkgferry_name]"
			done < <(pkgferry_list_variables)
			echo unset -v "${!pkgferry_before[@]}"
		} >/logdest/pkgferry-variables
	}

	prepare_buildenv() {
		if ((!INFAKEROOT)); then
			[[ ! -e /logdest/pkgferry-variables ]] || ((!NOEXTRACT)) || source /logdest/pkgferry-variables
			[[ -s /build/.pkgferry-prepared ]] ||
				find /build \( -path "$pkgdirbase" -o -path '/build/.pkgferry-*' \) -prune -o -print0 \
					2>/dev/null >/build/.pkgferry-prepared || :
		fi
		pkgferry_prepare_buildenv
	}

	# A line each for build(), the recipe's functions that it calls, the variables that those name, and the environment.
	pkgferry_list_settings() {
		local -A pkgferry_seen
		local pkgferry_word pkgferry_text pkgferry_index pkgferry_words
		local IFS=' '
		shopt -s extdebug
		mapfile -t pkgferry_words < <(echo build && compgen -e)
		for ((pkgferry_index = 0; pkgferry_index < ${#pkgferry_words[@]}; pkgferry_index++)); do
			pkgferry_word=${pkgferry_words[pkgferry_index]}
			[[ $pkgferry_word == [A-Za-z_]* && -z ${pkgferry_seen[$pkgferry_word]} ]] || continue
			pkgferry_seen[$pkgferry_word]=1
			if declare -F "$pkgferry_word" >/dev/null && [[ $(declare -F "$pkgferry_word") == *" $startdir"/* ]]; then
				pkgferry_text=$(declare -f "$pkgferry_word")
				printf '%s() %q\n' "$pkgferry_word" "$pkgferry_text"
				# shellcheck disable=SC2206
				pkgferry_words+=(${pkgferry_text//[^A-Za-z0-9_]/ })
			fi
			case $pkgferry_word in
			# These differ from run to run, and change no object.
			MAKEFLAGS | NPROC | PACKAGER | BUILDTOOL* | PKGFERRY_* | CCACHE_* | CMAKE_*_LAUNCHER | PATH | LD_PRELOAD) ;;
			CMAKE_BUILD_PARALLEL_LEVEL | CARGO_BUILD_JOBS | OMP_NUM_THREADS) ;;
			*_proxy | *_PROXY | BASH* | RANDOM | SRANDOM | SECONDS | EPOCH* | LINENO | PWD | OLDPWD | SHLVL | _) ;;
			*)
				pkgferry_text="${pkgferry_word}[*]"
				[[ -z ${!pkgferry_text} ]] || printf '%s %q\n' "$pkgferry_word" "${!pkgferry_text}"
				;;
			esac
		done
	}

	# The tree may hold objects of every run before this one, so the file keeps the lines of all.
	run_build() {
		local pkgferry_now pkgferry_changed
		pkgferry_now=$(pkgferry_list_settings)
		if [[ -s /build/.pkgferry-settings ]]; then
			pkgferry_changed=$(printf '%s\n' "$pkgferry_now" | sort /build/.pkgferry-settings - | uniq -u |
				cut -d' ' -f1 | sort -u)
			[[ -z $pkgferry_changed ]] || {
				warning 'The flags or commands of the build have changed: %s' "${pkgferry_changed//$'\n'/, }"
				plain 'Objects in the kept tree may not be rebuilt for that. If they must be, build without --resume.'
			}
			pkgferry_now=$(printf '%s\n' "$pkgferry_now" | sort -u /build/.pkgferry-settings -)
		fi
		printf '%s\n' "$pkgferry_now" >/build/.pkgferry-settings
		pkgferry_run_build
	}
fi
