import strideck
import torch
import triton
import triton.language as tl


@triton.jit(do_not_specialize=["m", "n", "k"])
def tile_product(a, b, out, m, n, k, TILE: tl.constexpr):
    batch, step = tl.program_id(2).to(tl.int64), tl.arange(0, TILE)
    row, column = (tl.program_id(0) * TILE + step)[:, None], (tl.program_id(1) * TILE + step)[None]
    a, b = a + (batch * m + row) * k, b + batch * k * n + column
    total = tl.zeros((TILE, TILE), tl.float32)
    for first in range(0, k, TILE):
        across, down = (first + step)[None], (first + step)[:, None]
        left = tl.load(a + across, mask=(across < k) & (row < m), other=0)
        right = tl.load(b + down * n, mask=(down < k) & (column < n), other=0)
        total = tl.dot(left, right, total, input_precision="ieee")
    tl.store(out + (batch * m + row) * n + column, total, mask=(row < m) & (column < n))


SMALL = ["a.shape[0] <= 64", "a.shape[1] <= 2048", "b.shape[1] <= 2048", "b.shape[2] <= 2048"]


@strideck.target(op="matmul", framework="torch", requires=["a.contiguous", "b.contiguous", *SMALL])
def matmul(a, b):
    (batch, m, k), n = a.shape, b.shape[2]
    out = torch.empty(batch, m, n, device=a.device)
    tile_product[(triton.cdiv(m, 16), triton.cdiv(n, 16), batch)](a, b, out, m, n, k, TILE=16)
    return out
