"""The fenced examples of README.md and docs/.

Each fence names its language. A test here runs it, unless `run by tests/FILE` or `not run: REASON` follows.
"""

import re
import shlex
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", "CHANGELOG.md", *sorted(str(at.relative_to(ROOT)) for at in ROOT.glob("docs/**/*.md"))]
FENCE = re.compile(r"^( *)```(?P<kind>\w*) *(?P<note>[^\n]*)\n(?P<code>.*?)^\1```", re.MULTILINE | re.DOTALL)
WHOLE_PAGES = {
    "docs/capital-tutorial.md": "run by tests/test_capital_tutorial.py",
    "docs/benchmarks.md": "not run: the benchmarks take minutes",
}


class Fence(NamedTuple):
    page: str
    line: int
    kind: str
    note: str
    code: str


def text_of(page):
    return (ROOT / page).read_text("utf-8")


def fences(page):
    text = text_of(page)
    for each in FENCE.finditer(text):
        line, code = text.count("\n", 0, each.start("code")), re.sub(f"(?m)^{each[1]}", "", each["code"])
        yield Fence(page, line, each["kind"], each["note"] or WHOLE_PAGES.get(page, ""), code)


def to_run(page, *kinds):
    return [fence for fence in fences(page) if fence.kind in kinds and not fence.note]


def commands(fence):
    parts = re.split(r"&&|\n", fence.code.replace("\\\n", " "))
    return [words for part in parts if (words := shlex.split(part, comments=True))]


def table(page, header):
    """The page's CSV example that starts so."""
    [found] = [fence.code for fence in fences(page) if fence.kind == "csv" and fence.code.startswith(header)]
    return found
