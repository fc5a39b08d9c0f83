#!/usr/bin/env bash
# Builds the virtual GPU's driver and the loader for the root's architecture, in the current folder.
set -euo pipefail

command -v cc >/dev/null || exit 77
cc -std=gnu11 -D_GNU_SOURCE -shared -fPIC -pthread -o device.so device.c -ldl &
cc -std=gnu11 -D_GNU_SOURCE -o loader loader.c -ldl
wait $!
