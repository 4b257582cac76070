"""PyTorch, on the GPU if it has one."""

from __future__ import annotations

from typing import Any

from .._frameworks import require, torch_has_cuda
from .._target import Target
from ._adapter import FLOATS, SIGNED, Adapter, Convention, rounds_partial_results

INTEGERS = [*SIGNED, "u8"]  # it stores u32 and fp8, and computes little with them
NUMBERS = FLOATS + INTEGERS
ALL = [*NUMBERS, "bool"]
STORED = [*ALL, "u32", "f8e4m3", "f8e5m2"]

# By default a convolution may use TF32, and a split sum of 16-bit products may end in 16 bits.
PREAMBLE = """import torch
import torch.nn.functional as F

aten = torch.ops.aten
torch.backends.cudnn.allow_tf32 = False
torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False"""

_FLOAT_UNARY = "sqrt rsqrt exp exp2 expm1 log log2 log1p sin cos atan asin tanh erf sigmoid"
_IN_16_BITS = rounds_partial_results("f16", "bf16")
_FLUSHES_BF16: Convention = {"bf16": {"ftz": True}}
_CONVENTIONS: dict[str, dict[str, Convention]] = {
    "cuda": dict.fromkeys(["cumsum", "group_norm", "logsumexp"], _IN_16_BITS),
    "cpu": {
        **dict.fromkeys(["rsqrt", "softmax", "log_softmax", "logsumexp"], _IN_16_BITS),
        **dict.fromkeys(["axpy", "gemv", "cross_entropy", "prod"], _IN_16_BITS),
        **dict.fromkeys(["gelu", "conv2d", "conv2d_rect"], _FLUSHES_BF16),
        "erf": {"f16": {"math": "fast"}, "bf16": {"math": "fast"}},  # a short polynomial
    },
}
_INDICES = {"index_dtypes": ["i64", "i32"]}


def _mapped(a: Adapter, op: str, name: str, arguments: str, dtypes: list[str]) -> None:
    """Returning, `out=`, and the method with an underscore where `out` is the first input."""
    first, _, rest = arguments.partition(", ")
    a.returning(op, f"torch.{name}({arguments})", dtypes)
    code = f"{first}.{name}_({rest}) if out is {first} else torch.{name}({arguments}, out=out)"
    a.into(op, code, dtypes, in_place=True)


def _elementwise(a: Adapter) -> None:
    for op in [*_FLOAT_UNARY.split(), "floor", "ceil", "round"]:
        _mapped(a, op, op, "x", FLOATS)
    _mapped(a, "recip", "reciprocal", "x", FLOATS)
    for op in ("neg", "abs", "sign", "square"):
        _mapped(a, op, op, "x", NUMBERS)
    _mapped(a, "clamp", "clamp", "x, min, max", NUMBERS)
    for op in ("add", "sub", "mul"):
        _mapped(a, op, op, "a, b", NUMBERS)
    for op in ("div", "pow", "atan2"):
        _mapped(a, op, op, "a, b", FLOATS)
    for op in ("bitwise_and", "bitwise_or", "bitwise_xor"):
        _mapped(a, op, op, "a, b", [*INTEGERS, "bool"])
    for op in ("maximum", "minimum"):
        a.both(op, f"torch.{op}(a, b)", NUMBERS, in_place=True)
    for op in ("eq", "ne", "lt", "le", "gt", "ge"):
        a.both(op, f"torch.{op}(a, b)", ALL)
    a.both("where", "torch.where(condition, a, b)", ALL, in_place=True)
    a.returning("copy", "x.clone()", STORED)
    a.into("copy", "out.copy_(x)", STORED)
    a.returning("cast", "x.to(dtype)", ALL)
    a.into("cast", "out.copy_(x)", ALL)


def _activations(a: Adapter) -> None:
    for op, dtypes in (("relu", NUMBERS), ("silu", FLOATS)):
        a.returning(op, f"F.{op}(x)", dtypes)
        code = f"F.{op}(x, inplace=True) if out is x else aten.{op}.out(x, out=out)"
        a.into(op, code, dtypes, in_place=True)
    for op, approximate in (("gelu", "none"), ("gelu_tanh", "tanh")):
        a.returning(op, f"F.gelu(x, approximate='{approximate}')", FLOATS)
        code = f"aten.gelu.out(x, approximate='{approximate}', out=out)"
        a.into(op, code, FLOATS, in_place=True)
    a.returning("silu_and_mul", "gate, up = x.tensor_split(2, -1); F.silu(gate) * up", FLOATS)


def _indexing(a: Adapter) -> None:
    a.both("gather", "torch.gather(x, dim, index)", ALL)
    a.into("scatter", "out.scatter_(dim, index, src)", ALL)
    a.into("scatter_add", "out.scatter_add_(dim, index, src)", NUMBERS)
    a.both("index_select", "torch.index_select(x, dim, index)", ALL, **_INDICES)
    a.into("index_add", "out.index_add_(dim, index, src)", NUMBERS, **_INDICES)
    a.both("take", "torch.take(x, index)", ALL, requires=["flat == 1"])
    code = "out.zero_().put_(index, grad, accumulate=True)"
    a.into("take_backward", code, NUMBERS, requires=["flat == 1"])
    a.returning("embedding", "F.embedding(index, weight)", ALL, **_INDICES)
    a.returning("unravel_index", "torch.stack(torch.unravel_index(index, sizes))", ["i64"])


def _along_an_axis(a: Adapter) -> None:
    a.both("sum", "torch.sum(x, dim, keepdim=True, dtype=x.dtype)", NUMBERS)
    a.both("prod", "torch.prod(x, dim, keepdim=True, dtype=x.dtype)", NUMBERS)
    a.both("mean", "torch.mean(x, dim, keepdim=True)", FLOATS)
    for op in ("max", "min"):
        a.both(op, f"torch.a{op}(x, dim, keepdim=True)", NUMBERS)
        a.add(op, "dim", f"torch.{op}(x, dim, keepdim=True).values", NUMBERS)
        a.both(f"arg{op}", f"torch.arg{op}(x, dim, keepdim=True)", NUMBERS)
    a.both("cumsum", "torch.cumsum(x, dim, dtype=x.dtype)", NUMBERS, in_place=True)
    a.returning("sort", "torch.sort(x, dim, bool(descending)).values", NUMBERS)
    positions = "torch.empty(x.shape, dtype=torch.int64, device=x.device)"
    a.into("sort", f"torch.sort(x, dim, bool(descending), out=(out, {positions}))", NUMBERS)
    a.returning("argsort", "torch.argsort(x, dim, bool(descending))", NUMBERS)
    values = "x.new_empty(x.shape)"
    a.into("argsort", f"torch.sort(x, dim, bool(descending), out=({values}, out))", NUMBERS)
    a.returning("topk", "torch.topk(x, k, dim, bool(largest))", NUMBERS)
    a.into("topk", "torch.topk(x, k, dim, bool(largest), out=(out, indices))", NUMBERS)
    for op in ("softmax", "log_softmax"):
        a.both(op, f"torch.{op}(x, dim)", FLOATS)
    a.both("logsumexp", "torch.logsumexp(x, dim, keepdim=True)", FLOATS)
    a.both("var", "torch.var(x, dim, correction=correction, keepdim=True)", FLOATS)
    a.returning("group_norm", "torch.group_norm(x, num_groups, weight, bias, eps)", FLOATS)
    a.returning("rms_norm", "F.rms_norm(x, x.shape[-1:], weight, eps)", FLOATS)
    a.returning("layer_norm", "F.layer_norm(x, x.shape[-1:], weight, bias, eps)", FLOATS)


def _rearranging(a: Adapter) -> None:
    a.both("cat", "torch.cat((a, b), dim)", ALL)
    widths = "(0, 0) * (x.ndim - 1 - dim) + (before, after)"
    a.returning("pad", f"F.pad(x, {widths}, value=value)", ALL)
    a.returning("flip", "torch.flip(x, (dim,))", ALL)
    a.returning("roll", "torch.roll(x, shifts, dim)", ALL)
    for op in ("tril", "triu"):
        _mapped(a, op, op, "x, diagonal", ALL)


def _within_int32(*counts: str, **ranks: int) -> dict[str, Any]:
    """It refuses, with a clear error, these counts and strides of last axes past 32 bits."""
    strides = [f"{name}.stride[{axis}]" for name, rank in ranks.items() for axis in range(-rank, 0)]
    return {"requires": [f"{number} < 2147483647" for number in (*counts, *strides)]}


def _products(a: Adapter) -> None:
    a.both("matmul", "torch.bmm(a, b)", FLOATS, **_within_int32("a.shape[0]", a=2, b=2, out=2))
    code = "out.addmm_(a, b, beta=beta, alpha=alpha)"
    a.into("gemm", code, FLOATS, **_within_int32(a=2, b=2, out=2))
    code = "out.addmv_(a, x, beta=beta, alpha=alpha)"
    a.into("gemv", code, FLOATS, **_within_int32(a=2, x=1, out=1))
    a.into("axpy", "out.add_(x, alpha=alpha)", FLOATS)
    a.both("dot", "torch.dot(x, y)", FLOATS, **_within_int32("x.numel", x=1, y=1))
    code = "F.scaled_dot_product_attention(query, key, value, is_causal=bool(is_causal))"
    a.returning("attention", code, FLOATS, **_within_int32(query=3, key=3, value=3))
    mask = "added = None if mask is None else mask[:, None]"
    code = (
        "F.scaled_dot_product_attention(query, key, value, added, 0, bool(is_causal), "
        "enable_gqa=True)"
    )
    requires = _within_int32(query=3, key=3, value=3, mask=2)["requires"]
    a.returning(
        "grouped_attention",
        f"{mask}; {code}",
        FLOATS,
        requires=[*requires, "!(mask.present && is_causal)"],
    )


def _windows(a: Adapter) -> None:
    window = "kernel_size, stride, padding"
    a.returning("max_pool2d", f"F.max_pool2d(x, {window}, dilation, bool(ceil_mode))", FLOATS)
    averaged = f"{window}, bool(ceil_mode), bool(count_include_pad)"
    a.both("avg_pool2d", f"F.avg_pool2d(x, {averaged})", FLOATS, **_within_int32("out.numel"))
    arguments = "grad, x, [kernel_size], [stride], [padding], ceil_mode, count_include_pad, None"
    a.returning("avg_pool2d_backward", f"aten.avg_pool2d_backward({arguments})", FLOATS)
    a.into("avg_pool2d_backward", f"aten.avg_pool2d_backward({arguments}, grad_input=out)", FLOATS)
    a.returning("im2col", "F.unfold(x, kernel_size, dilation, padding, stride)", FLOATS)
    a.returning("conv2d", "F.conv2d(x, weight, bias, stride, padding, dilation, groups)", FLOATS)
    size, stride, padding, dilation = (
        f"({n}_h, {n}_w)" for n in ("kernel", "stride", "padding", "dilation")
    )
    window = f"{size}, {stride}, {padding}"
    a.returning(
        "max_pool2d_rect", f"F.max_pool2d(x, {window}, {dilation}, bool(ceil_mode))", FLOATS
    )
    code = f"F.avg_pool2d(x, {window}, bool(ceil_mode), bool(count_include_pad))"
    a.returning("avg_pool2d_rect", code, FLOATS, **_within_int32("out.numel"))
    a.returning(
        "conv2d_rect", f"F.conv2d(x, weight, bias, {stride}, {padding}, {dilation}, groups)", FLOATS
    )


def _losses_and_gradients(a: Adapter) -> None:
    a.returning("cross_entropy", "F.cross_entropy(x, target, reduction='none')", FLOATS)
    call = "aten._softmax_backward_data(grad, y, dim, y.dtype"
    a.returning("softmax_backward", f"{call})", FLOATS)
    a.into("softmax_backward", f"{call}, grad_input=out)", FLOATS)
    forward = "leaf = x.detach().requires_grad_(); y = F.rms_norm(leaf, x.shape[-1:], weight, eps)"
    a.returning("rms_norm_backward", f"{forward}; torch.autograd.grad(y, leaf, grad)[0]", FLOATS)


def add_ops(a: Adapter) -> None:
    a.returning("fill", "torch.full(shape, value, dtype=dtype, device=device)", STORED)
    a.into("fill", "out.fill_(value)", STORED)
    a.returning("arange", "torch.arange(shape[0], dtype=dtype, device=device)", NUMBERS)
    a.into("arange", "torch.arange(len(out), out=out)", NUMBERS)
    _elementwise(a)
    _activations(a)
    _indexing(a)
    _along_an_axis(a)
    _rearranging(a)
    _products(a)
    _windows(a)
    _losses_and_gradients(a)


def targets() -> list[Target]:
    torch = require("torch")
    a = Adapter("torch", "torch", PREAMBLE, torch.__version__)
    backend = "cuda" if torch_has_cuda() else "cpu"
    # Where the backends differ, those dtypes run only on the one that torch uses by default.
    for op in {op for conventions in _CONVENTIONS.values() for op in conventions}:
        on_cuda, on_cpu = (_CONVENTIONS[each].get(op, {}) for each in ("cuda", "cpu"))
        only = {} if on_cuda == on_cpu else {"backend": backend}
        here = _CONVENTIONS[backend].get(op, {})
        a.conventions[op] = {d: {**here.get(d, {}), **only} for d in {*on_cuda, *on_cpu}}
    add_ops(a)
    return a.targets
