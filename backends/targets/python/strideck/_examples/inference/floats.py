"""Which values each float operand may take."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..arrays import Array, is_float_array
from ..keeps import rule_of_floats
from ..reference import Results
from .probe import Probe, are_alike

_QUANTILES = 17
_LEAST_EVIDENCE = 32  # elements, for a limit of 1 on both sides
_SOFTMAXES = frozenset("logsumexp logaddexp _softmax _safe_softmax _log_softmax".split())
_MASKED_PLACES = (0.03, 0.17, 0.29, 0.41, 0.53, 0.67, 0.79, 0.91)


def _domain(values: Array) -> list[float | None] | None:
    low, high = float(values.min()), float(values.max())
    if low == high == 0:
        return None
    if low >= 0:
        return [0, 1 if high <= 1 and low < 1 else None]
    if high <= 0:
        return [-1 if low >= -1 and high > -1 else None, 0]
    is_within_one = values.size >= _LEAST_EVIDENCE and 0.9 < max(-low, high) <= 1
    return [-1, 1] if is_within_one else None


def _quantiles(values: Array) -> list[float] | None:
    """None where the engine's plain data is much the same."""
    if abs(values.mean()) < values.std() / 2 and 0.3 < values.std() < 3:
        return None
    found = np.quantile(values, np.linspace(0, 1, _QUANTILES))
    return [float(f"{value:.3g}") for value in found] if found[0] < found[-1] else None


def _is_accumulated_into(probe: Probe, name: str, before: Results) -> bool:
    """Then the kernel may well count on the zeros."""
    arguments = probe.at({})
    arguments[name][...] = 3
    after = probe.ask(arguments)
    return after is None or not np.all((after[name] == 3) | (after[name] == before[name]))


def _is_shifted_away(probe: Probe, names: list[str], before: Results, results: list[str]) -> bool:
    """As by a softmax that is written out; or else it shifts a result, as that of logsumexp."""
    arguments = probe.at({})
    shifted = probe.ask({**arguments, **{name: arguments[name] + 1 for name in names}})
    return shifted is not None and all(
        any(are_alike(before[result] + by, shifted[result]) for by in (0, 1)) for result in results
    )


def _takes_a_mask(probe: Probe, name: str, before: Results) -> bool:
    """Whether a softmax takes it, directly or added. As a factor, -inf would soon make NaN."""
    arguments = probe.at({})
    results = [result for result in probe.form.results if is_float_array(before[result])]
    for place in _MASKED_PLACES if arguments[name].size else ():
        masked = arguments[name].copy()
        masked.flat[int(masked.size * place)] = -np.inf
        found = probe.ask({**arguments, name: masked})
        if found is None or not all(np.isfinite(found[result]).all() for result in results):
            return False
    ops = probe.trace.names if probe.trace else set()
    alike = [
        n for n, shape in probe.shapes.items() if shape == probe.shapes[name] and probe.is_float(n)
    ]
    return bool(ops & _SOFTMAXES) or (
        bool(ops & {"exp", "exp2"})
        and any(_is_shifted_away(probe, names, before, results) for names in ([name], alike))
    )


def _is_elementwise(probe: Probe) -> bool:
    form = probe.form
    names = form.results or list(form.outputs)
    shape = form.outputs[names[0]]["shape"]
    apart = [None if extent == 1 else str(extent) for extent in shape]
    return (
        bool(shape)
        and all(form.slices.get(name) == apart for name in names)
        and all({*a["shape"]} <= {*shape, 1} and "holds" not in a for a in form.inputs.values())
    )


def _rule_of_a_corner(probe: Probe, name: str) -> Any:
    """Only the first rows of a large square matrix were seen."""
    seen, shape = probe.seen[name], probe.given_shapes[name]
    is_cut = seen.ndim > 1 and shape[-1] == shape[-2] > seen.shape[-2]
    return rule_of_floats(seen[..., : seen.shape[-2]]) if is_cut else None


def find_float_values(probe: Probe) -> None:
    """Before the shapes, so that every call that is tried keeps to the rules."""
    for name in filter(probe.is_float, probe.shapes):
        about, seen = probe.form.operands()[name], probe.seen[name]
        finite = seen[np.isfinite(seen)]
        if name in probe.form.outputs and finite.size < seen.size:  # it came from `empty`
            probe.values[name] = np.zeros(seen.shape)
        elif finite.size < seen.size and not finite.any():
            about["domain"] = [0, 0]
        elif finite.size:
            found = {
                "keeps": rule_of_floats(seen) or _rule_of_a_corner(probe, name),
                "domain": _domain(finite),
                "quantiles": _quantiles(finite),
            }
            about.update({key: value for key, value in found.items() if value})


def free_of_domain(probe: Probe, name: str, outside: Callable[[Array], Array]) -> None:
    """If the reference stays finite on values that `outside` makes of the example's."""
    about, arguments = probe.form.operands()[name], probe.at({})
    if "domain" not in about or "keeps" in about:
        return
    found = probe.ask({**arguments, name: np.asarray(outside(arguments[name]))})
    if found is not None and all(np.isfinite(values).all() for values in found.values()):
        del about["domain"]
        about.pop("quantiles", None)


def find_specials(probe: Probe) -> None:
    form, before = probe.form, probe.ask(probe.at({}))
    assert before is not None
    wants_nan = probe.subject.options.get("nan")
    has_picks = not all(is_float_array(before[name]) for name in form.results)
    can_spread = bool(form.slices) and not has_picks and not form.only_memory
    is_elementwise = _is_elementwise(probe) and not has_picks and not form.only_memory
    for name in filter(probe.is_float, probe.shapes):
        about, seen = form.operands()[name], probe.seen[name]
        if name in form.outputs and not seen.any() and _is_accumulated_into(probe, name, before):
            about["keeps"] = "zeros"
        is_gradient = name not in probe.template.leaves
        least, most = (0, 0) if is_gradient else about.get("domain", (None, None))
        is_mask = np.isneginf(seen).any() and name in form.inputs
        specials = {
            "nan": wants_nan or (can_spread and wants_nan is None and not is_gradient),
            "inf": is_elementwise and most is None,
            "-inf": is_mask
            or (least is None and (is_elementwise or _takes_a_mask(probe, name, before))),
            "zero": "domain" not in about or not seen.all(),
        }
        about["specials"] = [
            s for s, is_taken in specials.items() if is_taken and "keeps" not in about
        ]
