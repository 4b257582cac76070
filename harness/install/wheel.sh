#!/bin/sh
# wheel.sh FOLDER builds a manylinux wheel there, which brings its own libcjson. It runs wherever the
# C library is as new as this machine's.
set -eu
tools=$(mktemp -d)
trap 'rm -rf "$tools"' EXIT
python3 -m venv "$tools"
PATH=$tools/bin:$PATH
pip install --quiet --disable-pip-version-check auditwheel patchelf
STRIDECK_CJSON_LICENSE=${STRIDECK_CJSON_LICENSE:-/usr/share/doc/libcjson1/copyright} \
    pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir "$tools" .
auditwheel repair --wheel-dir "$1" "$tools"/strideck-*.whl
