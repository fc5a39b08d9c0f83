#!/bin/bash
# Part of makepkg.conf. Links in PATH catch compilers that are called by name, and only those that the root has, so
# that a configure script finds what it would without. CMake's launchers catch those that are called by path.
# shellcheck disable=SC2154,SC2317 # job/ccache.c sets the array, and makepkg calls the function
if [[ $PATH != /tmp/.ccache:* ]]; then
	[[ -d /tmp/.ccache ]] || mkdir /tmp/.ccache
	for _compiler in cc c++ gcc g++ clang clang++ "$CHOST"-{gcc,g++}; do
		if [[ ! -L /tmp/.ccache/$_compiler ]] && type -P "$_compiler" >/dev/null; then
			ln -s /usr/bin/ccache "/tmp/.ccache/$_compiler"
		fi
	done
	export PATH=/tmp/.ccache:$PATH
fi
# What was added to the root for ccache stays out of .BUILDINFO, so that a replay can give the same package.
if ((${#pkgferry_additions[@]})) && pkgferry_wrap 'keep ccache out of .BUILDINFO' write_buildinfo; then
	write_buildinfo() { pkgferry_write_buildinfo | grep -vxF "${pkgferry_additions[@]/#/--regexp=installed = }"; }
fi
