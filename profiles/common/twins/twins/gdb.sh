#!/bin/bash
# shellcheck source-path=SCRIPTDIR
. "${0%/*}/probe.sh"

topic the index
PKGFERRY_TWINS=on g++ -O2 -g -shared -fPIC -x c corpus.c -x c++ corpus.cpp -o library.so
gdb-add-index library.so 2>&1
readelf -S library.so | grep gdb_index
files library.so
