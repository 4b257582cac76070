import strideck
import torch
import triton
import triton.language as tl


@triton.jit
def relu_kernel(x, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + i, mask=i < n)
    result = tl.where(values < 0, 0, values)
    tl.store(out + i, result, mask=i < n)


@strideck.target(op="relu", framework="torch", requires=["x.contiguous", "out.contiguous"])
def relu(x: torch.Tensor, out: torch.Tensor):
    relu_kernel[(triton.cdiv(x.numel(), 64),)](x, out, x.numel(), BLOCK=64)
