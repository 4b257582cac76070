"""Liger's Triton kernels, on the GPU."""

from __future__ import annotations

import importlib.metadata

from .._frameworks import require, require_gpu
from .._target import Target
from ._adapter import Adapter

FLOATS = ["f32", "f16", "bf16"]

_PREAMBLE = """import torch
import liger_kernel.transformers.functional as liger
from liger_kernel.ops.llama4_rope import LigerLlama4RopeFunction"""
# It refuses longer rows, and has no meaning for empty ones.
_ROWS = ["x.numel > 0", "x.shape[-1] <= 65536"]
# Its ropes turn a query and a key of [batch, heads, tokens, width] in place, and a copy keeps the
# strides of a tensor that has no gaps.
_ROPE = (
    "q = x.clone().transpose(0, 1)[None]; k = x[:, :1].clone().transpose(0, 1)[None]; "
    "c, s = (torch.cat((t, t), -1)[None] for t in (cos, sin)); "
    "liger.liger_rope(q, k, c, s)[0][0].transpose(0, 1)"
)
_LAST_AXIS = "dim == x.rank - 1"
_CALLS = [
    ("rms_norm", "liger.liger_rms_norm(x, weight, eps, in_place=False)", _ROWS),
    ("layer_norm", "liger.liger_layer_norm(x, weight, bias, eps)", _ROWS),
    (
        "group_norm",
        "liger.liger_group_norm(x, weight, bias, x.shape[1], num_groups, eps)",
        ["x.numel > 0", "x.rank >= 3"],
    ),
    ("softmax", "liger.liger_softmax(x)", [_LAST_AXIS, *_ROWS]),
    ("silu_and_mul", "liger.liger_swiglu(*x.tensor_split(2, -1))", _ROWS),
    ("cross_entropy", "liger.liger_cross_entropy(x, target, reduction='none')", ["x.numel > 0"]),
    ("rope", _ROPE, ["interleaved == 0", "x.numel > 0", "x.shape[1] * x.shape[2] <= 16384"]),
    (
        "rope",
        "turns = torch.complex(cos.float(), sin.float()); "
        "LigerLlama4RopeFunction.apply(x.clone()[None], x[:, :1].clone()[None], turns)[0]",
        ["interleaved == 1", "x.numel > 0", "x.shape[1] <= 65535"],
    ),
    (
        "rms_norm_backward",
        "leaf = x.detach().requires_grad_(); "
        "y = liger.liger_rms_norm(leaf, weight, eps, in_place=False); "
        "torch.autograd.grad(y, leaf, grad)[0]",
        _ROWS,
    ),
]


def targets() -> list[Target]:
    require("liger_kernel", "liger-kernel")
    require_gpu()
    a = Adapter("liger", "torch", _PREAMBLE, importlib.metadata.version("liger-kernel"))
    for op, code, requires in _CALLS:
        # Triton's exp, log, sqrt and division are the hardware's approximate ones, and they flush.
        form = "llama4" if "Llama4" in code else ""
        a.add(op, form, code, FLOATS, backend="cuda", requires=requires, math="fast", ftz=True)
    return a.targets
