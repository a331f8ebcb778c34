"""`tahqiq demo` makes a small corpus, and runs the main job on it."""

import shlex
from pathlib import Path

from tahqiq.cli import run
from tahqiq.cli.demo.corpus import write_demo
from tahqiq.cli.terminal import out


def demo(folder: str) -> bool:
    out.print(f"A demo corpus is in {folder}. Its speech is a machine voice, not a recitation.")
    out.print("Planted faults:")
    for fault in write_demo(Path(folder)):
        out.print(f"  {fault}")
    out.print()
    is_well = run.run(run.config_for(folder))
    config = f"-c {shlex.quote(folder)}"
    out.print("\nTry:")
    for command in "review", "why Machine_Plain/112001", "ui":
        out.print(f"  tahqiq {command} {config}")
    return is_well
