#!/bin/bash
# usage: clang.sh FOLDER [gpu]     With "gpu", only the passes for AMD's GPUs.
# shellcheck source-path=SCRIPTDIR
. "${0%/*}/probe.sh"
clang=$1/clang

topic the GPU code
"$clang" -x hip --offload-arch=gfx1030 --cuda-device-only -nogpulib -nogpuinc -O2 -g -S corpus.hip -o gpu.s
files gpu.s
[[ $2 != gpu ]] || exit 0
topic the back ends
if ! "$clang" -c -x c /dev/null -o empty.o 2>/dev/null; then
	echo none for this machine
	exit 0
fi
topic the predefined macros and the search paths
"$clang" -v -dM -E -x c++ /dev/null 2>&1
topic the objects
"$clang" -O2 -g -fPIC -fstack-protector-strong -MD -c corpus.cpp -o cpp.o
files cpp.o cpp.d
topic the precompiled headers and modules
echo 'template <class T> T half(T x) { return x / 2; } const long double tenth = half(.2L) + char(200);' >half.h
echo 'export module half; export long double half(long double x = .1L) { return x / 2; }' >half.cppm
touch -d @1 half.h half.cppm
"$clang" -x c++-header half.h -o half.pch
"$clang" -std=c++20 --precompile half.cppm -o half.pcm
files half.pch half.pcm
topic the links
"$clang" -O2 -g corpus.c cpp.o -lstdc++ -lm -o program
files program
