"""The baseline on a GPU: the CPU-against-CUDA test loop that a PyTorch user writes. Prints JSON."""

import importlib
import json
import random
import resource
import time
from typing import Any

torch: Any = importlib.import_module("torch")


def both_sides(shape: list[int], rng: random.Random) -> tuple[Any, Any]:
    """One random tensor, sliced and permuted alike on the host and on the GPU."""
    order = rng.sample(range(len(shape)), len(shape))
    cuts = [slice(rng.randrange(2), None, rng.choice((1, 1, 2, 3))) for _ in shape]
    base = torch.randn([cuts[axis].start + shape[axis] * cuts[axis].step for axis in order])
    undo = [order.index(axis) for axis in range(len(shape))]
    return base.permute(undo)[tuple(cuts)], base.cuda().permute(undo)[tuple(cuts)]


def cases_a_second(op: str, count: int) -> float:
    rng = random.Random(1)
    start = time.perf_counter()
    for _ in range(count):
        shape = [rng.randint(1, 8) for _ in range(rng.randint(1, 4))]
        host, device = both_sides(shape, rng)
        if op == "add":
            other_host, other_device = both_sides(shape, rng)
            torch.testing.assert_close((device + other_device).cpu(), host + other_host)
        else:
            index = torch.randint(shape[0], shape)
            torch.testing.assert_close(device.gather(0, index.cuda()).cpu(), host.gather(0, index))
    return count / (time.perf_counter() - start)


def huge_seconds() -> float:
    start = time.perf_counter()
    x = torch.randn(2**31 + 2**20, dtype=torch.float16, device="cuda")
    if not torch.equal(x.neg(), x.cpu().neg().cuda()):
        raise AssertionError("neg differs")
    return time.perf_counter() - start


def copy_bandwidth() -> float:
    """Bytes read and written a second: the limit for filling and checking."""
    source = torch.empty(2**32, dtype=torch.uint8, device="cuda")
    copy = source.clone()
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(10):
        copy.copy_(source)
    torch.cuda.synchronize()
    return 20 * 2**32 / (time.perf_counter() - start)


if __name__ == "__main__":
    figures = {op: max(cases_a_second(op, n) for n in (200, 3000)) for op in ("add", "gather")}
    figures["huge"] = min(huge_seconds() for _ in range(2))
    figures["huge_memory"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    figures["bandwidth"] = copy_bandwidth()
    print(json.dumps(figures))
