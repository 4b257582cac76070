"""One call of the kernel or the reference: forward, then backward."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from .._frameworks import require
from .._shipping.steps import fields_of
from .._target import Subject
from .arrays import library_of
from .form import Form
from .template import Arguments, Template, module_of

# The incoming gradient of a result, or None to leave that result out.
Incoming = Callable[[str, Any], Any]
Within = Callable[[Arguments, Callable[[], Any]], Any]

_DERIVED = {
    r"(\w+)\.shape\[(\d+)\](?: - (\d+))?": "{0}.shape[{1}] - {2}",
    r"(\w+)\.numel": "__import__('math').prod({0}.shape)",
    r"(\w+)\.max": "max({0}.tolist(), default=0)",
    r"(\w+)\.longest": "max(({0}[1:] - {0}[:-1]).tolist(), default=0)",
}


class WrongResult(Exception):
    """A function's results are not of the kind that was described."""


def check_shape(name: str, result: Any, out: Any) -> None:
    """Axes of length 1 aside."""
    if [n for n in result.shape if n != 1] != [n for n in out.shape if n != 1]:
        raise WrongResult(f"{name} has shape {list(result.shape)}, not {list(out.shape)}")


@functools.cache
def derivation(rule: str) -> str:
    """Python for a derived argument."""
    for pattern, code in _DERIVED.items():
        match = re.fullmatch(pattern, rule)
        if match:
            return code.format(*match.groups("0")).removesuffix(" - 0")
    raise ValueError(f"derived: {rule!r} is none of x.shape[1], x.numel, x.max and x.longest")


def derive(rule: str, arguments: Arguments) -> int:
    return int(eval(derivation(rule), {}, arguments))


def flatten(returned: Any) -> list[Any]:
    if library_of(returned):
        return [returned]
    if isinstance(returned, Mapping):
        returned = [returned[key] for key in sorted(returned)]
    returned = fields_of(returned)
    if isinstance(returned, (list, tuple)):
        return [leaf for item in returned for leaf in flatten(item)]
    return [returned] if isinstance(returned, (int, float)) else []


def _with_weights(subject: Subject, paths: dict[str, str]) -> Within:
    """A reference that is a plain function may reach into the kernel's module, and a backward pass
    may run the module again. So they too run while the parameters are replaced."""
    torch = require("torch")
    holder = torch.nn.Module()
    holder.forward = lambda work: work()
    for side in {path.partition(".")[0] for path in paths}:
        holder.add_module(side, module_of(getattr(subject, side)))

    def within(arguments: Arguments, work: Callable[[], Any]) -> Any:
        weights = {path: arguments[name] for path, name in paths.items() if name in arguments}
        return torch.func.functional_call(holder, weights, (work,), tie_weights=False)

    return within


def _gradients(live: list[tuple[Any, Any]], leaves: list[Any]) -> list[Any]:
    """A backward pass that works in pieces may add them to `.grad` itself, and return none."""
    gradients = require("torch").autograd.grad(
        [result for result, _ in live],
        leaves,
        [given.reshape(r.shape) if given.shape != r.shape else given for r, given in live],
        allow_unused=True,
    )
    return [leaf.grad if found is None else found for leaf, found in zip(leaves, gradients)]


class Function:
    def __init__(self, function: Any, subject: Subject, template: Template, form: Form) -> None:
        self.function, self.template, self.form = function, template, form
        self.returned_flat = True
        self.compared = template.compared if function is subject.kernel else None
        self._within: Within = (
            _with_weights(subject, template.weights) if template.weights else lambda _, work: work()
        )

    def __call__(
        self, arguments: Arguments, incoming: Incoming | None
    ) -> Iterator[tuple[str, Any]]:
        """Yields each result before the backward pass can change it. A gradient may be None."""
        form, template = self.form, self.template
        leaves = {n: arguments[n] for n in form.differentiated if arguments[n] is not None}
        for leaf in leaves.values():
            leaf.requires_grad_(incoming is not None)
        derived = {name: derive(rule, arguments) for name, rule in form.derived.items()}
        args, kwargs = template.build(arguments | derived if derived else arguments)
        tree = self._within(arguments, lambda: self.function(*args, **kwargs))
        returned = flatten(tree)
        if self.compared is not None:
            returned = [returned[place] for place in self.compared if place < len(returned)]
        if form.results and len(returned) != len(form.results):
            raise WrongResult(f"it returned other results than {', '.join(form.results)}")
        parts = tree if isinstance(tree, (tuple, list)) and len(tree) > 1 else [tree]
        self.returned_flat = list(map(id, parts)) == list(map(id, returned))
        results = {
            name: result if library_of(result) else self._tensor_of(result)
            for name, result in zip(template.result_names(len(returned)), returned)
        }
        yield from results.items()
        if not form.differentiated or not incoming:
            return
        live = [
            (r, incoming(template.gradient(n), r)) for n, r in results.items() if r.requires_grad
        ]
        live = [(result, given) for result, given in live if given is not None]
        found = {}
        if live:
            gradients = self._within(arguments, lambda: _gradients(live, list(leaves.values())))
            found = dict(zip(leaves, gradients))
        for name in form.differentiated:
            yield template.gradient(name), found.get(name)

    def _tensor_of(self, number: float) -> Any:
        dtype = "f64" if isinstance(number, float) else "i64"
        return self.template.library.make(np.array(number), dtype)
