"""Speed and memory on each device, beside the test loops that users write today."""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
HUGE_NEG = "neg-f16-1-21yLAJwI220200000020000ZU5"  # 2^31 + 2^20 elements
HUGE_COPY = "copy-u8-1-b1AXzTwV4b0b00000020000YT9"  # 2^32 + 2^20 elements
CRASHER = {
    "cuda": ("k.cu", 'extern "C" __global__ void k(float *out, long n) { if (n > 3) BODY }'),
    "opencl": ("k.cl", "kernel void k(global float *out, long n) { if (n > 3) BODY }"),
}


def baseline(script: str) -> dict[str, float]:
    for python in (sys.executable, "/usr/bin/python3"):
        run = subprocess.run([python, HERE / script], capture_output=True, text=True, check=False)
        if run.returncode == 0:
            return dict(json.loads(run.stdout))
    print(f"  no baseline: {script}: {run.stderr.strip().splitlines()[-1]}")
    return {}


def memory_of(pid: int) -> int:
    """The proportional set size of a process and its children, so shared pages count once."""
    try:
        own = re.search(r"^Pss:\s+(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.M)
        children = " ".join(p.read_text() for p in Path(f"/proc/{pid}/task").glob("*/children"))
    except OSError:
        return 0
    return 1024 * int(own[1] if own else 0) + sum(memory_of(int(c)) for c in children.split())


def peak_memory(command: Sequence[str]) -> int:
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, memory_of(process.pid))
            time.sleep(0.05)
    return peak


class Bench:
    def __init__(self, builds: list[str], device: dict[str, Any], runs: int) -> None:
        self.builds = builds
        self.strideck = builds[0]  # the one whose turn it is
        self.backend: str = device["backend"]
        self.device = ["--backend", f"{self.backend}:{device['index']}"]
        self.on_gpu: bool = device["kind"] == "gpu"
        self.runs = runs

    def command(self, options: str) -> list[str]:
        return [self.strideck, "run", *options.split(), *self.device, "--json", "-"]

    def sweep(self, options: str, prefix: Sequence[str] = (), status: int = 0) -> tuple[int, float]:
        """The cases that ran, and the seconds from starting the program to its end."""
        start = time.perf_counter()
        run = subprocess.run([*prefix, *self.command(options)], capture_output=True, check=False)
        seconds = time.perf_counter() - start
        if run.returncode != status:
            raise SystemExit(f"run {options}: exit {run.returncode}\n{run.stderr.decode()}")
        summary = json.loads(run.stdout)["summary"]
        return summary["passed"] + summary["failed"], seconds

    def rate(self, options: str, prefix: Sequence[str] = ()) -> float:
        cases, seconds = self.sweep(options, prefix)
        return cases / seconds

    def each_build(self) -> Iterator[str]:
        for build in self.builds:
            self.strideck = build
            yield build

    def warm(self, options: str) -> None:
        for _ in self.each_build():
            self.sweep(options)

    def start_up(self, options: str) -> dict[str, float]:
        return {build: min(self.sweep(options)[1] for _ in range(2)) for build in self.each_build()}

    def show(self, what: str, measure: Callable[[], float], unit: str, against: float = 0) -> float:
        """The builds take turns, so that a machine whose speed drifts treats them alike."""
        values: dict[str, list[float]] = {build: [] for build in self.builds}
        for _ in range(self.runs):
            for build in self.each_build():
                values[build].append(measure())
        own, *others = values.values()
        middle, form = statistics.median(own), ",.0f" if max(own) > 100 else ".2f"
        line = f"  {what}: {middle:{form}} {unit} ({min(own):{form}} to {max(own):{form}})"
        if against:
            line += f", {middle / against:.1f} times the baseline's {against:,.0f}"
        for other in map(statistics.median, others):
            line += f"; {middle / other - 1:+.1%} on the other build's {other:{form}}"
        print(line, flush=True)
        return middle

    def small(self, op: str, base: float) -> None:
        options = f"--op {op} --dtype f32 --scale small --cases "
        many = options + ("1000000" if self.on_gpu else "150000")
        self.warm(options + "10")
        self.show(f"{op}, small", lambda: self.rate(many), "cases/s", base)
        one_core = ["taskset", "-c", "0"]
        self.show("  on one core", lambda: self.rate(options + "100000", one_core), "cases/s")

    def torch_target(self, base: float) -> None:
        """Like the loop's, this rate leaves out importing torch."""
        options = f"{HERE / 'torch_target.py'} --scale small --cases "
        start = self.start_up(options + "100")

        def rate() -> float:
            cases, seconds = self.sweep(options + "150000")
            return cases / (seconds - start[self.strideck])

        what = f"add as a torch target, after {start[self.builds[0]]:.1f} s to start"
        self.show(what, rate, "cases/s", base)

    def huge(self, base: dict[str, float]) -> None:
        words = ["replay", HUGE_NEG if self.on_gpu else HUGE_COPY, *self.device]
        words += ["--repeat", "20" if self.on_gpu else "1"]
        name = "f16 neg past 2^31" if self.on_gpu else "u8 copy past 2^32"

        def milliseconds() -> float:
            command = [self.strideck, *words]
            run = subprocess.run(command, capture_output=True, text=True, check=True)
            return float(re.findall(r"Each took ([\d.]+) ms", run.stdout)[0])

        try:
            seconds = self.show(name, milliseconds, "ms") / 1000
        except subprocess.CalledProcessError as error:
            print(f"  {name}: not run: {error.stderr.strip()}")
            return
        if "huge" in base:
            # Two fills, the kernel's read and write, and two checks.
            moved = 6 * 2 * (2**31 + 2**20) / seconds
            slow, memory, limit = base["huge"], base["huge_memory"] / 2**30, base["bandwidth"]
            print(f"    {slow / seconds:.0f} times the baseline's {slow:.2f} s, {memory:.1f} GiB")
            print(f"    {moved / limit:.0%} of the copy bandwidth, {limit / 1e12:.2f} TB/s")
        self.show("  on the host", lambda: peak_memory([self.strideck, *words]) / 2**20, "MiB")

    def crashes(self) -> None:
        name, text = CRASHER[self.backend]
        spec = {"strideck": 1, "op": "fill", "source": name, "entry": "k", "grid": 1, "block": 1}
        body = "out[n << 36] = 0; for (long i = 0; i < n; i++) out[i] = 1.5f;"
        more = {
            "args": ["ptr out", "i64 out.numel"],
            "requires": ["out.contiguous", "value == 1.5"],
        }
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, name).write_text(text.replace("BODY", body))
            Path(folder, "k.json").write_text(json.dumps(spec | more))
            self.show(
                "a crashing kernel, diagnosed",
                lambda: self.sweep(f"{folder}/k.json", status=1)[1],
                "s",
            )

    def watching(self) -> None:
        """The two take turns. Older builds lack the flag."""
        self.strideck = self.builds[0]
        for op in ("gather", "softmax", "matmul"):
            options = f"--op {op} --trace "
            self.sweep(options + "auto")
            times = [
                [self.sweep(options + t)[1] for t in ("auto", "off")] for _ in range(self.runs)
            ]
            auto, off = map(statistics.median, zip(*times))
            print(
                f"  run --op {op}: {auto:.2f} s, {auto / off - 1:+.0%} on --trace off", flush=True
            )

    def first_finding(self) -> None:
        spec = HERE / "../../cases/corpus" / self.backend / "gather_dense_source/bug.json"

        def seconds() -> float:
            with tempfile.TemporaryDirectory() as folder:
                cold = dict.fromkeys(
                    ["STRIDECK_CACHE", "POCL_CACHE_DIR", "CUDA_CACHE_PATH"], folder
                )
                start = time.perf_counter()
                with subprocess.Popen(
                    self.command(str(spec)),
                    env=os.environ | cold,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.PIPE,
                    text=True,
                ) as run:
                    times = [
                        time.perf_counter() for line in run.stderr or () if "x is read" in line
                    ]
            return times[0] - start

        self.show("a faulty spec, from cold caches to its first finding", seconds, "s")

    def scaling(self, cases: int) -> None:
        options = "--op add --dtype f32 --scale small --cases "
        start = self.start_up(options + "10")
        options += str(cases)
        what = f"{cases:,} cases, after {start[self.builds[0]]:.2f} s to start"
        self.show(what, lambda: self.sweep(options)[1] - start[self.strideck], "s")
        self.show("  memory", lambda: peak_memory(self.command(options)) / 2**20, "MiB")

    def many_specs(self, count: int) -> None:
        folder_of_spec = HERE / "../../cases/corpus" / self.backend / "gather_dense_source"
        spec = json.loads((folder_of_spec / "fix.json").read_text())
        spec["source"] = str((folder_of_spec / spec["source"]).resolve())
        with tempfile.TemporaryDirectory() as folder:
            for number in range(count):
                Path(folder, f"{number}.json").write_text(json.dumps(spec | {"name": f"k{number}"}))
            options = f"{folder} --scale small --cases 10"
            self.warm(options)
            what = f"a folder of {count} specs"
            self.show(what, lambda: peak_memory(self.command(options)) / 2**20, "MiB")

    def run(self, everything: bool) -> None:
        base = baseline("torch_loop.py" if self.on_gpu else "pyopencl_loop.py")
        for op in ("add", "gather"):
            self.small(op, base.get(op, 0))
        if self.backend == "cuda" and base:
            self.torch_target(base["add"])
        self.warm("--op gather")
        self.show("run --op gather", lambda: self.sweep("--op gather")[1], "s")
        wide = "--op gather --dtype f32 --scale wide --cases 8000"
        self.show("gather, wide", lambda: self.rate(wide), "cases/s")
        self.huge(base)
        self.crashes()
        self.first_finding()
        if not self.on_gpu or self.backend == "cuda":
            self.watching()
        self.scaling(50_000)
        self.scaling(500_000)
        self.many_specs(50)
        self.many_specs(400)
        if everything:
            self.strideck = self.builds[0]
            cases, seconds = self.sweep("")
            print(f"  every op, first: {cases:,} cases in {seconds:.1f} s", flush=True)
            self.show("every op, warm", lambda: self.sweep("")[1], "s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("strideck")
    parser.add_argument("--backend", default="", help="such as cuda, or opencl:0")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--everything", action="store_true", help="also sweep every op")
    parser.add_argument("--beside", action="append", default=[], help="another build to compare")
    args = parser.parse_args()
    for device in json.loads(subprocess.check_output([args.strideck, "list", "devices", "--json"])):
        name = f"{device['backend']}:{device['index']}"
        if device["backend"] != "cpu" and name.startswith(args.backend):
            print(f"{name}: {device['name']}", flush=True)
            Bench([args.strideck, *args.beside], device, args.runs).run(args.everything)


if __name__ == "__main__":
    main()
