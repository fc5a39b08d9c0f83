#!/bin/sh
# Names the architecture and the home, apart from what a login prints.
printf '\npkgferry-probe %s %s\n' "$(uname -m)" "$HOME"
