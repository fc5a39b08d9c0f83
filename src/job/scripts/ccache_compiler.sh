#!/bin/bash
# ccache runs this with the compiler's path, and hashes the output. Only the root's compilers have a known
# identity: one that the build brought along is made of files that nobody can list. So where the compiler
# or a part of it lies outside the root, this fails, and ccache compiles without the cache.
compiler=$1
mapfile -t binds <<<"$PKGFERRY_CCACHE_BINDS"

is_in_root() {
	local bind
	[[ $1 =~ ^/(usr|opt|s?bin|lib|lib64|run/pkgferry)(/|$) && $1 != */../* ]] || return
	for bind in "${binds[@]}"; do
		[[ -z $bind || ($1/ != "$bind"/* && $bind != "$1"/*) ]] || return
	done
}

[[ ${compiler%/*} == /tmp/.ccache ]] || is_in_root "$compiler" || exit

# A link of ours, a wrapper such as mpicc and gcc itself find their programs in PATH.
IFS=: read -ra folders <<<"$PATH"
for folder in "${folders[@]}"; do
	[[ $folder == /tmp/.ccache ]] || is_in_root "$folder" && continue
	for name in "${compiler##*/}" as cc c++ gcc g++ clang clang++ lld ld.lld ptxas; do
		[[ ! -f ${folder:-.}/$name ]] || exit
	done
done

echo "$PKGFERRY_CCACHE_ROOT"
for name in COMPILER_PATH GCC_EXEC_PREFIX LD_LIBRARY_PATH LD_PRELOAD ROCM_PATH DEVICE_LIB_PATH \
	HIP_{PATH,CLANG_PATH,DEVICE_LIB_PATH} CUDA_PATH {OMPI,MPICH}_{CC,CXX}; do
	IFS=': ' read -ra paths <<<"${!name}"
	for path in "${paths[@]}"; do
		[[ $path != *[/.]* || $path == lib*.so ]] || is_in_root "$path" || exit
	done
	[[ $name == LD_* ]] || echo "${!name}"
done
added="$HIPCC_COMPILE_FLAGS_APPEND $CCC_OVERRIDE_OPTIONS $OMPI_CFLAGS $OMPI_CXXFLAGS $OMPI_CPPFLAGS"
echo "$added $HIP_PLATFORM $HCC_AMDGPU_TARGET"

# These options name programs, plug-ins and device libraries.
mapfile -td '' words <"/proc/$PPID/cmdline" || exit
for word in "${words[@]}"; do
	[[ $word != @* ]] || added+=" $(<"${word#@}")"
done
line=" ${words[*]} ${added//[$'\n\t']/ }"
options='-B|--prefix|-wrapper|-f(pass-)?plugin|-load|-mlink-(builtin-bitcode|bitcode-file)|-resource-dir|-ccc-install-dir'
options+='|--config|--gcc-(toolchain|install-dir)|--(rocm|hip|cuda|ptxas)-(device-lib-)?path|--hip-device-lib'
while [[ $line =~ \ ($options)(=|\ -Xclang\ |\ |)([^- ][^ ]*)(.*) ]]; do
	line=${BASH_REMATCH[-1]}
	is_in_root "${BASH_REMATCH[-2]}" || exit
done
