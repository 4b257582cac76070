#compdef strideck
# Completion for zsh. The program names the candidates; where it has none, files are offered.
_strideck() {
    local -a found
    found=(${(f)"$(strideck --complete "${(@)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)"})
    if (( $#found )); then compadd -a found; else _files; fi
}
if [[ $funcstack[1] == _strideck ]]; then _strideck "$@"; else compdef _strideck strideck; fi
