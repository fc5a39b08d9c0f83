#!/bin/bash
# gcc and binutils.
# shellcheck source-path=SCRIPTDIR
. "${0%/*}/probe.sh"
flags=(-O2 -g -fPIC -fstack-protector-strong -fstack-clash-protection -D_FORTIFY_SOURCE=3)

topic the predefined macros
gcc -dM -E -x c++ /dev/null | sort
topic the search paths
search_list gcc -x c
search_list gcc -x c++
gcc -dumpmachine
gcc -print-search-dirs
gcc -print-sysroot
topic the preprocessed text
g++ -E corpus.cpp
topic the objects
gcc "${flags[@]}" -g3 -MD -c corpus.c -o c.o
g++ "${flags[@]}" -pipe -MD -c corpus.cpp -o cpp.o
files c.o c.d cpp.o cpp.d
for other in /usr/bin/g++-[0-9]*; do
	[[ -e $other && ! $other -ef /usr/bin/g++ ]] || continue
	topic the work of "$other"
	search_list "$other" -x c++
	"$other" "${flags[@]}" -flto -frandom-seed=1 -shared corpus.cpp -o other.so
	files other.so
done
topic the precompiled headers
echo 'enum { seven = 7 };' >seven.h
gcc seven.h
gcc -include seven.h -Winvalid-pch -H -S -x c /dev/null -o seven.s 2>&1
topic the links
gcc "${flags[@]}" -flto -frandom-seed=1 -c corpus.c -o lto.o
ar rcsD lto.a lto.o
g++ "${flags[@]}" -flto -flto-partition=none lto.a cpp.o -lm -o program
g++ -shared -Wl,-z,relro,-z,now,--dependency-file=link.d cpp.o -o library.so
files lto.o lto.a program library.so link.d
topic the results of binutils
objcopy --only-keep-debug --compress-debug-sections program program.debug
strip --strip-unneeded library.so
files program.debug library.so
readelf -hd program
nm c.o
