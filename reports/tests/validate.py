"""Holds reports, or folders of them, to the schema."""

import argparse
import json
import sys
from pathlib import Path

from jsonschema import Draft202012Validator

SCHEMA = json.loads((Path(__file__).parent.parent / "report.schema.json").read_text())


def closed(schema):
    if not isinstance(schema, dict):
        return schema
    result = {key: closed(value) for key, value in schema.items()}
    if "properties" in result:
        if "$ref" in result:
            base = SCHEMA["$defs"][result.pop("$ref").split("/")[-1]]
            result["properties"].update(base["properties"])
        result["additionalProperties"] = False
    return result


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("paths", nargs="+", type=Path)
parser.add_argument("--closed", action="store_true", help="the schema must name all of their keys")
args = parser.parse_args()

Draft202012Validator.check_schema(SCHEMA)
validators = [Draft202012Validator(s) for s in [SCHEMA] + [closed(SCHEMA)] * args.closed]
errors = [
    f"{file}: {'.'.join(map(str, error.absolute_path))}: {error.message[:200]}"
    for path in args.paths
    for file in (sorted(path.iterdir()) if path.is_dir() else [path])
    for validator in validators
    for error in validator.iter_errors(json.loads(file.read_text()))
]
sys.exit("\n".join(errors[:20]) or 0)
