#!/usr/bin/env bash
# Runs on a host with an AMD GPU, against the installed package.
set -euo pipefail

PATH=/opt/rocm/bin:$PATH
out=$(mktemp -d)
hipcc -o "$out/test" test.cpp -lhello-hip
"$out/test"
