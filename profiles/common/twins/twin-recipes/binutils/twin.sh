# shellcheck shell=bash disable=SC2034,SC2154,SC2317
# binutils do not remember their options. So the distribution's own build() runs as far as configure, in whose
# place a script takes notes.
# shellcheck source=/dev/null
source ./common.sh
depends+=(jansson zlib zstd)
makedepends=("${_source_tools[@]-git}")

eval "_distribution_$(declare -f build)"

# Sets `configured`, and the variables that Debian's patches read.
_read_options() {
	local notes=$srcdir/options.sh

	if [[ ! -e $notes ]]; then
		mv "$1/configure" "$srcdir/real-configure"
		cat >"$1/configure" <<-END
			#!/bin/bash
			configured=("\$@")
			declare -p configured "\${!DEB_TARGET_MULTIARCH@}" | sed 's/^declare/& -g/' >"$notes"
			exit 1
		END
		chmod +x "$1/configure"
		(
			cd "$srcdir" || exit
			make() { :; }
			CARCH=$_subject_arch CHOST=$_subject_triplet _distribution_build
		) || :
		mv "$srcdir/real-configure" "$1/configure"
	fi
	# shellcheck source=/dev/null
	source "$notes"
}

build() {
	local tree word kept=()
	tree=$(_find_tree bfd/version.m4)
	_read_options "$tree"
	for word in "${configured[@]}"; do
		[[ $word =~ ^--enable-(shared|pgo-build|gold|gprofng) ]] || kept+=("$word")
	done

	mkdir -p "$srcdir/twin-build"
	cd "$srcdir/twin-build" || return
	[[ -e Makefile ]] || _configure_as_native "$tree" "$_subject_triplet" "${kept[@]}" --disable-gprofng
	make MAKEINFO=true "${_make_variables[@]-tooldir=/usr}" all-binutils all-gas all-ld
}

package() {
	local program name folder=$pkgdir$_twin_prefix/usr/bin

	cd "$srcdir/twin-build" || return
	for program in binutils/{addr2line,ar,cxxfilt,elfedit,nm-new,objcopy,objdump,ranlib,readelf,size,strings,strip-new} \
		gas/as-new ld/ld-new; do
		name=$(basename "${program/cxx/c++}" -new)
		install -D "$program" "$folder/$name"
		ln -s "$name" "$folder/$_subject_triplet-$name"
	done
	ln -s ld "$folder/ld.bfd"
	ln -s ld "$folder/$_subject_triplet-ld.bfd"
	install -D -t "$pkgdir$_twin_prefix$(sed -n 's/^libdir = //p' ld/Makefile | sed 's|.{exec_prefix}|/usr|')/bfd-plugins" \
		ld/.libs/libdep.so
}
