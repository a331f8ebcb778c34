"""These stages look inside verified robot data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import BinaryIO, TypeVar, cast

from tahqiq.config.robots import MultiViewOptions
from tahqiq.core.digests import digest_of
from tahqiq.core.errors import ItemError
from tahqiq.core.items import Item, Reason, Rejection
from tahqiq.core.parallel import core_count, map_threads
from tahqiq.core.results import Result
from tahqiq.robots.episode import Episode
from tahqiq.robots.manifest import CORE
from tahqiq.robots.records import MultiViewSample, Rollout, SamplePart
from tahqiq.robots.samples import check_sample, part_name, part_reader, read_part
from tahqiq.robots.wdinfo import camera_of
from tahqiq.stages.stage import Stage, StageContext
from tahqiq.store.cache import Cache

Record = TypeVar("Record", bound=Item)
Value = TypeVar("Value")

_VIDEO_VERSION = 1
"""Raise it when the same video comes to give another count of frames."""


@dataclass(frozen=True, slots=True)
class _EpisodeCheck:
    steps: int | None = None
    decisions: int | None = None
    rejection: Rejection | None = None


def _check_episodes(context: StageContext, rollouts: Sequence[Rollout]) -> Result[Rollout]:
    cache = Cache(context.store, context.config.output, "episodes", _EpisodeCheck)

    def check(rollout: Rollout) -> Rollout:
        if rollout.rejection:
            return rollout
        key = digest_of(EPISODES.version, rollout.sha256, rollout.observations_sha256)
        if (found := cache.get(key)) is None:
            cache.put(key, found := _check_episode(context, rollout))
        return replace(
            rollout, steps=found.steps, decisions=found.decisions, rejection=found.rejection
        )

    return Result(_on_all_cores(context, "Checking episodes", check, rollouts))


def _check_episode(context: StageContext, rollout: Rollout) -> _EpisodeCheck:
    def open_file(name: str) -> tuple[BinaryIO, str]:
        # The result is cached by content, so its message must hold no path.
        if name != CORE and rollout.observations:
            return context.store.open(rollout.observations.path), "the observations zip"
        return context.store.open_whole(rollout.blob.path), "the core zip"

    try:
        with Episode(open_file) as episode:
            if not episode.steps:
                raise ItemError(Reason.DURATION, "It has no control steps. Record it again.")
            episode.check(include_observations=rollout.observations is not None)
            return _EpisodeCheck(episode.steps, len(episode.decisions))
    except ItemError as error:
        return _EpisodeCheck(rejection=error.rejection)


def _find_windows(
    context: StageContext, samples: Sequence[MultiViewSample]
) -> Result[MultiViewSample]:
    from tahqiq.robots.video import Video

    options = cast(MultiViewOptions, context.partition.source)
    counts = Cache(context.store, context.config.output, "frames", int)
    stills = Cache(context.store, context.config.output, "stills", bool)
    reader = part_reader(context.store, whole=True)

    def measured(part: SamplePart, cache: Cache[Value], measure: Callable[[Video], Value]) -> Value:
        if (value := cache.get(key := digest_of(_VIDEO_VERSION, part.sha256))) is None:
            with Video(read_part(reader, part), part_name(part)) as video:
                cache.put(key, value := measure(video))
        return value

    def decoded_frames(part: SamplePart) -> int:
        return measured(part, counts, lambda video: sum(1 for _ in video.frames(range(len(video)))))

    def check(sample: MultiViewSample) -> MultiViewSample:
        if (sample := check_sample(sample, options, reader, decoded_frames)).rejection:
            return sample
        parts = (
            replace(p, is_still=measured(p, stills, Video.is_still)) if camera_of(p.data_key) else p
            for p in sample.parts
        )
        return replace(sample, parts=tuple(parts))

    with reader:
        return Result(_on_all_cores(context, "Decoding videos", check, samples))


def _on_all_cores(
    context: StageContext,
    description: str,
    check: Callable[[Record], Record],
    rows: Sequence[Record],
) -> list[Record]:
    checked = []
    with context.progress.task(description, len(rows)) as advance:
        for row in map_threads(check, rows, core_count()):
            checked.append(row)
            advance(1)
    return checked


EPISODES: Stage[Rollout, Rollout] = Stage(
    name="episodes",
    description="Each episode's arrays, decisions and previews, checked against its length.",
    record=Rollout,
    run=_check_episodes,
)

WINDOWS: Stage[MultiViewSample, MultiViewSample] = Stage(
    name="windows",
    description="Each sample's frames, checked against its states; its windows and actions.",
    record=MultiViewSample,
    run=_find_windows,
    settings=lambda context: context.partition.source.model_dump(
        include={*MultiViewOptions.model_fields}
    ),
    version=2,
)
