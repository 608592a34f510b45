#compdef ortwise
# The command itself is asked what may come next. It fails where that is a file's name.
_ortwise() {
  local answer
  if answer=$(print -rl -- "${(@Q)words[2,CURRENT]}" |
    ${(Q)~words[1]} completions zsh --answer 2>/dev/null); then
    local -a choices=(${(f)answer})
    _describe ortwise choices
  else
    compset -P '*='
    _files
  fi
}

if [[ $zsh_eval_context[-1] == loadautofunc ]]; then
  _ortwise "$@"
else
  compdef _ortwise ortwise
fi
