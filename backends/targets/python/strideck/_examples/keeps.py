"""What holds between an operand's elements in the example, and is to hold in every case.

The engine draws the values, and these functions reshape them.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np

from .arrays import Array
from .calling import derive
from .form import Form
from .template import Arguments

_ROW_SUM_SLACK = 0.02  # for bf16
_SYMMETRY_SLACK = 1e-6
_LEAST_EVIDENCE = 8  # elements


def _probabilities(x: Array) -> Array:
    size = np.abs(x) + np.all(x == 0, axis=-1, keepdims=True)
    return np.asarray(size / size.sum(-1, keepdims=True))


def _log_probabilities(x: Array) -> Array:
    shifted = x - x.max(-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(-1, keepdims=True)))


def _unit_rows(x: Array) -> Array:
    return np.asarray(x / np.maximum(np.sqrt(np.square(x).sum(-1, keepdims=True)), 1e-30))


def _halves(x: Array) -> Array:
    return x[..., np.arange(x.shape[-1]) % max(x.shape[-1] // 2, 1)]


def _pairs(x: Array) -> Array:
    return x[..., np.arange(x.shape[-1]) // 2 * 2]


def _symmetric(x: Array) -> Array:
    is_square = x.shape[-1] == x.shape[-2]
    return np.triu(x) + np.triu(x, 1).swapaxes(-1, -2) if is_square else x


def _positive_definite(x: Array) -> Array:
    """One that is not gets a diagonal that outweighs its rows."""
    if x.shape[-1] != x.shape[-2]:
        return x
    x = _symmetric(x)
    with contextlib.suppress(np.linalg.LinAlgError):
        np.linalg.cholesky(x)
        return x
    weight = 2 * np.abs(x).sum(-1, keepdims=True)
    return np.where(np.eye(x.shape[-1], dtype=bool), weight + (weight == 0), x)


def _from_zero(x: Array) -> Array:
    return np.where(np.arange(x.shape[-1]) == 0, 0, x)


# Each with the least rank that it needs. Those that come first say more.
_OF_FLOATS: dict[str, tuple[Callable[[Array], Array], int]] = {
    "probabilities": (_probabilities, 1),
    "log_probabilities": (_log_probabilities, 1),
    "unit_rows": (_unit_rows, 1),
    "halves": (_halves, 1),
    "pairs": (_pairs, 1),
    "strictly_lower": (lambda x: np.tril(x, -1), 2),
    "lower": (np.tril, 2),
    "upper": (np.triu, 2),
    "positive_definite": (_positive_definite, 2),
    "symmetric": (_symmetric, 2),
}
_NAMED: dict[str, tuple[Callable[[Array], Array], int]] = {
    **_OF_FLOATS,
    "zeros": (np.zeros_like, 0),
    "from_zero": (_from_zero, 1),
}


def _rising_to(x: Array, end: int) -> Array:
    """Shares `end` in proportion to the sizes of x."""
    shares = np.cumsum(np.abs(x) + np.all(x == 0), dtype=np.float64)
    return np.asarray(np.rint(shares / shares[-1] * end), np.int64)


def _among(x: Array, choices: list[float]) -> Array:
    hashed = x.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> 56
    return np.asarray(np.take(choices, (hashed % len(choices)).astype(int)))


_RELATIONS: dict[str, Callable[[Array, Any, Arguments], Array]] = {
    "sum": lambda x, end, all_: np.diff(_rising_to(x, derive(end, all_)), prepend=0),
    "rises_to": lambda x, end, all_: _rising_to(x, derive(end, all_)),
    "at_least": lambda x, offsets, all_: np.maximum(x, np.diff(all_[offsets])),
    "starts_of": lambda x, lengths, all_: np.cumsum(all_[lengths]) - all_[lengths],
    "equals": lambda x, other, all_: all_[other],
    "among": lambda x, choices, _: _among(x, choices),
    "values": lambda x, values, _: np.resize(values, x.shape),
}


def check_rule(rule: Any) -> None:
    name = next(iter(rule), None) if isinstance(rule, dict) else rule
    if rule is not None and name not in (_RELATIONS if isinstance(rule, dict) else list(_NAMED)):
        raise ValueError(f"keeps is {rule!r}: expected one of {', '.join([*_NAMED, *_RELATIONS])}")


def keep(rule: Any, values: Array, arguments: Arguments) -> Array:
    """`rule` is a name, or a relation such as {"sum": "x.shape[0]"}."""
    if values.size == 0:
        return values
    if isinstance(rule, str):
        return _NAMED[rule][0](values)
    ((relation, subject),) = rule.items()
    return _RELATIONS[relation](values, subject, arguments)


def keep_all(form: Form, arguments: Arguments) -> None:
    """In place. A relation reads another operand, which has had its own rule by then."""
    rules = {n: about["keeps"] for n, about in form.operands().items() if about.get("keeps")}
    for name in sorted(rules, key=lambda name: _reads_another(rules[name])):
        if arguments.get(name) is not None:
            arguments[name][...] = keep(rules[name], arguments[name], arguments)


def _reads_another(rule: Any) -> bool:
    return isinstance(rule, dict) and bool(rule.keys() & {"at_least", "equals", "starts_of"})


def rule_of_floats(values: Array) -> Any:
    """None if the example shows nothing of the kind."""
    distinct = np.unique(values)
    if values.size < _LEAST_EVIDENCE or len(distinct) == 1 or not np.isfinite(distinct).all():
        return None
    if len(distinct) <= 3:
        return {"among": distinct.tolist()}
    for name, (reshape, rank) in _OF_FLOATS.items():
        if values.ndim >= rank and min(values.shape[-rank:]) > 1:
            is_square = rank == 1 or values.shape[-1] == values.shape[-2]
            slack = _ROW_SUM_SLACK * (name in list(_OF_FLOATS)[:3])
            atol = slack * (name == "log_probabilities")
            if name == "positive_definite":  # a product of a matrix and its transpose is rounded
                atol = _SYMMETRY_SLACK * float(np.abs(values).max())
            if is_square and np.allclose(reshape(values), values, rtol=slack, atol=atol):
                return name
    return None
