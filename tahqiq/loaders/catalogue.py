"""A multi-view loader finds its samples in a published split, or in the tars."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

from pydantic import ValidationError

from tahqiq.config.robots import MultiViewLoading, MultiViewOptions
from tahqiq.core.errors import ConfigError, ItemError
from tahqiq.core.items import Blob
from tahqiq.core.parallel import core_count, map_threads
from tahqiq.core.rows import MultiViewRow
from tahqiq.datasets.published import is_dataset
from tahqiq.datasets.robots import sample_of
from tahqiq.datasets.selection import Rows, raw_location, select_for_loader
from tahqiq.datasets.versions import CARD
from tahqiq.robots.documents import first_problem
from tahqiq.robots.records import MultiViewSample, SamplePart
from tahqiq.robots.samples import (
    FRAME_IDS,
    SKIP,
    Windows,
    check_sample,
    is_embedding,
    part_name,
    part_reader,
    read_part,
    require_annotations,
)
from tahqiq.robots.shards import join_by_key, miscount, missing_tar
from tahqiq.robots.video import Video
from tahqiq.robots.wdinfo import ANNOTATIONS, WdInfo, camera_of, locate_wdinfo, read_wdinfo
from tahqiq.store import Store, resolve
from tahqiq.store.containers.tar_reader import TarReader


@dataclass(frozen=True)
class Catalogue:
    options: MultiViewLoading
    """Their `cam_ids` are filled in."""
    samples: Sequence[MultiViewSample]
    """The rejected ones are among them."""
    warnings: Sequence[str] = ()


def open_catalogue(
    store: Store, source: "Rows | Sequence[Rows]", split: str | None, given: dict[str, object]
) -> Catalogue:
    sources: list[Any] = [*source] if isinstance(source, list | tuple) else [source]
    if len(sources) == 1:
        location = raw_location(sources[0])
        if location is None or is_dataset(store, location):
            return _published(store, sources[0], split, given)
    locations = [*map(resolve, sources)]
    if split or not locations:
        raise ConfigError(f"Give wdinfo files with no split, or one folder that has a {CARD}.")
    return _scanned(store, locations, _options(given))


def _options(given: dict[str, object]) -> MultiViewLoading:
    try:
        return MultiViewLoading.model_validate(given)
    except ValidationError as error:
        raise ConfigError(f"Wrong options for MultiViewDataset: {first_problem(error)}") from error


def _published(store: Store, rows: Rows, split: str | None, given: dict[str, object]) -> Catalogue:
    selection = select_for_loader(rows, split, store)
    samples = [sample_of(row) for _, row in selection.kept(MultiViewRow)]
    dataset = selection.dataset
    source = dataset.card.settings["sources"][0] if dataset else {}
    options = _options({key: source.get(key) for key in MultiViewOptions.model_fields} | given)
    for keys in dict.fromkeys(tuple(part.data_key for part in s.parts) for s in samples):
        options = _fitted(options, keys, dataset.folder if dataset else "These rows")
    return Catalogue(options, [_with_a_window(sample, options) for sample in samples])


def _with_a_window(sample: MultiViewSample, options: MultiViewOptions) -> MultiViewSample:
    require_annotations(sample, options)
    try:
        return replace(sample, windows=len(Windows.of(sample, options)))
    except ItemError as error:
        return replace(sample, rejection=error.rejection)


def _scanned(store: Store, locations: Sequence[str], options: MultiViewLoading) -> Catalogue:
    wdinfos = [read_wdinfo(store, locate_wdinfo(path), options, options.root) for path in locations]
    if len({wdinfo.location for wdinfo in wdinfos}) < len(wdinfos):
        raise ConfigError("A wdinfo file is given twice, and its samples would come twice.")
    for wdinfo in wdinfos:
        options = _fitted(options, wdinfo.data_keys, wdinfo.location)
    samples: list[MultiViewSample] = []
    warnings = []
    for number, wdinfo in enumerate(wdinfos):
        found = list(_scan(store, wdinfo, str(number) if number else "", options))
        if len(found) != wdinfo.total_key_count:
            warnings.append(miscount(wdinfo.location, wdinfo.total_key_count, len(found)))
        samples += found
    return Catalogue(options, samples, warnings)


def _fitted(options: MultiViewLoading, data_keys: Iterable[str], where: str) -> MultiViewLoading:
    """Refuses options that ask for what is not there. By default each camera has a slot."""
    cameras = [camera for key in data_keys if (camera := camera_of(key))]
    if not options.cam_ids:
        options = options.model_copy(update={"cam_ids": tuple((camera,) for camera in cameras)})
    if unknown := [camera for slot in options.cam_ids for camera in slot if camera not in cameras]:
        raise ConfigError(
            f"{where} has no camera {unknown[0]!r}. Choose cam_ids from {', '.join(cameras)}."
        )
    has_embeddings = any(map(is_embedding, data_keys))
    if options.load_t5_embeddings and not (has_embeddings or options.cosmos_fields):
        raise ConfigError(f"{where} has no embeddings: no data key has `t5` or `embed` in it.")
    return options


def _is_used(data_key: str, options: MultiViewLoading) -> bool:
    if camera := camera_of(data_key):
        return any(camera in slot for slot in options.cam_ids)
    if is_embedding(data_key):
        return options.load_t5_embeddings
    return data_key in (ANNOTATIONS, FRAME_IDS, SKIP)


def _scan(
    store: Store, wdinfo: WdInfo, name: str, options: MultiViewLoading
) -> Iterator[MultiViewSample]:
    """Checks the samples as the pipeline does, but counts frames without decoding them."""
    used = replace(wdinfo, data_keys=tuple(k for k in wdinfo.data_keys if _is_used(k, options)))

    def scan_shard(shard: str) -> list[MultiViewSample]:
        parts = [part for key in used.data_keys for part in _members(store, used, key, shard)]
        with part_reader(store) as reader:

            def count_frames(part: SamplePart) -> int:
                with Video(read_part(reader, part), part_name(part)) as video:
                    return len(video)

            samples = join_by_key(parts, used, shard, source="", name=name)
            return [check_sample(sample, options, reader, count_frames) for sample in samples]

    for samples in map_threads(scan_shard, used.shards, core_count()):
        yield from samples


def _members(store: Store, wdinfo: WdInfo, data_key: str, shard: str) -> list[SamplePart]:
    location = wdinfo.tar(data_key, shard)
    try:
        with closing(TarReader(store, location)) as tar:
            return [SamplePart(data_key, Blob(location, *header)) for header in tar.headers()]
    except FileNotFoundError as error:
        raise missing_tar(location, wdinfo) from error
