"""These builders make the speech datasets: recitation, sample tars and folders of speech."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import partial

from tahqiq.config import Config
from tahqiq.config.partitions import Partition
from tahqiq.core.clips import Clip
from tahqiq.core.errors import ConfigError
from tahqiq.core.hours import Hours
from tahqiq.core.items import Split
from tahqiq.core.names import counted, some_of
from tahqiq.core.rows import Row
from tahqiq.datasets import leaks
from tahqiq.datasets.accounting import seconds_add_up
from tahqiq.datasets.draft import Builder, BuildInput, DatasetDraft
from tahqiq.datasets.placing import (
    PlacedClips,
    Placement,
    cap_hours,
    drop_benchmarks,
    drop_duplicates,
    place_clips,
)
from tahqiq.datasets.published import WORDS
from tahqiq.datasets.speech_rows import recitation_row, sample_tar_row, speech_folder_row
from tahqiq.datasets.splits.assign import RecitationSplits, speaker_split
from tahqiq.datasets.splits.benchmark_lists import read_benchmark_list
from tahqiq.datasets.splits.speakers import Speakers
from tahqiq.datasets.tokens import IMLAI_LETTERS, TOKENS, Tokens, tokens_cover_labels
from tahqiq.datasets.words import WordSpool
from tahqiq.quran.spelling import LETTERS, folded, undiacritized
from tahqiq.store import Store

_SCRIPTS = {"uthmani": (LETTERS, folded), "imlai": (IMLAI_LETTERS, undiacritized)}
"""Each `text.script` has an alphabet, and a function that spells a text in it."""


def _build_recitation(gathered: BuildInput[Clip]) -> DatasetDraft:
    config = gathered.config
    splits, (alphabet, spell) = RecitationSplits(config), _SCRIPTS[config.text.script]
    with WordSpool() as spool:
        found = place_clips(gathered, splits.split, partial(recitation_row, spell), spool)
        warnings = _check_speakers(gathered, found, splits.speakers)
        drop_benchmarks(found.placed, found.recordings)
        drop_duplicates(found.placed, found.recordings)
        cap_hours(found.placed, config.split, splits.speakers)
        if config.split.by == "speaker":
            warnings += _unnamed_speakers(config, found.placed)
        return _draft(config, found, spool, alphabet, warnings)


def _build_speech(row_of: Callable[[Clip, str], Row], gathered: BuildInput[Clip]) -> DatasetDraft:
    config = gathered.config
    with WordSpool() as spool:
        found = place_clips(gathered, partial(speaker_split, config), row_of, spool)
        drop_benchmarks(found.placed, found.recordings)
        drop_duplicates(found.placed, found.recordings)
        return _draft(config, found, spool, warnings=_shared_speakers(found.placed))


def _shared_speakers(placed: Sequence[Placement]) -> list[str]:
    """Warns of speakers whom a corpus's own splits put both in train and in a held-out split."""
    spoken = {(entry.speaker, entry.split) for entry in placed if not entry.rejection}
    held_out = {name for name, split in spoken if name and split != Split.TRAIN}
    shared = sorted(name[:20] for name in held_out if (name, Split.TRAIN) in spoken)
    warning = (
        f"The given splits are kept, but they put {counted(len(shared), 'speaker')} both in train "
        f"and in valid or test: {some_of(shared)}."
    )
    return [warning] if shared else []


def _draft(
    config: Config,
    found: PlacedClips,
    spool: WordSpool,
    alphabet: str = "",
    warnings: Sequence[str] = (),
) -> DatasetDraft:
    kept = [entry for entry in found.placed if not entry.rejection]
    tokens = Tokens.covering((entry.text for entry in kept), alphabet)
    timed = sorted((entry.id, entry.words) for entry in kept if entry.words is not None)
    return DatasetDraft(
        lines=(entry.line() for entry in found.placed),
        files={TOKENS: tokens.to_bytes(), WORDS: spool.to_parquet(timed)},
        milliseconds=_milliseconds(config, kept),
        audio_hours=Hours.of(found.placed),
        cuts=Counter(e.origin.id for e in found.placed if e.origin),
        models=found.models,
        recordings=found.recordings,
        warnings=[*warnings, *found.warnings, *found.recordings.benchmarks.warnings],
    )


def _milliseconds(config: Config, kept: Sequence[Placement]) -> dict[str, Counter[str]]:
    """Adds up speech by reciter. Any other source counts as one, as it may have thousands."""
    studios = {source.name for source in config.sources if source.has_reciter_partitions}
    spoken: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for entry in kept:
        source = entry.source
        speaker = entry.speaker if entry.speaker and source in studios else source
        spoken[speaker][entry.split] += round(entry.seconds * 1000)
    return spoken


def _check_speakers(
    gathered: BuildInput[Clip], found: PlacedClips, speakers: Speakers
) -> list[str]:
    """Returns warnings. An unknown test reciter is an error, unless a failed shard may hold it."""
    failed = [Partition.from_key(gathered.config, key) for key in gathered.missing]
    names = {p.name for p in (*gathered.partitions, *failed) if p.source.has_reciter_partitions}
    names |= {entry.speaker for entry in found.placed if entry.speaker}
    unknown = speakers.unknown_test_reciters(names)
    unread = [p.key for p in failed if not p.source.has_reciter_partitions]
    if unknown and not unread:
        raise ConfigError("\n".join(unknown))
    return [
        *(f"{problem} It may be in {some_of(unread)}, which failed." for problem in unknown),
        *speakers.doubts(names),
    ]


def _unnamed_speakers(config: Config, placed: Sequence[Placement]) -> list[str]:
    drawn = {source.name for source in config.sources if not source.has_given_splits}
    count = sum(e.source in drawn and not (e.speaker or e.rejection) for e in placed)
    warning = (
        f"{count} clips name no speaker, so `split.by: speaker` placed each by itself. "
        "Add `speaker` to their label files to keep a voice in one split."
    )
    return [warning] if count else []


def _outside_inputs(config: Config, store: Store) -> object:
    return [read_benchmark_list(store, location) for location in config.split.exclude]


_SHARED_CHECKS = (
    seconds_add_up,
    leaks.recordings_in_one_split,
    leaks.no_benchmark_clips,
    tokens_cover_labels,
)

RECITATION: Builder[Clip] = Builder(
    kind="recitation",
    build=_build_recitation,
    checks=(leaks.test_speakers_held_out, *_SHARED_CHECKS),
    outside_inputs=_outside_inputs,
    version=2,
)
SAMPLE_TARS: Builder[Clip] = Builder(
    kind="sample_tars",
    build=partial(_build_speech, sample_tar_row),
    checks=(leaks.channels_in_one_split, *_SHARED_CHECKS),
    outside_inputs=_outside_inputs,
    version=2,
)
SPEECH: Builder[Clip] = Builder(
    kind="speech",
    build=partial(_build_speech, speech_folder_row),
    checks=_SHARED_CHECKS,
    outside_inputs=_outside_inputs,
)
