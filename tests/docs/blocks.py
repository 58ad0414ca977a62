"""Finds the code blocks of a page, and what says how each is run."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("e*/**/README.md")])

_BLOCK = re.compile(
    r"^(?:<!-- (?P<marker>file|run by): (?P<target>\S+) -->\n+)?"
    r"```(?P<language>\w*)\n(?P<code>.*?)^```$",
    re.DOTALL | re.MULTILINE,
)


@dataclass
class Block:
    """`file` marks an excerpt of a tested file, and `run by` names the test that runs it."""

    marker: str | None
    target: str | None
    language: str
    code: str

    @property
    def path(self):
        """A Python block that starts with a path in a comment is that file."""
        found = re.match(r"# ([\w/]+\.py)\n", self.code)
        return found[1] if found and self.language == "python" else None


def blocks_of(page):
    return [Block(**found.groupdict()) for found in _BLOCK.finditer(page.read_text())]
