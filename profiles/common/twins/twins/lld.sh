#!/bin/bash
# usage: lld.sh FOLDER
# shellcheck source-path=SCRIPTDIR
. "${0%/*}/probe.sh"

topic the links
printf '.globl table\n.data\ntable: .dc.a table, elsewhere\n.text\nnop\n' | as -o table.o
"$1/ld.lld" -shared --build-id --hash-style=gnu table.o -o library.so
files library.so
