"""One call as source code: for the end of a failure, and for a repro."""

from __future__ import annotations

import math
import os
from pathlib import Path
from typing import Any

import numpy as np

from .._frameworks import DTYPES
from . import autotune
from .arrays import Library
from .calling import derivation
from .form import Form
from .template import Arguments, Template

PATH_VARIABLE = "STRIDECK_SNIPPET"  # the file that gets the lines

_MOST_INLINE = 48  # elements of one tensor
_LONGEST_SPAN = 1 << 24  # elements, beyond which only the tensor's own are set


def call_lines(template: Template, form: Form) -> list[str]:
    """They need `kernel`, and a variable for each operand and parameter."""
    lines = [f"{name} = {derivation(rule)}" for name, rule in form.derived.items()]
    named = {*template.tensors(), *form.params, *form.derived}
    positional, keywords = template.build({name: _Code(name) for name in named})
    if template.weights:
        own = {
            p[len("kernel.") :]: _Code(n)
            for p, n in template.weights.items()
            if p.startswith("kernel.")
        }
        call = f"torch.func.functional_call(kernel, {own!r}, {tuple(positional)!r}, {keywords!r})"
    else:
        words = [*map(repr, positional), *(f"{name}={value!r}" for name, value in keywords.items())]
        call = f"kernel({', '.join(words)})"
    return [*lines, f"returned = {call}"]


class _Code(str):
    def __repr__(self) -> str:
        return str(self)


def _backward_lines(template: Template, form: Form, absent: set[str]) -> list[str]:
    incoming = [
        name for name in form.results if template.gradient(name) in form.inputs.keys() - absent
    ]
    if not incoming:
        return []
    given = ", ".join(map(template.gradient, incoming))
    return [f"torch.autograd.backward([{', '.join(incoming)}], [{given}])"]


_FLATTEN = """

def flatten(tree):
    tree = [tree[key] for key in sorted(tree)] if isinstance(tree, dict) else tree
    if hasattr(tree, "__dataclass_fields__"):
        tree = [getattr(tree, field.name) for field in __import__("dataclasses").fields(tree)]
    if isinstance(tree, (list, tuple)):
        return [leaf for item in tree for leaf in flatten(item)]
    return [xp.asarray(tree)] if isinstance(tree, (int, float)) else [tree] * hasattr(tree, "shape")
"""


def _flat_results(template: Template) -> str:
    if template.compared is None:
        return "flatten(returned)"
    return f"[flatten(returned)[place] for place in {template.compared}]"


def repro_function(template: Template, form: Form) -> str:
    """Defines `call`, as backends/targets/python/repro.c wants it."""
    updated = [name for name, about in form.outputs.items() if about.get("updated")]
    body = [
        f"{n} = {n} if {n} is None else {n}.detach().requires_grad_()" for n in form.differentiated
    ]
    for name, choices in form.params.items():  # the engine holds each float as an f32
        written = {float(np.float32(c)): c for c in choices if isinstance(c, float)}
        body += [f"{name} = {written!r}.get({name}, {name})"] if written else []
    if autotune.PARAM in form.params:
        body.insert(0, f"print('the finding is in config', {autotune.PARAM})")
    body += call_lines(template, form)
    body.append(f"found = dict(zip({form.results!r}, {_flat_results(template)}))")
    if form.differentiated:
        pairs = [
            (n, _Code(template.gradient(n)))
            for n in form.results
            if template.gradient(n) in form.inputs
        ]
        body.append(f"given = [(found[n], g) for n, g in {pairs!r} if g is not None]")
        body.append(
            "torch.autograd.backward([r for r, _ in given], [g.reshape(r.shape) for r, g in given])"
        )
        for name in form.differentiated:
            key = repr(template.gradient(name))
            body.append(f"found[{key}] = getattr({name}, 'grad', None)")
            body.append(f"if found[{key}] is None: found[{key}] = torch.zeros_like(tensor[{key}])")
        body.append("found = {name: result.detach() for name, result in found.items()}")
    is_single = len(form.outputs) - len(updated) == 1
    body.append("return next(iter(found.values()))" if is_single else "return found")
    header = f"def call({', '.join([*form.inputs, *updated, *form.params])}):"
    imports = "import torch\n" if form.library == "torch" else ""
    return imports + _FLATTEN + "\n\n" + "\n    ".join([header, *body]) + "\n"


def _is_plain(tensor: Any) -> bool:
    """Laid out as a new one would be."""
    if not hasattr(tensor, "storage_offset"):
        return bool(not hasattr(tensor, "flags") or tensor.flags.c_contiguous)
    new = tensor.new_empty(tensor.shape, device="meta")
    return not tensor.numel() or (tensor.storage_offset(), tensor.stride()) == (0, new.stride())


class _Tensors:
    """Small ones are spelt out, and the others are saved."""

    def __init__(self, library: Library, on_gpu: bool) -> None:
        self.library, self.is_torch = library, library.name == "torch"
        self.device = ', device="cuda"' if on_gpu and self.is_torch else ""
        self.saved: Arguments = {}

    def _spelt(self, name: str, tensor: Any) -> str:
        values, dtype = self.library.values(tensor), DTYPES[self.library.dtype(tensor)]
        if values.size > _MOST_INLINE or not values.size:
            self.saved[name] = values
            listed = f"saved[{name!r}]"
        else:
            short = (
                np.vectorize(lambda v: float(f"{v:.9g}"))(values)
                if dtype.endswith(("16", "32")) and values.dtype.kind == "f"
                else values
            )
            listed = repr(short.tolist())
        if self.is_torch:
            return f"torch.tensor({listed}, dtype=torch.{dtype}{self.device})"
        module = "jax.numpy" if self.library.name == "jax" else self.library.name
        return f"{module}.array({listed}, {dtype!r})"

    def _of_torch(self, name: str, tensor: Any) -> str:
        shape, stride, offset = tuple(tensor.shape), tensor.stride(), tensor.storage_offset()
        span = 1 + offset + sum((extent - 1) * step for extent, step in zip(shape, stride))
        if _is_plain(tensor):
            return self._spelt(name, tensor)
        view = f"as_strided({shape}, {stride}{f', {offset}' if offset else ''})"
        if span <= _LONGEST_SPAN:
            return f"{self._spelt(name, tensor.as_strided((span,), (1,), 0))}.{view}"
        distinct = tensor[tuple(slice(None) if step else slice(1) for step in stride)]
        view = f"as_strided({tuple(distinct.shape)}, {stride}, {offset})"
        room = f"torch.empty({span}, dtype={tensor.dtype}{self.device})"
        return f"{room}.{view}.copy_({self._spelt(name, distinct)}).expand({shape})"

    def source(self, name: str, tensor: Any) -> str:
        if self.is_torch:
            return self._of_torch(name, tensor)
        layout = "" if _is_plain(tensor) else f"  # a view, with strides of {tensor.strides} bytes"
        return self._spelt(name, tensor) + layout


def _standing(tensors: Arguments) -> tuple[int, bool]:
    """With no reference, a case comes after dense copies of its slices, which stand lower."""
    given = [tensor for tensor in tensors.values() if tensor is not None]
    return sum(math.prod(tensor.shape) for tensor in given), not all(map(_is_plain, given))


class Snippet:
    """Writes the file for the one case that a replay runs."""

    def __init__(self, template: Template, form: Form) -> None:
        self.template, self.form, self.path = template, form, os.environ[PATH_VARIABLE]
        self.standing: tuple[float, bool] = (math.inf if os.path.exists(self.path) else -1, False)

    def offer(self, tensors: Arguments, params: Arguments) -> None:
        if _standing(tensors) > self.standing:
            self.standing = _standing(tensors)
            Path(self.path).unlink(missing_ok=True)
            _write(self.path, self.template, self.form, tensors, params)


def _write(
    path: str, template: Template, form: Form, tensors: Arguments, params: Arguments
) -> None:
    given = {
        n: tensors[n]
        for n, about in form.operands().items()
        if n in form.inputs or about.get("updated")
    }
    if any(t is not None and np.prod(t.shape) > _LONGEST_SPAN for t in given.values()):
        return
    writer, lines = _Tensors(template.library, form.on_gpu), []
    for name, tensor in given.items():
        source = "None" if tensor is None else writer.source(name, tensor)
        wants_gradient = name in form.differentiated and tensor is not None
        lines.append(f"{name} = {source}{'.requires_grad_()' * wants_gradient}")
    lines += [f"{name} = {value!r}" for name, value in params.items()]
    lines += call_lines(template, form)
    if form.results and form.returns_flat:
        lines[-1] = lines[-1].replace("returned", ", ".join(form.results), 1)
    elif form.differentiated:
        lines += _FLATTEN.replace("xp.", "torch.").strip().splitlines()
        lines.append(f"{', '.join(form.results)}, = {_flat_results(template)}")
    lines += _backward_lines(
        template, form, {name for name, tensor in given.items() if tensor is None}
    )
    if writer.saved:
        np.savez(f"{path}.npz", **writer.saved)
        lines.insert(0, f"saved = __import__('numpy').load({path + '.npz'!r})")
    if any(word in line for line in lines for word in ("nan", "inf")):
        lines.insert(0, "from math import inf, nan")
    with open(path, "w") as file:
        file.write("\n".join(lines))
