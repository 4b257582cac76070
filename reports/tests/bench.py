"""Measures the size of a ten-million-case report, and the time to open 5,000 findings."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from browser import Browser

STRIDECK = sys.argv[1]
CORPUS = Path(__file__).resolve().parents[2] / "cases/corpus/opencl"
FAULTS = ("fill_flat_offsets", "gather_dense_source", "copy_rows_pitch", "moe_permute_int32")
CASES, FINDINGS, REPEATS = 10_000_000, 5000, 5


def strideck(*words):
    done = subprocess.run([STRIDECK, *map(str, words)], capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stderr
    return done.stdout


def median_seconds(action):
    times = []
    for _ in range(REPEATS):
        start = time.monotonic()
        action()
        times.append(time.monotonic() - start)
    return f"{statistics.median(times):.2f} s"


def megabytes(path):
    return f"{Path(path).stat().st_size / 1e6:.2f} MB"


def measure_opening():
    strideck("run", *(CORPUS / name / "bug.json" for name in FAULTS), "--cases", 600)
    report = json.loads(Path("strideck-report.json").read_text())
    real = report["findings"]
    report["findings"] = [
        {**real[i % len(real)], "id": f"{i:012x}", "target": f"kernel{i}"} for i in range(FINDINGS)
    ]
    Path("many.json").write_text(json.dumps(report))
    strideck("triage", "many.json", "--json", "many.json", "--html", "many.html")
    seconds = median_seconds(lambda: strideck("triage", "many.json"))
    print(f"triage, {FINDINGS:,} findings, {megabytes('many.json')}: {seconds}")

    def open_page():
        browser.open("many.html")
        assert browser.texts("#shown") == [f"{FINDINGS:,} of {FINDINGS:,}"]

    with Browser() as browser:
        print(f"page, {megabytes('many.html')}: {median_seconds(open_page)}", flush=True)


def measure_size():
    each = -(-CASES // len(json.loads(strideck("list", "ops", "--json"))))
    strideck("run", "--backend", "cpu", "--scale", "small", "--cases", each, "--json", "big.json")
    report = json.loads(Path("big.json").read_text())
    cases, rows = report["summary"]["cases"], len(report["coverage"])
    assert cases >= CASES, cases
    print(f"report, {cases:,} cases, {rows:,} coverage rows: {megabytes('big.json')}")


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    measure_opening()
    measure_size()
