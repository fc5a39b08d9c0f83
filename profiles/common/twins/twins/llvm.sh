#!/bin/bash
# usage: llvm.sh FOLDER     These tools write code for their default target unless they are given another.
# shellcheck source-path=SCRIPTDIR
. "${0%/*}/probe.sh"

topic the objects
echo 'nop' | "$1/llvm-mc" -filetype=obj -o mc.o
echo 'define double @half(double %x) { %y = fdiv double %x, 2.0 ret double %y }' | "$1/llc" -filetype=obj -o llc.o
files mc.o llc.o
