"""The PyTorch loop's `add` as a strideck target."""

from typing import Any

import strideck


@strideck.target(op="add", framework="torch")
def add(a: Any, b: Any) -> Any:
    return a + b
