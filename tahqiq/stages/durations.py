"""The `durations` stage decodes each clip once, and keeps what that shows."""

import hashlib
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from itertools import islice

from tahqiq.audio.limits import check_size
from tahqiq.audio.workers import MeasureResult, shared_pool
from tahqiq.core.clips import Clip
from tahqiq.core.digests import digest_of
from tahqiq.core.errors import BadInputError, ItemError
from tahqiq.core.items import Reason, Rejection
from tahqiq.core.results import Result
from tahqiq.core.sound import MEASURE_VERSION
from tahqiq.stages.stage import Stage, StageContext
from tahqiq.store.cache import Cache
from tahqiq.store.containers.blobs import BlobReader, reading_order
from tahqiq.store.reading import is_unreadable

_BYTES_AHEAD = 256 * 2**20
BATCH_CLIPS = 8
_BATCH_BYTES = 2**18

_Read = tuple[Clip, bytes | Rejection]


def _run(context: StageContext, clips: Sequence[Clip]) -> Result[Clip]:
    cache = Cache(context.store, context.config.output, "sounds", MeasureResult)
    live = [clip for clip in clips if not clip.rejection]
    hashed = [clip for clip in live if clip.sha256]
    cached = cache.get_many([_key(clip.sha256) for clip in hashed])
    outcomes = {clip.blob: found for clip, found in zip(hashed, cached, strict=True) if found}
    new = sorted((clip for clip in live if clip.blob not in outcomes), key=reading_order)
    if new:
        with context.progress.task("Decoding", len(new)) as advance:
            for clip, outcome in zip(new, _measure_all(context, cache, new), strict=True):
                outcomes[clip.blob] = outcome
                advance(1)
    return Result([clip if clip.rejection else _with(clip, outcomes[clip.blob]) for clip in clips])


def _key(sha256: str | None) -> str:
    return digest_of(MEASURE_VERSION, sha256)


def _measure_all(
    context: StageContext, cache: Cache[MeasureResult], clips: Sequence[Clip]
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
                pending.append((threads.submit(_measure_batch, cache, batch), _size(batch)))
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


def _measure_batch(cache: Cache[MeasureResult], batch: list[_Read]) -> list[MeasureResult]:
    outcomes: dict[int, MeasureResult] = {}
    keys, files = {}, []
    for at, (clip, data) in enumerate(batch):
        if isinstance(data, Rejection):
            outcomes[at] = MeasureResult(rejection=data)
        elif clip.sha256 in (None, sha256 := hashlib.sha256(data).hexdigest()):
            keys[at] = _key(sha256)
            files.append(data)
        else:
            detail = "The file changed after it was verified. Run again once it is complete."
            outcomes[at] = MeasureResult(rejection=Rejection(Reason.CHECKSUM, detail))
    outcomes.update(zip(keys, shared_pool().measure_each(files), strict=True))
    for at, key in keys.items():
        if not outcomes[at].failure:
            cache.put(key, outcomes[at])
    return [outcomes[at] for at in range(len(batch))]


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
    version=MEASURE_VERSION,
)
