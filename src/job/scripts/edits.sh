#!/bin/bash
# Runs in a sandbox as `edits FRESH DIFF TOP SINCE FROM [FILE...]`, and writes to DIFF how the kept sources differ from
# those in FRESH. SINCE is the time at which the job ended, and FROM the folder that the files are relative to. If all
# the files are in one folder of $srcdir, the diff is relative to that, and TOP gets its name.
set -e
kept=/build/$PKGFERRY_PKGBASE/src fresh=$1/$PKGFERRY_PKGBASE/src diff_file=$2 top_file=$3 since=$4 from=$5
shift 5

candidates() {
	local file added='' made=()
	while IFS= read -rd '' file; do
		if [[ -f $fresh/$file ]]; then
			printf '%s\0' "$file"
			added+=$(diff "$fresh/$file" "$kept/$file" | grep -a '^>' || :)
		else
			made+=("$file")
		fi
	done < <(cd "$kept" && find . -name .git -prune -o -type f -newerct "@$since" -printf '%P\0')
	for file in "${made[@]}"; do
		if [[ "$added " == *[^[:alnum:]_.-]"${file##*/}"[^[:alnum:]_.-]* && ${file##*/} == ?*.* ]] && grep -qI . "$kept/$file"; then
			printf '%s\0' "$file"
		fi
	done
}

named() { cd "${from:-$kept}" && realpath -zm --relative-to="$kept" -- "$@"; }

mode() { if [[ $(stat -c %A -- "$1" 2>/dev/null) == ???[xs]* ]]; then echo 100755; else echo 100644; fi; }

files=() has_modes=
while IFS= read -rd '' file; do
	if [[ $file == ../* || ! (-f $kept/$file || -f $fresh/$file) ]]; then
		echo "$file is no file of the sources"
		exit 1
	elif [[ -e $kept/$file && $(mode "$fresh/$file") != "$(mode "$kept/$file")" ]]; then
		has_modes=1
	elif cmp -s "$fresh/$file" "$kept/$file"; then
		continue
	fi
	files+=("$file")
done < <(if (($#)); then named "$@"; else candidates; fi | sort -zu)

top=${files[0]%%/*}/
for file in "${files[@]}"; do [[ $file == "$top"* ]] || top=; done
printf %s "${top%/}" >"$top_file"

for file in "${files[@]}"; do
	name=${file#"$top"}
	old=a/$name new=b/$name
	[[ $name != *' '* ]] || old=\"$old\" new=\"$new\"
	# Only git's headers can tell a mode, and patch wants them for all the files or for none.
	if [[ $has_modes ]]; then
		echo "diff --git $old $new"
		if [[ ! -e $fresh/$file ]]; then
			echo "new file mode $(mode "$kept/$file")"
		elif [[ ! -e $kept/$file ]]; then
			echo "deleted file mode $(mode "$fresh/$file")"
		elif [[ $(mode "$fresh/$file") != "$(mode "$kept/$file")" ]]; then
			printf 'old mode %s\nnew mode %s\n' "$(mode "$fresh/$file")" "$(mode "$kept/$file")"
		fi
	fi
	[[ -e $fresh/$file ]] || old=/dev/null
	[[ -e $kept/$file ]] || new=/dev/null
	diff -auN --label "$old" --label "$new" "$fresh/$file" "$kept/$file" || (($? == 1))
done >"$diff_file"
