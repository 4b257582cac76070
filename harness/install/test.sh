#!/bin/bash
# Installs strideck in every way that the manual offers, deletes the source, and then uses each.
set -euo pipefail
cd "$(dirname "$0")/../.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'tail -n 40 "$work/log"; echo "$0: line $LINENO failed"' ERR
# The copies are thrown away, so they are not worth optimising.
unset MAKEFLAGS MAKELEVEL BUILD PYTHONPATH STRIDECK STRIDECK_PYTHON
export CFLAGS=-O0 PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
python=/usr/bin/python3 # the one that `make setup test` gives NumPy
prefix="$work/a prefix"

quietly() { "$@" >"$work/log" 2>&1; }
says() { quietly "${@:2}" && grep -qF -- "$1" "$work/log"; }
step() { echo "  $SECONDS s: $1"; }

step "make dist, and make install from that without git"
mkdir -p "$work"/{source,no-git,elsewhere}
quietly make dist BUILD="$work"
tar -xf "$work"/strideck-*.tar.gz -C "$work/source" --strip-components 1
cp backends/targets/plugin/examples/host.c cases/corpus/cuda/gather_dense_source/fix.* "$work/elsewhere"
cd "$work/source"
ln -s /bin/false "$work/no-git/git"
PATH=$work/no-git:$PATH quietly make install PREFIX="$prefix"

step "DESTDIR, and make uninstall"
quietly make install PREFIX=/usr DESTDIR="$work/stage"
says prefix=/usr grep -x prefix=/usr "$work/stage/usr/lib/pkgconfig/strideck.pc"
STRIDECK_PYTHON=$python quietly "$work/stage/usr/bin/strideck" list targets numpy
touch "$work/stage/usr/bin/neighbour"
quietly make uninstall PREFIX=/usr DESTDIR="$work/stage"
[ "$(find "$work/stage" ! -type d -o -name '*strideck*')" = "$work/stage/usr/bin/neighbour" ]
quietly make install-header PREFIX=/usr DESTDIR="$work/stage"
cmp backends/targets/plugin/strideck_plugin.h "$work/stage/usr/include/strideck_plugin.h"

step "make wheel, and pip install of that into a clean environment"
quietly make wheel
quietly "$python" -m venv "$work/wheel"
quietly "$work/wheel/bin/pip" install --only-binary :all: build/wheels/strideck-*manylinux*.whl
for binary in "$work"/wheel/lib/*/site-packages/strideck/bin/*; do
    says strideck.libs/libcjson ldd "$binary"
done

step "pip install -e"
quietly "$python" -m venv --system-site-packages --without-pip "$work/editable"
quietly "$work/wheel/bin/pip" --python "$work/editable/bin/python" install --editable .
(cd "$work/elsewhere" && says numpy.out "$work/editable/bin/strideck" list targets numpy)

step "pip install of a git URL"
quietly git init .
quietly git add .
quietly git -c user.name=test -c user.email=test@example.org -c commit.gpgsign=false commit -m all
quietly "$python" -m venv --system-site-packages --without-pip "$work/git"
quietly "$work/wheel/bin/pip" --python "$work/git/bin/python" install "git+file://$work/source"

cd "$work/elsewhere"
rm -rf "$work/source"
cat >target.py <<'END'
import strideck

@strideck.target(op="neg", framework="numpy")
def neg(x):
    return -x

if __name__ == "__main__":
    print("passed", strideck.check(neg, scale="small", cases=50)["summary"]["passed"])
END

for place in "$prefix" "$work/wheel" "$work/git"; do
    step "using ${place##*/}, with the source gone"
    PATH=$place/bin:/usr/bin:/bin
    [ "$(command -v strideck)" = "$place/bin/strideck" ]
    says "No findings in" strideck run --op gather
    says "numpy.out" strideck run target.py numpy --op neg --scale small --cases 50
    [ "$place" != "$prefix" ] || export PYTHONPATH=$prefix/lib/strideck/python
    says "passed 50" python3 target.py
    unset PYTHONPATH
    grep -q "strideck triage REPORT" "$place/share/man/man1/strideck.1"
    cmp <(strideck --completion bash) "$place/share/bash-completion/completions/strideck"
    quietly python3 -m json.tool "$place/share/strideck/report.schema.json"
    quietly python3 -m json.tool "$place/share/strideck/spec.schema.json"
done

step "compare and a CUDA dry run from the wheel, with no compiler"
says "passed 20" env PATH="$work/wheel/bin" python3 -c "
import numpy, strideck
report = strideck.compare(lambda x: x + x, lambda x: 2 * x, (numpy.ones((3, 4), 'f'),), scale='small', cases=20)
print('passed', report['summary']['passed'])"
if says "found   nvrtc" strideck doctor || [ -n "${CI:-}" ]; then
    says "the arguments fit" env PATH="$work/wheel/bin" STRIDECK_CACHE="$work/cache" strideck run fix.json --dry-run
else
    echo "  Skipped the dry run: NVRTC is missing"
fi

step "a plugin, built with pkg-config"
PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkg-config --cflags strideck |
    quietly xargs cc -shared -fPIC host.c -o host.so
says "No findings in 50 cases" "$prefix/bin/strideck" run host.so --scale small --cases 50
step "all passed"
