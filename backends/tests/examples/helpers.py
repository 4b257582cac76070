"""Files and commands for the tests of whole runs."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(textwrap.dedent(text) if isinstance(text, str) else json.dumps(text))


def command(*words, **environment):
    return subprocess.run(
        words,
        env={**os.environ, "STRIDECK_PYTHON": sys.executable, **environment},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def program(*words, **environment):
    return command(os.environ["STRIDECK"], *words, **environment)


def report(path="strideck-report.json"):
    return json.loads(Path(path).read_text())


def passed(found, target):
    return sum(row["passed"] for row in found["coverage"] if row["target"] == target)


def not_run(found):
    return {t["name"]: t["not_run"] for t in found["run"]["targets"] if "not_run" in t}
