"""The builders of speech datasets: recitation, and sample tars."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import cast

from tahqiq.audio.sound import Sound
from tahqiq.clips import Clip, Label
from tahqiq.config import Config
from tahqiq.datasets.draft import Builder, Draft, Gathered, Line
from tahqiq.datasets.published import Row
from tahqiq.datasets.tokens import TOKENS, TOKENS_COVER_LABELS, Tokens
from tahqiq.errors import ConfigError
from tahqiq.labels.review import load_review
from tahqiq.names import some_of
from tahqiq.partitions import Partition
from tahqiq.quran.spelling import LETTERS, folded, undiacritized
from tahqiq.splits import leaks
from tahqiq.splits.assign import RecitationSplits, channel_split
from tahqiq.splits.benchmark_lists import read_listed
from tahqiq.splits.placing import Placed, cap_hours, place
from tahqiq.splits.speakers import Speakers
from tahqiq.splits.survey import Survey, survey
from tahqiq.store import Store

_SCRIPTS = {"uthmani": (LETTERS, folded), "imlai": (LETTERS + "آأؤإئةى", undiacritized)}


@dataclass(frozen=True)
class _RowStyle:
    own_fields: Callable[[Clip, Label], Row]
    alphabet: str = ""
    spell: Callable[[str], str] = str
    """Puts what was heard into the alphabet of the labels."""


def _build_recitation(gathered: Gathered[Clip]) -> Draft:
    config = gathered.config
    splits = RecitationSplits(config)
    found = gathered.once(survey)
    warnings = _check_speakers(gathered, found, splits.speakers)
    placed = place(found, splits.split)
    cap_hours(placed, config.split, splits.speakers)
    if config.split.by == "speaker":
        warnings += _unnamed_speakers(placed)
    return _draft(
        found, placed, _RowStyle(_recitation_fields, *_SCRIPTS[config.text.script]), warnings
    )


def _check_speakers(gathered: Gathered[Clip], found: Survey, speakers: Speakers) -> list[str]:
    """Returns warnings. An unknown test reciter is an error, unless a failed shard may hold it."""
    failed = [Partition.from_key(gathered.config, key) for key in gathered.missing]
    names = {p.name for p in (*gathered.partitions, *failed) if p.source.kind == "reciters"}
    names |= {clip.speaker for clip in found.all_clips() if clip.speaker}
    unknown = speakers.unknown_test_reciters(names)
    unread = [p.key for p in failed if p.source.kind != "reciters"]
    if unknown and not unread:
        raise ConfigError("\n".join(unknown))
    return [
        *(f"{problem} It may be in {some_of(unread)}, which failed." for problem in unknown),
        *speakers.doubts(names),
    ]


def _build_sample_tars(gathered: Gathered[Clip]) -> Draft:
    found = gathered.once(survey)
    placed = place(found, partial(channel_split, gathered.config))
    return _draft(found, placed, _RowStyle(_sample_fields))


def _draft(
    found: Survey, placed: Sequence[Placed], style: _RowStyle, warnings: Sequence[str] = ()
) -> Draft:
    kept = (entry.clip.label for entry in placed if not entry.clip.rejection)
    tokens = Tokens.covering((label.text for label in kept if label), style.alphabet)
    return Draft(
        lines=(_line(entry, found, style) for entry in placed),
        files=lambda: {TOKENS: tokens.to_bytes()},
        models=sorted(found.models),
        warnings=[*warnings, *found.benchmarks.warnings],
    )


def _line(entry: Placed, found: Survey, style: _RowStyle) -> Line:
    clip = entry.clip
    if clip.rejection:
        return Line.rejected(clip, partition=entry.partition)
    sound, label = cast(Sound, clip.sound), cast(Label, clip.label)  # `place` rejects any without
    transcript = found.transcripts.get((clip.id, clip.sha256))
    return Line.kept(
        clip,
        entry.split,
        partition=entry.partition,
        duration=sound.seconds,
        samples=sound.samples,
        sample_rate=sound.sample_rate,
        text=label.text,
        text_diacritized=label.text_diacritized,
        heard=transcript and style.spell(transcript),
        flags=clip.flags,
        is_listened=label.is_listened,
        **style.own_fields(clip, label),
    )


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


def _unnamed_speakers(placed: Sequence[Placed]) -> list[str]:
    count = sum(not (e.clip.speaker or e.clip.split or e.clip.rejection) for e in placed)
    warning = (
        f"{count} clips name no speaker, so `split.by: speaker` placed each by itself. "
        "Add `speaker` to their label files to keep a voice in one split."
    )
    return [warning] if count else []


def _outside_inputs(config: Config, store: Store) -> object:
    listed = [read_listed(store, location) for location in config.split.exclude]
    return load_review(config, store).digest, listed


_SHARED_CHECKS = (leaks.RECORDINGS_IN_ONE_SPLIT, leaks.NO_BENCHMARK_CLIPS, TOKENS_COVER_LABELS)

RECITATION: Builder[Clip] = Builder(
    kind="recitation",
    build=_build_recitation,
    checks=(leaks.TEST_SPEAKERS_HELD_OUT, *_SHARED_CHECKS),
    outside_inputs=_outside_inputs,
)
SAMPLE_TARS: Builder[Clip] = Builder(
    kind="sample_tars",
    build=_build_sample_tars,
    checks=(leaks.CHANNELS_IN_ONE_SPLIT, *_SHARED_CHECKS),
    outside_inputs=_outside_inputs,
)
