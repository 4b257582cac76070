"""Tells a torch reference that is itself a kernel: it asks where a tensor lies."""

from __future__ import annotations

from typing import Any

import torch


class AddressWatch(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """It is off within torch's own functions, so their use of addresses does not count."""

    def __init__(self, is_wide: bool) -> None:
        super().__init__()
        self.is_wide, self.was_asked = is_wide, False

    def __torch_function__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if op is torch.Tensor.data_ptr:
            self.was_asked = True
            if self.is_wide:  # it would take the f64 for its own dtype, and err unseen
                raise TypeError("it hands a tensor's address to a kernel")
        return op(*args, **(kwargs or {}))
