"""Measures how many faulty kernels a sweep catches, and how many it explains rightly."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from mutations import ARITHMETIC_EDITS, DENSE, Mutant, arithmetic_mutants, as_cuda, mutants_of

HERE = Path(__file__).parent
# The kernels modelled on public reports are mutated, and these for their barriers and atomics.
ALSO = ("sum_empty_rows", "scatter_add_lost_update")
CORPUS = HERE / "../../cases/corpus/opencl"
# These and all of kernels/ get the edits of arithmetic. Where data only moves, any would show.
COMPUTING = (
    "exp_offset_dropped",
    "layer_norm_spare_lanes",
    "matmul_beta_zero",
    "moe_activation_int32",
    "recip_dense_read",
    "softmax_in_place",
    "sum_empty_rows",
    "sum_half_accumulator",
)
RECIPES = {
    "dense only": ["--layout", "dense", "--scale", "small", "--cases", "400"],
    "dense and stepped": ["--layout", "dense,stepped", "--scale", "small", "--cases", "400"],
}


@dataclass
class Result:
    mutant: Mutant
    causes: list[str]
    recipes: dict[str, bool]
    needed_huge: bool = False

    def explained(self) -> bool:
        """Every finding must have a right cause, not just one of them."""
        right = self.mutant.edit.causes
        if self.mutant.edit.may_break_dense and self.recipes["dense only"]:
            right |= DENSE
        return bool(self.causes) and set(self.causes) <= right


def write(mutant: Mutant, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    (folder / json.loads(mutant.spec)["source"]).write_text(mutant.source)
    (folder / "fix.json").write_text(mutant.spec)


def causes_found(strideck: str, mutant: Mutant, options: list[str]) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        write(mutant, Path(folder))
        command = [strideck, "run", f"{folder}/fix.json", "--json", "-", "--jobs", "1", *options]
        run = subprocess.run(command, capture_output=True, text=True, check=False)
    if run.returncode not in (0, 1) and "allow no case" not in run.stderr:
        raise SystemExit(f"{mutant.name} did not run:\n{run.stderr}")
    return [finding["cause"] for finding in json.loads(run.stdout or "{}").get("findings", [])]


def is_from_a_report(folder: Path) -> bool:
    return "report" in json.loads((folder / "expect.json").read_text())


def mutated_folders() -> list[Path]:
    return [f for f in sorted(CORPUS.iterdir()) if f.name in ALSO or is_from_a_report(f)]


def all_mutants() -> Iterator[Mutant]:
    for folder in mutated_folders():
        yield from mutants_of(folder)
    for folder in [*(CORPUS / name for name in COMPUTING), *sorted((HERE / "kernels").iterdir())]:
        yield from arithmetic_mutants(folder)


def share(count: int, total: int) -> str:
    return f"{count}/{total} ({100 * count / max(total, 1):.1f}%)"


def report(results: list[Result], equivalent: dict[str, str]) -> bool:
    faulty = [r for r in results if r.causes or r.mutant.name not in equivalent]
    caught = [r for r in faulty if r.causes]
    explained = sum(r.explained() for r in caught)
    for result in results:
        if result.causes and result.mutant.name in equivalent:
            print(f"caught, though listed as equivalent: {result.mutant.name}")
    for result in faulty:
        if not result.explained():
            print(f"{'/'.join(result.causes) or 'survived'}: {result.mutant.name}")
    print(f"\n{len(results)} mutants, {len(results) - len(faulty)} of them equivalent")
    for kind, total in sorted(Counter(r.mutant.edit.kind for r in faulty).items()):
        own = [r for r in caught if r.mutant.edit.kind == kind]
        print(f"  {kind}: caught {len(own)}/{total}, right cause {sum(r.explained() for r in own)}")
    print(f"caught: {share(len(caught), len(faulty))}")
    print(f"  in the first run: {share(sum(not r.needed_huge for r in caught), len(faulty))}")
    print(f"right cause: {share(explained, len(caught))}")
    for recipe in RECIPES:
        print(f"caught by {recipe}: {share(sum(r.recipes[recipe] for r in faulty), len(faulty))}")
    return len(caught) >= 0.98 * len(faulty) and explained >= 0.9 * len(caught)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("strideck")
    parser.add_argument("--backend", default="opencl:0")
    parser.add_argument("--cuda", action="store_true", help="give survivors their second run there")
    parser.add_argument("--no-huge", action="store_true", help="give survivors no second run")
    parser.add_argument("--only", default="", help="part of a mutant's name, or a kind of edit")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    args = parser.parse_args()
    # Two threads are enough for a race, and many mutants run at once.
    os.environ.setdefault("POCL_MAX_PTHREAD_COUNT", "2")
    mutants = [m for m in all_mutants() if args.only in m.name or args.only == m.edit.kind]
    reasons = json.loads((HERE / "equivalent_mutants.json").read_text())
    equivalent = {name: reason for reason, names in reasons.items() for name in names}

    device_memory = threading.Lock()

    def second_run(mutant: Mutant) -> list[str]:
        """A CPU device runs huge cases only if they are named."""
        if args.cuda:
            return causes_found(args.strideck, as_cuda(mutant), [])
        return causes_found(args.strideck, mutant, ["--backend", args.backend, "--scale", "huge"])

    def measure(mutant: Mutant) -> Result:
        device = ["--backend", args.backend, "--timeout", "4s"]
        causes = causes_found(args.strideck, mutant, device)
        recipes = {
            name: bool(causes and causes_found(args.strideck, mutant, [*device, *options]))
            for name, options in RECIPES.items()
        }
        may_gain = mutant.name not in equivalent and mutant.edit not in ARITHMETIC_EDITS
        needs_huge = may_gain and not causes and not args.no_huge
        if needs_huge:
            with device_memory:
                causes = second_run(mutant)
        print(f"{'/'.join(causes) or 'survived'}: {mutant.name}", file=sys.stderr, flush=True)
        return Result(mutant, causes, recipes, needs_huge)

    with ThreadPoolExecutor(args.jobs) as pool:
        results = list(pool.map(measure, mutants))
    return 0 if report(results, equivalent) else 1


if __name__ == "__main__":
    raise SystemExit(main())
