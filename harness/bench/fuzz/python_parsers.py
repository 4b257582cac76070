"""python_parsers.py TARGET [libFuzzer's words]: the files that Python reads, under Atheris.

A file is accepted, or refused with a message that names it. Anything else is a failure.
"""

from __future__ import annotations

import json
import random
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import atheris

with atheris.instrument_imports(include=["strideck"]):
    from strideck._collections.definition import Definition
    from strideck._collections.flashinfer import read_solution
    from strideck._suites.settings import read_settings
    from strideck._target import BadExample

_ODD: list[Any] = [0, -1, 2, 0.5, 1 << 31, 1 << 70, None, True, "", [], {}, [[]], [0]]

Parser = Callable[[Path], object]


def _definition(path: Path) -> None:
    definition = Definition(path)
    definition.shapes_at(definition.point())


PARSERS: dict[str, tuple[str, Parser]] = {
    "definition": ("input.json", _definition),
    "solution": ("input.json", read_solution),
    "settings": ("pyproject.toml", lambda path: read_settings(path.parent)),
}


def _places(value: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(value, (dict, list)):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])


def mutate(content: bytes, room: int, seed: int) -> bytes:
    """As mutate_json.c does, it changes one value and keeps the syntax."""
    rng = random.Random(seed)
    try:
        whole = json.loads(content) if rng.random() < 0.8 else None
    except (ValueError, RecursionError):
        whole = None
    places = list(_places(whole))
    if not places:
        return bytes(atheris.Mutate(content, room))
    (parent, key), (other, other_key) = rng.choice(places), rng.choice(places)
    way = rng.randrange(6)
    if way == 0:
        del parent[key]
    elif way == 1:
        parent[key] = json.loads(json.dumps(other[other_key]))
    elif way > 2 and isinstance(parent[key], str):
        parent[key] = atheris.Mutate(ascii(parent[key])[1:-1].encode(), 256).decode("latin-1")
    else:
        parent[key] = rng.choice(_ODD)
    return json.dumps(whole).encode()[:room]


def main() -> None:
    name, parse = PARSERS[sys.argv.pop(1)]
    path = Path(name)

    def test(content: bytes) -> None:
        path.unlink(missing_ok=True)
        path.write_bytes(content)
        try:
            parse(path)
        except BadExample as error:
            assert str(error).startswith(f"{path}: "), error

    atheris.Setup(sys.argv, test, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
