#!/bin/bash
# Usage: sbatch --gpus-per-task=1 nightly.sbatch kernels/ [options of `strideck run`]
#
# Each task is a shard. The night's files go to strideck-JOB_ID/, and its report becomes the next
# night's strideck-baseline.json. A job that is preempted and requeued goes on from its journals.
#SBATCH --job-name=strideck
#SBATCH --ntasks=4
#SBATCH --cpus-per-task=4
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
set -u
strideck=${STRIDECK:-strideck}
night=strideck-$SLURM_JOB_ID
baseline="strideck-baseline.json"
mkdir -p "$night"
[ -f "$baseline" ] || echo '{"strideck": 1, "findings": []}' >"$baseline"

srun --cpus-per-task="$SLURM_CPUS_PER_TASK" "$strideck" run --preset nightly --seed "$SLURM_JOB_ID" \
    --shard auto --resume --baseline "$baseline" --json "$night/shard.{shard}.json" "$@"

"$strideck" merge "$night"/shard.*.json --json "$night/report.json" --html "$night/report.html"
verdict=$?
# 0 and 1 are whole nights, without and with new findings.
[ "$verdict" -gt 1 ] || cp "$night/report.json" "$baseline"
exit "$verdict"
