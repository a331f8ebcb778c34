"""The index of one sample tar. It is stored, so that a tar is read once though three need it."""

from collections.abc import Set
from dataclasses import dataclass

from pydantic import TypeAdapter, ValidationError

from tahqiq.containers.tar import index_tar
from tahqiq.containers.tar_headers import Header
from tahqiq.digests import digest_of
from tahqiq.errors import BadInputError, ItemError
from tahqiq.sources.sample_tars.names import TRANSCRIPT, is_text, parse_member
from tahqiq.sources.sample_tars.samples import Indexed
from tahqiq.sources.sample_tars.texts import decode_text, oversize, transcript_in
from tahqiq.stage import Work
from tahqiq.store import Entry, join

FORMAT_VERSION = 1


@dataclass(frozen=True, slots=True)
class SampleIndex:
    made_from: str
    """A digest of the tar's location, size and stamp."""
    members: list[Indexed]
    """Of a damaged tar, those before the damage."""
    digests: dict[str, str]
    """Of the whole tar. That is a second hashing, so only those that a list gives are made."""
    damage: str | None = None

    @property
    def content_digest(self) -> str:
        return digest_of([(member.name, member.sha256) for member in self.members])


_JSON = TypeAdapter(SampleIndex)


def stored_index(work: Work, tar: Entry, algorithms: Set[str]) -> SampleIndex | None:
    """The index that `make_index` left for the work's partition, if it still holds."""
    try:
        index = _JSON.validate_json(work.store.read(_location(work)))
    except (FileNotFoundError, ValidationError):  # a power cut can leave it empty
        return None
    is_enough = index.damage or algorithms <= index.digests.keys()
    return index if index.made_from == _identity(tar) and is_enough else None


def make_index(work: Work, tar: Entry, algorithms: Set[str]) -> SampleIndex:
    reader = _TextReader()
    with work.progress.task(f"Verifying {tar.name}", tar.size) as advance:
        try:
            found = index_tar(
                work.store,
                tar.path,
                advance,
                inspector=reader,
                algorithms=sorted(algorithms),
                rehash=work.rehash,
            )
        except BadInputError as error:
            index = SampleIndex(_identity(tar), reader.members, {}, damage=str(error))
        else:
            members = [
                Indexed(*hashed[:3], seen.fault, hashed.sha256, seen.transcript)
                for seen, hashed in zip(reader.members, found.members, strict=True)
            ]
            index = SampleIndex(_identity(tar), members, found.digests)
    work.store.write(_location(work), _JSON.dump_json(index))
    return index


class _TextReader:
    """Notes each member as it passes, and checks those that are text."""

    def __init__(self) -> None:
        self.members: list[Indexed] = []

    def wants(self, header: Header) -> bool:
        holds_text = is_text(header.name)
        fault = oversize(header.name, header.size) if holds_text else None
        self.members.append(Indexed(*header, fault))
        return holds_text and not fault

    def inspect(self, header: Header, data: bytes) -> None:
        try:
            text = decode_text(header.name, data)
            if (parsed := parse_member(header.name)) and parsed.feature == TRANSCRIPT:
                self.members[-1] = Indexed(*header, transcript=transcript_in(header.name, text))
        except ItemError as error:
            self.members[-1] = Indexed(*header, error.rejection)


def _identity(tar: Entry) -> str:
    return digest_of(tar.path, tar.size, tar.stamp)


def _location(work: Work) -> str:
    return join(work.folder, f"members-v{FORMAT_VERSION}.json")
