# shellcheck shell=bash disable=SC2034,SC2154
# gcc's drivers and compilers. The target's headers for plug-ins say how its own were configured, and what its
# assembler, linker and C library could do at the time.
# shellcheck source=/dev/null
source ./common.sh
depends=(gmp libisl libmpc mpfr zlib zstd)
makedepends=("${_source_tools[@]-git}")

_drivers=("xgcc=gcc" "xg++=g++" "xg++=c++" "cpp=cpp" "gfortran=gfortran")
_helpers=(cc1 cc1plus f951 lto1 collect2 lto-wrapper)

# Sets `headers`, `triplet`, `release` (the name of gcc's own folders) and `configured`.
_read_target() {
	mkdir -p "$srcdir/target"
	bsdtar -xf "$startdir/sample.pkg.tar" -C "$srcdir/target" '*/plugin/include/configargs.h' '*/plugin/include/auto-host.h'
	headers=$(echo "$srcdir"/target/usr/lib/gcc/*/*/plugin/include)
	IFS=/ read -r triplet release _ <<<"${headers#*/target/usr/lib/gcc/}"
	mapfile -t configured < <(sed -n 's/^static const char configuration_arguments\[\] = "[^ ]* \(.*\)";$/\1/p' \
		"$headers/configargs.h" | xargs printf '%s\n')
}

# usage: _option NAME [DEFAULT]
_option() {
	local word value=$2

	for word in "${configured[@]}"; do
		[[ $word != "--$1="* ]] || value=${word#*=}
	done
	echo "$value"
}

# The driver must know the files of all the target's languages, whose compilers stay emulated.
_list_language_specs() {
	local file language

	for file in "$1"/gcc/*/config-lang.in "$1"/gcc/ada/gcc-interface/config-lang.in; do
		[[ -e ${file%/*}/lang-specs.h ]] || continue
		language=$(sed -n 's/^language="\?\([^"]*\).*/\1/p' "$file")
		[[ ,lto,$(_option enable-languages), != *,"$language",* ]] || printf '%s ' "${file%/*}/lang-specs.h"
	done
}

# usage: _make_with FLAGS TARGET...
# The flags spare the generated and the rarely used objects, which are so built only once.
_make_with() {
	# shellcheck disable=SC2016 # for the make in gcc/
	local flags='$$(if $$(filter-out build/% insn-% gimple-match-% generic-match-% analyzer/% fortran/%,$$@),'$1')'

	make all-gcc TARGET-gcc="${*:2} COVERAGE_FLAGS='$flags' lang_specs_files='$(_list_language_specs "$tree")'"
}

# usage: _train LANGUAGE SUFFIX FOLDER...
# Compiles libraries of gcc's own tree with this machine's headers. A few files suit only its processor, and fail.
_train() {
	local folder source options searched
	mapfile -t searched < <(gcc -x"$1" -E -v /dev/null 2>&1 | sed -n 's|^ \(/[^ ]*\)$|-isystem\1|p')

	for folder in "${@:3}"; do
		for source in "$tree/$folder"/*."$2"; do
			[[ -e $folder/$(basename "$source" "$2")o ]] || continue
			for options in -fno-lto -flto; do
				gcc/xgcc -Bgcc -S -O2 -g -fPIC "$options" -nostdinc "${searched[@]}" -D"__${CARCH}__" \
					-DHAVE_CONFIG_H -I"$folder" -I"$tree"/{include,"$folder"{,/include}} "$source" \
					-o training.s 2>/dev/null || :
			done
		done
	done
}

build() {
	local tree headers triplet release configured
	tree=$(_find_tree gcc/BASE-VER)
	_read_target

	mkdir -p "$srcdir/twin-build"
	cd "$srcdir/twin-build" || return
	if [[ ! -e configured ]]; then
		_configure_as_native "$tree" "$triplet" "${configured[@]}" \
			--disable-bootstrap --with-build-config=no --disable-link-serialization \
			--enable-languages=c,c++,fortran,lto
		make configure-gcc
		cp "$headers"/{auto-host,configargs}.h gcc/
		touch configured
	fi
	# Distributions optimise their compilers with a profile of a first build. A twin without one is slower than theirs.
	if [[ ! -e trained ]]; then
		_make_with -fprofile-generate xgcc cc1 cc1plus
		_train c c libiberty libbacktrace libdecnumber
		_train c++ cc libcpp libcody
		find gcc -name '*.o' -exec grep -q __gcov_init {} \; -delete
		touch trained
	fi
	_make_with '-fprofile-use -fprofile-partial-training -Wno-missing-profile' "${_drivers[@]%=*}" "${_helpers[@]}"
}

package() {
	local headers triplet release configured driver
	_read_target
	local folder
	folder=$pkgdir$_twin_prefix$(_option libexecdir /usr/libexec)/gcc/$triplet/$release

	cd "$srcdir/twin-build" || return
	install -D -t "$folder" "${_helpers[@]/#/gcc/}" lto-plugin/.libs/liblto_plugin.so
	for driver in "${_drivers[@]}"; do
		install -D "gcc/${driver%=*}" \
			"$pkgdir$_twin_prefix/usr/bin/$(_option program-prefix)${driver#*=}$(_option program-suffix)"
	done
	# A plain installation also has hard links under these names.
	cd "$pkgdir$_twin_prefix/usr/bin" || return
	for driver in gcc g++ c++ gfortran; do
		[[ ! -e $driver ]] || ln -s "$driver" "$triplet-$driver"
	done
	[[ ! -e gcc ]] || ln -s gcc "$triplet-gcc-$release"
}
