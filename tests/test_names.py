import ast
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def test_no_two_classes_share_a_name():
    files = defaultdict(list)
    for package in ("tahqiq", "assets", "resources"):
        for path in (ROOT / package).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.ClassDef):
                    files[node.name].append(str(path.relative_to(ROOT)))
    assert files["Clip"] == ["tahqiq/core/clips.py"]
    assert {name: paths for name, paths in files.items() if len(paths) > 1} == {}
