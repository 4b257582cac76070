#!/bin/sh
# What `make install`, `make install-header` and `make uninstall` run, from the top of the source.
set -eu
umask 022

# Not every shell expands the ~ in `make install PREFIX=~/.local`.
absolute() {
    case $1 in
    '' | /*) echo "$1" ;;
    \~ | \~/*) echo "$HOME${1#\~}" ;;
    *) echo "$PWD/$1" ;;
    esac
}
prefix=$(absolute "${PREFIX?}")
prefix=${prefix%/}
root=$(absolute "$DESTDIR")$prefix

# Its own folders, and then files in folders that other programs share.
private=$root/lib/strideck schemas=$root/share/strideck manual=$root/share/doc/strideck
command=$root/bin/strideck
header=$root/include/strideck_plugin.h
pkgconfig=$root/lib/pkgconfig/strideck.pc
page=$root/share/man/man1/strideck.1
bash=$root/share/bash-completion/completions/strideck
zsh=$root/share/zsh/site-functions/_strideck
fish=$root/share/fish/vendor_completions.d/strideck.fish

# generate FILE COMMAND...
generate() {
    file=$1
    shift
    mkdir -p "${file%/*}"
    "$@" >"$file"
}

print_pkgconfig() {
    cat <<END
prefix=$(echo "$prefix" | sed 's/ /\\ /g')
includedir=\${prefix}/include
pythondir=\${prefix}/lib/strideck/python
schemadir=\${prefix}/share/strideck

Name: strideck
Description: The header for plugins of strideck, a tester of GPU kernels; there is nothing to link
Version: $VERSION
Cflags: -I\${includedir}
END
}

install_header() {
    install -D -m 644 backends/targets/plugin/strideck_plugin.h "$header"
}

# The program finds its library and package beside itself, so the three lie as they do in the build
# folder, and the command is a link. That way the whole prefix can be moved.
install_program() {
    rm -rf "$private/python"
    install -D -m 755 -t "$private" "$BUILD/strideck" "$BUILD/libstrideck.so"
    (cd backends/targets && find python/strideck -name '*.py' -o -name py.typed) | while read -r file; do
        install -D -m 644 "backends/targets/$file" "$private/$file"
    done
    mkdir -p "${command%/*}"
    ln -sfr "$private/strideck" "$command"
}

install_documents() {
    install -D -m 644 -t "$schemas" backends/targets/spec/spec.schema.json reports/report.schema.json
    for file in README.md reports/screenshot.png $(find ops cases backends reports harness -name '*.md'); do
        install -D -m 644 "$file" "$manual/$file"
    done
    generate "$pkgconfig" print_pkgconfig
    generate "$page" "$BUILD/strideck" --man
    generate "$bash" "$BUILD/strideck" --completion bash
    generate "$zsh" "$BUILD/strideck" --completion zsh
    generate "$fish" "$BUILD/strideck" --completion fish
}

case $1 in
header) install_header ;;
all)
    install_program
    install_header
    install_documents
    echo "Installed $command"
    ;;
remove)
    rm -rf "$private/python" "$manual"
    rm -f "$command" "$private/strideck" "$private/libstrideck.so" "$schemas"/*.schema.json \
        "$header" "$pkgconfig" "$page" "$bash" "$zsh" "$fish"
    rmdir "$private" "$schemas" 2>/dev/null || true # someone may keep the source there
    ;;
esac
