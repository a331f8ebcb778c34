"""Finds the examples in the docs, and those of the last release that the docs no longer hold."""

import ast
import json
import re
import shlex
from pathlib import Path
from typing import NamedTuple

SURFACE = Path(__file__).parent / "e6a911d/surface.json"
_FENCE = re.compile(r"^(?:<!-- (.*?) -->\n)?```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


class Block(NamedTuple):
    page: str
    mark: str
    """A comment above the block says why it is not run with the others."""
    language: str
    code: str

    @property
    def is_run(self):
        return self.language in ("sh", "python") and not self.mark

    @property
    def program(self):
        """Gives the code without its comments and layout."""
        if self.language == "python":
            return ast.dump(ast.parse(self.code))
        return shlex.join(shlex.split(self.code, comments=True))


def pages_of(root):
    """Lists the tutorial first, as the other pages' examples use the demo that it makes."""
    pages = [root / "README.md", *sorted(root.glob("docs/*.md"))]
    return sorted(pages, key=lambda page: page.name != "tutorial.md")


def blocks_of(page):
    return [Block(page.name, *found) for found in _FENCE.findall(page.read_text())]


def released_blocks():
    return [Block(**block) for block in json.loads(SURFACE.read_bytes())["examples"]]


def still_to_run(released, present):
    """Returns the released programs that are not among the present ones, so none runs twice.

    A page's Python is one session, so a block brings along those before it on its page.
    """
    known = {block.program for block in present if block.is_run}
    runnable = [block for block in released if block.is_run]

    def is_needed(place, block):
        if block.language == "sh":
            return block.program not in known
        session = (b for b in runnable[place:] if (b.page, b.language) == (block.page, "python"))
        return any(later.program not in known for later in session)

    needed = (block for place, block in enumerate(runnable) if is_needed(place, block))
    return [block._replace(page=f"released {block.page}") for block in needed]
