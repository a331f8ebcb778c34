"""Runs the pages' examples in order, and all their Python in this process, to import torch once.

It takes a JSON file of [page, mark, language, code], and marks the start of each one's output.
"""

import json
import subprocess
import sys
import types
from pathlib import Path

MARK = "\x1e"

if __name__ == "__main__":
    modules = {}
    for page, _, language, code in json.loads(Path(sys.argv[1]).read_bytes()):
        print(f"{MARK}{page}", flush=True)
        if language == "sh":
            subprocess.run(["bash", "-ec", code], check=True)
        else:
            sys.modules["__main__"] = modules.setdefault(page, types.ModuleType("__main__"))
            exec(compile(code, page, "exec"), vars(modules[page]))
