#!/bin/bash
# fuzz.sh STRIDECK FOLDER SECONDS TARGET...: makes seeds, then runs each of FOLDER's fuzzers in turn.
# What a fuzzer learns stays in FOLDER/work/corpus, and an input that fails goes beside that.
set -euo pipefail
strideck=$1 folder=$2 seconds=$3
shift 3
root=$(cd "$(dirname "$0")/../.." && pwd)
corpus=$root/cases/corpus
mkdir -p "$folder"/work && cd "$folder"/work

# Runs that are meant to fail, or to be stopped.
sweep() { "$@" > sweep.log 2>&1 || true; }

# Copies files that may share a name.
gather() {
    local number=0
    for file in "${@:2}"; do cp "$file" "seeds/$1/$((number++))"; done
}

make_seeds() {
    mkdir -p {seeds,corpus}/{spec,expr,case_id,report,journal,signature,compile_commands,dependencies} \
        {seeds,corpus}/{definition,solution,settings} nowhere
    ln -sf /dev/null nowhere/repro.c
    ln -sf /dev/null nowhere/data.h
    cp -r "$corpus"/opencl/{fill_flat_offsets,abs_misaligned_vectors} "$root"/backends/targets/spec/examples/*.c* .
    touch {bug,fix}.{cl,cu,cuh}

    gather spec "$corpus"/{opencl,cuda}/*/bug.json "$root"/backends/targets/spec/examples/*.json \
        "$root"/harness/bench/fuzz/seeds/own_op.json
    gather signature "$corpus"/*/*/bug.c[lu] "$root"/backends/targets/spec/examples/*.c*
    cat > seeds/compile_commands/both_forms <<'END'
[{"directory": ".", "file": "bug.cu", "command": "nvcc -I 'a b' -DN=\"4\" -isystem=c -std=c++17 -c bug.cu"},
 {"directory": ".", "file": "fix.cu", "arguments": ["nvcc", "-Xcompiler", "-mavx2", "-include", "d.h", "fix.cu"]}]
END
    touch 'a b.h' 'c#$.h'
    printf 'unit.o: input.json bug.cu \\\n a\\ b.h c\\#$$.h\n' > seeds/dependencies/escapes
    for target in definition solution settings; do gather $target "$root"/harness/bench/fuzz/seeds/$target.*; done
    grep -ohE '"[^"]*[a-z]\.(rank|numel|shape|stride)[^"]*"' seeds/spec/* | tr -d '"' |
        sed -E 's/^[iuf][0-9]+(\[[0-9]*\])? //' | sort -u | split -l 3 - seeds/expr/
    cut -d ' ' -f 1 "$root"/cases/tests/stored_ids.txt | split -l 1 - seeds/case_id/
    truncate -s -1 seeds/case_id/*

    sweep "$strideck" run fill_flat_offsets/bug.json --cases 200 --shard 1/2 --json seeds/report/shard
    sweep "$strideck" run fill_flat_offsets/bug.json --cases 200 --shard 2/2 --json shard.json
    sweep "$strideck" run "$corpus"/opencl/{relu_grid_capped,softmax_in_place}/bug.json --json seeds/report/two
    cp "$root"/reports/tests/awkward.json seeds/report/
    sweep timeout 10 "$strideck" run {fill_flat_offsets,abs_misaligned_vectors}/bug.json --time 1h \
        --baseline shard.json --json stopped.json
    mv stopped.json.journal seeds/journal/
}

[ -e seeds/journal/stopped.json.journal ] || make_seeds
for target; do
    echo "fuzzing $target for $seconds s; the log is $PWD/$target.log"
    fuzzer=("$folder/$target")
    [ -x "$folder/$target" ] || fuzzer=(env PYTHONPATH="$(dirname "$strideck")/python"
        "${STRIDECK_PYTHON:-python3}" "$root/harness/bench/fuzz/python_parsers.py" "$target")
    nice "${fuzzer[@]}" "corpus/$target" "seeds/$target" -max_total_time="$seconds" -timeout=30 \
        -rss_limit_mb=2048 -len_control=0 -close_fd_mask=1 -dict="$root"/harness/bench/fuzz/words.dict \
        -artifact_prefix="$PWD/$target-" 2> "$target.log" || { grep -vE '^#[0-9]' "$target.log" | tail -n 60; exit 1; }
    grep -E '^#[0-9]+\s+DONE' "$target.log"
done
