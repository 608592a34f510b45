# The command itself is asked what may come next. It fails where that is a file's name.
function __ortwise_answer
    set -l words (commandline --current-process --cut-at-cursor --tokenize)
    set -l current (commandline --current-token --cut-at-cursor)
    set -l program (string replace --regex '^~' $HOME -- $words[1])
    printf '%s\n' $words[2..] "$current" | $program completions fish --answer 2>/dev/null
end

complete --command ortwise --no-files --arguments '(__ortwise_answer)'
complete --command ortwise --force-files --condition 'not __ortwise_answer >/dev/null'
