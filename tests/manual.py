"""The pages of the manual, and their parts."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for name in ("README", "CHANGELOG", "CONTRIBUTING", "conversion/*", "model_card/*", "docs/*")
    for path in sorted(ROOT.glob(f"{name}.md"))
}
_FENCED = re.compile(r"^( *)```(.*)\n((?s:.*?))^\1```$", re.MULTILINE)


class Block(NamedTuple):
    language: str
    code: str
    line: int  # Of the opening fence.


def blocks(page):
    text = PAGES[page]
    return [
        Block(found[2], found[3], text.count("\n", 0, found.start()) + 1)
        for found in _FENCED.finditer(text)
    ]


def prose(page):
    return _FENCED.sub("", PAGES[page])
