"""Finds everyone who may be a speaker of the test split, so that none is in train or valid.

The search starts at the speakers in test, and follows three kinds of link as far as they lead:
one name in two sources, a like name, and a shared recording.
"""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence, Set
from enum import Enum, auto
from typing import NamedTuple, Protocol

from tahqiq.core.items import Split
from tahqiq.datasets.splits.benchmarks import Traced
from tahqiq.datasets.splits.like_names import LikeNames
from tahqiq.datasets.splits.recordings import Recordings
from tahqiq.datasets.splits.speakers import Speakers
from tahqiq.sources.tables.split_names import split_called


class Spoken(Traced, Protocol):
    @property
    def source(self) -> str: ...

    @property
    def speaker(self) -> str | None: ...

    @property
    def text(self) -> str:
        """It is empty where no label was found, as for a jingle or a lone basmala."""

    @property
    def own_split(self) -> Split | None:
        """This is the split that its corpus gives it, or test if that is drawn for its speaker."""


class _Person(NamedTuple):
    """This is one speaker of one source, or whoever speaks in a recording that names nobody."""

    source: str
    voice: str
    recording: str = ""


class _Link(Enum):
    SAME_NAME = auto()
    LIKE_NAME = auto()
    RECORDING = auto()


def held_out_clips(
    clips: Sequence[Spoken], speakers: Speakers, recordings: Recordings
) -> dict[str, str]:
    """Says, by its id, why each such clip may be in neither train nor valid.

    A clip is spared only where its own corpus puts its speaker both there and in test.
    """
    if not (speakers.test_names or any(clip.own_split == Split.TEST for clip in clips)):
        return {}
    people = _People(clips, speakers, recordings)
    reasons = people.search()
    return {
        clip.id: reasons[person]
        for clip, person in zip(clips, people.of_clips, strict=True)
        if person in reasons and not (clip.own_split and person in people.given_as_test)
    }


def without_split(name: str) -> str:
    """Drops a folder such as `test/`, which is no part of a reciter's name."""
    return "/".join(part for part in name.split("/") if not split_called(part)) or name


class _People:
    """Holds the speakers of a dataset, and the links between them."""

    def __init__(self, clips: Sequence[Spoken], speakers: Speakers, recordings: Recordings) -> None:
        self._speakers = speakers
        self._names: defaultdict[_Person, set[str]] = defaultdict(set)
        self._named_as_test: set[_Person] = set()
        self._known: dict[tuple[str, str], _Person] = {}
        self.of_clips = [self._person(clip) for clip in clips]
        pairs = list(zip(clips, self.of_clips, strict=True))
        self.given_as_test = {person for clip, person in pairs if clip.own_split == Split.TEST}
        here = {person.voice for person in self._named_as_test}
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
        self._shared = _shared_recordings(pairs, recordings)

    def search(self) -> dict[_Person, str]:
        """Returns the reason for each person that it reaches, by the shortest chain of links."""
        seeds = sorted(self._named_as_test | self.given_as_test)
        reasons = {seed: self._own_reason(seed) for seed in seeds if not self._differ(seed, seed)}
        queue = deque((seed, seed, False) for seed in seeds)
        seen = {(seed, is_namesake) for seed in seeds for is_namesake in (False, True)}
        while queue:
            person, seed, is_namesake = queue.popleft()
            for other, link, how in self._links(person, is_namesake):
                by_name = link is _Link.LIKE_NAME or (link is _Link.SAME_NAME and is_namesake)
                if (other, by_name) in seen or self._differ(person, other):
                    continue
                seen.add((other, by_name))
                reasons.setdefault(other, self._reason(other, how, person, seed))
                if other.voice:  # A recording that names nobody may have several speakers.
                    queue.append((other, seed, by_name))
        return reasons

    def _links(self, person: _Person, is_namesake: bool) -> Iterator[tuple[_Person, _Link, str]]:
        """Follows no like name after another, as `Yassin` would join two unrelated Yassins."""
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

    def _person(self, clip: Spoken) -> _Person:
        if not clip.speaker:
            return _Person(clip.source, "", (clip.origin or clip).id)
        return self._known.get((clip.source, clip.speaker)) or self._add(clip.source, clip.speaker)

    def _add(self, source: str, speaker: str) -> _Person:
        is_aliased = self._speakers.aliases_of(speaker)
        name = speaker if is_aliased else without_split(speaker)
        person = self._known[source, speaker] = _Person(source, self._speakers.voice(name))
        self._names[person].add(name)
        if self._speakers.is_test(speaker):
            self._named_as_test.add(person)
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
    clips: Sequence[tuple[Spoken, _Person]], recordings: Recordings
) -> Mapping[_Person, list[dict[_Person, str]]]:
    """Gives, for each person, all who have one of their recordings, with its id for each."""

    def keys(clip: Spoken) -> Set[str]:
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
