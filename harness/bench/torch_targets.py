"""The PyTorch loop's two ops as strideck targets."""

from typing import Any

import strideck


@strideck.target(op="add", framework="torch")
def add(a: Any, b: Any) -> Any:
    return a + b


@strideck.target(op="gather", framework="torch")
def gather(x: Any, dim: int, index: Any) -> Any:
    return x.gather(dim, index)
