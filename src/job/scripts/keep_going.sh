#!/bin/bash
# Part of makepkg.conf. ninja takes no options from the environment, and is mostly run by cmake, meson or a script.
[[ " $MAKEFLAGS " == *' -k '* ]] || MAKEFLAGS+=' -k'
if [[ -x /usr/bin/ninja && :$PATH: != *:/tmp/.keep-going:* ]]; then
	mkdir -p /tmp/.keep-going && PATH=/tmp/.keep-going:$PATH
	printf '%s\n' '#!/bin/sh' 'exec /usr/bin/ninja -k 0 "$@"' >/tmp/.keep-going/ninja
	chmod +x /tmp/.keep-going/ninja
fi
