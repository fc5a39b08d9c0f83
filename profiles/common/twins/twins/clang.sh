#!/bin/bash
# usage: clang.sh FOLDER [gpu]     With "gpu", only the passes for AMD's GPUs.
# shellcheck source-path=SCRIPTDIR
. "${0%/*}/probe.sh"
clang=$1/clang

topic the GPU code
"$clang" -x hip --offload-arch=gfx1030 --cuda-device-only -nogpulib -nogpuinc -O2 -g -S corpus.hip -o gpu.s
files gpu.s
[[ $2 != gpu ]] || exit 0
topic the predefined macros and the search paths
"$clang" -v -dM -E -x c++ /dev/null 2>&1
topic the objects
"$clang" -O2 -g -fPIC -fstack-protector-strong -MD -c corpus.cpp -o cpp.o
files cpp.o cpp.d
topic the links
"$clang" -O2 -g corpus.c cpp.o -lstdc++ -lm -o program
files program
