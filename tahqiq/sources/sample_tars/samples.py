"""Groups the members of tars into samples, for the pipeline and the loader alike.

A sample belongs to the tar that holds its audio, and takes in its members from the tars on either
side. So each tar can tell what is its own from its neighbours alone.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from tahqiq.core.items import Blob, Reason, Rejection
from tahqiq.core.names import is_litter
from tahqiq.sources.sample_tars.names import AUDIO, KeyFormat, parse_member
from tahqiq.store import name_of


class IndexedMember(NamedTuple):
    """Holds a member of a tar, and what was found in it."""

    name: str
    offset: int
    size: int
    fault: Rejection | None = None
    sha256: str | None = None
    transcript: str | None = None


class FeatureMember(NamedTuple):
    feature: str
    path: str
    member: IndexedMember

    @property
    def blob(self) -> Blob:
        return Blob(self.path, *self.member[:3])


class TarSample(NamedTuple):
    id: str
    """It is unique within its source."""
    parts: Sequence[FeatureMember]
    """The audio comes first, if there is any."""
    channel: str | None = None
    sample_id: str | None = None
    rejection: Rejection | None = None


class TarContents:
    """Groups one tar's members by sample. Of a tar that failed, it has those that were seen."""

    def __init__(
        self, name: str, path: str, members: Iterable[IndexedMember], *, has_failed: bool = False
    ) -> None:
        self.name = name
        self.has_failed = has_failed
        self.fragments: dict[str, list[FeatureMember]] = {}
        self.strays: dict[str, list[FeatureMember]] = {}
        self.litter: list[str] = []
        for member in members:
            if is_litter(member.name):
                self.litter.append(member.name)
            elif parsed := parse_member(member.name):
                self.fragments.setdefault(parsed.key, []).append(
                    FeatureMember(parsed.feature, path, member)
                )
            else:
                self.strays.setdefault(member.name, []).append(FeatureMember("", path, member))

    def holds_audio(self, key: str) -> bool:
        return any(part.feature == AUDIO for part in self.fragments.get(key, ()))


def samples_of(
    shard: TarContents, before: TarContents | None, after: TarContents | None, naming: KeyFormat
) -> Iterator[TarSample]:
    """Yields the samples that belong to `shard`, rejected or not."""
    for key, own in shard.fragments.items():
        sharing = [other for other in (before, after) if other and key in other.fragments]
        if sharing:
            owners = [other for other in sharing if other.holds_audio(key) and not other.has_failed]
            # Where two tars hold the audio, the first answers for it.
            if before in owners or (owners and not shard.holds_audio(key)):
                continue
        yield _sample(key, shard, own, sharing, naming)
    for name, parts in shard.strays.items():
        detail = f"{name} is not named CHANNEL-SAMPLE_ID-FEATURE.EXT. Rename it, or remove it."
        yield TarSample(
            f"{shard.name}:{name}", parts, rejection=Rejection(Reason.UNRECOGNIZED, detail)
        )


def _sample(
    key: str,
    shard: TarContents,
    own: Sequence[FeatureMember],
    sharing: Sequence[TarContents],
    naming: KeyFormat,
) -> TarSample:
    has_audio = shard.holds_audio(key)
    joined = [other for other in sharing if has_audio and not other.has_failed]
    parts = [*own, *(part for other in joined for part in other.fragments[key])]
    parts.sort(key=lambda part: (part.feature != AUDIO, part.feature))
    if not (names := naming.split(key)):
        detail = (
            f"{own[0].member.name} does not fit the source's `channels` or `id_length`. "
            "Correct those, or rename it."
        )
        return TarSample(
            f"{shard.name}:{key}", parts, rejection=Rejection(Reason.UNRECOGNIZED, detail)
        )
    # The neighbour lists a fragment of its own, and ids must differ.
    suffix = f"~{shard.name}" if sharing and not has_audio else ""
    return TarSample("/".join(names) + suffix, parts, *names, _fault(parts, sharing))


def _fault(parts: Sequence[FeatureMember], sharing: Sequence[TarContents]) -> Rejection | None:
    first = parts[0].member.name
    for other in sharing:
        if other.has_failed:
            detail = (
                f"The sample of {first} runs on into {other.name}, which failed. Mend that tar."
            )
            return Rejection(Reason.INCOMPLETE, detail)
    if parts[0].feature != AUDIO:
        detail = f"{first} has no `{AUDIO}` in its tar or the ones beside it. Add the audio."
        return Rejection(Reason.INCOMPLETE, detail)
    for one, other_part in pairwise(parts):
        if one.feature == other_part.feature:
            places = (f"{part.member.name} in {name_of(part.path)}" for part in (one, other_part))
            detail = f"`{one.feature}` occurs twice: {' and '.join(places)}. Remove one."
            return Rejection(Reason.DUPLICATE, detail)
    return next((part.member.fault for part in parts if part.member.fault), None)
