"""Kaldi gets data folders. It reads only 16-bit WAV, short of a command in `wav.scp`."""

import re
from collections import defaultdict
from collections.abc import Sequence

from tahqiq.core.errors import ConfigError
from tahqiq.core.items import Split
from tahqiq.export.format import ExportWriter
from tahqiq.export.utterances import (
    SAMPLE_RATE,
    AudioPlan,
    SourceFile,
    Utterance,
    as_one_token,
    words_of,
)
from tahqiq.store import is_url

# Each character left in a speaker's name, `=` too, sorts after the `-` that ends it in an
# utterance's name. So utterances and speakers sort alike.
_UNSAFE_IN_SPEAKER = re.compile(r"[^\w./]")
_UNSAFE_IN_ID = re.compile(r"[^\w./-]")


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
        named = {f"{_speaker(u)}-{_UNSAFE_IN_ID.sub(_escape, u.row.id)}": u for u in utterances}
        entries = sorted(named.items())  # UTF-8 sorts as its code points do
        by_speaker = defaultdict(list)
        for name, utterance in entries:
            by_speaker[_speaker(utterance)].append(name)
        tables = {
            "wav.scp": ((name, u.location(self.destination)) for name, u in entries),
            "text": ((name, " ".join(u.row.text.split())) for name, u in entries),
            "utt2spk": ((name, _speaker(u)) for name, u in entries),
            "utt2dur": ((name, f"{u.row.duration:.6f}") for name, u in entries),
            "spk2utt": ((speaker, " ".join(names)) for speaker, names in by_speaker.items()),
        }
        if timed := self._timed(utterances):
            lines = ((name, timed.get(u.row.id, "")) for name, u in entries)
            tables["ctm"] = ((name, line) for name, text in lines for line in text.splitlines())
        for table, pairs in tables.items():
            encoded = (f"{key} {value}".encode() for key, value in pairs)
            self.destination.write_lines(f"{split}/{table}", encoded)

    def _timed(self, utterances: Sequence[Utterance]) -> dict[str, str]:
        """Gives by id a clip's lines of CTM, without the utterance's name."""
        ids = [utterance.row.id for utterance in utterances]
        return {
            id_: "".join(
                f"1 {w.start:.3f} {w.end - w.start:.3f} {as_one_token(w)} {w.score:.3f}\n"
                for w in words
            )
            for id_, words in zip(ids, words_of(self.selection, ids), strict=True)
            if words
        }


def _speaker(utterance: Utterance) -> str:
    # Kaldi's advice for an unknown speaker is to make each utterance its own.
    return _UNSAFE_IN_SPEAKER.sub(_escape, utterance.row.speaker or utterance.row.id)


def _escape(match: re.Match[str]) -> str:
    return "".join(f"={byte:02X}" for byte in match[0].encode())


def _is_plain_path(path: str) -> bool:
    return path.isprintable() and "|" not in path


def _is_kaldi_wav(source: SourceFile) -> bool:
    kind = source.format, source.subtype, source.sample_rate
    return kind == ("WAV", "PCM_16", SAMPLE_RATE) and _is_plain_path(source.path)
