"""Tells a torch reference that is itself a kernel: it asks where a tensor lies."""

from __future__ import annotations

import sys
from typing import Any

import torch


class AddressWatch(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, is_wide: bool) -> None:
        super().__init__()
        self.is_wide, self.was_asked = is_wide, False

    def __torch_function__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        asker = str(sys._getframe(1).f_globals.get("__name__"))
        if op is torch.Tensor.data_ptr and not asker.startswith("torch."):  # as its RNNs do
            self.was_asked = True
            if self.is_wide:  # it would take the f64 for its own dtype, and err unseen
                raise TypeError("it hands a tensor's address to a kernel")
        return op(*args, **(kwargs or {}))
