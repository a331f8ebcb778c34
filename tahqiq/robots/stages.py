"""These stages look inside verified robot data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import BinaryIO, TypeVar, cast

from tahqiq.config.robots import MultiViewOptions
from tahqiq.core.digests import SIGNING, digest_of
from tahqiq.core.errors import ItemError
from tahqiq.core.items import Item, Reason, Rejection
from tahqiq.core.parallel import core_count, map_threads
from tahqiq.robots.episode import Episode
from tahqiq.robots.manifest import CORE
from tahqiq.robots.records import MultiViewSample, Rollout, SamplePart
from tahqiq.robots.samples import check_sample, part_name, part_reader, read_part
from tahqiq.stages.stage import Result, Stage, Work
from tahqiq.store.cache import Cache

Record = TypeVar("Record", bound=Item)


@dataclass(frozen=True, slots=True)
class _EpisodeCheck:
    steps: int | None = None
    decisions: int | None = None
    rejection: Rejection | None = None


def _check_episodes(work: Work, rollouts: Sequence[Rollout]) -> Result[Rollout]:
    cache = Cache(work.store, work.config.output, "episodes", _EpisodeCheck)

    def check(rollout: Rollout) -> Rollout:
        if rollout.rejection:
            return rollout
        key = digest_of(EPISODES.version, rollout.sha256, rollout.observations_sha256)
        if (found := cache.get(key)) is None:
            cache.put(key, found := _check_episode(work, rollout))
        return replace(
            rollout, steps=found.steps, decisions=found.decisions, rejection=found.rejection
        )

    return Result(_on_all_cores(work, "Checking episodes", check, rollouts))


def _check_episode(work: Work, rollout: Rollout) -> _EpisodeCheck:
    def open_file(name: str) -> tuple[BinaryIO, str]:
        # The result is cached by content, so its message must hold no path.
        if name != CORE and rollout.observations:
            return work.store.open(rollout.observations.path), "the observations zip"
        return work.store.open_whole(rollout.blob.path), "the core zip"

    try:
        with Episode(open_file) as episode:
            if not episode.steps:
                raise ItemError(Reason.DURATION, "It has no control steps. Record it again.")
            episode.check(include_observations=rollout.observations is not None)
            return _EpisodeCheck(episode.steps, len(episode.decisions))
    except ItemError as error:
        return _EpisodeCheck(rejection=error.rejection)


def _find_windows(work: Work, samples: Sequence[MultiViewSample]) -> Result[MultiViewSample]:
    from tahqiq.robots.video import Video

    options = cast(MultiViewOptions, work.partition.source)
    cache = Cache(work.store, work.config.output, "frames", int)
    reader = part_reader(work.store, whole=True)

    def decoded_frames(part: SamplePart) -> int:
        key = digest_of(WINDOWS.version, part.sha256)
        if (count := cache.get(key)) is None:
            with Video(read_part(reader, part), part_name(part)) as video:
                count = sum(1 for _ in video.frames(range(len(video))))
            cache.put(key, count)
        return count

    def check(sample: MultiViewSample) -> MultiViewSample:
        return check_sample(sample, options, reader, decoded_frames)

    with reader:
        return Result(_on_all_cores(work, "Decoding videos", check, samples))


def _on_all_cores(
    work: Work, description: str, check: Callable[[Record], Record], rows: Sequence[Record]
) -> list[Record]:
    checked = []
    with work.progress.task(description, len(rows)) as advance:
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
    settings=lambda work: work.partition.source.model_dump(
        context=SIGNING, include={*MultiViewOptions.model_fields}
    ),
)
