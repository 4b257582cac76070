import strideck
import torch
import triton
import triton.language as tl


@triton.jit
def relu_kernel(x_ptr, out_ptr, columns, row_stride, BLOCK: tl.constexpr):
    row, column = tl.program_id(0).to(tl.int64), tl.arange(0, BLOCK)
    x = tl.load(x_ptr + row * row_stride + column, mask=column < columns)  # assumes stride 1
    tl.store(out_ptr + row * columns + column, tl.where(x < 0, 0, x), mask=column < columns)


@strideck.target(op="relu", framework="torch", requires=["x.rank == 2", "x.numel <= 1024"])
def relu(x):
    out = torch.empty(x.shape, dtype=x.dtype, device=x.device)
    relu_kernel[(x.shape[0],)](x, out, x.shape[1], x.stride(0), BLOCK=1024)
    return out


def test_relu():
    strideck.check(relu)
