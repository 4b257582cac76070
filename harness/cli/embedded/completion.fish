# Completion for fish. The program names the candidates; where it has none, files are offered.
function __strideck_candidates
    set -l current (commandline -ct)
    strideck --complete (commandline -opc)[2..] "$current" 2>/dev/null
end
complete -c strideck -n '__strideck_candidates | count >/dev/null' -f -a '(__strideck_candidates)'
