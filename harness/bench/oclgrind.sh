#!/bin/bash
# oclgrind.sh STRIDECK [OP...]: runs the built-in kernels on Oclgrind, an OpenCL simulator that
# checks each access, barrier and API call. It exits 0 whatever it sees, so its log is the verdict.
set -euo pipefail
strideck=$1
shift
runtime=$(find /usr/lib /usr/local/lib -name liboclgrind-rt-icd.so -print -quit)
[ -n "$runtime" ] || { echo "Oclgrind is missing: install the package oclgrind" >&2; exit 3; }
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
echo "$runtime" > oclgrind.icd
export OCL_ICD_VENDORS=$folder OCLGRIND_LOG=$folder/log OCLGRIND_CHECK_API=1 OCLGRIND_MAX_ERRORS=3

# sample N OPTION...: every Nth of 3,000 cases, since the first few are all plain and tiny.
sample() {
    rm -f log
    "$strideck" run "${@:2}" --cases 3000 --shard "1/$1" --scale small --backend opencl \
        --jobs 1 --timeout 10m --json report.json > run.log 2>&1 || { cat run.log; return 1; }
    "$strideck" triage report.json > run.log || { cat run.log; return 1; }
    [ -e log ] && [ ! -s log ] || { cat log; return 1; }
    grep -o '[0-9,]* cases' run.log | tr '\n' ' '
}

# An empty log means something only if a fault would fill it.
echo 'kernel void k(global int *work) { *work = get_local_id(0); }' > k.cl
echo '{"strideck": 1, "op": "fill", "source": "k.cl", "entry": "k", "requires": "out.numel == 0",
       "scratch": {"work": 4}, "args": "ptr work", "grid": 1, "block": 2}' > k.json
OCLGRIND_DATA_RACES=1 "$strideck" run k.json --scale small --cases 1 > run.log
grep -q 'data race' log || { echo "Oclgrind missed a known race" >&2; exit 3; }

[ $# -gt 0 ] || set -- $("$strideck" list ops --json | python3 -c \
    'import json, sys; print(*(op["name"] for op in json.load(sys.stdin)))')
failed=
for op; do
    echo -n "$op: "
    # Oclgrind 21.10 cannot load a kernel with llvm.abs, which the optimiser makes of this one.
    if [ "$op" = abs ]; then export OCLGRIND_BUILD_OPTIONS=-cl-opt-disable; else unset OCLGRIND_BUILD_OPTIONS; fi
    sample 47 --op "$op" || failed+=" $op"
    # Looking for races costs a tenth of a second for each launch.
    echo -n "and, with races, "
    OCLGRIND_DATA_RACES=1 sample 379 --op "$op" --dtype f32,f16,f8e4m3,i32,i64 || failed+=" $op"
    echo
done
[ -z "$failed" ] || { echo "Not clean:$failed" >&2; exit 1; }
echo "All $# ops are clean."
