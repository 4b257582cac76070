"""Lets torch's decompositions run without torch._dynamo, whose import takes seconds.

Some are wrapped to keep torch.compile from tracing them, and the wrapper imports it at its first
call. A version that wraps them otherwise still works, with that import.
"""

from __future__ import annotations

import sys
from types import FunctionType

from torch._decomp import decomposition_table


def spare_them_dynamo() -> None:
    if "torch._dynamo" in sys.modules:
        return
    left = list(decomposition_table.values())
    for name, module in list(sys.modules.items()):
        left += vars(module).values() if name.startswith("torch._refs") else ()
    seen = set()
    for function in left:
        if type(function) is not FunctionType or function in seen:
            continue
        seen.add(function)
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or ()))
        if "fn" not in cells:
            continue
        left.append(wrapped := cells["fn"].cell_contents)
        if function.__code__.co_filename.endswith("torch/_compile.py"):
            vars(wrapped).setdefault("__dynamo_disable", wrapped)
