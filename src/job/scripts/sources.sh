#!/bin/bash
# Runs in a sandbox as `sources FUNCTION ARGUMENT...`. It calls the root's makepkg library, and never reads
# the PKGBUILD: no recipe's code runs while a shared mirror or the network is within reach.
# shellcheck disable=SC1090,SC2034,SC2317 # the library is in the root, and reads these variables
shopt -s extglob
export LC_ALL=C GIT_TERMINAL_PROMPT=0
gettext() { printf '%s\n' "$@"; }
for part in util source integrity; do
	source "/usr/share/makepkg/$part.sh"
done
startdir=/startdir SRCDEST=/srcdest NOT_UPDATED=75
cd "$SRCDEST" || exit

# Prints what a fragment such as tag=v1 names in a repository.
git_reference() {
	case $1 in
	'') echo HEAD ;;
	branch=*) echo "refs/heads/${1##*=}" ;;
	*) echo "${1##*=}" ;;
	esac
}

git_commit() {
	git -C "$1" rev-parse --quiet --verify --end-of-options "$2^{commit}"
}

# Pinned commits must stay after a forced push, and nothing may outlive the sandbox.
configure_git() {
	export GIT_CONFIG_COUNT=3
	export GIT_CONFIG_KEY_0=gc.pruneExpire GIT_CONFIG_VALUE_0=never
	export GIT_CONFIG_KEY_1=gc.autoDetach GIT_CONFIG_VALUE_1=false
	export GIT_CONFIG_KEY_2=maintenance.autoDetach GIT_CONFIG_VALUE_2=false
	# A bound clone may be another user's. git reads this from a file only, which makepkg 7.1 makes /dev/null.
	export GIT_CONFIG_GLOBAL=/tmp/.gitconfig
	git config --global safe.directory '*'
}

# update PROTOCOL ENTRY: makepkg only warns if it cannot update a clone. Here that is the status NOT_UPDATED.
update() (
	outcome=0
	warning() { [[ $1 != 'Failure while'* ]] || outcome=$NOT_UPDATED; }
	"download_$1" "$2" && exit "$outcome"
)

# is_fixed PROTOCOL ENTRY PIN: whether the source names something that does not move, and the clone has it.
is_fixed() {
	local folder fragment wanted=$3
	folder=$(get_filepath "$2") || return
	fragment=$(get_uri_fragment "$2")
	[[ -z $wanted && $fragment =~ ^(commit|revision)=([0-9a-f]+)$ ]] && wanted=${BASH_REMATCH[2]}
	case $1/$wanted/$fragment in
	git//tag=*) git_commit "$folder" "refs/tags/${fragment#tag=}" ;;
	*//tag=* | bzr/?*/*) settle "$1" "$2" '' ;;
	*//*) false ;;
	git/*) [[ $(git_commit "$folder" "$wanted") == "$wanted"* ]] ;;
	svn/*) [[ $(settle "$1" "$2" '') == "commit=$wanted" ]] ;;
	*) [[ $(settle "$1" "$2" '') == "commit=$wanted"* ]] ;;
	esac >/dev/null
}

# A fetch leaves HEAD as it is, also when the server has another default branch by now.
follow_default_branch() {
	local answer
	answer=$(git -C "$1" ls-remote --symref origin HEAD) || return "$NOT_UPDATED"
	[[ $answer =~ ^ref:\ (refs/heads/[^[:space:]]+) ]] || return 0
	git -C "$1" symbolic-ref HEAD "${BASH_REMATCH[1]}"
}

# fetch_git ENTRY PIN: asks the server unless the wanted commit is here.
fetch_git() {
	local fragment wanted=$2 folder url HOLDVER=0
	fragment=$(get_uri_fragment "$1")
	[[ -z $wanted && $fragment =~ ^commit=([0-9a-f]{40,64})$ ]] && wanted=${BASH_REMATCH[1]}
	configure_git
	if folder=$(get_filepath "$1"); then
		# We hold the mirror's lock, so these are from a job that was killed.
		find "$folder" -name '*.lock' -delete
		[[ $wanted ]] && git_commit "$folder" "$wanted" >/dev/null && return
	else
		# Debian 13's makepkg cannot make this clone: it misspells --mirror.
		url=$(get_url "$1")
		url=${url#git+}
		git clone --mirror -- "${url%%[#?]*}" "$(get_filename "$1")" || return
		HOLDVER=1
	fi
	update git "$1" || return
	folder=$(get_filepath "$1")
	((HOLDVER)) || [[ $wanted$fragment ]] || follow_default_branch "$folder" || return
	if [[ $wanted ]] && ! git_commit "$folder" "$wanted" >/dev/null; then
		git -C "$folder" fetch --quiet --end-of-options origin "$wanted"
	fi
	return 0
}

# fetch PROTOCOL ENTRY PIN
fetch() {
	if [[ $1 == git ]]; then
		fetch_git "$2" "$3"
	elif [[ $1 == svn && $3 ]]; then
		update svn "${2%%#*}#revision=$3"
	else
		update "$1" "$2"
	fi
	local status=$?
	((status == NOT_UPDATED)) && is_fixed "$@" || return "$status"
	msg2 'The update failed, but the clone has what the recipe pins.'
}

# unpack TAR NAME: the one folder in the file is a clone.
unpack() {
	mkdir -- "$2" && bsdtar --extract --file "$1" --directory "./$2" --strip-components 1 --no-same-owner
}

# pin_git FOLDER FRAGMENT PIN: makes the branch or tag name the pinned commit again.
pin_git() {
	local reference
	reference=$(git_reference "$2")
	[[ $2 == commit=* || $(git_commit "$1" "$reference") == "$3" ]] && return
	[[ $2 == tag=* ]] && reference=refs/tags/$reference
	git_commit "$1" "$3" >/dev/null && git -C "$1" update-ref -- "$reference" "$3"
}

# settle PROTOCOL ENTRY PIN: prints the commit that makepkg will check out of the job's own copy.
settle() {
	local folder fragment name commit
	folder=$(get_filepath "$2") || return
	fragment=$(get_uri_fragment "$2")
	name=${fragment##*=}
	case $1 in
	git)
		[[ -z $3 ]] || pin_git "$folder" "$fragment" "$3" || return
		commit=$(git_commit "$folder" "$(git_reference "$fragment")")
		;;
	hg)
		[[ -z $name ]] && hg identify -r @ "$folder" &>/dev/null && name=@
		commit=$(hg log --repository "$folder" --rev "${name:-default}" --limit 1 --template '{node}')
		;;
	svn) commit=$(svn info --show-item revision --no-newline "$folder") ;;
	bzr) commit=$(bzr revno --revision "${name:-last:1}" "$folder") ;;
	fossil) commit=$(fossil info -R "$folder" "${name:-tip}" | awk '$1 == "hash:" { print $2 }') ;;
	esac
	[[ $commit ]] && echo "commit=$commit"
}

# check_signatures KEY-FOLDER 'FINGERPRINT...' ENTRY...: status 3 means that a key is unknown.
check_signatures() {
	local key report status
	read -ra validpgpkeys <<<"$2"
	source=("${@:3}")
	mkdir -p ~/.gnupg && chmod 700 ~/.gnupg || return
	echo no-autostart >~/.gnupg/gpg.conf
	# With a common.conf in place, gpg 2.4 keeps keys in a file and needs no daemon.
	: >~/.gnupg/common.conf
	for key in "$startdir"/keys/pgp/*.asc "$1"/*; do
		[[ -f $key ]] && gpg --batch --quiet --import "$key"
	done
	report=$(check_pgpsigs 2>&1)
	status=$?
	((status)) || return 0
	printf '%s\n' "$report"
	[[ $report == *'unknown public key'* ]] && return 3
	return 1
}

"$@"
