"""The speed and memory of `strideck.compare`, beside the loops that users write today."""

from __future__ import annotations

import argparse
import functools
import os
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import model_targets
import strideck
import torch
from bench import memory_of, peak_memory

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
BASELINE_CALLS = 2000


def rms_norm(x: Any, weight: Any) -> Any:
    scale = torch.rsqrt(x.float().pow(2).mean(-1, keepdim=True) + 1e-6)
    return (x.float() * scale * weight.float()).to(x.dtype)


def plain_rms_norm(x: Any, weight: Any) -> Any:
    return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6) * weight


def fused_rms_norm(x: Any, weight: Any) -> Any:
    """Triton's interpreter would take all the time of a run on the CPU."""
    return torch.rms_norm(x.float(), x.shape[-1:], weight.float(), 1e-6).to(x.dtype)


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def normal(*shape: int, dtype: Any = torch.bfloat16, gradient: bool = False) -> Any:
    return torch.randn(shape, device=DEVICE, dtype=dtype, requires_grad=gradient)


def check_by_hand(kernel: Any, reference: Any, arguments: tuple[Any, ...]) -> None:
    wide = [
        a.detach().cpu().double().requires_grad_(a.requires_grad)
        if a.is_floating_point()
        else a.cpu()
        for a in arguments
    ]
    got, want = [kernel(*arguments)], [reference(*wide)]
    if arguments[0].requires_grad:
        incoming = torch.randn_like(got[0])
        got += torch.autograd.grad(got[0], [a for a in arguments if a.requires_grad], incoming)
        want += torch.autograd.grad(
            want[0], [a for a in wide if a.requires_grad], incoming.cpu().double()
        )
    for ours, theirs in zip(got, want):
        torch.testing.assert_close(ours.cpu().double(), theirs, rtol=0.1, atol=10)


class Recorded:
    """A kernel that notes each call that it takes, for the baseline to repeat."""

    def __init__(self, kernel: Any, path: Path) -> None:
        self.kernel, self.path = kernel, path

    def __call__(self, x: Any, weight: Any) -> Any:
        result = self.kernel(x, weight)
        with self.path.open("a") as notes:
            print(str(x.dtype).removeprefix("torch."), *x.shape, file=notes)
        return result


def small_cases(kernel: Any, gradient: bool, cases: int, folder: Path) -> None:
    example = normal(8, 512, gradient=gradient), normal(512, gradient=gradient)

    def sweep(function: Any, cases: int) -> None:
        # The name seeds the cases, which must be those that were compiled.
        strideck.compare(function, rms_norm, example, name="rms_norm", scale="small", cases=cases)

    def loop() -> None:
        for dtype, *shape in calls:
            x = normal(*map(int, shape), dtype=getattr(torch, dtype), gradient=gradient)
            check_by_hand(
                kernel, plain_rms_norm, (x, normal(x.shape[-1], dtype=x.dtype, gradient=gradient))
            )

    notes = folder / f"calls-{gradient}"
    sweep(Recorded(kernel, notes), cases)  # and this compiles the kernel
    calls = [line.split() for line in notes.read_text().splitlines()]
    calls = random.Random(1).sample(calls, min(len(calls), BASELINE_CALLS))
    loop()
    theirs = len(calls) / seconds_of(loop)
    start = statistics.median(seconds_of(lambda: sweep(kernel, 1)) for _ in range(3))
    ours = cases / (seconds_of(lambda: sweep(kernel, cases)) - start)
    what = "with backward" if gradient else "forward"
    print(
        f"  rms_norm, {what}: {ours:,.0f} cases/s, "
        f"{ours / theirs:.2f} times the baseline's {theirs:,.0f}"
    )
    print(f"    a later compare of one case: {start:.2f} s", flush=True)


def model_case(name: str, kernel: Any, reference: Any, example: Any, sizes: list[int]) -> None:
    """The first case of the scale has these very sizes."""

    def sweep(scale: str) -> None:
        strideck.compare(kernel, reference, example(), scale=scale, cases=1, dtype="f16")

    start = min(seconds_of(lambda: sweep("small")) for _ in range(2))
    ours = seconds_of(lambda: sweep("model")) - start
    target = f"{model_targets.__file__}::{kernel.__name__}"
    options = "--scale model --cases 1 --dtype f16 --json -".split()
    memory = peak_memory([sys.executable, "-m", "strideck", "run", target, *options])
    arguments = example(*sizes)
    theirs = seconds_of(lambda: check_by_hand(kernel, reference, arguments))
    print(
        f"  {name}: {ours:.2f} s, {theirs / ours:.1f} times as fast as the baseline's "
        f"{theirs:.1f} s; {memory / 2**30:.1f} GiB on the host",
        flush=True,
    )


def model_cases() -> None:
    m = model_targets
    model_case("a 4096^3 product", m.product, m.plain_product, m.factors, [4096] * 3)
    name = "cross entropy on [4096, 128256]"
    model_case(name, m.cross_entropy, m.plain_cross_entropy, m.logits, [4096, 128256])


def many_calls(kernel: Any, calls: int) -> None:
    held = []
    for _ in range(calls):
        strideck.compare(kernel, rms_norm, (normal(8, 64), normal(64)), scale="small", cases=5)
        held.append(memory_of(os.getpid()) / 2**20)
    print(
        f"  memory after {min(10, calls)} and {calls} calls: "
        f"{held[:10][-1]:,.0f} and {held[-1]:,.0f} MiB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=12_000, help="over which to take a rate")
    parser.add_argument("--calls", type=int, default=50, help="of compare, to watch memory over")
    parser.add_argument(
        "--model", action="store_true", default=DEVICE == "cuda", help="on a CPU too"
    )
    args = parser.parse_args()
    print(f"compare on {DEVICE}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        kernel: Any = fused_rms_norm
        if DEVICE == "cuda":
            os.environ["TRITON_CACHE_DIR"] = folder
            import triton_kernels

            kernel = functools.partial(triton_kernels.rms_norm, eps=1e-6)
            example = normal(8, 512, gradient=True), normal(512, gradient=True)
            cold = seconds_of(lambda: strideck.compare(kernel, rms_norm, example))
            print(f"  quick, from a cold Triton cache: {cold:.1f} s", flush=True)
        for gradient in (False, True):
            small_cases(kernel, gradient, args.cases, Path(folder))
        many_calls(kernel, args.calls)
        if args.model:
            model_cases()


if __name__ == "__main__":
    main()
