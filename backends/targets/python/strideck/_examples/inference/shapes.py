"""Which axes move together.

Axes of equal extent start as one group. A group is split where both parts can grow alone, and the
sets of groups that grow together become the sizes.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator

from ..form import names_in, plus, product
from ..template import Arguments
from ..unfilled import TooCostly
from .probe import Probe, Slot

Group = frozenset[Slot]

_MOST_TRIES = 80  # subsets of one group
_MOST_HELPERS = 3
_MOST_ELEMENTS = 1 << 26  # of one operand that has grown
_UNLIKELY_BY_CHANCE = 8


def _joined(groups: Iterable[Group]) -> Group:
    return frozenset().union(*groups)


def _subsets(parts: list[Group], sizes: Iterable[int]) -> Iterator[Group]:
    chosen = (c for size in sizes for c in itertools.combinations(parts, size))
    return map(_joined, itertools.islice(chosen, _MOST_TRIES))


class _Shapes:
    def __init__(self, probe: Probe) -> None:
        self.probe = probe
        self.extent = {
            Slot(name, axis): extent - (name in probe.ends)
            for name, shape in probe.shapes.items()
            for axis, extent in enumerate(shape)
        }
        extents = set(self.extent.values())
        fixed = {*probe.form.derived, *probe.subject.options.get("params", ())}
        for name, value in probe.numbers.items():
            if type(value) is not int or value < 2 or value not in extents or name in fixed:
                continue
            if probe.template.defaults.get(name) != value or not probe.ignores(name):
                self.extent[Slot(name)] = value
        # The kernel may take these for extents, whatever the reference does with them.
        self.anchors = {
            slot
            for slot, extent in self.extent.items()
            if slot.axis is None and slot.name not in probe.template.defaults
            if extent >= _UNLIKELY_BY_CHANCE or probe.ignores(slot.name)
        }
        self.order = list(self.extent).index
        self.moves = functools.cache(self._moves)

    def _arguments(
        self, grown: Group, factor: int, more: int = 0, doubled: Group = frozenset()
    ) -> Arguments:
        shapes, numbers = {n: list(shape) for n, shape in self.probe.shapes.items()}, {}
        for slot in grown | doubled:
            extent = self.extent[slot] * (2 if slot in doubled else 1)
            extent = extent * factor + more if slot in grown else extent
            if slot.axis is None:
                numbers[slot.name] = extent
            else:
                shapes[slot.name][slot.axis] = extent + (slot.name in self.probe.ends)
        return self.probe.resized({name: tuple(shape) for name, shape in shapes.items()}, **numbers)

    def _moves(self, grown: Group, more: int = 0) -> bool:
        """By a factor that makes no new coincidence, or else by a few more."""
        taken = set(self.extent.values())
        fresh = (f for f in (3, 5, 7) if all(self.extent[s] * f not in taken for s in grown))
        factor = 1 if more else next(fresh, 3)
        axes = Counter(slot.name for slot in grown if slot.axis is not None)
        counts = (math.prod(self.probe.shapes[name]) * factor**n for name, n in axes.items())
        if max(counts, default=0) > _MOST_ELEMENTS:
            return False
        return self.probe.accepted(self._arguments(grown, factor, more)) is not None

    def _kernel_follows(self, grown: Group) -> bool:
        return not self.probe.try_kernel(self._arguments(grown, 2)).refused

    def _first_groups(self) -> list[Group]:
        """An axis of length 1 is a batch if it leads, and else is taken to be broadcast."""
        groups: dict[int, set[Slot]] = {}
        for slot, extent in self.extent.items():
            can_move = extent > 1 or (extent == 1 and slot.axis == 0)
            if can_move and not self.probe.is_fixed(extent, slot.axis):
                groups.setdefault(extent, set()).add(slot)
        return [frozenset(slots) for slots in groups.values()]

    def _parts(self, group: Group, are_coarse: bool) -> list[Group]:
        """What is never split: a reference's slices and zips would hide that it is wrong."""
        probe, parts = self.probe, dict[object, set[Slot]]()
        is_divided = not group.isdisjoint(probe.ends.values()) or any(
            f"{slot.name}.shape[{slot.axis}]" in str(about.get("keeps"))
            for slot in group
            for about in probe.form.operands().values()
        )
        for slot in sorted(group, key=self.order):
            key: object = slot
            if slot.axis is not None:
                shape = probe.shapes[slot.name]
                if is_divided and (
                    slot.name in probe.ends or shape.index(shape[slot.axis]) == slot.axis
                ):
                    key = "divided"
                elif slot.axis == 0 and not probe.is_float(slot.name):
                    key = "lists"
                elif are_coarse:
                    key = shape, slot.axis
            parts.setdefault(key, set()).add(slot)
        return [frozenset(part) for part in parts.values()]

    def _helper(self, group: Group, groups: list[Group]) -> Group | None:
        """The fewest others with which it grows."""
        others = [other for other in groups if other.isdisjoint(group)]
        helpers = _subsets(others, range(_MOST_HELPERS + 1))
        return next((helper for helper in helpers if self.moves(group | helper)), None)

    def _grown_with(self, part: Group, helper: Group) -> Group | None:
        return next((both for both in (part, part | helper) if self.moves(both)), None)

    def _is_cut_by_a_zip(self, part: Group, rest: Group) -> bool:
        """Its further rows are just left out, while a list of integers has the same length."""
        probe = self.probe
        has_list = any(slot.axis == 0 and not probe.is_float(slot.name) for slot in rest)
        if not has_list or any(slot.axis != 0 for slot in part):
            return False
        return probe.agree(probe.ask(probe.example()), probe.ask(self._arguments(part, 3)))

    def _are_side_by_side(self, part: Group, rest: Group) -> bool:
        """Leading axes that never meet in a result, as those of a rope's queries and keys, are
        one batch: the reference accepts others only by accident."""
        probe = self.probe
        if any(slot.axis != 0 for slot in part | rest):
            return False
        before = probe.effects(probe.ask(probe.example()) or {})
        grown = (probe.ask(self._arguments(group, 3)) or {} for group in (part, rest))
        first, second = (
            {name for name in before.keys() & after if before[name].shape != after[name].shape}
            for after in grown
        )
        return bool(first and second) and first.isdisjoint(second)

    def _is_broadcast(self, part: Group, rest: Group) -> bool:
        """The example holds just one chunk of the rest, which fits any number of the part's."""
        probe, both = self.probe, part | rest
        if probe.accepted(self._arguments(part, 3, doubled=both)) is not None:
            return False
        if isinstance(probe.error, TooCostly):
            return False
        return probe.accepted(self._arguments(both, 2)) is not None

    def _can_part(self, part: Group, rest: Group, helper: Group) -> bool:
        grown = self._grown_with(part, helper)
        if grown is None or (grown == part and self._is_broadcast(part, rest)):
            return False
        other = self._grown_with(rest, helper)
        if other is not None:
            if self._is_cut_by_a_zip(part, rest) or self._is_cut_by_a_zip(rest, part):
                return False
            if self._are_side_by_side(part, rest):
                return False
            return self._kernel_follows(grown) or self._kernel_follows(other)
        is_multiple = grown == part and not self.moves(part, 1)  # as query heads are, of key heads
        return is_multiple and self._kernel_follows(part)

    def _split(self, group: Group, helper: Group) -> list[Group]:
        for are_coarse in () if group & self.anchors else (True, False):
            parts = self._parts(group, are_coarse)
            for part in _subsets(parts, range(1, len(parts))):
                if self._can_part(part, group - part, helper):
                    return self._split(part, helper) + self._split(group - part, helper)
        return [group]

    def _divide(self, group: Group, groups: list[Group]) -> list[Group]:
        is_ones = self._value(group) == 1
        helper = self._helper(group, [] if is_ones else groups)
        if not self.probe.has_oracle or (helper is not None and is_ones):
            return [group]
        if helper is not None:
            return self._split(group, helper)
        parts = self._parts(group, are_coarse=False)
        for part in _subsets(parts, range(len(parts) - 1, 0, -1)):
            if self.moves(part) and self.moves(part, 1):
                return [*([part] if is_ones else self._split(part, frozenset())), group - part]
        return [group]

    def _value(self, group: Group) -> int:
        return self.extent[next(iter(group))]

    def _name(self, group: Group, suffix: str = "") -> str:
        slot = min(group, key=self.order)
        return self.probe.template.fresh(f"{slot.name}_{slot.axis}{suffix}")

    def _moving_sets(self, groups: list[Group]) -> list[list[Group]]:
        found: list[Group] = []
        for group in groups:
            helper = self._helper(group, groups if self._value(group) > 1 else [])
            if helper is not None and group | helper not in found:
                found.append(group | helper)
        # A table that another size needs, and that may also be longer than is needed, just follows.
        followers = [g for g in groups if any(g < s for s in found) and self.moves(g, 1)]
        kept = [[g for g in groups if g <= s] for s in found if s not in followers]
        return sorted(kept, key=len, reverse=True)

    def _block(self, long: Group, short: Group) -> int | None:
        """Its length, where there is one scale for each block, and the last may be partial."""
        length, count = self._value(long), self._value(short)
        for block in (*(1 << power for power in range(1, 13)), length // count):
            if block > 1 and -(-length // block) == count:
                whole, over, partial = (
                    self._arguments(long, 0, block * count + more) for more in (0, 1, -1)
                )
                accepted = self.probe.accepted
                if accepted(whole) and not accepted(over) and self.probe.both_accept(partial):
                    return block
        return None

    def _products(self, groups: list[Group]) -> dict[Group, int | str]:
        sizes = self.probe.form.example_sizes
        left = {group: self._value(group) for group in groups}
        factors: dict[Group, list[str]] = {group: [] for group in groups}
        rounded: dict[Group, int | str] = {}
        moving = self._moving_sets(groups)
        for members in moving:
            own = [g for g in members if sum(g in other for other in moving) == 1]
            own.sort(key=self._value)
            block = self._block(own[1], own[0]) if len(own) == len(members) == 2 else None
            if block:
                name = self._name(own[1])
                sizes[name] = self._value(own[1])
                rounded.update({own[1]: name, own[0]: f"cdiv({name}, {block})"})
                continue
            if len(own) == len(members) > 2 and self.moves(own[0] | own[-1], 2):
                continue  # a sum
            value = math.gcd(*(left[group] for group in members))
            whole = [group for group in own if self._value(group) == value]
            name = self._name(whole[0]) if whole else self._name((own or members)[0], "_factor")
            while name in sizes:
                name += "_"
            sizes[name] = value
            for group in members:
                left[group] //= value
                factors[group].append(name)
        return {**{g: product(left[g], *factors[g]) for g in groups}, **rounded}

    def _add_sums(self, extents: dict[Group, int | str]) -> None:
        """Of the groups that no factor moves, some are sums, as after a concatenation."""
        fixed = [g for g, e in extents.items() if isinstance(e, int) and e > 1]
        fixed.sort(key=self._value)
        while fixed:
            total = fixed.pop()
            terms = [group for group in fixed if self.moves(total | group, 2)]
            for group in terms:
                extents[group] = self._name(group)
                self.probe.form.example_sizes[self._name(group)] = self._value(group)
                fixed.remove(group)
            if terms:
                rest = self._value(total) - sum(map(self._value, terms))
                extents[total] = plus(" + ".join(map(self._name, terms)), rest)

    def find(self) -> None:
        form, first = self.probe.form, self._first_groups()
        groups = [part for group in first for part in self._divide(group, first)]
        groups = [group for group in groups if any(slot.axis is not None for slot in group)]
        extents = self._products(groups)
        self._add_sums(extents)
        of_slot = {slot: extent for group, extent in extents.items() for slot in group}
        for name, shape in self.probe.shapes.items():
            slots = [Slot(name, axis) for axis in range(len(shape))]
            form.operands()[name]["shape"] = [
                plus(of_slot.get(slot, self.extent[slot]), name in self.probe.ends)
                for slot in slots
            ]
        for name, slot in self.probe.ends.items():
            form.operands()[name]["range"] = of_slot.get(slot, self.extent[slot])
        for group in (group for group in groups if isinstance(extents[group], str)):
            name, axis = min(group, key=self.order)
            rule = f"{name}.shape[{axis}]{' - 1' * (name in self.probe.ends)}"
            form.derived.update({slot.name: rule for slot in group if slot.axis is None})


def find_shapes(probe: Probe) -> None:
    _Shapes(probe).find()
    # A module's own settings, which no call changes, may repeat the sizes of its parameters.
    weights = [probe.form.operands()[name]["shape"] for name in probe.template.weights.values()]
    probe.form.pin({size for shape in weights for extent in shape for size in names_in(extent)})


def take_shapes(probe: Probe) -> None:
    """In place of finding them, where a file declares them."""
    form, known = probe.form, probe.subject.known
    form.example_sizes = dict(known["sizes"])
    for name in probe.shapes:
        form.operands()[name]["shape"] = list(known["shapes"][name])
    for name, (divided, axis) in probe.ends.items():
        form.operands()[name]["range"] = known["shapes"][divided][axis or 0]
