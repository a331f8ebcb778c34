"""The `durations` stage decodes each clip, measures it, and keeps its sound for later stages."""

import hashlib
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from itertools import islice
from pathlib import Path

from tahqiq.audio.limits import check_size
from tahqiq.audio.renditions import Rendition
from tahqiq.audio.workers import MeasureResult, Request, shared_pool
from tahqiq.config.sample_tars import SampleTarsConfig
from tahqiq.config.speech import SpeechConfig
from tahqiq.core.clips import Clip
from tahqiq.core.digests import digest_of
from tahqiq.core.errors import BadInputError, ItemError
from tahqiq.core.items import Blob, Reason, Rejection
from tahqiq.core.results import Result
from tahqiq.core.sound import MEASURE_VERSION, AudioInfo
from tahqiq.labels.limits import longest
from tahqiq.listen.load import import_own_aligner
from tahqiq.stages.measure_migration import FORMAT_VERSION, holds_unseen, migrated
from tahqiq.stages.stage import Stage, StageContext
from tahqiq.stages.stretches import fitted_to_their_files
from tahqiq.store import Store, is_url
from tahqiq.store.cache import Cache
from tahqiq.store.containers.blobs import BlobReader, reading_order
from tahqiq.store.file_cache import cache_root
from tahqiq.store.reading import is_unreadable

_BYTES_AHEAD = 256 * 2**20
BATCH_CLIPS = 8
_BATCH_BYTES = 2**18
_MOST_SECONDS_HELD = 60
"""A decoder holds a clip's sound in memory until it knows whether the clip is too long."""

_Read = tuple[Clip, bytes | Rejection]
_Results = Mapping[Blob, MeasureResult]


def _run(context: StageContext, clips: Sequence[Clip]) -> Result[Clip]:
    cache = _cache(context.store, context.config.output)
    live = {clip.blob: clip for clip in clips if not clip.rejection}.values()
    hashed = [clip for clip in live if clip.sha256]
    cached = cache.get_many([_key(clip.sha256) for clip in hashed])
    stored = {clip.blob: found for clip, found in zip(hashed, cached, strict=True) if found}
    outcomes = {blob: found for blob, found in stored.items() if holds_unseen(found)}
    new = sorted((clip for clip in live if clip.blob not in outcomes), key=reading_order)
    if new:
        if not context.config.cluster:  # There, the next stage runs in another process.
            output = context.config.output
            context.scratch.open(cache_root() if is_url(output) else Path(output))
        with (
            context.progress.task("Decoding", len(new)) as advance,
            ThreadPoolExecutor(1) as importer,
        ):
            if _is_aligned_next(context, new[0]):  # This process only waits for its decoders.
                importer.submit(import_own_aligner)
            for clip, outcome in zip(new, _measure_all(context, cache, new, stored), strict=True):
                outcomes[clip.blob] = outcome
                advance(1)
    measured = [clip if clip.rejection else _with(clip, outcomes[clip.blob]) for clip in clips]
    return Result(fitted_to_their_files(measured))


def known_sound(store: Store, output: str, sha256: str) -> AudioInfo | None:
    """Returns what was measured of a file, if the cache still holds it. Nothing is decoded."""
    found = _cache(store, output).get(_key(sha256))
    return found.measured.sound if found and found.measured else None


def _cache(store: Store, output: str) -> Cache[MeasureResult]:
    return Cache(store, output, "sounds", MeasureResult)


def _key(sha256: str | None) -> str:
    return digest_of(MEASURE_VERSION, sha256)


def _renditions(context: StageContext, clip: Clip) -> list[tuple[Rendition, float]]:
    """Foresees which renditions later stages will read, if the clip is longer than some seconds.

    A wrong guess costs only time.
    """
    config, source = context.config, context.partition.source
    if not context.scratch.has_room:
        return []
    too_long = min(longest(config, source)[0], _MOST_SECONDS_HELD)
    is_cut = clip.origin or (source.has_reciter_partitions and clip.claim.aya is None)
    return [
        (Rendition.FOR_HEARING, 0 if _is_heard(context, clip) else too_long),
        (Rendition.for_cutting(config.clips.keep_sample_rate), 0 if is_cut else too_long),
    ]


def _is_aligned_next(context: StageContext, clip: Clip) -> bool:
    config = context.config
    is_own = clip.claim.riwaya and not config.listen.aligner
    return bool(is_own) and not config.cluster and _is_heard(context, clip)


def _is_heard(context: StageContext, clip: Clip) -> bool:
    listen, source = context.config.listen, context.partition.source
    if listen.transcribe_all:
        return True
    if source.has_reciter_partitions:
        return listen.hears_every_clip
    if isinstance(source, SampleTarsConfig | SpeechConfig):
        return source.check_transcripts is not False or not clip.claim.text
    return not source.has_trusted_text


def _measure_all(
    context: StageContext, cache: Cache[MeasureResult], clips: Sequence[Clip], stored: _Results
) -> Iterator[MeasureResult]:
    """Reads on this thread, while others hash, wait for a worker, and save."""
    # Spare threads keep the workers busy while results are saved, which on S3 takes a while.
    at_once = 4 * shared_pool().count
    threads = ThreadPoolExecutor(at_once)
    pending: deque[tuple[Future[list[MeasureResult]], int]] = deque()
    try:
        with BlobReader(context.store, whole=True) as reader:
            reads = ((clip, _read(context, reader, clip)) for clip in clips)
            while batch := _take_batch(reads):
                future = threads.submit(_measure_batch, context, cache, batch, stored)
                pending.append((future, _size(batch)))
                del batch
                while len(pending) > at_once or sum(size for _, size in pending) > _BYTES_AHEAD:
                    yield from pending.popleft()[0].result()
        for future, _ in pending:
            yield from future.result()
    finally:
        threads.shutdown(cancel_futures=True)


def _take_batch(reads: Iterator[_Read]) -> list[_Read]:
    batch = []
    for read in islice(reads, BATCH_CLIPS):
        batch.append(read)
        if _size(batch) >= _BATCH_BYTES:
            break
    return batch


def _size(batch: list[_Read]) -> int:
    return sum(len(data) for _, data in batch if isinstance(data, bytes))


def _measure_batch(
    context: StageContext, cache: Cache[MeasureResult], batch: list[_Read], stored: _Results
) -> list[MeasureResult]:
    outcomes: dict[int, MeasureResult] = {}
    requests = {}
    for at, (clip, data) in enumerate(batch):
        if isinstance(data, Rejection):
            outcomes[at] = MeasureResult(rejection=data)
        elif clip.sha256 in (None, sha256 := hashlib.sha256(data).hexdigest()):
            if clip.blob in stored and (known := migrated(stored[clip.blob], data)):
                outcomes[at] = _saved(cache, sha256, known)
            else:
                requests[at] = Request(data, sha256, _renditions(context, clip))
        else:
            detail = "The file changed after it was verified. Run again once it is complete."
            outcomes[at] = MeasureResult(rejection=Rejection(Reason.CHECKSUM, detail))
    results = shared_pool().measure_each(list(requests.values()), context.scratch)
    for (at, request), result in zip(requests.items(), results, strict=True):
        outcomes[at] = _saved(cache, request.sha256, result)
    return [outcomes[at] for at in range(len(batch))]


def _saved(cache: Cache[MeasureResult], sha256: str, result: MeasureResult) -> MeasureResult:
    if not result.failure:
        cache.put(_key(sha256), replace(result, format_version=FORMAT_VERSION))
    return result


def _read(context: StageContext, reader: BlobReader, clip: Clip) -> bytes | Rejection:
    blob = clip.blob
    try:
        if blob.size is not None:
            check_size(blob.size)
        elif blob.member is None and (entry := context.store.stat(blob.path)):
            check_size(entry.size)
        return reader.read(blob)
    except ItemError as error:
        return error.rejection
    except OSError as error:
        if not is_unreadable(error):
            raise
        problem = f"cannot be read ({error.strerror or type(error).__name__})"
        if blob.member is not None:
            raise BadInputError(f"{blob.path} {problem}. Restore it, and run again.") from error
        return Rejection(Reason.DAMAGED, f"The file {problem}. Restore it, or remove it.")


def _with(clip: Clip, outcome: MeasureResult) -> Clip:
    if outcome.measured:
        return replace(clip, sound=outcome.measured.sound).flagged(*outcome.measured.flags)
    if outcome.rejection:
        return replace(clip, rejection=outcome.rejection)
    detail = f"The decoder broke down on this file ({outcome.failure}). Convert it, or remove it."
    return clip.rejected(Reason.DAMAGED, detail)


DURATIONS: Stage[Clip, Clip] = Stage(
    name="durations",
    description="Each clip decoded to its end: length, quality, stereo phase and fingerprint.",
    record=Clip,
    run=_run,
    version=MEASURE_VERSION + FORMAT_VERSION,
)
