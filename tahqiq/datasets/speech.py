"""These builders make the speech datasets: recitation, sample tars and folders of speech."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from msgspec import structs

from tahqiq.config import Config
from tahqiq.config.partitions import Partition
from tahqiq.core.clips import Clip
from tahqiq.core.errors import ConfigError
from tahqiq.core.hours import Hours
from tahqiq.core.items import Reason
from tahqiq.core.names import comma_separated
from tahqiq.core.rows import SpeechRow
from tahqiq.datasets import leaks
from tahqiq.datasets.accounting import seconds_add_up
from tahqiq.datasets.copies import DUPLICATES, duplicates_jsonl
from tahqiq.datasets.draft import Builder, BuildInput, DatasetDraft
from tahqiq.datasets.mistakes import mistakes_parquet
from tahqiq.datasets.placing import (
    Placement,
    cap_hours,
    drop_benchmarks,
    drop_duplicates,
    place_clips,
)
from tahqiq.datasets.prints import group_unnamed_speakers
from tahqiq.datasets.published import MISTAKES, WORDS
from tahqiq.datasets.scripts import SCRIPTS
from tahqiq.datasets.small_corpora import fill_valid
from tahqiq.datasets.speech_rows import recitation_row, sample_tar_row, speech_folder_row
from tahqiq.datasets.splits.assign import RecitationSplits, SpeakerSplits
from tahqiq.datasets.splits.benchmark_lists import read_benchmark_list
from tahqiq.datasets.splits.speakers import Speakers
from tahqiq.datasets.tokens import TOKENS, Tokens, tokens_cover_labels
from tahqiq.datasets.voices import drop_test_voices, voice_warnings
from tahqiq.datasets.words import WordSpool
from tahqiq.quran.forms import is_named
from tahqiq.quran.spelling import is_disjoined
from tahqiq.store import Store


def _build_recitation(gathered: BuildInput[Clip]) -> DatasetDraft:
    name, read = gathered.config.text.script, gathered.read
    script = SCRIPTS[name]
    if script.needs_vowels:
        gathered = replace(gathered, read=lambda key: [_if_vowelled(c, name) for c in read(key)])

    def row_of(clip: Clip, partition: str) -> SpeechRow:
        row = recitation_row(script.spell, clip, partition)
        return structs.replace(row, text=script.write(row.text, row.text_diacritized or ""))

    return _build(RecitationSplits, row_of, gathered, script.alphabet())


def _if_vowelled(clip: Clip, script: str) -> Clip:
    if clip.label is None or _is_vowelled(clip.label.text_diacritized or ""):
        return clip
    return clip.rejected(
        Reason.NO_LABEL,
        f"Its text was typed without diacritics, which `text.script: {script}` needs. Give its "
        "ayat or its vowelled words in `tahqiq review`.",
    )


def _is_vowelled(printed: str) -> bool:
    """Asks it of most words, as Warsh prints a few with no vowel."""
    words = printed.split()
    return 2 * sum(not is_disjoined(word) or is_named(word) for word in words) > len(words)


def _build(
    splits_of: type[RecitationSplits | SpeakerSplits],
    row_of: Callable[[Clip, str], SpeechRow],
    gathered: BuildInput[Clip],
    alphabet: str = "",
    *,
    fills_valid: bool = False,
) -> DatasetDraft:
    config, splits = gathered.config, splits_of(gathered.config)
    is_recitation = splits_of is RecitationSplits
    with WordSpool() as spool:
        found = place_clips(gathered, splits.split, row_of, spool)
        placed, recordings = found.placed, found.recordings
        warnings = _check_speakers(gathered, placed, splits.speakers)
        drawn = _drawn_by_speaker(config, placed) if is_recitation else []
        group_unnamed_speakers(drawn)
        drop_benchmarks(placed, recordings)
        drop_duplicates(placed, recordings)
        held_out = drop_test_voices(placed, splits.speakers, recordings)
        if is_recitation:
            cap_hours(placed, config.split, splits.speakers)
        warnings += [*_unnamed_speakers(drawn), *voice_warnings(placed)]
        if fills_valid:
            warnings += fill_valid(placed, config.split, splits.speakers)
        kept = [entry for entry in placed if not entry.rejection]
        tokens = Tokens.covering((entry.text for entry in kept), alphabet)
        timed = sorted((entry.id, entry.words) for entry in kept if entry.words is not None)
        files = {TOKENS: tokens.to_bytes(), WORDS: spool.to_parquet(timed)}
        if is_recitation:
            files[MISTAKES] = mistakes_parquet(found.mistakes)
            if copies := duplicates_jsonl(placed, spool):
                files[DUPLICATES] = copies
        else:
            warnings += _unchecked_text(kept)
        return DatasetDraft(
            lines=(entry.line() for entry in placed),
            files=files,
            milliseconds=_milliseconds(config, kept),
            audio_hours=Hours.of(placed),
            cuts=Counter(entry.origin.id for entry in placed if entry.origin),
            models=found.models,
            recordings=recordings,
            held_out=held_out,
            warnings=[*warnings, *found.warnings, *recordings.benchmarks.warnings],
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
    gathered: BuildInput[Clip], placed: Sequence[Placement], speakers: Speakers
) -> list[str]:
    """Returns warnings. An unknown test reciter is an error, unless unread data may hold it."""
    failed = [Partition.from_key(gathered.config, key) for key in gathered.missing]
    names = {p.name for p in (*gathered.partitions, *failed) if p.source.has_reciter_partitions}
    names |= {entry.speaker for entry in placed if entry.speaker}
    unread = [p.key for p in failed if not p.source.has_reciter_partitions]
    for key, others in gathered.speakers_elsewhere() if any(speakers.unknown_names(names)) else ():
        if others is None:
            unread.append(key)
        else:
            names.update(others)
    problems, harmless = speakers.unknown_names(names)
    if problems and not unread:
        raise ConfigError("\n".join(problems))
    elsewhere = f"It may be in {comma_separated(unread)}, which could not be read."
    return [*(f"{problem} {elsewhere}" for problem in problems), *harmless]


def _drawn_by_speaker(config: Config, placed: Sequence[Placement]) -> list[Placement]:
    drawn = {source.name for source in config.sources if not source.has_given_splits}
    return [e for e in placed if e.source in drawn] if config.split.by == "speaker" else []


def _unnamed_speakers(drawn: Sequence[Placement]) -> list[str]:
    count = sum(not (entry.speaker or entry.rejection) for entry in drawn)
    warning = (
        f"{count} clips name no speaker, so `split.by: speaker` grouped them by their sound, which "
        "misses some. Add `speaker` to their label files to keep each voice in one split."
    )
    return [warning] if count else []


def _unchecked_text(kept: Sequence[Placement]) -> list[str]:
    count = sum(not entry.is_listened for entry in kept)
    warning = (
        f"The text of {count:,} of {len(kept):,} clips is unchecked: no model compared it with the "
        "sound. To check it, name a CTC model of its language as the source's `aligner`, or set "
        "`check_transcripts: true`."
    )
    return [warning] if count else []


def _outside_inputs(config: Config, store: Store) -> object:
    return [read_benchmark_list(store, location) for location in config.split.exclude]


RECITATION: Builder[Clip] = Builder(
    kind="recitation",
    build=_build_recitation,
    checks=(
        leaks.test_speakers_held_out,
        seconds_add_up,
        leaks.recordings_in_one_split,
        leaks.no_benchmark_clips,
        tokens_cover_labels,
    ),
    outside_inputs=_outside_inputs,
    version=6,
)
SPEECH = replace(
    RECITATION,
    kind="speech",
    build=partial(_build, SpeakerSplits, speech_folder_row, fills_valid=True),
    version=RECITATION.version + 1,
)
SAMPLE_TARS = replace(
    RECITATION,
    kind="sample_tars",
    build=partial(_build, SpeakerSplits, sample_tar_row),
    checks=(leaks.channels_in_one_split, *RECITATION.checks),
)
