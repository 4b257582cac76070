"""Runs one long sweep, and fails if its memory or its descriptors grow."""

import argparse
import json
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

CORPUS = Path(__file__).resolve().parents[2] / "cases/corpus/opencl"
# Beside the built-in kernels: one that gives wrong results, and one that kills its worker.
TARGETS = [
    "builtin",
    CORPUS / "fill_flat_offsets/bug.json",
    CORPUS / "abs_misaligned_vectors/bug.json",
]
OPS = "fill,abs,add,gather,scatter_add,sum,softmax,matmul"
PERIODS = 6  # the first is warm-up, in which kernels compile and buffers reach their full size
MIB = 2**20


class Sample(NamedTuple):
    pss: float
    own: float  # PSS less mapped files, whose share depends on what else the machine runs
    supervisor: float
    descriptors: float


def family(pid: int) -> list[int]:
    children = " ".join(p.read_text() for p in Path(f"/proc/{pid}/task").glob("*/children"))
    return [pid, *(member for child in children.split() for member in family(int(child)))]


def sample(pid: int) -> Sample:
    pss, own, descriptors = [], [], 0
    for member in family(pid):
        rollup = Path(f"/proc/{member}/smaps_rollup").read_text()
        kib = {key: int(size) for key, size in re.findall(r"^(\w+):\s+(\d+) kB", rollup, re.M)}
        pss.append(1024 * kib["Pss"] / MIB)
        own.append(1024 * (kib["Pss"] - kib["Pss_File"]) / MIB)
        descriptors += len(list(Path(f"/proc/{member}/fd").iterdir()))
    return Sample(sum(pss), sum(own), own[0], descriptors)


def watch(process: "subprocess.Popen[bytes]", seconds: float) -> list[Sample]:
    """The median sample of each period."""
    periods: list[list[Sample]] = [[] for _ in range(PERIODS)]
    start = time.monotonic()
    while process.poll() is None and (spent := time.monotonic() - start) < seconds:
        try:
            periods[int(PERIODS * spent / seconds)].append(sample(process.pid))
        except (OSError, KeyError):
            pass  # a worker ended while it was being read
        finally:
            time.sleep(0.5)
    if not all(periods):
        raise SystemExit(f"the sweep ended early, with exit status {process.wait()}")
    return [Sample(*map(statistics.median, zip(*period))) for period in periods]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("strideck")
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--backend", default="opencl:0")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "soak.json")
        command = ["nice", arguments.strideck, "run", *TARGETS, "--op", OPS, "--json", path]
        command += ["--scale", "small,long,wide", "--backend", arguments.backend, "--jobs", "1"]
        command += ["--time", f"{arguments.minutes}m"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            periods = watch(process, 60 * arguments.minutes)
        report = json.loads(path.read_text())

    print("period   PSS, MiB   less files   of it, the supervisor   descriptors")
    for number, period in enumerate(periods, 1):
        print("{:6} {:10.1f} {:12.1f} {:23.1f} {:13.0f}".format(number, *period))
    print(report["summary"])
    first, last = periods[1], periods[-1]
    blamed = {finding["target"] for finding in report["findings"]}
    problems = {
        "memory grew": last.own > 1.1 * first.own,
        "the supervisor's memory grew": last.supervisor > 1.1 * first.supervisor + 1,
        "descriptors grew": last.descriptors > first.descriptors,
        "the run is incomplete": not report["run"]["complete"],
        f"the findings are in {sorted(blamed)}, not in just the two faulty kernels": blamed
        != {"fill_flat_offsets/bug", "abs_misaligned_vectors/bug"},
    }
    if any(problems.values()):
        raise SystemExit("; ".join(text for text, found in problems.items() if found))
    print("Steady.")


if __name__ == "__main__":
    main()
