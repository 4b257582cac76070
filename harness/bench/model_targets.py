"""The two functions whose `model` cases python_bench.py times."""

from __future__ import annotations

from typing import Any

import strideck
import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def factors(rows: int = 24, terms: int = 32, columns: int = 40) -> tuple[Any, Any]:
    a, b = torch.randn(rows, terms, device=DEVICE), torch.randn(terms, columns, device=DEVICE)
    return a.half(), b.half()


def logits(rows: int = 24, classes: int = 100) -> tuple[Any, Any]:
    x = torch.randn(rows, classes, device=DEVICE, dtype=torch.float16, requires_grad=True)
    return x, torch.randint(classes, [rows], device=DEVICE)


def plain_product(a: Any, b: Any) -> Any:
    return a @ b


def plain_cross_entropy(x: Any, target: Any) -> Any:
    return x.logsumexp(-1) - x.gather(-1, target[:, None])[:, 0]


@strideck.target(reference=plain_product, example=factors)
def product(a: Any, b: Any) -> Any:
    return torch.matmul(a, b)


@strideck.target(reference=plain_cross_entropy, example=logits)
def cross_entropy(x: Any, target: Any) -> Any:
    return torch.nn.functional.cross_entropy(x, target, reduction="none")
