"""Each split becomes a corpus like LJSpeech, with `metadata.csv` and `wavs/`, for synthesis."""

import re
from collections.abc import Sequence

from tahqiq.core.items import Split
from tahqiq.export.format import ExportWriter
from tahqiq.export.utterances import AudioPlan, Utterance

_SPECIAL_CELL = re.compile(r'^(?=["=+@-])|(?<=[,;])(?="*[=+@-])')
"""Here a spreadsheet may start a formula, or a CSV reader a quotation that swallows lines."""


class LJSpeech(ExportWriter):
    def plan(self) -> AudioPlan:
        return AudioPlan(
            reads=lambda source: (source.format, source.subtype) == ("WAV", "PCM_16"),
            is_self_contained=True,
            stem="{split}/wavs/{key}",
            extension="wav",
            sample_rate=None,
        )

    def write(self, split: Split, utterances: Sequence[Utterance]) -> None:
        self.destination.write_lines(f"{split}/metadata.csv", map(_line, utterances))


def _line(utterance: Utterance) -> bytes:
    text = utterance.row.text
    spoken = getattr(utterance.row, "text_spoken", None) or text
    return f"{utterance.key}|{_cell(text)}|{_cell(spoken)}".encode()


def _cell(text: str) -> str:
    """Makes a text safe with spaces alone, as the format has no quoting and a space is not said."""
    return _SPECIAL_CELL.sub(" ", " ".join(text.replace("|", " ").split()))
