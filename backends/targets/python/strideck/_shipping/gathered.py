"""A target whose examples were each packed as a shipment, at its own moment."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from .._target import BadExample, Subject, register_subject
from .._trace import summary
from .pack import open_shipment

_LIST = "gathered.json"
_TARGET_FILE = f"""from {__name__} import unpack_gathered

unpack_gathered(__file__)
"""


def pack_gathered(folders: list[str], options: dict[str, Any], target_file: Path) -> None:
    listed = {"folders": folders, "options": options}
    target_file.with_name(_LIST).write_text(json.dumps(listed, default=str))
    target_file.write_text(_TARGET_FILE)


def unpack_gathered(target_file: str) -> None:
    listed = json.loads(Path(target_file).with_name(_LIST).read_text())
    parts = []
    for folder in listed["folders"]:
        try:
            name, part, source = open_shipment(folder)
        except Exception as error:
            raise BadExample(f"a worker cannot load it: {summary(error)}") from None
        part.known["source"] = source
        parts.append(part)
    subject = Subject.gathered(parts, listed["options"])
    register_subject(subject, name, os.path.realpath(target_file), source)
