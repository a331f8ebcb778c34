"""The fields of a kept clip's row."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import cast

from tahqiq.core.clips import Clip, Label
from tahqiq.core.sound import Sound
from tahqiq.datasets.lines import encode_row
from tahqiq.datasets.published import Row
from tahqiq.quran.spelling import LETTERS, folded, undiacritized


@dataclass(frozen=True)
class RowStyle:
    own_fields: Callable[[Clip, Label], Row]
    alphabet: str = ""
    spell: Callable[[str], str] = str
    """Puts what was heard into the alphabet of the labels."""

    def encode(self, clip: Clip, partition: str) -> bytes:
        sound, label = cast(Sound, clip.sound), cast(Label, clip.label)  # a kept clip has both
        transcript = clip.evidence.transcript if clip.evidence else None
        fields = {
            "partition": partition,
            "duration": sound.seconds,
            "samples": sound.samples,
            "sample_rate": sound.sample_rate,
            "text": label.text,
            "text_diacritized": label.text_diacritized,
            "heard": transcript and self.spell(transcript),
            "flags": clip.flags,
            "is_listened": label.is_listened,
        }
        return encode_row(clip, fields | self.own_fields(clip, label))


def _recitation_fields(clip: Clip, label: Label) -> Row:
    return {
        "reciter": clip.speaker,
        "riwaya": clip.claim.riwaya and str(clip.claim.riwaya),  # enums are slow to encode
        "numbering": label.numbering and str(label.numbering),
        "sura": label.sura,
        "aya": label.aya,
        "aya_end": label.aya_end,
        "has_basmala": label.has_basmala,
        "has_istiadha": label.has_istiadha,
        "repair": asdict(label.repair) if label.repair else None,
    }


def _sample_fields(clip: Clip, label: Label) -> Row:
    members = [asdict(blob) for blob in clip.members]
    return {"channel": clip.speaker, "sample_id": clip.sample_id, "members": members}


RECITATION_ROWS = {
    "uthmani": RowStyle(_recitation_fields, LETTERS, folded),
    "imlai": RowStyle(_recitation_fields, LETTERS + "آأؤإئةى", undiacritized),
}
"""By `text.script`."""
SAMPLE_ROWS = RowStyle(_sample_fields)
