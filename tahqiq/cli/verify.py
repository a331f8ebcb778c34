"""`tahqiq verify` lists every problem of a corpus."""

from tahqiq.cli.notes import show_notes
from tahqiq.cli.terminal import out, terminal_progress
from tahqiq.config import Config
from tahqiq.pipeline.audit import audit
from tahqiq.pipeline.project import Project


def verify(config: Config) -> bool:
    """Returns whether it found no problem."""
    items = problems = 0
    for found in audit(config, terminal_progress()):
        state = found.state
        mark = "✗" if found.problems else "✓"
        out.print(f"{mark} {state.partition.key}: {state.summary.found:,} items")
        for note in state.notes:
            if not note.is_warning:
                out.print(f"  {note.title}: {note.text}", style="dim")
        for problem in found.problems:
            out.print(f"  {problem}", style="red")
        items += state.summary.found
        problems += len(found.problems)
    notes = Project(config).notes()
    show_notes(notes)
    problems += sum(note.is_warning for own in notes.values() for note in own)
    out.print(f"Items: {items:,}. Problems: {problems:,}.", style="bold")
    return not problems
