"""The speed of the bundled Python libraries' sweeps, beside another build's."""

from __future__ import annotations

import argparse
import json
import os
import random
import subprocess
import tempfile
import time

OPS_OF_TORCH = 10
# Every build has these scales, so the two do the same work. On a CPU, `huge` would take hours.
SCALES = {"cuda": "small,long,wide,huge", "cpu": "small,long,wide"}


def cold_sweep(build: str, options: str) -> tuple[int, float]:
    """The cases that ran, and the seconds of the whole command."""
    with tempfile.TemporaryDirectory() as folder:
        caches = ["STRIDECK_CACHE", "TRITON_CACHE_DIR", "FLAGGEMS_CACHE_DIR"]
        start = time.perf_counter()
        run = subprocess.run(
            [build, "run", *options.split(), "--json", "-"],
            env=os.environ | dict.fromkeys(caches, folder),
            capture_output=True,
            check=False,
        )
        seconds = time.perf_counter() - start
    if run.returncode not in (0, 1):  # these libraries have faults
        raise SystemExit(f"{build} run {options}: exit {run.returncode}\n{run.stderr.decode()}")
    summary = json.loads(run.stdout)["summary"]
    return summary["passed"] + summary["failed"], seconds


def torch_options(build: str) -> str:
    targets = json.loads(subprocess.check_output([build, "list", "targets", "torch", "--json"]))
    ops = random.Random(1).sample(sorted({target["op"] for target in targets}), OPS_OF_TORCH)
    return f"torch --op {','.join(ops)} --scale {SCALES[targets[0]['backend']]}"


def show(builds: list[str], options: str) -> None:
    print(f"run {options}", flush=True)
    own = 0.0
    for build in builds:
        cases, seconds = cold_sweep(build, options)
        line = f"  {build}: {cases:,} cases in {seconds:.1f} s, {cases / seconds:,.1f} a second"
        print(f"{line}; the first has {own * seconds / cases:.1f} times that" if own else line)
        own = own or cases / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("strideck")
    parser.add_argument("--beside", action="append", default=[], help="another build to compare")
    parser.add_argument(
        "--libraries", default="torch,liger,flaggems", help="the last two need a GPU"
    )
    parser.add_argument("--time", default="40s", help="for each sweep of Triton kernels")
    args = parser.parse_args()
    builds = [args.strideck, *args.beside]
    triton_options = {"liger": "liger", "flaggems": "flaggems --op add,softmax,gather"}
    for library in args.libraries.split(","):
        if library == "torch":
            show(builds, torch_options(builds[-1]))
        else:
            show(builds, f"{triton_options[library]} --scale small --time {args.time}")


if __name__ == "__main__":
    main()
