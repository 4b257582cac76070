"""The reference, as a function of NumPy arrays."""

from __future__ import annotations

import contextlib
import math
import warnings
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._frameworks import require
from .._target import Subject
from . import autotune
from .arrays import Array, is_float
from .calling import Function, Incoming
from .form import Form
from .layouts import laid_out
from .template import Arguments, Template
from .unfilled import mark_unfilled, numpy_allocations

if TYPE_CHECKING:
    from .wide import Wide

Results = dict[str, Array]


class Case(NamedTuple):
    """One call, and what the reference made of it."""

    arguments: Arguments
    dtypes: dict[str, str]
    want: Results
    trace: Wide | None
    errors: dict[object, Results]  # of its inexact runs so far
    memo: dict[object, Any]  # of its bounds


@contextlib.contextmanager
def _with_plain_attention(mode: Wide) -> Iterator[None]:
    """On the CPU, flash attention is the only other kind. `sdpa_kernel` takes far longer."""
    flags = require("torch").backends.cuda
    had_flash, had_math = flags.flash_sdp_enabled(), flags.math_sdp_enabled()
    flags.enable_flash_sdp(False)
    flags.enable_math_sdp(True)
    try:
        with mode:
            yield
    finally:
        flags.enable_flash_sdp(had_flash)
        flags.enable_math_sdp(had_math)


class Reference:
    def __init__(self, subject: Subject, template: Template, form: Form) -> None:
        self.is_the_kernel = not callable(subject.reference)
        function = subject.kernel if self.is_the_kernel else subject.reference
        self.function = Function(function, subject, template, form)
        self.form, self.library = form, template.library
        self.on_gpu = form.on_gpu and subject.reference != "cpu"
        self.dtypes: dict[str, str] = {}  # of what it last gave

    @property
    def is_traced(self) -> bool:
        return self.form.is_wide and self.library.name == "torch"

    def tracer(self) -> Wide | None:
        if not self.is_traced:
            return None
        from .wide import Wide

        return Wide(self.form.most_ops or math.inf, self.form.most_elements or math.inf)

    def _setting(self, mode: Wide | None) -> contextlib.AbstractContextManager[Any]:
        if self.library.name == "numpy":
            return numpy_allocations(mark_unfilled)
        return contextlib.nullcontext() if mode is None else _with_plain_attention(mode)

    def _sparing_the_heap(self) -> contextlib.AbstractContextManager[Any]:
        if not self.form.has_ffts:
            return contextlib.nullcontext()
        from .fft import AxisByAxis

        return AxisByAxis()

    def __call__(
        self,
        arguments: Arguments,
        dtypes: dict[str, str],
        mode: Wide | None,
        *,
        native: bool = False,
        incoming: Incoming | None = None,
        layouts: Mapping[str, tuple[list[int], int]] | None = None,
    ) -> Results:
        """The results, the gradients, and each operand as it was left.

        The incoming gradients are among the arguments, unless `incoming` makes them.
        """
        layouts = layouts or {}
        library, is_wide = self.library, self.form.is_wide and not native
        on_gpu = self.on_gpu and not self.form.is_wide
        with library.allowing_f64() if is_wide else contextlib.nullcontext():
            tensors = {
                name: library.make(
                    values, "f64" if is_wide and is_float(dtypes[name]) else dtypes[name], on_gpu
                )
                for name, values in arguments.items()
                if isinstance(values, np.ndarray)
            }

            for name in tensors.keys() & layouts.keys():
                tensors[name] = laid_out(tensors[name], *layouts[name])

            def gradient_of(name: str, result: Any) -> Any:
                if mode is not None:
                    mode.in_backward = True
                return incoming(name, result) if incoming else tensors.get(name)

            wants_gradients = incoming is not None or bool(self.form.results)
            if mode is not None:
                mode.take(list(tensors.values()))
            with (
                warnings.catch_warnings(),
                self._sparing_the_heap(),
                self._setting(mode),
                autotune.one_config(None),
            ):
                warnings.simplefilter("ignore")
                found = dict(
                    self.function(
                        {**arguments, **tensors}, gradient_of if wants_gradients else None
                    )
                )
            left = {name: t for name, t in {**tensors, **found}.items() if t is not None}
            self.dtypes = {name: library.dtype(tensor) for name, tensor in left.items()}
            return {name: library.values(tensor) for name, tensor in left.items()}
