"""torch's own fused ops against plain formulas, forward and backward: none should have a finding.

strideck run backends/targets/python/examples/torch_fused.py --cases 20000
"""

import strideck
import torch
import torch.nn.functional as F

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def data(*shape):
    return torch.randn(shape, device=DEVICE, dtype=torch.bfloat16, requires_grad=True)


def plain_rms_norm(x, weight, eps):
    return x * (x.square().mean(-1, keepdim=True) + eps).rsqrt() * weight


@strideck.target(reference=plain_rms_norm, example=lambda: (data(8, 64), data(64), 1e-6))
def rms_norm(x, weight, eps):
    return F.rms_norm(x, weight.shape, weight, eps)


def plain_layer_norm(x, weight, bias, eps):
    return plain_rms_norm(x - x.mean(-1, keepdim=True), weight, eps) + bias


@strideck.target(
    reference=plain_layer_norm, example=lambda: (data(8, 64), data(64), data(64), 1e-5)
)
def layer_norm(x, weight, bias, eps):
    return F.layer_norm(x, weight.shape, weight, bias, eps)


def plain_softmax(x):
    weights = (x - x.amax(-1, keepdim=True).detach()).exp()
    return weights / weights.sum(-1, keepdim=True)


@strideck.target(reference=plain_softmax, example=lambda: (data(8, 64),))
def softmax(x):
    return x.softmax(-1)


def plain_cross_entropy(logits, target):
    return (logits.logsumexp(-1) - logits.gather(1, target[:, None])[:, 0]).mean()


@strideck.target(
    reference=plain_cross_entropy,
    example=lambda: (data(8, 64), torch.randint(64, (8,), device=DEVICE)),
)
def cross_entropy(logits, target):
    return F.cross_entropy(logits, target)


def plain_attention(q, k, v, is_causal=False):
    scores = q @ k.mT * q.shape[-1] ** -0.5
    if is_causal:
        scores = scores.masked_fill(~torch.ones_like(scores, dtype=torch.bool).tril(), -torch.inf)
    return plain_softmax(scores) @ v


@strideck.target(reference=plain_attention, example=lambda: [data(2, 3, 24, 16) for _ in "qkv"])
def attention(q, k, v, is_causal=False):
    return F.scaled_dot_product_attention(q, k, v, is_causal=is_causal)
