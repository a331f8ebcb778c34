"""The samples of tars can be had as a Hugging Face dataset."""

from collections.abc import Iterable, Iterator, Set
from typing import Any

import datasets

from tahqiq.core.digests import digest_of

FORMAT_VERSION = 1
# `datasets` holds this many rows in memory, and a row may be a long recording.
_ROWS_AT_ONCE = 16


def to_dataset(
    samples: Iterable[dict[str, Any]],
    *,
    text: Set[str],
    binary: Set[str],
    is_published: bool,
    identity: object,
    cache_dir: str | None,
) -> datasets.Dataset:
    """Writes the samples to a dataset, or reuses the one that has the same `identity`."""
    kinds = {name: "large_string" if name in text else "large_binary" for name in text | binary}
    columns = dict.fromkeys(("id", "channel", "sample_id"), "string")
    if is_published:
        columns |= {"text": "string", "duration": "float64"}
    schema = datasets.Features(
        {name: datasets.Value(kind) for name, kind in columns.items()},
        features={name: datasets.Value(kinds[name]) for name in sorted(kinds)},
    )

    def rows() -> Iterator[dict[str, Any]]:
        for sample in samples:
            yield {**sample, "features": dict.fromkeys(kinds) | sample["features"]}

    return datasets.Dataset.from_generator(
        rows,
        schema,
        cache_dir=cache_dir,
        fingerprint=digest_of(FORMAT_VERSION, identity),
        writer_batch_size=_ROWS_AT_ONCE,
    )
