"""What the kernel supports: learnt from its refusals, so that they do not starve the sweep."""

from __future__ import annotations

import functools
import math
from typing import Any

from ..form import Point
from .probe import Answer, Probe

_FLOATS = ("f32", "bf16", "f16")
_USUAL_WIDTHS = (*(1 << power for power in range(11)), 48, 80, 96, 192)
_MOST_ELEMENTS = 1 << 22
_OTHER_INDEX = {"i64": "i32", "i32": "i64"}


def _takes(answer: Answer) -> bool:
    """Any error is a fair answer to a dtype that was only guessed."""
    return answer.ran or answer.is_fault


def find_dtypes(probe: Probe, result_dtypes: dict[str, str]) -> None:
    """Operands of the main float dtype follow the case's, and so do results that change with it."""
    form, example = probe.form, probe.at({})
    floats = [name for name in probe.shapes if probe.dtypes[name] in ("f64", *_FLOATS)]
    main = probe.dtypes[(floats or list(probe.shapes))[0]]
    following = [name for name in floats if probe.dtypes[name] == main]
    fixed = {name for name, dtype in result_dtypes.items() if dtype != main or not floats}
    form.dtypes = [main]
    usual = _FLOATS if form.library in ("torch", "jax") else ("f32", "f16")
    is_given = probe.subject.options.get("dtypes") == [main]
    for dtype in (other for other in usual if other != main and floats and not is_given):
        answer = probe.try_kernel(example, dict.fromkeys(following, dtype))
        if not form.is_wide and probe.ask(example, dict.fromkeys(following, dtype)) is None:
            continue
        if _takes(answer):
            form.dtypes.append(dtype)
            fixed.update(n for n, got in answer.dtypes.items() if got == result_dtypes.get(n))
    for name, dtype in {**probe.dtypes, **result_dtypes}.items():
        if name in fixed or (name in probe.shapes and name not in following):
            form.operands()[name]["dtype"] = dtype

    counting = [n for n in probe.shapes if form.operands()[n].get("holds", "bits") != "bits"]
    counting = [n for n in counting if n not in probe.subject.known.get("fixed", ())]
    for name in (name for name in counting if probe.dtypes[name] in _OTHER_INDEX):
        other = {name: _OTHER_INDEX[probe.dtypes[name]]}
        if probe.ask(example, other) is not None and _takes(probe.try_kernel(example, other)):
            form.operand_dtypes[name] = [probe.dtypes[name], other[name]]


def _spaced(probe: Probe, names: list[str], step: int, name: str, tensor: Any) -> Any:
    """With gaps between the elements of a row, or only between rows."""
    if name not in names or not tensor.ndim:
        return tensor
    *rows, width = tensor.shape
    room = probe.library.zeros_like(tensor, (*rows, 2 * width))
    view = room[..., ::2] if step == 2 else room[..., :width]
    view[...] = tensor
    return view


def find_layouts(probe: Probe) -> None:
    form, example = probe.form, probe.at({})
    names = [name for name, shape in probe.shapes.items() if math.prod(shape) > 1]
    if not probe.library.has_strides:
        form.requires += [f"{name}.contiguous" for name in probe.shapes]
        return

    def refuses(spaced: list[str], step: int) -> bool:
        return probe.try_kernel(
            example, None, functools.partial(_spaced, probe, spaced, step)
        ).refused

    for name in names if refuses(names, 2) else ():
        if refuses([name], 2):
            wants_all = len(probe.shapes[name]) > 1 and refuses([name], 1)
            form.requires.append(f"{name}.contiguous" if wants_all else f"{name}.stride[-1] == 1")


class _Sizes:
    def __init__(self, probe: Probe) -> None:
        self.probe, self.form = probe, probe.form

    def takes(self, sizes: Point) -> bool:
        probe = self.probe
        return probe.is_within(sizes, _MOST_ELEMENTS) and probe.both_accept(probe.at(sizes))

    def learn_steps(self, size: str, value: int) -> bool:
        """Returns whether it has any."""
        if self.takes({size: value + 1}) or (value > 2 and self.takes({size: value - 1})):
            return False
        for step in (step for step in range(2, value + 1) if value % step == 0):
            if self.takes({size: value + step}) and self.takes({size: 3 * step}):
                self.form.requires.append(f"{size} % {step} == 0")
                return True
        others = [n for n in _USUAL_WIDTHS if n != value and self.takes({size: n})]
        self.form.sizes[size] = sorted([value, *others])
        return True

    def learn_least(self, size: str, value: int) -> None:
        """Broadcasting makes 1 valid by chance, so 2 is tried too."""
        if value <= 2 or (self.takes({size: 2}) and self.takes({size: 1})):
            return
        for other, extent in () if self.takes({size: 2}) else self.form.example_sizes.items():
            if other != size and 2 < extent <= value and self.takes({size: 2, other: 2}):
                self.form.requires.append(f"{size} >= {other}")
                return
        numbers = [n for n in self.probe.numbers.values() if type(n) is int]
        smaller = sorted({n for n in (2, 3, *_USUAL_WIDTHS, *numbers) if 1 < n < value})
        least = next((n for n in smaller if self.takes({size: n})), value)
        self.form.requires.append(f"{size} >= {least}")


def find_sizes(probe: Probe) -> None:
    """Each kernel may have to be compiled, so all sizes are first changed at once."""
    learner, sizes = _Sizes(probe), dict(probe.form.example_sizes)
    if not learner.takes({size: value + 1 for size, value in sizes.items()}):
        sizes = {
            size: value for size, value in sizes.items() if not learner.learn_steps(size, value)
        }
    takes_ones = learner.takes(dict.fromkeys(sizes, 1))
    for size, value in sizes.items():
        if not takes_ones or probe.accepted(probe.at({size: 2})) is None:
            learner.learn_least(size, value)
