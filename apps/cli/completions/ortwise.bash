# The command itself is asked what may come next. It fails where that is a file's name.
_ortwise() {
  local answer
  COMPREPLY=()
  if answer=$(printf '%s\n' "${COMP_WORDS[@]:1:COMP_CWORD}" |
    "${1/#\~/$HOME}" completions bash --answer 2>/dev/null); then
    [[ -z $answer ]] || mapfile -t COMPREPLY <<<"$answer"
  else
    compopt -o default
  fi
}
complete -F _ortwise ortwise
