#!/bin/bash
# clone PROTOCOL URL WANTED PLACEHOLDER: makes or updates ./mirror as makepkg would, on the driver. WANTED is a commit,
# a revision, a tag or empty. Nothing that comes from the server is run, and the user's settings and keys are not read.
set -eu
url=$2 wanted=$3
export LC_ALL=C HOME=$PWD/home XDG_CONFIG_HOME=$PWD/home
unset "${!GIT_@}" SSH_ASKPASS
export GIT_CONFIG_NOSYSTEM=1 GIT_TERMINAL_PROMPT=0 GIT_ALLOW_PROTOCOL=http:https:git
export HGPLAIN=1 HGRCPATH=

has_commit() {
	git --git-dir mirror rev-parse --quiet --verify --end-of-options "$wanted^{commit}" >/dev/null
}

fetch_git() {
	local head
	if [[ ! -d mirror ]]; then
		# Pinned commits must stay after a forced push.
		git clone --quiet --mirror --template= --config gc.pruneExpire=never --config gc.autoDetach=false \
			--config maintenance.autoDetach=false --config fetch.unpackLimit=1 -- "$url" mirror
	elif ! git --git-dir mirror fetch --quiet --prune origin; then
		[[ $wanted ]] && has_commit || exit
		return
	else
		head=$(git --git-dir mirror ls-remote --symref origin HEAD)
		[[ ! $head =~ ^ref:\ (refs/heads/[^[:space:]]+) ]] || git --git-dir mirror symbolic-ref HEAD "${BASH_REMATCH[1]}"
	fi
	if [[ $wanted =~ ^[0-9a-f]{40,64}$ ]] && ! has_commit; then
		git --git-dir mirror fetch --quiet origin "$wanted" || :
	fi
	git --git-dir mirror pack-refs --all
	rm -f mirror/FETCH_HEAD
}

fetch_hg() {
	if [[ -d mirror ]]; then
		hg --noninteractive --repository mirror pull
	else
		hg --noninteractive clone --noupdate -- "$url" mirror
	fi
}

# An external may name any server, or a folder of this machine.
fetch_svn() {
	svn checkout --non-interactive --ignore-externals --revision "${wanted:-HEAD}" -- "$url" mirror
	[[ -z $(svn propget --recursive svn:externals mirror) ]] || refuse 'svn:externals'
}

refuse() {
	echo "A driver does not fetch $1; put a clone into the recipe's folder." >&2
	exit 1
}

find . -name "$4" -delete
case $1 in
git) fetch_git ;;
hg) fetch_hg ;;
svn) fetch_svn ;;
*) refuse "$1" ;;
esac
rm -rf home
find mirror -type d -empty -exec sh -c 'for folder; do : >"$folder/$0"; done' "$4" {} +
