import strideck
import torch
import triton
import triton.language as tl


@triton.jit
def add_share(x, y, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    products = tl.load(x + i, mask=i < n, other=0) * tl.load(y + i, mask=i < n, other=0)
    tl.atomic_add(out, tl.sum(products))


@strideck.target(
    op="dot",
    framework="torch",
    ftz=True,  # as the hardware's atomic addition does
    requires=["x.contiguous", "y.contiguous", "x.numel >= 1", "x.numel <= 4096"],
)
def dot(x, y):
    out = torch.zeros((), device=x.device)
    add_share[(triton.cdiv(x.numel(), 32),)](x, y, out, x.numel(), BLOCK=32, num_warps=1)
    return out
