"""The manual's examples run as printed, and its links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
FOLDERS = ["ops", "cases", "backends", "reports", "harness"]
PAGES = [ROOT / "README.md", *(page for f in FOLDERS for page in (ROOT / f).rglob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def name_of(page):
    return str(page.relative_to(ROOT))


def run(command):
    folders = [Path(os.environ["STRIDECK"]).parent, Path(sys.executable).parent, os.environ["PATH"]]
    environment = {
        **os.environ,
        "PATH": os.pathsep.join(map(str, folders)),
        "STRIDECK_PYTHON": sys.executable,
        "TRITON_INTERPRET": "1",
        "CUDA_VISIBLE_DEVICES": "",
    }
    done = subprocess.run(command, shell=True, env=environment, capture_output=True, text=True)
    assert done.returncode in (0, 1), f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout + done.stderr


@pytest.mark.parametrize("page", [p for p in PAGES if "```console" in p.read_text()], ids=name_of)
def test_each_command_prints_the_lines_that_follow_it(page):
    """A block whose first line is a comment with a file's name is that file. … is any text."""
    for folder in FOLDERS:
        os.symlink(ROOT / folder, folder)
    for language, text in BLOCK.findall(page.read_text()):
        if named := re.match(r"(?:#|//) ([\w.]+\.\w+)\n", text):
            Path(named[1]).write_text(text)
        for line in text.splitlines() if language == "console" else ():
            if line.startswith("$ "):
                printed = run(line[2:])
            else:
                pattern = ".*".join(map(re.escape, line.split("…")))
                assert re.search(pattern, printed), f"no {line!r} in:\n{printed}"


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!http)([^) ]+)\)", BLOCK.sub("", page.read_text())):
            path, _, anchor = link.partition("#")
            linked = page.parent / path if path else page
            if not linked.exists() or (anchor and anchor not in anchors_of(linked)):
                broken.append(f"{name_of(page)}: {link}")
    assert broken == []
