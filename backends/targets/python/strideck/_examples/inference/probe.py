"""Calls like the example, at other sizes, and what the reference and the kernel make of them."""

from __future__ import annotations

import contextlib
import math
import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ... import _trials
from ..._invoke import is_out_of_memory
from ..._target import Subject
from .. import autotune, refusals
from ..arrays import Array, is_float, largest_finite
from ..calling import Function
from ..form import Form, Point, evaluate
from ..keeps import keep_all
from ..reference import Reference, Results
from ..template import Arguments, Template
from ..unfilled import TooCostly, is_unfilled

if TYPE_CHECKING:
    from ..wide import Wide

Shapes = dict[str, tuple[int, ...]]
LayOut = Callable[[str, Any], Any]

_MOST_SEEN = 1 << 20  # elements of one float tensor


class Slot(NamedTuple):
    """An axis of an operand, or a number that is passed."""

    name: str
    axis: int | None = None


class Answer(NamedTuple):
    """The kernel's. A fault is no refusal: it is for the sweep to find."""

    dtypes: dict[str, str]  # of its results; empty unless it ran
    error: BaseException | None = None
    is_fault: bool = False  # of the device, or the end of the process
    differentiable: Sequence[str] = ()

    @property
    def ran(self) -> bool:
        return self.error is None

    @property
    def results(self) -> list[str]:
        return [name for name in self.dtypes if not name.startswith("grad_")]

    @property
    def refused(self) -> bool:
        return bool(self.error and not self.is_fault and refusals.is_refusal(self.error))


def tiled(values: Array, shape: tuple[int, ...]) -> Array:
    if values.size == 0:
        return np.zeros(shape, values.dtype)
    places = [np.arange(new) % old for new, old in zip(shape, values.shape)]
    return np.array(values[np.ix_(*places)])


def are_alike(first: Array, second: Array, slack: float = 1e-9) -> bool:
    if first.shape != second.shape:
        return False
    scale = largest_finite(first)
    return np.allclose(first, second, rtol=slack, atol=slack * scale, equal_nan=True)


def _leading_part(tensor: Any) -> Any:
    shape = list(tensor.shape)
    for axis in range(len(shape) - 1):
        rest = math.prod(shape[:axis]) * math.prod(shape[axis + 1 :])
        shape[axis] = min(shape[axis], max(_MOST_SEEN // max(rest, 1), 1))
    return tensor[tuple(map(slice, shape))] if shape != list(tensor.shape) else tensor


def _without_locals(error: BaseException) -> BaseException:
    """They may hold a context open, as `checkpoint` does its hooks on saved tensors."""
    traceback.clear_frames(error.__traceback__)
    return error


class Probe:
    def __init__(self, subject: Subject, template: Template, form: Form, leaves: Arguments) -> None:
        self.subject, self.template, self.form = subject, template, form
        self.library = library = template.library
        tensors = {name: leaves[name] for name in template.tensors()}
        self.numbers = {name: value for name, value in leaves.items() if name not in tensors}
        self.dtypes = {name: library.dtype(tensor) for name, tensor in tensors.items()}
        self.shapes: Shapes = {name: tuple(tensor.shape) for name, tensor in tensors.items()}
        self.given_shapes = dict(self.shapes)  # before the example is made smaller
        # What the example shows; of a large float tensor, only the first rows.
        self.seen = {
            name: library.values(_leading_part(tensor) if self.is_float(name) else tensor)
            for name, tensor in tensors.items()
        }
        self.values = dict(self.seen)  # what calls are made of
        self.ends: dict[str, Slot] = {}  # the axis that each list of offsets divides
        self.reference = Reference(subject, template, form)
        self.kernel = Function(subject.kernel, subject, template, form)
        self.configs: list[str] = []
        self.error: BaseException | None = None  # of the reference, when it last refused
        self.trace: Wide | None = None
        self.leaves_gaps = False
        self.reference_is_a_kernel = False
        self._is_watching = callable(subject.reference) and library.name == "torch"

    def is_float(self, name: str) -> bool:
        return is_float(self.dtypes[name])

    def is_fixed(self, extent: int, axis: int | None) -> bool:
        known = self.subject.known
        is_setting = axis != 0 and extent in known.get("settings", ())
        return is_setting or extent in known.get("fixed_extents", ())

    @property
    def has_oracle(self) -> bool:
        """Else a kernel stands for the reference, and must get no doubtful call."""
        return self.subject.reference is not None and not self.reference_is_a_kernel

    def resized(self, shapes: Shapes, **changes: Any) -> Arguments:
        """The example's values, repeated or cut. They stay valid as long as sizes only grow."""
        arguments = {name: tiled(self.values[name], shape) for name, shape in shapes.items()}
        for name, (divided, axis) in self.ends.items():
            end, (count,) = shapes[divided][axis or 0], shapes[name]
            if (count, end) != (len(self.values[name]), self.values[name][-1]):
                arguments[name] = np.rint(np.linspace(0, end, count)).astype(np.int64)
        keep_all(self.form, arguments)
        return {**self.numbers, **arguments, **changes}

    def is_within(self, sizes: Point, most: int) -> bool:
        """Whether no operand has more elements than `most`, unless it has them in the example."""
        point = {**self.form.example_sizes, **sizes}
        return all(
            math.prod(self.form.shape(name, point)) <= max(most, math.prod(shape))
            for name, shape in self.shapes.items()
        )

    def example(self) -> Arguments:
        return self.resized(self.shapes)

    def at(self, sizes: Point, is_full: bool = False) -> Arguments:
        """At the example's sizes but for these, with integers brought into their ranges."""
        form, point = self.form, {**self.form.example_sizes, **sizes}
        arguments = self.resized({name: form.shape(name, point) for name in self.shapes})
        for name in self.shapes.keys() - self.ends.keys():
            about, values = form.operands()[name], arguments[name]
            if "range" not in about or about.get("keeps"):
                continue
            least, limit = (
                about["range"] if isinstance(about["range"], list) else (0, about["range"])
            )
            limit = max(evaluate(limit, point), 1)
            if about.get("holds") == "lengths":
                values[...] = limit - 1 if is_full else np.clip(values, least, limit - 1)
            elif about.get("unique") and sizes:
                values[...] = np.arange(values.size).reshape(values.shape) % limit
            else:
                np.remainder(values, limit, out=values, where=values >= limit)
        keep_all(form, arguments)
        return arguments

    @contextlib.contextmanager
    def _watching_addresses(self) -> Iterator[None]:
        """Until the reference has once answered."""
        from .addresses import AddressWatch

        watch = AddressWatch(self.form.is_wide)
        try:
            with watch:
                yield
        finally:
            self.reference_is_a_kernel |= watch.was_asked
        self._is_watching = False

    def ask(
        self, arguments: Arguments, dtypes: Mapping[str, str] | None = None, **how: Any
    ) -> Results | None:
        """None if the reference refuses. `self.trace` then tells what it did."""
        self.trace = None if how.get("native") else self.reference.tracer()
        is_kernel = self.reference.is_the_kernel or self.reference_is_a_kernel
        try:
            with (
                _trials.trial() if is_kernel else contextlib.nullcontext(),
                self._watching_addresses() if self._is_watching else contextlib.nullcontext(),
                np.errstate(all="ignore"),
            ):
                return self.reference(
                    arguments, {**self.dtypes, **(dtypes or {})}, self.trace, **how
                )
        except (Exception, TooCostly) as error:
            self.error = _without_locals(error)
            return None

    def accepted(self, arguments: Arguments) -> Results | None:
        """As `ask`, but a result that is left partly unwritten is a refusal too."""
        found = self.ask(arguments)
        has_gaps = found and any(is_unfilled(values).any() for values in found.values())
        return None if has_gaps and not self.leaves_gaps else found

    def effects(self, found: Results) -> Results:
        return {n: v for n, v in found.items() if n not in self.shapes or n in self.form.outputs}

    def agree(self, first: Results | None, second: Results | None) -> bool:
        if first is None or second is None or first.keys() != second.keys():
            return False
        return all(are_alike(values, second[name]) for name, values in self.effects(first).items())

    def ignores(self, number: str) -> bool:
        """Whether the reference does; then nothing tells what the kernel takes it for."""
        example = self.example()
        others = (self.numbers[number] * 2, self.numbers[number] // 2)
        found = self.ask(example) if self.has_oracle else None
        return found is None or all(
            self.agree(found, self.ask({**example, number: n})) for n in others
        )

    def _run_kernel(self, arguments: Arguments, dtypes: dict[str, str], lay_out: LayOut) -> Answer:
        library, given = self.library, dict(arguments)
        for name, values in arguments.items():
            if isinstance(values, np.ndarray):
                given[name] = lay_out(name, library.make(values, dtypes[name], self.form.on_gpu))

        def incoming(name: str, result: Any) -> Any:
            return lay_out(name, result.new_ones(result.shape))

        try:
            with autotune.one_config(None) as labels, warnings.catch_warnings():
                warnings.simplefilter("ignore")
                results = {n: r for n, r in self.kernel(given, incoming) if r is not None}
        finally:  # a launch before a refusal may fault too, and must not be laid to the next call
            library.wait(self.form.on_gpu)
        self.configs = max(self.configs, labels, key=len)
        return Answer(
            {name: library.dtype(result) for name, result in results.items()},
            differentiable=[n for n, r in results.items() if getattr(r, "requires_grad", False)],
        )

    def try_kernel(
        self,
        arguments: Arguments,
        dtypes: Mapping[str, str] | None = None,
        lay_out: LayOut = lambda _, tensor: tensor,
    ) -> Answer:
        try:
            with _trials.trial():
                try:
                    return self._run_kernel(arguments, {**self.dtypes, **(dtypes or {})}, lay_out)
                except Exception as error:
                    is_fault = refusals.is_device_fault(error) and not is_out_of_memory(error)
                    if is_fault and self.form.on_gpu:
                        _trials.start_again()
                    return Answer({}, _without_locals(error), is_fault)
        except _trials.Fatal as error:
            return Answer({}, error, is_fault=True)

    def both_accept(self, arguments: Arguments) -> bool:
        return self.accepted(arguments) is not None and not self.try_kernel(arguments).refused
