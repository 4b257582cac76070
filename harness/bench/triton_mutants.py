"""Counts the faulty Triton kernels that `compare` catches, and `assert_close` on the example."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
# A kind, a regular expression, and what replaces each of its matches in turn.
EDITS = [
    ("drop a stride", r"(?<=load_row\()(\w+, [\w()]+, \w+0), \w+1,", r"\1, 1,"),
    ("drop a stride", r" \* (?:[abcx]1|[ist]0)\b", ""),
    ("drop a mask", r"tl\.where\((tl\.arange\(0, N\) < n|label != -100|live),", "tl.where(True,"),
    ("drop a mask", r" & \((?:slot >= 0|at\[None, :\] < k|columns < n)\)(?=\)|, 0)", ""),
    ("drop a mask", r"(?<=values \+ places), live\[:, None\], 0\.0", ""),
    ("shift a bound", r"\bat < n(?=\)\n)", "at <= n"),
    ("skip the tail", r"range\(0, (\w), (T|PAGE)\)", r"range(0, \1 // \2 * \2, \2)"),
    ("divide by the block", r", 0\) / n\b", ", 0) / N"),
    ("2% scale", r"(store_row\(\w+, this_row\(\), )(?!tl\.floor|load_row)", r"\g<1>1.02 * "),
    ("wrong epsilon", r"\+ eps\)", "+ 10 * eps)"),
    ("wrong epsilon", r"tl\.maximum\((tl\.max\(tl\.abs\(v\), 0\)), 1e-10\)", r"\1"),
    ("no max subtraction", r"scores - tl\.max\(scores, 0\)", "scores"),
    ("finite mask value", r'(?<=, )-float\("inf"\)', "-100.0"),
    ("drop a carry", r"\b(mixed|total) \* fade", r"\1"),
    ("drop a carry", r"total \+= ", "total = "),
    ("remove an atomic", r"tl\.atomic_add", "tl.store"),
]
# Prints whether each of the two tests fails.
TEST = """
import json, sys, torch, strideck
from kernels import KERNELS

kernel, reference, example = KERNELS[sys.argv[1]]

def results(function, widen):
    torch.manual_seed(0)
    arguments = [widen(a) if torch.is_tensor(a) and a.is_floating_point() else a for a in example()]
    out = function(*arguments)
    out = out if isinstance(out, tuple) else (out,)
    leaves = [a for a in arguments if getattr(a, "requires_grad", 0)]
    incoming = torch.randn(out[0].shape).half().to(out[0])
    return [*out, *(torch.autograd.grad(out[0], leaves, incoming) if leaves else ())]

def assert_close():
    for got, want in zip(results(kernel, lambda a: a), results(reference, lambda a: a.float())):
        torch.testing.assert_close(got, want.to(got.dtype), rtol=1e-2, atol=1e-2)

def compare():
    # The interpreter has no bf16, and takes milliseconds for each row.
    names = kernel.__code__.co_varnames[: kernel.__code__.co_argcount]
    rows = "ids" if "ids" in names else names[0]
    few = [f"{rows}.shape[0] <= 40"]
    interpreted = {"dtype": "f16,f32", "scale": "small", "requires": few}
    options = {"scale": "small,long,wide"} if torch.cuda.is_available() else interpreted
    strideck.compare(kernel, reference, example, cases=int(sys.argv[2]), jobs=1, **options)

failed = {}
for test in (compare, assert_close):
    try:
        failed[test.__name__] = test() is not None
    except AssertionError as failure:
        failed[test.__name__] = True
        print(failure, file=sys.stderr)
    print(json.dumps({"assert_close": True, **failed}), flush=True)  # in case the next one crashes
"""


# Else nearly every case compiles a variant of its own. No edit depends on which one runs.
UNSPECIALISED = """
def unspecialised(function):
    names = function.__code__.co_varnames[: function.__code__.co_argcount]
    variable = [name for name in names if name not in function.__annotations__]
    return triton.jit(function, do_not_specialize=variable)
"""


class Mutant(NamedTuple):
    kernel: str
    kind: str
    name: str
    source: str


def all_mutants() -> Iterator[Mutant]:
    """Each kernel comes unchanged too, with no kind."""
    shared, *sections = re.split(r"(?m)^# kernel: ", (HERE / "triton_kernels.py").read_text())
    for section in sections:
        kernel, _, code = section.partition("\n")
        yield Mutant(kernel, "", kernel, shared + code)
        for kind, pattern, replacement in EDITS:
            for number, match in enumerate(re.finditer(pattern, code), 1):
                edited = code[: match.start()] + match.expand(replacement) + code[match.end() :]
                name = f"{kernel}: {kind} ({match[0].strip()}, {number})"
                yield Mutant(kernel, kind, name, shared + edited)


def failed_tests(mutant: Mutant, cases: int) -> dict[str, bool]:
    with tempfile.TemporaryDirectory() as folder:
        source = UNSPECIALISED + mutant.source.replace("@triton.jit", "@unspecialised")
        Path(folder, "kernels.py").write_text(source)
        command = [sys.executable, "-c", TEST, mutant.kernel, str(cases)]
        run = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if not run.stdout:
        print(f"{mutant.name} did not run:\n{run.stderr}", flush=True)
        return {"compare": not mutant.kind, "assert_close": bool(mutant.kind)}  # against us
    failed: dict[str, bool] = json.loads(run.stdout.splitlines()[-1])
    print(f"{mutant.name}: failed {failed}", file=sys.stderr, flush=True)
    if failed["compare"] != bool(mutant.kind):
        print(
            f"survived: {mutant.name}" if mutant.kind else f"false alarm:\n{run.stderr}", flush=True
        )
    return failed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for mutants' names")
    parser.add_argument("--cases", type=int, default=300)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    args = parser.parse_args()
    mutants = [mutant for mutant in all_mutants() if re.search(args.only, mutant.name)]
    with ThreadPoolExecutor(args.jobs) as pool:
        results = list(zip(mutants, pool.map(lambda m: failed_tests(m, args.cases), mutants)))

    totals = Counter(mutant.kind for mutant in mutants)
    ours, theirs = (
        Counter(mutant.kind for mutant, failed in results if failed[test])
        for test in ("compare", "assert_close")
    )
    print(f"{'edit':20}  mutants  compare assert_close")
    for kind in sorted(totals):
        print(f"{kind or 'unchanged':20} {totals[kind]:8} {ours[kind]:8} {theirs[kind]:12}")
    faulty, caught, usual = (sum(c.values()) - c[""] for c in (totals, ours, theirs))
    print(f"caught: {caught} of {faulty}; by assert_close on the example: {usual}")
    return 0 if caught >= 0.97 * faulty and not ours[""] else 1


if __name__ == "__main__":
    raise SystemExit(main())
