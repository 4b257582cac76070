"""Which solution goes with which problem, and the origin that names the two."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from .._frameworks import require
from .._target import BadExample, Target
from . import AGAINST, Member
from .building import read_json, read_limited

_NAME = ",name="
_SUFFIXES = (".py", ".json")


def _files_under(root: Path) -> Iterator[Path]:
    seen = set()
    for folder, folders, files in os.walk(root, followlinks=True):
        is_new = os.path.realpath(folder) not in seen
        seen.add(os.path.realpath(folder))
        folders[:] = sorted(name for name in folders if is_new and not name.startswith("."))
        paths = (Path(folder, name) for name in sorted(files) if not name.startswith("."))
        yield from (path for path in paths if is_new and path.suffix in _SUFFIXES)


def _is_solution(path: Path) -> bool:
    """Folders also hold helpers and reports. A file that cannot be read may be one."""
    try:
        content = read_limited(path).replace(b"\0", b"")
    except BadExample:
        return True
    marks = [b"ModelNew", b"class Model"] if path.suffix == ".py" else [b'"entry_point"']
    return any(mark in content for mark in marks)


class _Problems:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.by_name: dict[str, list[Path]] = {}
        for path in _files_under(root):
            self.by_name.setdefault(path.name, []).append(path)

    def of(self, solution: Path, relative: Path) -> Path:
        if not self.root.is_dir():
            return self.root
        if (self.root / relative).is_file():
            return self.root / relative
        names = [solution.name]
        if solution.suffix == ".json" and solution.name not in self.by_name:
            names.append(f"{read_json(solution).get('definition')}.json")
        found = self.by_name.get(names[-1], [])
        if len(found) > 1:
            raise BadExample(f"both {found[0]} and {found[1]} may be its problem")
        if not found:
            raise BadExample(f"{self.root} has no {' or '.join(names)}")
        return found[0]


def _version(*paths: Path) -> str:
    digest = hashlib.sha256()
    for path in paths:
        digest.update(hashlib.sha256(read_limited(path)).digest())
    return digest.hexdigest()[:16]


def _member(solution: Path, relative: Path, name: str, problems: _Problems) -> Member:
    try:
        problem = problems.of(solution, relative)
        for word in ("::", AGAINST, _NAME):
            if word in str(solution) or word in str(problem):
                raise BadExample(f'the path of a solution or a problem cannot hold "{word}"')
        if solution.suffix != problem.suffix:
            raise BadExample(f"{solution} and {problem} must both be .py, or both .json")
        named = "" if name == solution.stem else f"{_NAME}{name}"
        return Member(f"{solution}{AGAINST}{problem}{named}", name, _version(solution, problem))
    except BadExample as error:
        return Member(str(solution), name, "", str(error))


def members(origins: list[str], against: str) -> list[Member]:
    problems = _Problems(Path(against))
    is_problem = {path.resolve() for paths in problems.by_name.values() for path in paths}
    is_problem.add(Path(against).resolve())
    solutions: dict[Path, Path] = {}  # each with its path in the folder that was named
    for root in map(Path, origins):
        if not root.exists():
            raise BadExample(f"{root}: there is no such file or folder")
        found = [p for p in _files_under(root) if p.resolve() not in is_problem and _is_solution(p)]
        if root.is_dir() and not found:
            raise BadExample(f"{root}: there is no solution in this folder")
        solutions.update({p: p.relative_to(root) for p in found} or {root: Path(root.name)})
    names = [str(relative.with_suffix("")) for relative in solutions.values()]
    if len(set(names)) < len(names):
        common = os.path.commonpath([path.absolute() for path in solutions])
        names = [os.path.relpath(path, common).removesuffix(".py") for path in solutions]
    return [_member(*pair, name, problems) for pair, name in zip(solutions.items(), names)]


def target_of(origin: str) -> Target:
    first, _, rest = origin.partition(AGAINST)
    second, _, name = rest.partition(_NAME)
    solution = Path(first)
    problem = _Problems(Path(second)).of(solution, Path(solution.name))
    version = _version(solution, problem)
    require("torch")
    from . import flashinfer, kernelbench

    subject = (flashinfer if problem.suffix == ".json" else kernelbench).subject(solution, problem)
    return Target(
        subject.kernel,
        "",
        {"name": name or solution.stem},
        source=subject.at(0).known["source"],
        version=version,
        subject=subject,
    )
