import strideck
import torch
import triton
import triton.language as tl


@triton.jit
def row_sum(x, out, n, BLOCK: tl.constexpr):
    row, column = tl.program_id(0).to(tl.int64), tl.arange(0, BLOCK)
    values = tl.load(x + row * n + column)
    tl.store(out + row, tl.sum(tl.where(column < n, values, 0)))


@strideck.target(
    op="sum",
    framework="torch",
    requires=["x.rank == 2", "dim == 1", "x.contiguous", "x.shape[1] <= 256", "x.numel < 1 << 24"],
)
def total(x):
    out = torch.empty(x.shape[0], device=x.device)
    row_sum[(x.shape[0],)](x, out, x.shape[1], BLOCK=256)
    return out
