"""Makes a reference of the steps by which a test got what it compared a call's results with."""

from __future__ import annotations

import itertools
from types import FunctionType
from typing import Any

from .._compare import dotted_name
from .._examples.template import module_of, parameters_of
from .._shipping.steps import Slot, Steps, leaves, rebuilt
from .._state import free_values
from .calls import KernelCall, holder_of
from .values import Step, Value, name_of

_MOST_STEPS = 100
_MOST_NAMED = 6
_OF_CONSTANTS = frozenset("arange linspace eye ones zeros full tensor".split())
_PLAIN = (type(None), bool, int, float, str)
_COMMONPLACE = (None, 0, 1, -1)  # equal by chance, and so are True and False


class NoReference(Exception):
    """Says why what the test compared the results with cannot serve as one."""


def _labels(step: Step) -> list[str | None]:
    """For each leaf of its arguments, the parameter's name, if it is all of one."""
    args, kwargs = step.arguments
    names = itertools.chain(parameters_of(step.function), itertools.repeat(None))
    named = [*zip(names, args), *kwargs.items()]
    return [None if isinstance(v, (list, tuple, dict)) else n for n, v in named for _ in leaves(v)]


def settings_of(function: Any) -> list[Any]:
    """The plain values that it reads from its closure, its module or its object."""
    holder, module = holder_of(function), module_of(function)
    holders = list(module.modules()) if module is not None else [holder] * (holder is not None)
    values = [value for one in holders for value in getattr(one, "__dict__", {}).values()]
    function = getattr(function, "__func__", function)
    values += free_values(function).values() if isinstance(function, FunctionType) else []
    flat = (item for v in values for item in (v if isinstance(v, tuple) else (v,)))
    return [item for item in flat if type(item) in _PLAIN]


class Pairing:
    """Raises NoReference."""

    def __init__(self, call: KernelCall) -> None:
        self.call, self.given = call, leaves(call.step.arguments)
        self.inputs = [
            (Slot("argument", p), v) for p, v in enumerate(self.given) if type(v) is Value
        ]
        self.inputs += [(Slot("weight", path), value) for path, value in call.step.weights.items()]
        self.program = Steps(module_of(call.example.function))
        self.numbers: dict[Step, int] = {}
        self.used: list[Slot] = []
        self.passed: set[int] = set()  # the places of the numbers that the reference is given
        self.places = sorted(place for kind, place in call.comparisons if kind == "result")
        for (kind, place), comparison in sorted(call.comparisons.items()):
            slot = self._slot_of_step(comparison.other.original)
            written = place if kind == "operand" else call.aliases.get(place)
            self.program.writes += [] if written is None else [(Slot("argument", written), slot)]
            self.program.results += [slot] if kind == "result" else []
        self._check_inputs()
        self._pass_numbers()

    def _same_input(self, value: Value, is_same: Any) -> Slot | None:
        """Of inputs with equal values, one that has not been met yet."""
        found = [s for s, given in self.inputs if any(is_same(value, v) for v in given.lineage())]
        return min(found, key=self.used.__contains__, default=None)

    def _reaches_input(self, value: Any, depth: int = 0) -> bool:
        if type(value) is not Value or depth > _MOST_NAMED:
            return False
        operands = leaves(value.step.arguments) if value.step else []
        return any(given.original is value.original for _, given in self.inputs) or any(
            self._reaches_input(operand, depth + 1) for operand in operands
        )

    def _slot(self, value: Any) -> Any:
        if type(value) is not Value:
            return value
        slot = self._same_input(value, lambda a, b: a.original is b.original and a.dtype == b.dtype)
        # What a tensor held before it was filled, as by `load_state_dict`, is of no account.
        is_filled = value.step is not None and name_of(value.step.function) == "copy_"
        if not slot and (is_filled or not self._reaches_input(value)):
            slot = self._same_input(value, lambda a, b: (a.mark, a.dtype) == (b.mark, b.dtype))
            if not slot and not (value.step and value.step.is_copy):
                slot = self._same_input(value, lambda a, b: a.mark == b.mark)
        self.used += [slot] if slot else []
        return slot or self._slot_of_step(value)

    def _may_hang_on_the_data(self, value: Any) -> bool:
        """Not a setting that the kernel gets too. A count may, as the longest sequence does."""
        if type(value) not in (int, float):
            return False
        is_shared = any(type(given) is type(value) and given == value for given in self.given)
        return not is_shared or (type(value) is int and value > 1)

    def _slot_of_step(self, value: Value) -> Slot:
        step = value.step
        if step is None:
            raise NoReference("it takes a tensor that the kernel does not")
        if step not in self.numbers:
            if step.function == self.call.step.function:
                raise NoReference("it follows from the kernel's own results")
            takes_tensors = any(type(leaf) is Value for leaf in leaves(step.arguments))
            if not takes_tensors and name_of(step.function) not in _OF_CONSTANTS:
                raise NoReference("it takes a tensor that the kernel does not")
            if step.follows_escape and any(map(self._may_hang_on_the_data, leaves(step.arguments))):
                raise NoReference("it may take numbers that the test read from the data")
            module = module_of(step.function)
            learnt = dict(module.named_parameters()) if module is not None else {}
            if learnt and module is not step.function:
                raise NoReference("it is a method of a module with weights")
            weights = {path: self._slot(step.weights[path]) for path in learnt}
            self.program.steps.append((step.function, rebuilt(step.arguments, self._slot), weights))
            self.numbers[step] = len(self.numbers)
            if len(self.numbers) > _MOST_STEPS:
                raise NoReference(f"it is written out in more than {_MOST_STEPS} steps")
        return Slot(value.kind, self.numbers[step], value.place)

    def _check_inputs(self) -> None:
        module = self.program.owner
        buffers = dict(module.named_buffers()) if module is not None else {}
        written = [argument.key for argument, _ in self.program.writes]
        for slot, _ in self.inputs:
            if slot not in self.used and slot.key not in written and slot.key[0] not in buffers:
                raise NoReference("it does not take all of the kernel's tensors")

    def _main_steps(self) -> list[Step]:
        return [step for step in self.numbers if not step.is_copy]

    def _pass_numbers(self) -> None:
        """Only to a single function: an expression may hold a number in more forms than one."""
        (step, *others), ours = self._main_steps(), _labels(self.call.step)
        function, arguments, weights = self.program.steps[self.numbers[step]]
        labelled = iter(enumerate(_labels(step)))

        def passed(value: Any) -> Any:
            place, label = next(labelled)
            if others or type(value) not in _PLAIN:
                return value
            equal = [p for p, v in enumerate(self.given) if type(v) is type(value) and v == value]
            named = [p for p in equal if label and ours[p] == label]
            is_telling = value not in _COMMONPLACE or (type(value) is int and not label)
            found = named or [p for p in equal if p == place and is_telling]
            found = found or (equal if type(value) is float and is_telling else [])
            if len(found) != 1:
                return value
            self.passed.add(found[0])
            return Slot("argument", found[0])

        self.program.steps[self.numbers[step]] = function, rebuilt(arguments, passed), weights

    def reference(self) -> Any:
        """The function itself, where it is called just as the kernel is."""
        (function, arguments, weights), *others = self.program.steps
        places = itertools.count()
        same = rebuilt(self.call.step.arguments, lambda _: Slot("argument", next(places)))
        is_whole = len(self.call.numbers) == len(self.program.results) == 1
        is_direct = not (others or weights or self.program.writes) and repr(arguments) == repr(same)
        return (
            function
            if is_direct and is_whole and next(iter(self.numbers)).gives_one
            else self.program
        )

    def constants(self) -> list[Any]:
        """The numbers of the reference that no case changes."""
        found = [leaf for _, arguments, _ in self.program.steps for leaf in leaves(arguments)]
        found += [n for s in found if isinstance(s, slice) for n in (s.start, s.stop, s.step)]
        found += [value for step in self.numbers for value in settings_of(step.function)]
        return [value for value in found if type(value) in _PLAIN]

    def name(self) -> str:
        steps = self._main_steps()
        if len(steps) == 1:
            function = steps[0].function
            is_method = "Tensor" in getattr(function, "__qualname__", "")
            if name_of(function) == "<lambda>":
                return f"a lambda of {function.__module__}"
            return f"Tensor.{name_of(function)}" if is_method else dotted_name(function)
        names = list(dict.fromkeys((name_of(s.function) or "a module").strip("_") for s in steps))
        more = ", …" * (len(names) > _MOST_NAMED)
        return f"the test's expression of {', '.join(names[:_MOST_NAMED])}{more}"
