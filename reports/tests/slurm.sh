#!/bin/bash
# Four shards under a real one-node Slurm, as an srun step, as an array and through the example
# script. Each must merge to the finding ids and case count of one run.
# Needs root, and Debian's slurmctld, slurmd, slurm-client, munge and iproute2.
set -euo pipefail
export STRIDECK=$1
root=$(cd "$(dirname "$0")/../.." && pwd)

# The daemons listen on every interface, so they get a network of their own. They end with this
# script, which is the first process of its namespace.
if [ $$ != 1 ]; then
    for program in slurmctld slurmd sbatch munged ip; do
        command -v $program >/dev/null || {
            echo "$program is missing: apt-get install slurmctld slurmd slurm-client munge iproute2" >&2
            exit 3
        }
    done
    exec unshare --net --pid --mount-proc --fork --kill-child "$0" "$@"
fi
ip link set lo up
ip address add 127.0.0.2/8 dev lo # name lookup ignores a machine that has only 127.0.0.1

work=$(mktemp -d)
trap '[ $? = 0 ] || tail -n 15 "$work"/*.log "$work"/*.out; rm -rf "$work"' EXIT
chmod 755 "$work"
cd "$work"
export SLURM_CONF=$work/slurm.conf
cat >slurm.conf <<CONF
ClusterName=test
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$work/munge.socket
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
NodeName=node NodeHostname=$(hostname -s) NodeAddr=127.0.0.1 CPUs=16
PartitionName=all Nodes=node Default=YES
CONF
mkdir state spool
mungekey --create --keyfile munge.key
munged --key-file "$work/munge.key" --socket "$work/munge.socket" --pid-file "$work/munged.pid" \
    --seed-file "$work/munge.seed" --log-file "$work/munged.log"
slurmctld -D >slurmctld.log 2>&1 &
slurmd -D -N node >slurmd.log 2>&1 &

corpus=$root/cases/corpus/opencl
sweep=("$corpus"/{fill_flat_offsets,exp_offset_dropped,gather_dense_source}/{bug,fix}.json
    --preset nightly --scale "small,long,wide" --cases 2000 --seed 7)

outline() {
    python3 -c 'import json, sys
report = json.load(open(sys.argv[1]))
print(report["summary"]["cases"], "cases:", *sorted(f["id"] for f in report["findings"]))' "$1"
}
finds() { "$@" >last.out 2>&1 || [ $? = 1 ]; }
compare() {
    echo "$1: $(outline "$2")"
    [ "$(outline "$2")" = "$(outline one.json)" ]
}

finds "$STRIDECK" run "${sweep[@]}" --json one.json
echo "one run: $(outline one.json)"

timeout 300 srun --ntasks=4 "$STRIDECK" run "${sweep[@]}" --shard auto >srun.out 2>&1
finds "$STRIDECK" merge strideck-report.{1,2,3,4}-of-4.json --json step.json
compare srun step.json

timeout 300 sbatch --quiet --wait --array=1-7:2 \
    --wrap "$(printf '%q ' "$STRIDECK" run "${sweep[@]}" --shard auto --json 'array.{shard}.json')"
finds "$STRIDECK" merge array.{1,2,3,4}-of-4.json --json array.json
compare array array.json

finds timeout 300 sbatch --wait "$root/reports/examples/nightly.sbatch" "${sweep[@]}"
compare nightly.sbatch strideck-baseline.json
