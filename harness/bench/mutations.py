"""Mechanical edits that turn a correct kernel, or its spec, into a faulty one."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

# What the cause table allows for an edit that breaks plain dense cases.
DENSE = frozenset({"logic", "size", "rank"})
STRIDES = frozenset({"strides"})
OVERFLOW = frozenset({"index_overflow"})
BOUND = DENSE | {"empty", "bounds"}


@dataclass(frozen=True)
class Edit:
    """A regular expression, what replaces each match in turn, and the right causes."""

    kind: str
    pattern: str
    replacement: str
    causes: frozenset[str]
    may_break_dense: bool = False
    helpers: str = ""


@dataclass(frozen=True)
class Mutant:
    name: str
    edit: Edit
    source: str
    spec: str


TENSOR = r"\b(x|out|a|b|src|grad|index|row|weight|bias|in|from|to|line|gate|up|result)"
SUBSCRIPT = TENSOR + r"\[((?:[^][]|\[[^][]*\])+)\]"
STRIDE = r"\b(\w*stride\[\w+\]|[a-z]+_(?:row_stride|row|col|step|batch|axis_step|item_step)|pitch)"
USED_STRIDE = r"(?<=\* )" + STRIDE + r"(?![\w\[])"

SOURCE_EDITS = [
    Edit("drop a stride", r" \* " + STRIDE + r"(?![\w\[])", "", STRIDES, True),
    Edit("drop a stride", r"(?<!long )element_offset\((\w+), rank, \w+, \w+\)", r"\1", STRIDES),
    Edit("drop a stride's sign", USED_STRIDE, r"(long)abs(\1)", frozenset({"negative_stride"})),
    Edit("narrow an index", SUBSCRIPT, r"\1[(int)(\2)]", OVERFLOW),
    Edit("narrow an index", SUBSCRIPT, r"\1[(uint)(\2)]", OVERFLOW | {"negative_stride"}),
    Edit("narrow an index", r"\blong (at|x_at|base|from)\b(?= =)", r"int \1", OVERFLOW),
    Edit("shift a bound", r"(?<=; )(\w+) < (\w+(?:\[\w+\])?)(?=;)", r"\1 <= \2", BOUND),
    Edit("shift a bound", r"(?<=if \()(\w+) >= (\w+)(?=\))", r"\1 > \2", BOUND),
    Edit("shift a bound", r"(?<=if \()(\w+) < (\w+)(?=\))", r"\1 <= \2", BOUND),
    Edit("shift a bound", r"(?<=; )d >= 0(?=;)", "d > 0", BOUND | STRIDES),
    Edit("skip the tail", r"(?<=; )(\w+) < (\w+)(?=;)", r"\1 < \2 / 4 * 4", BOUND),
    Edit("remove a barrier", r"barrier\(\w+\);", ";", DENSE | {"race"}),
    Edit("remove an atomic", r"atomic_add\((\w+), (.*)\);", r"*\1 += \2;", frozenset({"race"})),
    Edit(
        "remove an atomic",
        r"add_atomically\((out .*), (grad.*)\);",
        r"*(\1) += \2;",
        frozenset({"race"}),
    ),
]

PRECISION = frozenset({"precision"})
MAGNITUDE = frozenset({"magnitude"})
FLOAT_RESULT = r"(const float \w+|(?:out|to)\[[^=;]+\]|(?<!float )\*cell) = (?!rounded)([^;]+);"
RUNNING_SUM = r"\b(total|squares|acc|product|mixed|part\[lane\])"
TO_HALF = """
static inline float through_half(float v) {
    ushort bits;
    vstore_half(v, 0, (half *)&bits);
    return vload_half(0, (half *)&bits);
}
"""

ARITHMETIC_EDITS = [
    Edit("2% scale", FLOAT_RESULT, r"\1 = 1.02f * (\2);", PRECISION | MAGNITUDE, True),
    Edit("wrong epsilon", r"\+ eps\)", "+ 10 * eps)", PRECISION | {"argument"}, True),
    Edit("wrong epsilon", r"\+ eps\)", "+ eps / 10)", PRECISION | {"argument"}, True),
    Edit("wrong epsilon", r"rsqrt\((.*) \+ eps\)", r"1 / (sqrt(\1) + eps)", PRECISION, True),
    Edit("no max subtraction", r"top = fmax\(top, .*\);", "top = 0.0f;", PRECISION | MAGNITUDE),
    Edit(
        "narrow accumulator",
        RUNNING_SUM + r" \+= ([^;]+);",
        r"\1 = through_half(\1 + (\2));",
        PRECISION,
        helpers=TO_HALF,
    ),
    Edit(
        "narrow accumulator",
        RUNNING_SUM + r" = (\1 [^;]+);",
        r"\1 = through_half(\2);",
        PRECISION,
        helpers=TO_HALF,
    ),
    Edit("finite mask value", r"-INFINITY", "-1e4f", MAGNITUDE | {"special_value"}),
]

SPEC_EDITS = [
    Edit("drop an offset", r'"ptr (?!work)(\w+)"', r'"buffer \1"', frozenset({"offset"})),
    Edit("drop an offset", r'"i64 \w+\.offset"', '"i64 0"', frozenset({"offset"})),
    Edit(
        "drop a stride",
        r'"i64 (\w+)\.stride\[(\d)\]"',
        r'"i64 prod(\1.shape, \2 + 1, \1.rank)"',
        STRIDES,
    ),
    Edit("skip the tail", r"cdiv\(([\w.\[\]]+), (\d+)\)", r"(\1 / \2)", BOUND),
]


def swapped_strides(spec: str) -> Iterator[tuple[str, str]]:
    """Each stride argument, swapped with the next one of the same form."""
    for form in (r'"i64 \w+\.stride\[\d\]"', r'"i64\[\] \w+\.stride"'):
        found = list(re.finditer(form, spec))
        for a, b in zip(found, found[1:], strict=False):
            between = spec[a.end() : b.start()]
            if "entry" not in between:
                yield (
                    f"{a[0]} <-> {b[0]}",
                    spec[: a.start()] + b[0] + between + a[0] + spec[b.end() :],
                )


def applications(edit: Edit, text: str) -> Iterator[tuple[str, str]]:
    """The edit made at each place in turn, outside comments, with a name for the place."""
    code = re.sub(r"/\*.*?\*/", lambda m: " " * len(m[0]), text, flags=re.S)
    seen: Counter[str] = Counter()
    for match in re.finditer(edit.pattern, code):
        changed = match.expand(edit.replacement)
        line = text.count("\n", 0, match.start()) + 1
        name = f"{line}: {match[0].strip()} -> {changed or 'nothing'}"
        seen[name] += 1
        again = f" ({seen[name]})" if seen[name] > 1 else ""
        yield name + again, text[: match.start()] + changed + text[match.end() :]


def kernel_in(folder: Path) -> tuple[str, str]:
    """Its source and its spec, which can be written anywhere."""
    spec = json.loads((folder / "fix.json").read_text())
    if isinstance(spec["op"], dict):
        spec["op"]["reference"] = str(folder.resolve() / spec["op"]["reference"])
    return (folder / "fix.cl").read_text(), json.dumps(spec)


def source_mutants(folder: Path, edits: list[Edit]) -> Iterator[Mutant]:
    source, spec = kernel_in(folder)
    for edit in edits:
        for place, changed in applications(edit, source):
            yield Mutant(f"{folder.name}:{place}", edit, edit.helpers + changed, spec)


def arithmetic_mutants(folder: Path) -> Iterator[Mutant]:
    return source_mutants(folder, ARITHMETIC_EDITS)


def mutants_of(folder: Path) -> Iterator[Mutant]:
    source, spec = kernel_in(folder)
    yield from source_mutants(folder, SOURCE_EDITS)
    for edit in SPEC_EDITS:
        for place, changed in applications(edit, spec):
            yield Mutant(f"{folder.name}:spec:{place.partition(' ')[2]}", edit, source, changed)
    swap = Edit("swap two strides", "", "", STRIDES, True)
    for place, changed in swapped_strides(spec):
        yield Mutant(f"{folder.name}:spec:{place}", swap, source, changed)


OPENCL_IN_CUDA = """
#define kernel extern "C" __global__
#define barrier(fence) __syncthreads()
#define AXIS(name, axis) ((size_t)((axis) == 0 ? name.x : (axis) == 1 ? name.y : name.z))
#define get_group_id(axis) AXIS(blockIdx, axis)
#define get_local_id(axis) AXIS(threadIdx, axis)
#define get_local_size(axis) AXIS(blockDim, axis)
#define get_num_groups(axis) AXIS(gridDim, axis)
#define get_global_id(axis) (get_group_id(axis) * get_local_size(axis) + get_local_id(axis))
#define as_float __uint_as_float
#define as_uint __float_as_uint
#define atomic_add(at, value) atomicAdd(at, value)
#define atomic_cmpxchg(at, expected, next) atomicCAS((uint *)(at), expected, next)
typedef unsigned int uint;
typedef unsigned char uchar;
"""


def as_cuda(mutant: Mutant) -> Mutant:
    """The same kernel for a GPU, where huge cases are quick and work-items really race."""
    source = mutant.source.replace("static inline", "static __device__ inline").replace(
        "global ", ""
    )
    local_argument = r"(kernel void [^)]*), local (\w+) \*(\w+)\)\s*\{"
    source = re.sub(local_argument, r"\1) { extern __shared__ \2 \3[];", source)
    source = re.sub(r"\blocal (?=\w+ \w+\[)", "__shared__ ", source).replace("local float", "float")
    return replace(mutant, source=OPENCL_IN_CUDA + source, spec=mutant.spec.replace(".cl", ".cu"))
