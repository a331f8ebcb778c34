"""Kaldi data folders. Kaldi itself reads only 16-bit WAV, short of a command in `wav.scp`."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from tahqiq.core.errors import ConfigError
from tahqiq.core.items import Split
from tahqiq.export.format import ExportWriter
from tahqiq.export.utterances import SAMPLE_RATE, AudioPlan, SourceFile, Utterance
from tahqiq.store import is_url

# Each character left in a speaker's name, `=` too, sorts after the `-` that ends it in an
# utterance's name. So utterances and speakers sort alike.
_UNSAFE_IN_SPEAKER = re.compile(r"[^\w./]")
_UNSAFE_IN_ID = re.compile(r"[^\w./-]")


@dataclass(frozen=True, slots=True, order=True)
class _Entry:
    name: str
    speaker: str
    path: str
    text: str
    seconds: float


class Kaldi(ExportWriter):
    def plan(self) -> AudioPlan:
        folder = self.destination.folder
        if is_url(folder) or not _is_plain_path(folder):
            raise ConfigError(
                f"Kaldi cannot read from {folder!r}. "
                "Export to a folder on this machine, with no `|` or line break in its path."
            )
        return AudioPlan(reads=_is_kaldi_wav, extension="wav")

    def write(self, split: Split, utterances: Sequence[Utterance]) -> None:
        entries = sorted(map(self._entry, utterances))  # UTF-8 sorts as its code points do
        by_speaker = defaultdict(list)
        for entry in entries:
            by_speaker[entry.speaker].append(entry.name)
        tables = {
            "wav.scp": ((entry.name, entry.path) for entry in entries),
            "text": ((entry.name, entry.text) for entry in entries),
            "utt2spk": ((entry.name, entry.speaker) for entry in entries),
            "utt2dur": ((entry.name, f"{entry.seconds:.6f}") for entry in entries),
            "spk2utt": ((speaker, " ".join(names)) for speaker, names in by_speaker.items()),
        }
        for table, pairs in tables.items():
            lines = (f"{key} {value}".encode() for key, value in pairs)
            self.destination.write_lines(f"{split}/{table}", lines)

    def _entry(self, utterance: Utterance) -> _Entry:
        fields = utterance.fields()
        # Kaldi's advice for an unknown speaker is to make each utterance its own.
        name = fields.get("reciter") or fields.get("channel") or utterance.id
        speaker = _UNSAFE_IN_SPEAKER.sub(_escape, name)
        return _Entry(
            name=f"{speaker}-{_UNSAFE_IN_ID.sub(_escape, utterance.id)}",
            speaker=speaker,
            path=utterance.location(self.destination),
            text=" ".join(fields["text"].split()),
            seconds=utterance.seconds,
        )


def _escape(match: re.Match[str]) -> str:
    return "".join(f"={byte:02X}" for byte in match[0].encode())


def _is_plain_path(path: str) -> bool:
    return path.isprintable() and "|" not in path


def _is_kaldi_wav(original: SourceFile) -> bool:
    kind = original.format, original.subtype, original.sample_rate
    return kind == ("WAV", "PCM_16", SAMPLE_RATE) and _is_plain_path(original.path)
