"""Finds the recordings that hold the sound of each decision, and where in them it lies."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

from tahqiq.core.clips import Clip
from tahqiq.core.items import Blob
from tahqiq.core.sound import AudioInfo
from tahqiq.datasets.placing import id_in_partition
from tahqiq.datasets.splits.duplicates import copies_among, is_alike_throughout
from tahqiq.labels.decisions import Action, Interval, ReviewDecision
from tahqiq.labels.timeline import MatchedDecision
from tahqiq.stages.decided_sounds import DecidedSound, DecidedSounds
from tahqiq.store import name_of

_MOST_PADDING = 0.25
"""A codec may lengthen a recording by so many seconds. More is an edit."""
_LEAST_SHIFT = 0.01
"""A fingerprint tells times no better than this."""


@dataclass(frozen=True, slots=True)
class Recording:
    id: str
    blob: Blob
    sha256: str | None
    sound: AudioInfo | None

    @classmethod
    def of(cls, clip: Clip) -> Self:
        """Takes a clip, or a piece that has no file of its own yet."""
        whole = clip.origin or clip
        return cls(whole.id, clip.blob, whole.sha256, clip.origin_sound or clip.sound)

    def is_named(self, only: str | None) -> bool:
        """Tells whether it is the copy that a decision is limited to, in whatever container."""
        name = ":".join(filter(None, (f"{self.id} in {name_of(self.blob.path)}", self.blob.member)))
        return not only or only.rsplit(".", 1)[0] == name.rsplit(".", 1)[0]


def match_decisions(
    decisions: Sequence[ReviewDecision], sounds: DecidedSounds, recordings: Sequence[Recording]
) -> dict[str, list[MatchedDecision]]:
    """Returns each recording's decisions, in their order, by its id."""
    finder = _Finder(recordings, {sounds.of(decision).fingerprint for decision in decisions})
    matches: defaultdict[str, list[MatchedDecision]] = defaultdict(list)
    for decision in decisions:
        for recording, shift in finder.copies(sounds.of(decision)):
            if recording.is_named(decision.only):
                matches[recording.id].append(_matched(decision, sounds, recording, shift))
    return dict(matches)


def _matched(
    decision: ReviewDecision, sounds: DecidedSounds, recording: Recording, shift: float | None
) -> MatchedDecision:
    known = sounds.of(decision)
    heard, edges = known.cut or decision.interval, known.cut or decision.edges
    is_other_clock = (
        decision.clock == "samples" and recording.sound and recording.sound.is_as_played
    )
    rejects_all = decision.action == Action.REJECT and not heard
    if shift is None or (is_other_clock and not rejects_all):
        return MatchedDecision(decision=decision, is_lost=True)
    match = MatchedDecision(
        decision=decision, heard=_shifted(heard, shift), edges=_shifted(edges, shift)
    )
    if decision.action == Action.REJECT or _is_unchanged(known, recording):
        return match
    fingerprint = sounds.fingerprint(known.sha256, edges) if edges else known.fingerprint
    return replace(match, fingerprint=fingerprint)


def _shifted(interval: Interval | None, shift: float) -> Interval | None:
    return interval and (round(interval[0] + shift, 3), round(interval[1] + shift, 3))


def _is_unchanged(known: DecidedSound, recording: Recording) -> bool:
    sound = recording.sound
    return recording.sha256 == known.sha256 or bool(sound and known.is_exactly(sound))


class _Finder:
    def __init__(self, recordings: Sequence[Recording], fingerprints: set[bytes]) -> None:
        self._by_id = {recording.id: recording for recording in recordings}
        self._by_hash: defaultdict[str | None, list[Recording]] = defaultdict(list)
        self._alike: defaultdict[bytes, list[tuple[Recording, float]]] = defaultdict(list)
        by_mark = defaultdict(list)
        for recording in recordings:
            self._by_hash[recording.sha256].append(recording)
            if recording.sound and recording.sound.fingerprint:
                by_mark[recording.sound.fingerprint].append(recording)
        links = [(mark, mark, 0.0) for mark in fingerprints]
        for one, other, shift in copies_among([*fingerprints, *by_mark]):
            links += (one, other, shift), (other, one, -shift)
        for decided, present, shift in links:
            self._alike[decided] += ((recording, shift) for recording in by_mark.get(present, ()))

    def copies(self, known: DecidedSound) -> Iterator[tuple[Recording, float | None]]:
        """Yields recordings with the seconds by which they are late, or None if they were edited.

        If the sound is nowhere, whatever now lies in its place counts as an edit of it.
        """
        found = {r.id: (r, _shift(known, r, shift)) for r, shift in self._alike[known.fingerprint]}
        found |= {recording.id: (recording, 0.0) for recording in self._by_hash[known.sha256]}
        if all(shift is None for _, shift in found.values()):
            for heir in filter(None, map(self._in_place_of, known.ids)):
                found[heir.id] = heir, _shift(known, heir, 0.0) if _is_alike(known, heir) else None
        yield from found.values()

    def _in_place_of(self, id_: str) -> Recording | None:
        id_ = id_in_partition(id_)
        return self._by_id.get(id_) or self._by_id.get(id_.rpartition("/")[0])


def _is_alike(known: DecidedSound, recording: Recording) -> bool:
    """Compares the two directly, as a short clip may share no key with its own copy."""
    fingerprint = recording.sound.fingerprint if recording.sound else b""
    return _is_unchanged(known, recording) or is_alike_throughout(known.fingerprint, fingerprint)


def _shift(known: DecidedSound, recording: Recording, shift: float) -> float | None:
    seconds = recording.sound.seconds if recording.sound else 0.0
    if max(abs(seconds - known.seconds), abs(shift)) > _MOST_PADDING:
        return None
    return shift if abs(shift) >= _LEAST_SHIFT else 0.0
