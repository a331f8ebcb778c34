"""Each clip gets a split, or is left out as a benchmark, as a duplicate or by the cap."""

import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import count

from tahqiq.config.split import SplitConfig
from tahqiq.core.clips import Clip, Mistake
from tahqiq.core.digests import seeded_fraction
from tahqiq.core.items import Blob, Item, Origin, Reason, Rejection, Split
from tahqiq.core.rows import SpeechRow, rejected_row
from tahqiq.datasets.draft import BuildInput, EncodedRow
from tahqiq.datasets.filtering import FieldFilter
from tahqiq.datasets.splits.benchmarks import load_benchmarks
from tahqiq.datasets.splits.recordings import Recordings, match_recordings
from tahqiq.datasets.splits.speakers import Speakers, bitrate_of
from tahqiq.datasets.words import WordSpool

_UNLABELLED = "It was given no label. Run its partition again."
_SPLIT_RANK = {Split.TEST: 0, Split.VALID: 1, Split.TRAIN: 2}


@dataclass(slots=True, init=False)
class Placement:
    """Placing keeps only this much of a clip, as all of a dataset's are in memory at once."""

    id: str
    source: str
    blob: Blob
    sha256: str | None
    rejection: Rejection | None
    origin: Origin | None
    speaker: str | None
    ayah: tuple[int | None, int | None] | None
    """Only a recitation has one."""
    seconds: float
    sample_rate: int
    text: str
    is_repaired: bool
    is_heard: bool
    is_listened: bool
    partition: str
    split: Split
    """The clip goes there unless it is rejected."""
    given_split: Split | None
    """Its corpus has it there."""
    encoded: bytes
    """This is its row, should it be kept."""
    words: int | None
    """This is the number of its timed words in the spool."""
    voice: bytes | None

    def __init__(
        self, clip: Clip, partition: str, split: Split, row: SpeechRow | None, spool: WordSpool
    ) -> None:
        label, sound, encoded = clip.label, clip.sound, row.to_line() if row else b""
        self.id, self.blob, self.sha256 = clip.id, clip.blob, clip.sha256
        self.partition, self.split, self.encoded = partition, split, encoded
        self.given_split = Split.TRAIN if clip.is_filed_under_train else clip.split
        self.rejection, self.origin = clip.rejection, clip.origin
        named = label if label and label.sura else clip.claim
        self.ayah = (named.sura, named.aya) if clip.claim.riwaya else None
        self.words = spool.add(label.words) if encoded and label and label.words else None
        self.seconds, self.sample_rate = clip.seconds, sound.sample_rate if sound else 0
        self.is_repaired, self.is_heard = bool(label and label.repair), clip.is_heard
        self.is_listened = bool(label and label.is_listened)
        self.voice = clip.evidence.voice if clip.evidence else None
        # One copy of each string that repeats. Every reciter says the same texts.
        self.source = sys.intern(clip.source)
        self.speaker = clip.speaker and sys.intern(clip.speaker)
        self.text = sys.intern(row.text) if row else ""

    @property
    def holds_out_its_voice(self) -> bool:
        """Tells whether it is in test for its speaker's sake, and not for its surah's."""
        return self.split == Split.TEST and (self.given_split == Split.TEST or not self.ayah)

    def reject(self, reason: Reason, detail: str) -> None:
        self.rejection = self.rejection or Rejection(reason, detail)

    def line(self) -> EncodedRow:
        if not self.rejection:
            return EncodedRow(self.split, self.id, self.encoded)
        item = Item(
            id=self.id,
            source=self.source,
            blob=self.blob,
            sha256=self.sha256,
            rejection=self.rejection,
        )
        known = {
            "partition": self.partition,
            "duration": self.seconds or None,
            "origin": self.origin,
        }
        if self.ayah:
            known |= {"reciter": self.speaker, "sura": self.ayah[0], "aya": self.ayah[1]}
        return EncodedRow.of(rejected_row(item, **known))


@dataclass(frozen=True, kw_only=True)
class PlacedClips:
    placed: list[Placement]
    models: set[str]
    recordings: Recordings
    mistakes: dict[tuple[str, Mistake], str]
    warnings: list[str]


def place_clips(
    gathered: BuildInput[Clip],
    split_of: Callable[[Clip], Split],
    row_of: Callable[[Clip, str], SpeechRow],
    spool: WordSpool,
) -> PlacedClips:
    """Gives each clip its split, and a kept one the row that `row_of` makes with its partition."""
    benchmarks = load_benchmarks(gathered.config, gathered.store, gathered.progress)
    row_filter = FieldFilter(gathered.config, gathered.name)
    placed: list[Placement] = []
    models: set[str] = set()
    fingerprints = dict(benchmarks.fingerprints)
    rejected_by_people: list[Placement] = []
    mistakes: dict[tuple[str, Mistake], str] = {}
    with gathered.progress.task("Reading partitions", len(gathered.partitions)) as advance:
        for partition in gathered.partitions:
            key = partition.key
            for clip in gathered.read(partition):
                if not (clip.label and clip.sound):
                    clip = clip.rejected(Reason.NO_LABEL, _UNLABELLED)
                row = None if clip.rejection else row_of(clip, key)
                entry = Placement(clip, key, split_of(clip), row, spool)
                if row:  # before copies are dropped, so that one which passes is the one kept
                    entry.rejection = row_filter.rejection(row, entry.split)
                placed.append(entry)
                for mistake in clip.mistakes:
                    mistakes.setdefault(((clip.origin or clip).id, mistake), clip.id)
                if heard := clip.evidence:
                    models.update(filter(None, (heard.aligner, heard.large_aligner, heard.model)))
                is_ruled_out = bool(clip.review and clip.review.rules_out_copies)
                if is_ruled_out:
                    rejected_by_people.append(entry)
                # Such a clip still rules out its copies, as a rejected benchmark clip does.
                has_say = not clip.rejection or is_ruled_out or benchmarks.origin(clip)
                if clip.sha256 and clip.sound and has_say:
                    fingerprints[clip.sha256] = clip.sound.fingerprint
                    if clip.origin and clip.origin.sha256 and clip.origin_sound:
                        fingerprints[clip.origin.sha256] = clip.origin_sound.fingerprint
            advance(1)
    recordings = match_recordings(fingerprints, benchmarks)
    _drop_rejected_sound(placed, rejected_by_people, recordings)
    return PlacedClips(
        placed=placed,
        models=models,
        recordings=recordings,
        mistakes=mistakes,
        warnings=row_filter.warnings,
    )


def _drop_rejected_sound(
    placed: Sequence[Placement], rejected: Sequence[Placement], recordings: Recordings
) -> None:
    """Finds the copies that no partition could, such as an ayah's own file beside its surah's."""
    ids = {recordings.of(entry): entry.id for entry in rejected}
    for entry in placed if ids else ():
        if id_ := ids.get(recordings.of(entry)):
            detail = f"It is the same recording as {id_}, which a reviewer rejected."
            entry.reject(Reason.REVIEW, f"{detail} Undo that in `tahqiq review` to keep it.")


def drop_benchmarks(placed: Sequence[Placement], recordings: Recordings) -> None:
    barred = recordings.barred(placed)
    for entry in placed:
        if recordings.of(entry) not in barred:
            continue
        if origin := recordings.benchmarks.origin(entry):
            entry.reject(
                Reason.BENCHMARK,
                f"It is a benchmark clip, from {origin} in split.exclude. Do not train on it.",
            )
        else:
            entry.reject(
                Reason.DUPLICATE,
                "It is a copy of a clip that split.exclude rules out. Leave it out of training.",
            )


def drop_duplicates(placed: Sequence[Placement], recordings: Recordings) -> None:
    """Leaves each clip with an id of its own, and one copy of each recording kept."""
    _part_repeated_ids(placed)
    _drop_copies_of_wholes(placed, recordings)
    for first, *copies in _alike((e for e in placed if not e.rejection), recordings.of):
        for entry in copies:
            entry.reject(
                Reason.DUPLICATE,
                f"It is the same recording as {first.id}. One copy is enough.",
            )


def cap_hours(placed: Iterable[Placement], config: SplitConfig, speakers: Speakers) -> None:
    """Keeps each speaker's clips in a seeded order until the next one would pass the cap."""
    if config.max_hours_per_reciter is None:
        return
    by_voice = defaultdict(list)
    for entry in placed:
        if entry.speaker and not entry.rejection and entry.split != Split.TEST:
            by_voice[speakers.voice(entry.speaker)].append(entry)
    detail = (
        f"Its reciter already has {config.max_hours_per_reciter:g} hours. "
        "Raise split.max_hours_per_reciter to keep more."
    )
    for entries in by_voice.values():
        seconds_left = config.max_hours_per_reciter * 3600
        for entry in sorted(entries, key=lambda e: seeded_fraction(config.seed, "cap", e.id)):
            seconds_left -= entry.seconds
            if seconds_left < 0:
                entry.reject(Reason.OVER_CAP, detail)


def id_in_partition(id_: str) -> str:
    """Takes off the `~2` that publishing adds to an id which another shard has too."""
    return re.sub(r"~\d+$", "", id_)


def _drop_copies_of_wholes(placed: Sequence[Placement], recordings: Recordings) -> None:
    """Keeps the pieces of just one copy, as another may be cut elsewhere, and so match none."""
    cut = {recordings.of_whole(entry) for entry in placed if entry.origin}
    kept = (e for e in placed if not e.rejection and recordings.of_whole(e) in cut)
    for first, *others in _alike(kept, recordings.of_whole):
        chosen = (first.origin or first).id
        for entry in others:
            if (entry.origin or entry).id != chosen:
                detail = f"It comes from the same recording as {chosen}. One copy is enough."
                entry.reject(Reason.DUPLICATE, detail)


def _part_repeated_ids(placed: Sequence[Placement]) -> None:
    """Renames and rejects repeated ids, which show only here, as no shard sees another's."""
    taken = {entry.id for entry in placed}
    if len(taken) == len(placed):
        return
    for first, *repeats in _alike(placed, lambda entry: entry.id):
        spare_ids = (id_ for n in count(2) if (id_ := f"{first.id}~{n}") not in taken)
        for entry in repeats:
            is_same = entry.sha256 == first.sha256
            entry.id = next(spare_ids)
            entry.reject(
                Reason.DUPLICATE,
                f"{first.id} is also in {first.partition}"
                + (". One copy is enough." if is_same else ", with other audio. Rename one."),
            )


def _alike(placed: Iterable[Placement], key: Callable[[Placement], str]) -> list[list[Placement]]:
    """Returns each group of two or more clips with one key, with the one to keep in front."""
    firsts: dict[str, Placement] = {}
    groups: dict[str, list[Placement]] = {}
    for entry in placed:
        name = key(entry)
        first = firsts.setdefault(name, entry)
        if first is not entry:
            groups.setdefault(name, [first]).append(entry)
    return [sorted(group, key=_preference) for group in groups.values()]


def _preference(entry: Placement) -> tuple[int | str, ...]:
    return (
        entry.rejection is not None,
        _SPLIT_RANK[entry.split],
        entry.is_repaired,
        -bitrate_of(entry.speaker or ""),
        -entry.sample_rate,
        entry.id,
        entry.partition,
        entry.blob.path,
        entry.blob.member or "",
    )
