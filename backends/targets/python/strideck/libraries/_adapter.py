"""Makes targets of lines of Python, so that the line that ran is also the line in a repro."""

from __future__ import annotations

import ast
import builtins
from typing import Any

from .._target import Target

FLOATS = ["f64", "f32", "f16", "bf16"]
SIGNED = ["i64", "i32", "i16", "i8"]
# Parameters that share a name with one of Python's own functions.
_SHADOWING = {"min", "max"}

# What one op declares in some of its dtypes: a spec's keys for each.
Convention = dict[str, dict[str, Any]]


def rounds_partial_results(*dtypes: str) -> Convention:
    return {dtype: {"accumulate": dtype} for dtype in dtypes}


class Adapter:
    def __init__(self, library: str, framework: str, imports: str, version: str) -> None:
        self.library, self.framework, self.imports = library, framework, imports
        self.version = version
        self.targets: list[Target] = []
        self.conventions: dict[str, Convention] = {}
        self._names: dict[str, Any] = {}
        exec(imports, self._names)

    def add(self, op: str, form: str, code: str, dtypes: list[str], **settings: Any) -> None:
        """Each dtype with a convention gets a target of its own, so that no other is loosened."""
        convention = self.conventions.get(op, {})
        self._add(op, form, code, [d for d in dtypes if d not in convention], **settings)
        for dtype in (dtype for dtype in dtypes if dtype in convention):
            declared = {**settings, **convention[dtype]}
            self._add(op, f"{form}.{dtype}".lstrip("."), code, [dtype], **declared)

    def _add(
        self,
        op: str,
        form: str,
        code: str,
        dtypes: list[str],
        backend: str | None = None,
        **settings: Any,
    ) -> None:
        """`code` is statements, the last of which gives the result. Free names are arguments."""
        *steps, last = code.split("; ")
        names = [node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)]
        known = {node.id for node in names if isinstance(node.ctx, ast.Store)} | set(self._names)
        known |= set(vars(builtins)) - _SHADOWING
        arguments = sorted({node.id for node in names} - known)
        lines = [f"def call({', '.join(arguments)}):", *steps, f"return {last}"]
        source = "\n    ".join(lines)
        scope = dict(self._names)
        exec(compile(source, "<strideck>", "exec"), scope)
        name = f"{self.library}.{form}" if form else self.library
        self.targets.append(
            Target(
                scope["call"],
                self.framework,
                {"name": name, "op": op, "dtypes": dtypes, **settings},
                backend,
                source=f"{self.imports}\n\n\n{source}\n",
                version=f"{self.library} {self.version}",
            )
        )

    def returning(self, op: str, code: str, dtypes: list[str], **settings: Any) -> None:
        self.add(op, "", code, dtypes, **settings)

    def into(self, op: str, code: str, dtypes: list[str], **settings: Any) -> None:
        """The form that is handed its output, which may also be an input if `in_place` is set."""
        self.add(op, "out", code, dtypes, **settings)

    def both(self, op: str, call: str, dtypes: list[str], **settings: Any) -> None:
        """A call as it is, and with `out=out` as its last argument."""
        self.returning(op, call, dtypes, **{**settings, "in_place": False})
        self.into(op, f"{call[:-1]}, out=out)", dtypes, **settings)
