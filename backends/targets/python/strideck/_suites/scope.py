"""Which functions belong to the modules that --strideck names."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from types import ModuleType
from typing import Any

from .._compare import dotted_name

_OF_TESTS = frozenset("test tests conftest".split())


class Scope:
    def __init__(self, names: Iterable[str]) -> None:
        self.names = list(names)
        self.test_modules: set[str] = set()

    def _holds(self, module: str) -> bool:
        """A package may hold its own tests."""
        inner = [module[len(n) :] for n in self.names if f"{module}.".startswith(f"{n}.")]
        is_ours = any(_OF_TESTS.isdisjoint(rest.split(".")) for rest in inner)
        return is_ours and module not in self.test_modules

    def modules(self) -> list[ModuleType]:
        found = [module for name, module in list(sys.modules.items()) if self._holds(name)]
        return [module for module in found if isinstance(module, ModuleType)]

    def name_of(self, function: Any) -> str | None:
        """None unless it belongs."""
        if type(function).__module__ == "torch._ops":
            space, name = str(function).split(".")[:2]
            custom = getattr(sys.modules.get("torch._library.custom_ops"), "OPDEFS", {})
            if f"{space}::{name}" not in custom:
                return f"torch.ops.{space}.{name}" if self._holds(space) else None
            function = custom[f"{space}::{name}"]._init_fn
        owner = getattr(function, "__self__", None)
        named = owner if isinstance(owner, type) else function
        module = getattr(named, "__module__", None)
        if not isinstance(module, str) or not self._holds(module):
            return None
        name = dotted_name(function)
        if isinstance(owner, type) and function.__name__ != "apply":
            return f"{name}.{function.__name__}"
        return name.removesuffix(".forward")

    def aliases_of(self, function: Any) -> list[str]:
        """The names under which the modules offer it."""
        same = [function, getattr(function, "__self__", function), type(function)]
        return [
            f"{module.__name__}.{name}"
            for module in self.modules()
            for name, value in list(vars(module).items())
            if any(value is one for one in same)
        ]
