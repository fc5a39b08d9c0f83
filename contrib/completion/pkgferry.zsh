#compdef pkgferry
# zsh completion for pkgferry. Commands, options and their values come from the program's own --help.

local -a command=($words[1]) lines commands specs match mbegin mend
local line action

while true; do
  lines=(${(f)"$($command --help 2>/dev/null)"})
  (( ${lines[(I)Commands:]} )) || break
  if (( CURRENT == 2 )); then
    for line in ${(M)lines:#  [a-z]*}; do
      [[ $line =~ '^  ([a-z]+) +(.*)' ]] && commands+=("$match[1]:$match[2]")
    done
    _describe command commands
    return
  fi
  command+=($words[2])
  shift words
  (( CURRENT-- ))
done

# The jobs that this machine submitted. No host is asked.
_pkgferry_jobs() {
  compadd -- ${(f)"$(sed -n 's/^ "job": "\(.*\)",\{0,1\}$/\1/p' ${XDG_STATE_HOME:-~/.local/state}/pkgferry/submitted/*(N) </dev/null)"}
}

for line in $lines; do
  [[ $line =~ '^  (-(.), )?(--[a-z-]+)(=([^ ]+))? +(.*)' ]] || continue
  case $match[5] in
    '') action= ;;
    *'|'*) action=":value:(${match[5]//|/ })" ;;
    DIR) action=':folder:_files -/' ;;
    DEST) action=':host:_hosts' ;;
    JOB) action=':job:_pkgferry_jobs' ;;
    *) action=':value:_files' ;;
  esac
  specs+=("*$match[3]${action:+=}[${match[6]//[][:]/}]$action")
  [[ -z $match[2] ]] || specs+=("*-$match[2]${action:++}[${match[6]//[][:]/}]$action")
done
[[ $lines[2] == *'] JOB'* ]] && action=_pkgferry_jobs || action=_files
_arguments -S $specs "*:operand:$action"
