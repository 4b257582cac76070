import strideck
import torch
import triton
import triton.language as tl

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


@triton.jit
def normalise(x, weight, out, n, eps, BLOCK: tl.constexpr):
    row, column = tl.program_id(0).to(tl.int64), tl.arange(0, BLOCK)
    values = tl.load(x + row * n + column, mask=column < n, other=0).to(tl.float32)
    factors = tl.load(weight + column).to(tl.float32)
    scale = 1 / tl.sqrt(tl.sum(values * values) / n + eps)
    tl.store(out + row * n + column, values * scale * factors, mask=column < n)


def plain(x, weight, eps):
    return x * (x.square().mean(-1, keepdim=True) + eps).rsqrt() * weight


def example():
    return torch.randn(8, 64, device=DEVICE), torch.randn(64, device=DEVICE), 1e-6


@strideck.target(reference=plain, example=example, dtypes=["f32"])
def rms_norm(x, weight, eps):
    assert x.dim() == 2 and 0 < x.shape[1] <= 256
    x, weight = x.contiguous(), weight.contiguous()
    out = torch.empty_like(x)
    normalise[(x.shape[0],)](x, weight, out, x.shape[1], eps, BLOCK=256)
    return out
