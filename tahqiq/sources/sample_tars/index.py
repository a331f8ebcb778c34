"""Indexes a sample tar through a cache, so that the three partitions that need it read it once."""

from collections.abc import Set
from dataclasses import dataclass, field

from tahqiq.core.digests import digest_of
from tahqiq.core.errors import BadInputError, ItemError
from tahqiq.core.items import Rejection
from tahqiq.sources.context import SourceContext
from tahqiq.sources.sample_tars.names import TRANSCRIPT, is_text, parse_member
from tahqiq.sources.sample_tars.samples import IndexedMember
from tahqiq.sources.sample_tars.texts import decode_text, oversize, transcript_in
from tahqiq.store import Entry
from tahqiq.store.cache import Cache
from tahqiq.store.containers.tar import index_tar
from tahqiq.store.containers.tar_headers import TarHeader


@dataclass(frozen=True, slots=True)
class SampleIndex:
    members: list[IndexedMember]
    """Of a damaged tar, these are the ones before the damage."""
    content_digest: str = ""
    digests: dict[str, str] = field(default_factory=dict)
    """They are of the whole tar, a second hashing, so only those that a list gives are made."""
    damage: str | None = None


def index_of(
    context: SourceContext, tar: Entry, algorithms: Set[str], *, anew: bool
) -> SampleIndex:
    cache = Cache(context.store, context.config.output, "sample-tar-indexes", SampleIndex)
    key = digest_of(tar.path, tar.size, tar.stamp)
    index = None if anew else cache.get(key)
    # A failure before any member may not be the tar's own: an archived object can be restored.
    if not (index and (index.members if index.damage else algorithms <= index.digests.keys())):
        cache.put(key, index := _read_index(context, tar, algorithms))
    return index


def _read_index(context: SourceContext, tar: Entry, algorithms: Set[str]) -> SampleIndex:
    texts = _TextReader()
    with context.progress.task(f"Verifying {tar.name}", tar.size) as advance:
        try:
            found = index_tar(
                context.store,
                tar.path,
                advance,
                inspector=texts,
                algorithms=sorted(algorithms),
                rehash=context.rehash,
            )
        except BadInputError as error:
            return SampleIndex([IndexedMember(*header) for header in texts.seen], damage=str(error))
    members = [
        IndexedMember(
            name, offset, size, texts.faults.get(offset), sha256, texts.transcripts.get(offset)
        )
        for name, offset, size, sha256 in found.members
    ]
    return SampleIndex(members, found.content_digest, found.digests)


class _TextReader:
    """Notes each member as it passes, and checks those that are text. Findings are by offset."""

    def __init__(self) -> None:
        self.seen: list[TarHeader] = []
        self.faults: dict[int, Rejection] = {}
        self.transcripts: dict[int, str | None] = {}

    def wants(self, header: TarHeader) -> bool:
        self.seen.append(header)
        if not is_text(header.name):
            return False
        if fault := oversize(header.name, header.size):
            self.faults[header.offset] = fault
        return not fault

    def inspect(self, header: TarHeader, data: bytes) -> None:
        try:
            text = decode_text(header.name, data)
            if (parsed := parse_member(header.name)) and parsed.feature == TRANSCRIPT:
                self.transcripts[header.offset] = transcript_in(header.name, text)
        except ItemError as error:
            self.faults[header.offset] = error.rejection
