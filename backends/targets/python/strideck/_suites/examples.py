"""Turns the calls of a test that has passed into examples, and saves them for the sweep."""

from __future__ import annotations

import contextlib
import copy
import hashlib
import json
import math
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .._examples.arrays import library_of
from .._examples.choosing import traits_of
from .._examples.constants import extents_behind
from .._examples.template import Leaf, Template, module_of
from .._shipping.pack import pack
from .._shipping.patches import Reach
from .._shipping.steps import leaves, rebuilt, result_leaves
from .._target import BadExample, Known, Subject
from .._trace import summary
from .calls import KernelCall, copy_of, frozen, holder_of
from .pairing import NoReference, Pairing, settings_of
from .scope import Scope
from .values import Value, agree, is_tensor, sample_of

ABOUT = "about.json"


@contextlib.contextmanager
def _unnoticed() -> Iterator[None]:
    """Later tests get the random numbers that they would have had."""
    torch = sys.modules.get("torch")
    with contextlib.ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())
        warnings.simplefilter("ignore")
        if torch:
            gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
            stack.enter_context(torch.random.fork_rng(gpus))
            stack.enter_context(torch.no_grad())
        yield


def _gives_what_was_compared(pairing: Pairing, on_cpu: bool) -> bool:
    call, program = pairing.call, copy.copy(pairing.program)
    program.steps = [(frozen(function), *rest) for function, *rest in program.steps]
    args, kwargs = rebuilt(
        call.example[1:], lambda v: copy_of(v.cpu() if on_cpu and hasattr(v, "is_cuda") else v)
    )
    results = dict(zip(pairing.places, leaves(program(*args, **kwargs))))
    found = {"result": results, "operand": dict(enumerate(leaves((args, kwargs))))}
    return all(
        agree(sample_of(found[kind][place]), comparison.wanted)
        for (kind, place), comparison in call.comparisons.items()
    )


def _check_replay(pairing: Pairing) -> None:
    """The test may have done things that were not seen."""
    for on_cpu in (False, True):
        with contextlib.suppress(Exception):
            if _gives_what_was_compared(pairing, on_cpu):
                return
    raise NoReference("it gives other results when it is run again")


def _keeps_state(call: KernelCall) -> bool:
    if holder_of(call.example.function) is None or call.is_random:
        return False
    function, runs = frozen(call.example.function), []
    for _ in range(2):
        args, kwargs = rebuilt(call.example[1:], copy_of)
        results = result_leaves(function(*args, **kwargs))
        runs.append([sample_of(result) for result in results if is_tensor(result)])
    state = [repr(getattr(holder_of(f), "__dict__", "")) for f in (function, call.example.function)]
    return state[0] != state[1] and not all(
        a.tobytes() == b.tobytes() or agree(a, b) for a, b in zip(*runs)
    )


def _drop_unchecked_gradients(call: KernelCall, pairing: Pairing | None) -> None:
    """A function need not be differentiable, nor its reference have the same gradient."""
    has_gradients = any(value.had_gradient for value in call.results.values())
    if pairing:
        compared = [comparison.other for comparison in call.comparisons.values()]
        has_gradients &= any(v.had_gradient for value in compared for v in value.lineage())
    module = module_of(call.example.function)
    is_own_copy = module is not None and module is not module_of(call.step.function)
    for tensor in [*leaves(call.example[1:]), *(module.parameters() if is_own_copy else ())]:
        if getattr(tensor, "requires_grad", False) and not has_gradients:
            tensor.requires_grad_(False)


def _subject(call: KernelCall, pairing: Pairing | None) -> Subject:
    kernel, args, kwargs = call.example
    known = Known(keywords=kwargs, is_random=call.is_random, may_lack_gradients=True)
    subject = Subject(kernel, pairing.reference() if pairing else None, [args], {}, known)
    template = Template(subject, 0)
    shapes = [tuple(tensor.shape) for tensor in template.tensors().values()]
    held = settings_of(kernel) if holder_of(kernel) is not None else []
    kin: list[Any] = [held, shapes[len(shapes) - len(template.weights) :]]
    if pairing:
        names = leaves((template.positional, {k: template.keywords[k] for k in kwargs}))
        kept = {
            leaf.name: template.leaves[leaf.name]
            for place, leaf in enumerate(names)
            if isinstance(leaf, Leaf) and place not in pairing.passed
        }
        kept = {name: value for name, value in kept.items() if not library_of(value)}
        followed = {n for shape in shapes for n in (*shape, math.prod(shape))}
        constants = pairing.constants()
        unfollowed = [v for v in kept.values() if type(v) is not int or v not in followed]
        known["fixed"] = list(kept)
        # The two sides can part only over a number that one holds and the other works out.
        known["fixed_extents"] = extents_behind([*{*constants} ^ {*held}, *unfollowed], shapes)
        if len(pairing.places) < len(call.numbers):
            known["results"] = [call.numbers[place] for place in pairing.places]
        kin += [pairing.name(), constants, unfollowed, known.get("results")]
    known["kin"] = hashlib.sha256(repr([*kin, call.is_random]).encode()).hexdigest()
    return subject


def _settings(kernel: Any) -> str:
    """What it reads from modules, which a test may have patched."""
    found = [
        (s.module, s.steps, getattr(s.value, "__qualname__", s.value))
        for s in Reach(kernel).settings
    ]
    return hashlib.sha256(repr(sorted(found, key=repr)).encode()).hexdigest()


class Examples:
    """Each process keeps the best of each kind that it has met. So the best of all are kept."""

    def __init__(self, scope: Scope, folder: Path) -> None:
        self.scope, self.folder = scope, folder
        self._best: dict[str, Any] = {}

    def _save(self, about: dict[str, Any], subject: Subject | None = None) -> None:
        key = json.dumps([about.get(k) for k in ("name", "left_out", "kinds", "settings")])
        worth = [about.get("merit"), about["test"] if subject else ""]
        if key in self._best and worth <= self._best[key]:
            return
        folder = Path(tempfile.mkdtemp(prefix="", dir=self.folder))
        if subject:
            pack(subject, about["name"], folder / "compared.py")
        (folder / ABOUT).write_text(json.dumps(about))
        self._best[key] = worth

    def _add(self, call: KernelCall, about: dict[str, Any]) -> None:
        if call.left_out and not (call.comparisons and hasattr(call, "example")):
            raise BadExample(call.left_out)
        pairing = None
        try:
            if call.comparisons:
                pairing = Pairing(call)
                _check_replay(pairing)
        except NoReference as error:
            pairing, about["unpaired"] = None, str(error)
        if _keeps_state(call):
            raise BadExample("its results change from one call to the next, as it keeps state")
        _drop_unchecked_gradients(call, pairing)
        subject = _subject(call, pairing)
        kinds, merit = traits_of(*call.example[1:])
        numbers = [v for v in leaves(call.step.arguments) if type(v) in (int, float)]
        extents = {n for t in leaves(call.example[1:]) if is_tensor(t) for n in t.shape}
        kinds += [f"number {place}: {n}" for place, n in enumerate(numbers) if n not in extents]
        kinds += [subject.known["kin"]] if pairing or holder_of(subject.kernel) is not None else []
        merit[1] += 2 * bool(pairing)
        about.update(kinds=kinds, merit=merit, reference=pairing and pairing.name())
        about.update(settings=_settings(call.step.function))
        self._save(about, subject)

    def add(self, calls: list[KernelCall], test: str) -> None:
        for call in calls:
            if not any(type(leaf) is Value for leaf in leaves(call.step.arguments)):
                continue
            aliases = self.scope.aliases_of(call.step.function)
            about = {"name": call.name, "aliases": aliases, "test": test}
            try:
                with _unnoticed():
                    self._add(call, dict(about))
            except Exception as error:
                is_worded = isinstance(error, (BadExample, ValueError))
                self._save({**about, "left_out": str(error) if is_worded else summary(error)})
