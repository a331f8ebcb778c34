"""Verifies each sample tar, and makes clips of its samples."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import replace
from functools import cached_property

from tahqiq.config.partitions import Partition
from tahqiq.config.sample_tars import DEFAULT_PATTERN, SampleTarsConfig
from tahqiq.core.clips import Claim, Clip
from tahqiq.core.collector import cycle_collector_paused
from tahqiq.core.errors import BadInputError
from tahqiq.core.names import comma_separated, natural_order, stem_of
from tahqiq.core.results import Note, Result
from tahqiq.sources.checksums import Checksums
from tahqiq.sources.context import SourceContext
from tahqiq.sources.folders import Folders, ignored_notes, with_printable_path
from tahqiq.sources.hashing import Hasher
from tahqiq.sources.passed_over import Cause, Group, unread_notes
from tahqiq.sources.sample_tars.index import SampleIndex, index_of
from tahqiq.sources.sample_tars.names import KeyFormat, find_tars, fits, is_tar
from tahqiq.sources.sample_tars.samples import TarContents, TarSample, samples_of
from tahqiq.sources.source import Source
from tahqiq.store import Entry, Store, name_of, parent_of, relative_to
from tahqiq.store.reading import is_unreadable, why_unreadable

_LOOSE = Cause("outside the tars")


class SampleTarSource(Source[SampleTarsConfig, Clip]):
    """Offers each tar as a partition, with the tars beside it, since a sample may run on."""

    @classmethod
    def recognizes(cls, store: Store, path: str) -> bool:
        if is_tar(path) and store.stat(path):
            return True
        return any(fits(entry.name, DEFAULT_PATTERN) for entry in Folders(store).list(path).files)

    def names(self) -> list[str]:
        return list(self._tars)

    def files(self, name: str) -> list[Entry]:
        if name not in self._tars:
            return []
        tars = [self._tars[near] for near in self._around[name] if near]
        own_names = {tar.name for tar in tars}
        lists = self.folders.checksum_lists(
            {parent_of(tar.path) for tar in tars}, self.settings.path
        )
        # The `batch_9.tar.sha256` of a distant tar says nothing about these.
        bearing = [e for e in lists if not is_tar(stem := stem_of(e.name)) or stem in own_names]
        return [*tars, *map(with_printable_path, bearing)]

    @cycle_collector_paused()
    def verify(self, context: SourceContext, files: Sequence[Entry]) -> Result[Clip]:
        name = context.partition.name
        if name not in self._tars:
            raise BadInputError(f"{self.settings.path} has no tar {name!r}.")
        listed = self.checksums.read(files)
        previous, _, following = self._around[name]
        # Its own comes last, to be the one that the local cache keeps for the later stages.
        before, after = (
            self._shard(context, near, listed)[0] if near else None
            for near in (previous, following)
        )
        shard, failure = self._shard(context, name, listed)
        if failure:
            raise BadInputError(failure)
        naming = KeyFormat(self.settings.channels, self.settings.id_length)
        clips = [self._clip(sample) for sample in samples_of(shard, before, after, naming)]
        notes = [
            *listed.notes([self._tars[name].path]),
            *self._absent_notes(name, listed),
            *ignored_notes(shard.litter),
        ]
        return Result(clips, notes)

    def notes(self, read: Set[str]) -> list[Note]:
        if is_tar(root := self.settings.path):
            return []
        return unread_notes(self.folders, root, read, lambda e: Group(parent_of(e.path), _LOOSE))

    @cached_property
    def _tars(self) -> dict[str, Entry]:
        return find_tars(self.store, self.folders, self.settings.path, self.settings.pattern)

    @cached_property
    def _around(self) -> dict[str, Sequence[str | None]]:
        """Maps each name to the tar before it, itself, and the one after."""
        names = [None, *self._tars, None]
        return {name: names[place : place + 3] for place, name in enumerate(self._tars)}

    def _shard(
        self, context: SourceContext, name: str, listed: Checksums
    ) -> tuple[TarContents, str | None]:
        """Returns a tar's contents, and why it fails verification if it does."""
        tar, is_own = self._tars[name], name == context.partition.name
        context = replace(context, partition=Partition(context.partition.source, name))
        algorithms = {checksum.algorithm for checksum in listed.by_location.get(tar.path, ())}
        try:
            index = index_of(context, tar, algorithms, anew=context.rehash and is_own)
        except OSError as error:
            # Its own fault is raised as it is, and so tried again by the next run.
            if is_own or not is_unreadable(error):
                raise
            return TarContents(name, tar.path, (), has_failed=True), why_unreadable(tar.path, error)
        failure = index.damage or _hash_failure(context, tar, index, listed)
        return TarContents(name, tar.path, index.members, has_failed=bool(failure)), failure

    def _clip(self, sample: TarSample) -> Clip:
        members = tuple(part.blob for part in sample.parts)
        transcript = next(filter(None, (part.member.transcript for part in sample.parts)), None)
        return Clip(
            id=f"{self.settings.name}/{sample.id}",
            source=self.settings.name,
            blob=members[0],
            sha256=sample.parts[0].member.sha256,
            rejection=sample.rejection,
            claim=Claim(text=transcript),
            speaker=sample.channel,
            sample_id=sample.sample_id,
            members=members,
        )

    def _absent_notes(self, name: str, listed: Checksums) -> Iterator[Note]:
        """Warns of tars that are listed and not there, each once, in the tar before it."""
        if self._tars[name].path == self.settings.path:
            return
        previous, _, following = self._around[name]
        root, pattern = self.settings.path, name_of(self.settings.pattern)
        named = (relative_to(at, root) for at in listed.by_location if fits(name_of(at), pattern))
        absent = [
            other
            for other in named
            if other not in self._tars
            and (not previous or natural_order(other) > natural_order(name))
            and (not following or natural_order(other) < natural_order(following))
        ]
        if absent:
            names = comma_separated(absent)
            text = f"A checksum list names {names}, but no such tar is there. Copy it."
            yield Note("Missing tars", text, is_warning=True)


def _hash_failure(
    context: SourceContext, tar: Entry, index: SampleIndex, listed: Checksums
) -> str | None:
    with Hasher(context) as hasher:
        if rot := hasher.observe_tar(tar, index.content_digest):
            return rot
    fault = listed.mismatch(tar.path, index.digests.get("sha256", ""), index.digests.get("md5"))
    return f"{tar.path}: {fault.detail}" if fault else None
