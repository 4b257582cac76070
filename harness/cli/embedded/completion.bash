# Completion for bash. The program names the candidates; where it has none, files are offered.
_strideck() {
    local words=("${COMP_WORDS[@]:1:COMP_CWORD-1}")
    # Bash makes a word of the "=" in --op=, though it is not the text to complete.
    [[ ${COMP_WORDS[COMP_CWORD]} == = ]] && words+=("=")
    mapfile -t COMPREPLY < <(strideck --complete "${words[@]}" "$2" 2>/dev/null)
}
complete -o default -F _strideck strideck
