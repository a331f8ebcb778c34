"""The page's table of meanings is complete, and holds nothing that no row can have."""

import ast
import re
from pathlib import Path

import tahqiq
from tahqiq.core.items import Reason
from tahqiq.review.report.terms import CUT, REPAIRED, TERMS, WITH_FORMULA

PACKAGE = Path(tahqiq.__file__).parent


def flags_in_the_source():
    """Finds the words, spelled out or named, that are given to `flagged` or put into `flags`."""
    files = (path for path in PACKAGE.rglob("*.py") if path.parent.name != "report")
    nodes = [node for path in files for node in ast.walk(ast.parse(path.read_bytes()))]
    named = {
        node.targets[0].id: node.value.value
        for node in nodes
        if isinstance(node, ast.Assign)
        and isinstance(node.targets[0], ast.Name)
        and isinstance(node.value, ast.Constant)
    }

    def flagging(node):
        if isinstance(node, ast.Call) and getattr(node.func, "attr", None) == "flagged":
            return node.args
        target = ast.unparse(node.targets[0]) if isinstance(node, ast.Assign) else ""
        return [node] if re.match(r"(\w+_)?flags\b", target, re.IGNORECASE) else []

    parts = (part for node in nodes for given in flagging(node) for part in ast.walk(given))
    values = (
        part.value if isinstance(part, ast.Constant) else named.get(part.id)
        for part in parts
        if isinstance(part, ast.Constant) or (isinstance(part, ast.Name) and part.id.isupper())
    )
    return {value for value in values if isinstance(value, str) and re.fullmatch("[a-z_]+", value)}


def test_every_reason_and_flag_has_its_meaning():
    assert set(TERMS) == {*Reason, REPAIRED, WITH_FORMULA, CUT, *flags_in_the_source()}
