"""Finds everyone who may be a speaker of the test split, so that none is in train or valid.

The search starts at the speakers in test, and follows four kinds of link as far as they lead:
one name in two sources, a like name, a shared recording, and a like sound.
"""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence, Set
from enum import Enum, auto
from typing import NamedTuple

from tahqiq.core.items import Reason, Split
from tahqiq.core.names import comma_separated, counted
from tahqiq.datasets.placing import Placement
from tahqiq.datasets.prints import Prints
from tahqiq.datasets.splits.like_names import LikeNames
from tahqiq.datasets.splits.recordings import Recordings
from tahqiq.datasets.splits.speakers import Speakers
from tahqiq.sources.tables.split_names import split_called


class _Person(NamedTuple):
    """This is one speaker of one source, or whoever speaks in a recording that names nobody."""

    source: str
    voice: str
    recording: str = ""


class _Link(Enum):
    SAME_NAME = auto()
    LIKE_NAME = auto()
    RECORDING = auto()
    SOUND = auto()


def drop_test_voices(
    clips: Sequence[Placement], speakers: Speakers, recordings: Recordings
) -> Set[str]:
    """Rejects such clips outside test, and returns the ids of all of them.

    A clip is spared only where its own corpus puts its speaker both there and in test.
    """
    if not (speakers.test_names or any(clip.holds_out_its_voice for clip in clips)):
        return set()
    people = _People(clips, speakers, recordings)
    published = {person for clip, person in people.clips if clip.given_split == Split.TEST}
    reached = people.search()
    reasons = dict(_overlapping_test(clips)) | {
        clip.id: reached[person]
        for clip, person in people.clips
        if person in reached and not (clip.given_split and person in published)
    }
    for clip in clips:
        if clip.split != Split.TEST and clip.id in reasons:
            clip.reject(Reason.TEST_VOICE, reasons[clip.id])
    return reasons.keys()


def voice_warnings(clips: Sequence[Placement]) -> Iterator[str]:
    """Names who was left out, and whom a corpus's own splits put in train and in another split."""
    left_out = (c for c in clips if c.rejection and c.rejection.reason == Reason.TEST_VOICE)
    if names := sorted({clip.speaker or clip.source for clip in left_out}):
        yield (
            f"These may be voices of the test split, and are left out of train and valid: "
            f"{comma_separated(names)}. Name any who are other people in split.different_speakers."
        )
    given = {
        (clip.source, _without_split(clip.speaker), clip.given_split)
        for clip in clips
        if clip.speaker and clip.given_split and not clip.rejection
    }
    held_out = {(source, name) for source, name, split in given if split != Split.TRAIN}
    if shared := sorted(name[:20] for s, name in held_out if (s, name, Split.TRAIN) in given):
        yield (
            f"The given splits are kept, but they put {counted(len(shared), 'speaker')} both in "
            f"train and in valid or test: {comma_separated(shared)}."
        )


def _overlapping_test(clips: Sequence[Placement]) -> Iterator[tuple[str, str]]:
    """Finds the stretches of a file that share seconds with one in test, as when two talk."""
    tested = defaultdict(list)
    for clip in clips:
        if clip.origin and clip.holds_out_its_voice:
            tested[clip.origin.id].append((clip.id, clip.origin))
    for clip in clips:
        own = clip.origin
        if own and own.id in tested and clip.split != Split.TEST:
            ids = (id_ for id_, at in tested[own.id] if at.start < own.end and own.start < at.end)
            if first := min(ids, default=None):
                yield clip.id, f"It overlaps {first}, which is in test. Shorten one of the rows."


def _without_split(name: str) -> str:
    """Drops a folder such as `test/`, which is no part of a reciter's name."""
    return "/".join(part for part in name.split("/") if not split_called(part)) or name


class _People:
    """Holds the speakers of a dataset, and the links between them."""

    def __init__(
        self, clips: Sequence[Placement], speakers: Speakers, recordings: Recordings
    ) -> None:
        self._speakers = speakers
        self._names: defaultdict[_Person, set[str]] = defaultdict(set)
        self._seeds: set[_Person] = set()
        self._known: dict[tuple[str, str], _Person] = {}
        self.clips = [(clip, self._person(clip)) for clip in clips]
        here = {person.voice for person in self._seeds}
        self._seeds.update(person for clip, person in self.clips if clip.holds_out_its_voice)
        for name in speakers.test_names:  # Such a one is in another dataset, or has failed.
            if speakers.voice(name) not in here:
                self._add("", name)
        self._by_voice: defaultdict[str, list[_Person]] = defaultdict(list)
        self._by_name: defaultdict[str, list[_Person]] = defaultdict(list)
        for person in sorted(self._names):
            self._by_voice[person.voice].append(person)
            for name in self._all_names(person):
                self._by_name[name].append(person)
        self._like_names = LikeNames(self._by_name)
        self._shared = _shared_recordings(self.clips, recordings)
        self._prints = Prints(self.clips)

    def search(self) -> dict[_Person, str]:
        """Returns the reason for each person that it reaches, by the shortest chain of links."""
        seeds = sorted(self._seeds)
        reasons = {seed: self._own_reason(seed) for seed in seeds if not self._differ(seed, seed)}
        queue = deque((seed, seed, False) for seed in seeds)
        seen = {(seed, is_namesake) for seed in seeds for is_namesake in (False, True)}
        while queue:
            person, seed, is_namesake = queue.popleft()
            for other, link, how in self._links(person, is_namesake):
                is_a_guess = link in (_Link.LIKE_NAME, _Link.SOUND)
                by_name = is_a_guess or (link is _Link.SAME_NAME and is_namesake)
                if (other, by_name) in seen or self._differ(person, other):
                    continue
                seen.add((other, by_name))
                reasons.setdefault(other, self._reason(other, how, person, seed))
                if other.voice:  # A recording that names nobody may have several speakers.
                    queue.append((other, seed, by_name))
        return reasons

    def _links(self, person: _Person, is_namesake: bool) -> Iterator[tuple[_Person, _Link, str]]:
        """Follows no guess after another, as `Yassin` would join two unrelated Yassins."""
        for other in self._by_voice.get(person.voice, ()):
            yield other, _Link.SAME_NAME, f"of the source {other.source} has the name of"
        for sharers in self._shared.get(person, ()):
            for other, id_ in sorted(sharers.items()):
                # One file's stretches may be of several speakers, whom its table names.
                if not (id_ == sharers[person] and person.voice and other.voice):
                    yield other, _Link.RECORDING, f"shares the recording {id_} with"
        if person.voice and not is_namesake:
            for name in self._all_names(person):
                for like in self._like_names.of(name):
                    for other in self._by_name[like]:
                        yield other, _Link.LIKE_NAME, "is named like"
        for other in () if is_namesake else sorted(self._prints.like(person)):
            yield other, _Link.SOUND, "sounds like"

    def _person(self, clip: Placement) -> _Person:
        if not clip.speaker:
            return _Person(clip.source, "", (clip.origin or clip).id)
        return self._known.get((clip.source, clip.speaker)) or self._add(clip.source, clip.speaker)

    def _add(self, source: str, speaker: str) -> _Person:
        is_aliased = self._speakers.aliases_of(speaker)
        name = speaker if is_aliased else _without_split(speaker)
        person = self._known[source, speaker] = _Person(source, self._speakers.voice(name))
        self._names[person].add(name)
        if self._speakers.is_test(speaker):
            self._seeds.add(person)
        return person

    def _all_names(self, person: _Person) -> list[str]:
        own = self._names[person]
        return sorted({*own, *self._speakers.aliases_of(min(own))})

    def _differ(self, one: _Person, other: _Person) -> bool:
        return self._speakers.are_different(one[:2], other[:2])

    def _title(self, person: _Person) -> str:
        return min(self._names[person]) if person.voice else f"the speaker of {person.recording}"

    def _own_reason(self, person: _Person) -> str:
        return (
            f"Other clips of {self._title(person)} are in test. If several people are meant, set "
            f"{self._setting(person, person)}. To keep this one, give it a split of its own."
        )

    def _reason(self, person: _Person, how: str, linked: _Person, seed: _Person) -> str:
        who = "is in test" if linked == seed else f"may be {self._title(seed)}, of the test split"
        text = (
            f"Its speaker {self._title(person) if person.voice else 'has no name, but'} {how} "
            f"{self._title(linked)}, who {who}. If they are different people, set "
            f"{self._setting(linked, person)}."
        )
        if person.voice and linked.voice not in ("", person.voice):
            text += " If they are one, join them in split.speaker_aliases."
        return text

    def _setting(self, one: _Person, other: _Person) -> str:
        are_sources = one.voice == other.voice and one.source != other.source
        first, second = (
            self._title(each) if each.voice and not are_sources else each.source
            for each in (one, other)
        )
        return f"`split.different_speakers: {{{first!r}: [{second!r}]}}`"


def _shared_recordings(
    clips: Sequence[tuple[Placement, _Person]], recordings: Recordings
) -> Mapping[_Person, list[dict[_Person, str]]]:
    """Gives, for each person, all who have one of their recordings, with its id for each."""

    def keys(clip: Placement) -> Set[str]:
        return {recordings.of(clip), recordings.of_whole(clip)} if clip.text else set()

    firsts: dict[str, _Person] = {}
    shared = {key for c, who in clips for key in keys(c) if firsts.setdefault(key, who) != who}
    holders: dict[str, dict[_Person, str]] = {key: {} for key in sorted(shared)}
    for clip, person in clips:
        for key in keys(clip) & shared:
            id_ = (clip.origin or clip).id
            holders[key][person] = min(id_, holders[key].get(person, id_))
    by_person = defaultdict(list)
    for sharers in sorted(holders.values(), key=lambda sharers: sorted(sharers.values())):
        for person in sharers:
            by_person[person].append(sharers)
    return by_person
