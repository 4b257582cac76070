"""Holds reports to the schema with a full validator, and checks that it names all of their keys."""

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


Draft202012Validator.check_schema(SCHEMA)
for path in sys.argv[1:]:
    for schema in (SCHEMA, closed(SCHEMA)):
        Draft202012Validator(schema).validate(json.loads(Path(path).read_text()))
