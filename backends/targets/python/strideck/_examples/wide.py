"""Runs a torch reference on the CPU in f64, whatever it asks for, and counts its work."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable
from itertools import zip_longest
from typing import Any, NamedTuple

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from .decompositions import spare_them_dynamo
from .preconditions import PRECONDITIONS
from .unfilled import ALLOCATIONS, UNFILLED_BITS, UNFILLED_INTEGER, TooCostly

PRODUCTS = frozenset("mm bmm mv dot vdot convolution convolution_backward".split())
ADDED_PRODUCTS = frozenset("addmm baddbmm addbmm addmv".split())

_NARROW = {torch.float32: "f32", torch.float16: "f16", torch.bfloat16: "bf16"}
_PLAIN = frozenset({int, float, bool, type(None)})
_VIEW_AS_DTYPE = torch.ops.aten.view.dtype
_CPU = torch.device("cpu")
_PRODUCT_TERMS_PER_ELEMENT = 16  # that cost as much
_PRODUCTS_WITHIN = {**dict.fromkeys(PRODUCTS, 1), "linalg_matrix_exp": 16}  # it squares in a loop

spare_them_dynamo()


class Facts(NamedTuple):
    name: str  # the same for an op and its twin in place
    is_view: bool
    mutates: bool
    is_random: bool
    is_pointwise: bool
    is_native: bool  # and no custom op
    call: Callable[..., Any]  # the op, less a frame of Python
    op: Any  # so that no other takes its id


_facts: dict[int, Facts] = {}  # by the op's id, since its hash is computed in Python


def facts_of(op: Any) -> Facts:
    facts = _facts.get(id(op))
    if facts is None:
        name = op.overloadpacket.__name__
        name = "floor_divide" if name == "div" and "_mode" in str(op) else name  # or it truncates
        name = "round_decimals" if "round" in name and "decimals" in str(op) else name
        is_native = op.namespace in ("aten", "prims")
        facts = _facts[id(op)] = Facts(
            name.removesuffix("_"),
            op.is_view or name == "_unsafe_view" or torch.Tag.inplace_view in op.tags,
            op._schema.is_mutable,
            torch.Tag.nondeterministic_seeded in op.tags,
            torch.Tag.pointwise in op.tags,
            is_native,
            op._op if is_native else op,
            op,
        )
    return facts


def tensors_in(items: Any) -> list[Any]:
    if isinstance(items, torch.Tensor):
        return [items]
    if not isinstance(items, (list, tuple)):
        return []
    found = []
    for item in items:
        if type(item) is torch.Tensor:
            found.append(item)
        elif type(item) not in _PLAIN:
            found += tensors_in(item)
    return found


def map_tensors(change: Any, items: Any) -> Any:
    if isinstance(items, torch.Tensor):
        return change(items)
    if isinstance(items, (list, tuple)):
        changed = [item if type(item) in _PLAIN else map_tensors(change, item) for item in items]
        return changed if isinstance(items, list) else tuple(changed)
    return items


def _widened(tensor: Any) -> Any:
    if tensor.dtype in _NARROW:
        return tensor.to(_CPU, torch.float64)
    return tensor if tensor.is_cpu else tensor.cpu()


def _product_of_sizes(args: Any) -> int:
    if isinstance(args, torch.Tensor):
        return int(args.numel()) or 1
    if isinstance(args, (list, tuple)):
        return math.prod(map(_product_of_sizes, args))
    return abs(args) or 1 if isinstance(args, int) else 1


def _elements_to_come(facts: Facts, args: Any) -> int:
    """Of the ops that can make far more than they take. Others are counted once they have run."""
    tensors = tensors_in(args)
    if facts.is_pointwise:
        extents = zip_longest(*(tensor.shape[::-1] for tensor in tensors), fillvalue=1)
        return math.prod(map(max, extents))
    if facts.name in ("mm", "bmm", "addmm", "baddbmm"):
        return math.prod((*tensors[-2].shape[:-1], tensors[-1].shape[-1]))
    if facts.name in ("index", "index_select", "embedding") and tensors[0].dim():
        axes = [args[1]] if facts.name == "index_select" else [0]
        if facts.name == "index":
            axes = [axis for axis, index in enumerate(args[1]) if index is not None]
        indexed = math.prod(tensors[0].shape[axis] for axis in axes) or 1
        return int(tensors[0].numel() // indexed * max(index.numel() for index in tensors[1:]))
    if not tensors or facts.name.startswith("new_"):
        return _product_of_sizes(next((arg for arg in args if isinstance(arg, list)), ()))
    return _product_of_sizes(args) if facts.name == "repeat" else int(tensors[0].numel())


class Wide(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, most_ops: float = math.inf, most_elements: float = math.inf) -> None:
        super().__init__()
        self.most_ops, self.most_elements = most_ops, most_elements
        self.costs: dict[tuple[str, int], int] = defaultdict(int)  # in elements, by op and rank
        self.ops = self.elements = 0
        self.names: set[str] = set()
        self.float_names: set[str] = set()  # of the ops whose first operand holds floats
        self.casts: set[str] = set()  # the narrow dtypes that it asked for
        self.met_unknown_op = False  # for which there is no model of its errors
        self.is_random = self.overwrites_by_index = self.in_backward = False

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # importing it takes seconds, and it compiles nothing under this mode

    def take(self, tensors: list[Any]) -> None:
        """Is told which tensors are the call's data."""

    def follow(self, source: Any, result: Any) -> None:
        """Is told of each view. Within a decomposition, `reshape` is one even where it copies."""

    def compute(self, op: Any, facts: Facts, args: Any, kwargs: dict[str, Any]) -> Any:
        name = facts.name
        if name in PRECONDITIONS and not PRECONDITIONS[name](*args):
            raise ValueError(f"{name} is not meant for these operands")
        result = facts.call(*args, **kwargs)
        if type(result) is torch.Tensor:
            cost, rank = result.numel(), result.dim()
        else:
            made = tensors_in(result)
            cost, rank = sum(tensor.numel() for tensor in made), made[0].dim() if made else 0
        if name in _PRODUCTS_WITHIN and args[0].dim():
            terms = _PRODUCTS_WITHIN[name] * cost * args[0].shape[-1] // _PRODUCT_TERMS_PER_ELEMENT
            self.costs["terms", 0] += terms
            self.elements += terms
        self.costs[name, rank] += cost
        self.ops += 1
        self.elements += cost
        self.names.add(name)
        if args and isinstance(args[0], torch.Tensor) and args[0].is_floating_point():
            self.float_names.add(name)
        self.is_random |= facts.is_random
        if name in ("index_put", "scatter", "index_copy", "put") and not self.in_backward:
            self.overwrites_by_index |= not any(arg is True for arg in args)  # else it adds
        if self.ops > self.most_ops or self.elements > self.most_elements:
            raise TooCostly
        return result

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        facts, kwargs = facts_of(op), dict(kwargs) if kwargs else {}
        if facts.is_view:
            if op is _VIEW_AS_DTYPE and args[0].dtype == torch.float64:
                raise TypeError("it reads the bits of a float")
            self.most_ops -= 0.25
            view = facts.call(*args, **kwargs)
            self.follow(args[0], view)
            return view
        if "device" in kwargs:
            kwargs["device"] = _CPU
        if kwargs.get("dtype") in _NARROW:
            self.casts.add(_NARROW[kwargs["dtype"]])
            kwargs["dtype"] = torch.float64
        most_to_come = 1  # of a pointwise op; 0 if that needs a closer look
        for tensor in tensors_in(args):
            most_to_come *= tensor.numel()
            if tensor.dtype in _NARROW or not tensor.is_cpu:
                args = (*args[: facts.mutates], *map_tensors(_widened, args[facts.mutates :]))
        room = self.most_elements - self.elements
        surely_fits = room == math.inf or (facts.is_pointwise and 0 < most_to_come <= room)
        if not surely_fits and _elements_to_come(facts, args) > room:
            raise TooCostly
        if facts.name in ALLOCATIONS:
            return _unfilled(_widened(op(*args, **kwargs)))
        result = self.compute(op, facts, args, kwargs)
        return result if facts.mutates else map_tensors(_widened, result)


def _unfilled(tensor: Any) -> Any:
    if tensor.dtype == torch.float64:
        tensor.view(torch.int64).fill_(UNFILLED_BITS)
    else:
        tensor.fill_(UNFILLED_INTEGER if tensor.dtype in (torch.int32, torch.int64) else 0)
    return tensor
