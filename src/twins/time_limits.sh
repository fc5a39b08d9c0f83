#!/bin/bash
# usage: time_limits.sh CTEST ARGUMENT... | time_limits.sh PYTHON MESON test ARGUMENT...
# The dispatcher puts this before both test runners, whose limits were chosen for programs that are not emulated.
# libcheck has a variable for that; see job/emulation.c.

# Ten times a number.
scale() {
	if [[ $1 =~ ^[0-9]*\.?[0-9]+$ ]]; then
		LC_ALL=C printf %g "$1e1"
	else
		printf %s "$1"
	fi
}

run_meson() {
	local command=("${@:1:3}") multiplier=1 rest=()
	shift 3
	while (($#)) && [[ $1 != -- ]]; do
		case $1 in
		-t | --timeout-multiplier | --timeout) multiplier=$2 && shift ;;
		--timeout-multiplier=* | --timeout=*) multiplier=${1#*=} ;;
		-t?*) multiplier=${1#-t} ;;
		*) rest+=("$1") ;;
		esac
		shift
	done
	PKGFERRY_LIMITS_SCALED=1 exec "${command[@]}" --timeout-multiplier="$(scale "$multiplier")" "${rest[@]}" "$@"
}

# ctest has no option for a test's own TIMEOUT. So while it runs, the first file that it reads starts with this.
# shellcheck disable=SC2016 # these variables are cmake's
preamble='# Added by pkgferry while ctest runs under emulation.
if(NOT COMMAND _set_tests_properties AND NOT CMAKE_VERSION VERSION_LESS 3.18)
  function(set_tests_properties)
    math(EXPR last "${ARGC} - 1")
    set(words "")
    set(key "")
    foreach(i RANGE ${last})
      if(key MATCHES "^TIMEOUT$" AND ARGV${i} MATCHES "^[0-9.]+$")
        string(APPEND ARGV${i} e1)
      endif()
      set(key "${ARGV${i}}")
      string(APPEND words " \"\${ARGV${i}}\"")
    endforeach()
    cmake_language(EVAL CODE "_set_tests_properties(${words})")
  endfunction()
endif()'

# A test may have made cmake write the file anew, and another ctest may run in the same folder.
has_preamble() {
	local line
	IFS= read -r line <"$1" && [[ $line == "${preamble%%$'\n'*}" ]]
}

add_preamble() {
	[[ -f $1 && -w ${1%/*} ]] && ! has_preamble "$1" && ln -- "$1" "$1.$$" || return
	changed+=("$1")
	printf '%s\n' "$preamble" | cat - "$1.$$" >"$1.$$.new" && mv -f -- "$1.$$.new" "$1"
}

restore() {
	local file
	for file in "${changed[@]}"; do
		! has_preamble "$file" || mv -f -- "$file.$$" "$file"
		rm -f -- "$file.$$"
	done
}

run_ctest() {
	local command=() folder=. limit='' depth=1 file key value
	while (($#)); do
		case $1 in
		--timeout) limit=$2 && shift 2 && continue ;;
		--timeout=*) limit=${1#*=} && shift && continue ;;
		--test-dir) folder=$2 ;;
		--test-dir=*) folder=${1#*=} ;;
		# Its folder is somewhere below.
		--preset | --preset=*) depth=5 ;;
		# These run no tests of a folder, and take no limit.
		--build-and-test | --launch | --instrument | --version | --help*) PKGFERRY_LIMITS_SCALED=1 exec "${command[@]}" "$@" ;;
		esac
		command+=("$1")
		shift
	done
	if [[ -z $limit && -r $folder/DartConfiguration.tcl ]]; then
		while read -r key value; do
			[[ $key != TimeOut: ]] || limit=$value
		done <"$folder/DartConfiguration.tcl"
	fi
	[[ -z $limit ]] || command+=(--timeout "$(scale "$limit")")
	changed=()
	trap restore EXIT
	while IFS= read -rd '' file; do
		add_preamble "$file"
	done < <(find -H "$folder" -maxdepth $depth -name CTestTestfile.cmake -print0 2>/dev/null)
	PKGFERRY_LIMITS_SCALED=1 "${command[@]}"
}

if [[ ${2##*/} == meson && $3 == test ]]; then
	run_meson "$@"
else
	run_ctest "$@"
fi
