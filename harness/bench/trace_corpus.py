"""Holds the corpus's traced pairs to their `expect.json` on a GPU, beside compute-sanitizer."""

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

CORPUS = (Path(__file__).parent / "../../cases/corpus").resolve()
SCALES = ["--scale", "small,long"]
REPORTED = 86  # compute-sanitizer's exit status when it has found something


def sweep(strideck: str, target: Path, report: Path, *options: str) -> list[dict[str, Any]]:
    command = [strideck, "run", str(target), "--backend", "cuda", "--json", str(report), *options]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    if run.returncode not in (0, 1):
        raise SystemExit(f"{target} did not run:\n{run.stderr}")
    return list(json.loads(report.read_text())["findings"])


def is_expected(finding: dict[str, Any], expected: dict[str, Any], bug: Path) -> bool:
    """A race has two lines, and either may be given first."""
    source = finding.get("source", {})
    return (
        finding["cause"] in expected["causes"]
        and finding["operand"] == expected["operand"]
        and expected["symptom"] in finding["symptoms"]
        and Path(source.get("file", "")).stem == bug.stem
        and expected["line"] in (source["line"], source.get("other", {}).get("line"))
    )


def found_in_a_pool(strideck: str, finding: dict[str, Any]) -> bool:
    """With every tensor inside one large allocation, as under torch's allocator."""
    tool = "racecheck" if finding["cause"] == "race" else "memcheck"
    checker = ["compute-sanitizer", "--tool", tool, "--error-exitcode", str(REPORTED)]
    replay = [strideck, *shlex.split(finding["replay"])[1:], "--trace", "off", "--timeout", "60s"]
    run = subprocess.run(
        [*checker, "--target-processes", "all", *replay],
        capture_output=True,
        text=True,
        check=False,
    )
    if run.returncode not in (0, 1, REPORTED) or "SUMMARY" not in run.stdout:
        raise SystemExit(f"compute-sanitizer did not run:\n{run.stdout}{run.stderr}")
    return run.returncode == REPORTED or "Race reported" in run.stdout


def found_in_the_repro(strideck: str, report: Path, finding: dict[str, Any], bug: Path) -> bool:
    """Where the tensor has an allocation of its own. A race of blocks has no repro."""
    repro = [strideck, "repro", report, finding["id"], bug, "-o", report.parent / "repro"]
    line = subprocess.run(repro, capture_output=True, text=True, check=False).stdout
    said = subprocess.run(line, shell=True, capture_output=True, text=True, check=False).stdout
    return "Invalid __global__" in said or "Race reported" in said


def try_pair(strideck: str, folder: Path, beside: bool) -> tuple[bool, str]:
    expected = json.loads((folder / "expect.json").read_text())
    ending = ".json" if (folder / "bug.json").exists() else ".py"
    bug, fix = folder / f"bug{ending}", folder / f"fix{ending}"
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "report.json")
        alarms = sweep(strideck, fix, report, *SCALES, "--trace", "all")
        untraced = sweep(strideck, bug, report, *SCALES, "--trace", "off")
        findings = sweep(strideck, bug, report, *SCALES)
        # An unmasked load of an empty tensor also crashes, which is a finding of its own.
        findings = [finding for finding in findings if is_expected(finding, expected, bug)]
        is_right = len(findings) == 1
        cells = [is_right, not alarms, bool(untraced)]
        if beside and findings:
            cells.append(found_in_a_pool(strideck, findings[0]))
            cells.append(found_in_the_repro(strideck, report, findings[0], bug))
    words = " | ".join("yes" if cell else "no" for cell in cells)
    row = f"| `{folder.parent.name}/{folder.name}` | `{expected['symptom']}` | {words} |"
    return is_right and not alarms, row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("strideck")
    parser.add_argument("--only", default="*/*", help="a pattern of folders, such as triton/*")
    parser.add_argument("--jobs", type=int, default=4)
    parser.add_argument("--beside", action="store_true", help="also run compute-sanitizer")
    args = parser.parse_args()
    files = sorted(CORPUS.glob(f"{args.only}/expect.json"))
    folders = [file.parent for file in files if "line" in json.loads(file.read_text())]
    print(
        "| Pair | Symptom | Found, with its line | Fix is clean | Found with --trace off |"
        + " compute-sanitizer, in a pool | and on the repro |" * args.beside
    )
    right = 0
    with ThreadPoolExecutor(args.jobs) as pool:
        for is_right, row in pool.map(lambda f: try_pair(args.strideck, f, args.beside), folders):
            print(row, flush=True)
            right += is_right
    sys.exit(not folders or right < len(folders))


if __name__ == "__main__":
    main()
