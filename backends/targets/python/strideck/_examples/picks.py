"""Runs a torch reference with other picks among equal values, which are all right."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from .wide import Facts, Wide

PICKS = frozenset("max min argmax argmin sort topk median nanmedian kthvalue".split())
# Their gradient may be split among equal values in any way.
SELECTIONS = PICKS | frozenset(
    """amax amin aminmax maximum minimum fmax fmin cummax cummin scatter_reduce linalg_vector_norm
    max_pool2d_with_indices max_pool3d_with_indices adaptive_max_pool2d""".split()
)


class OtherPicks(Wide):
    """Seed 0 prefers the last of equals; the others shuffle."""

    def __init__(self, seed: int) -> None:
        super().__init__()
        self.seed = seed

    def compute(self, op: Any, facts: Facts, args: Any, kwargs: dict[str, Any]) -> Any:
        if facts.name not in PICKS or facts.mutates:
            return op(*args, **kwargs)
        given = {argument.name: argument.default_value for argument in op._schema.arguments}
        given.update({**dict(zip(given, args)), **kwargs})
        if "dim" not in given or given.get("stable") or args[0].dim() == 0:
            return op(*args, **kwargs)
        dim = given["dim"]
        values = args[0].flatten() if dim is None else args[0]
        count = values.shape[dim or 0]
        shuffled = np.random.default_rng(self.seed).permutation(count)
        order = torch.from_numpy(shuffled) if self.seed else torch.arange(count - 1, -1, -1)
        moved = values.index_select(dim or 0, order).reshape(args[0].shape)
        result = op(moved, *args[1:], **kwargs)
        if given.get("sorted") is False:  # then any order is right
            result = tuple(part.roll(self.seed, dim) for part in result)
        return (result[0], order[result[1]]) if isinstance(result, tuple) else order[result]
