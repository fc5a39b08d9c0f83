#!/bin/bash
# Part of makepkg.conf. Tests are there to try the target's interpreters on what was built, so the dispatcher is
# told while check() runs. The byte is is_building in twins/routing.h.
# shellcheck disable=SC2317 # makepkg calls this function
if [[ -w /run/pkgferry/twin-runs ]] && pkgferry_wrap 'keep twins out of check()' run_check; then
	run_check() {
		printf 0 1<>/run/pkgferry/twin-runs
		pkgferry_run_check
		printf 1 1<>/run/pkgferry/twin-runs
	}
fi
