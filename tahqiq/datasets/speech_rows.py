"""These functions make the row of a kept clip."""

from collections.abc import Callable
from typing import Any, cast

from tahqiq.core.clips import Clip, Label, Numbering
from tahqiq.core.rows import RecitationRow, SampleTarRow, SpeechFolderRow, item_fields
from tahqiq.core.sound import AudioInfo
from tahqiq.quran.text import ayah_at


def recitation_row(spell: Callable[[str], str], clip: Clip, partition: str) -> RecitationRow:
    """Makes the row, in which `spell` puts what was heard into the alphabet of the labels."""
    label = cast(Label, clip.label)
    return RecitationRow(
        **_speech_fields(clip, partition, spell),
        reciter=clip.speaker,
        riwaya=clip.claim.riwaya,
        numbering=label.numbering,
        sura=label.sura,
        aya=label.aya,
        aya_end=label.aya_end,
        has_basmala=label.has_basmala,
        has_istiadha=label.has_istiadha,
        repair=label.repair,
        word=label.word,
        word_end=label.word_end,
        confidence=label.confidence,
    )


def has_formula(row: RecitationRow) -> bool:
    """Tells whether words come before its ayah. Some numberings count the basmala as 1:1."""
    numbering = Numbering(row.numbering or Numbering.HAFS)
    is_the_basmala = (row.sura, row.aya) == (1, 1) and ayah_at(0, numbering)
    return row.has_istiadha or (row.has_basmala and not is_the_basmala)


def sample_tar_row(clip: Clip, partition: str) -> SampleTarRow:
    fields = _worded_fields(clip, partition)
    return SampleTarRow(
        **fields, channel=clip.speaker, sample_id=clip.sample_id, members=clip.members
    )


def speech_folder_row(clip: Clip, partition: str) -> SpeechFolderRow:
    return SpeechFolderRow(**_worded_fields(clip, partition), speaker=clip.speaker)


def _worded_fields(clip: Clip, partition: str) -> dict[str, Any]:
    spoken = cast(Label, clip.label).text_spoken
    return _speech_fields(clip, partition, str) | {"text_spoken": spoken}


def _speech_fields(clip: Clip, partition: str, spell: Callable[[str], str]) -> dict[str, Any]:
    sound, label = cast(AudioInfo, clip.sound), cast(Label, clip.label)  # a kept clip has both
    transcript = clip.evidence.transcript if clip.evidence else None
    quality = sound.quality
    return item_fields(clip) | {
        "partition": partition,
        "duration": sound.seconds,
        "samples": sound.samples,
        "sample_rate": sound.sample_rate,
        "text": label.text,
        "text_diacritized": label.text_diacritized,
        "heard": transcript and spell(transcript),
        "flags": clip.flags,
        "is_listened": label.is_listened,
        "fit": label.fit,
        "origin": clip.origin,
        "level_db": sound.level_db,
        "clipped_share": quality and quality.clipped_share,
        "snr_db": quality and quality.snr_db,
        "bandwidth_hz": quality and quality.bandwidth_hz,
    }
