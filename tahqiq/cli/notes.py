"""Tells of what lies in a corpus and is not used."""

from collections.abc import Iterable, Mapping

from tahqiq.cli.terminal import out
from tahqiq.core.results import Note
from tahqiq.pipeline.detect import detect_sources, outside_notes
from tahqiq.store import Store, name_of


def show_notes(notes: Mapping[str, Iterable[Note]]) -> None:
    """Prints the notes of each source, whole."""
    for source, own in notes.items():
        for note in own:
            style = "yellow" if note.is_warning else "dim"
            out.print(f"{source}: {note.title}: {note.text}", style=style)


def detected_sources(path: str) -> list[dict[str, str]]:
    """Returns the `sources` of a config for a corpus, and tells of the audio that they leave."""
    store = Store()
    sources = detect_sources(store, path)
    show_notes({name_of(path): outside_notes(store, path, sources)})
    return sources
