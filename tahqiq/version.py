"""Gives the build its version, such as `0.2.0+5f3c9a1e`: the release, then a hash of the source.

pip leaves a package alone if the offered version equals the installed one. The hash makes every
change a new version, and needs no git history, so a clone and a source archive of one commit agree.
Only the build runs this file. An installed Tahqiq reads its version from the package's metadata.
"""

import hashlib
from pathlib import Path

RELEASE = "0.2.0"
"""This is the first heading of CHANGELOG.md."""

_SOURCE = ("pyproject.toml", "definitions.py", "assets/**/*", "resources/**/*", "tahqiq/**/*")
_SUFFIXES = {".css", ".html", ".js", ".json", ".py", ".safetensors", ".toml"}


def _hash_of_source(root: Path) -> str:
    found = (path for pattern in _SOURCE for path in root.glob(pattern))
    names = sorted(path.relative_to(root).as_posix() for path in found if path.suffix in _SUFFIXES)
    digest = hashlib.sha256()
    for name in names:
        digest.update(name.encode() + hashlib.sha256((root / name).read_bytes()).digest())
    return digest.hexdigest()[:8]


VERSION = f"{RELEASE}+{_hash_of_source(Path(__file__).parents[1])}"
