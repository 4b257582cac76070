#!/bin/sh
# dist.sh VERSION FILE packs the source. With its PKG-INFO it is a Python source distribution too.
set -eu
name=strideck-$1
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir "$stage/$name"

if [ -e .git ]; then
    git ls-files -z >"$stage/files"
else
    find . \( -name build -o -name __pycache__ -o -name 'strideck-report*' -o -name PKG-INFO \) \
        -prune -o -type f -print0 >"$stage/files"
fi
tar -cf "$stage/files.tar" --null -T "$stage/files"
tar -xf "$stage/files.tar" -C "$stage/$name"
printf 'Metadata-Version: 2.1\nName: strideck\nVersion: %s\n' "$1" >"$stage/$name/PKG-INFO"
tar -czf "$2" -C "$stage" --sort=name --owner=0 --group=0 --numeric-owner --mode=u+w,go=u-w "$name"
echo "$2"
