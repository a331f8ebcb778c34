"""Finds where the files that a version names are now, since a corpus or an output may move."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from tahqiq.core.errors import TahqiqError
from tahqiq.store import Store, join
from tahqiq.store.roots import Relocation, Roots, locations_in, roots_in

_SAMPLED_FILES = 3
"""More than one is tried, as a file may have been deleted since."""


class _Placed(msgspec.Struct):
    path: str


class _Receipt(msgspec.Struct):
    output: str


def roots_of(settings: Mapping[str, Any]) -> dict[str, str]:
    """Returns the roots among a dataset's settings, with those of its sources first."""
    roots = {name: at for source in settings["sources"] for name, at in roots_in(source).items()}
    shared = {key: value for key, value in settings.items() if key != "sources"}
    return roots | dict(locations_in(shared, ""))


def receipt_location(output: str, artifact: str) -> str:
    return join(output, "receipts", f"{artifact}.json")


def output_when_published(store: Store, output: str, dataset: str) -> str:
    """Returns where the output lay when the dataset was last published, if that is on record."""
    try:
        receipt = store.read(receipt_location(output, f"manifests/{dataset}"))
        return msgspec.json.decode(receipt, type=_Receipt).output
    except (OSError, TahqiqError, ValueError):  # A reader may have access to the manifests alone.
        return output


def choose_roots(
    store: Store,
    written: Roots,
    candidates: Mapping[str, Sequence[str]],
    lines: Callable[[], Iterable[bytes]],
) -> dict[str, str]:
    """Takes for each root the first of its candidates that holds a file named in the lines."""
    chosen = {name: places[0] for name, places in candidates.items()}
    in_doubt = {name for name, places in candidates.items() if len(set(places)) > 1}
    for name, files in _sample(written, in_doubt, lines()).items() if in_doubt else ():
        places = dict.fromkeys(candidates[name])
        found = (at for at in places if any(_exists(store, at + file) for file in files))
        chosen[name] = next(found, chosen[name])
    return chosen


def _sample(written: Roots, names: set[str], lines: Iterable[bytes]) -> dict[str, set[str]]:
    """Returns the paths of a few files under each of these roots, from that root on."""
    sampled: dict[str, set[str]] = {name: set() for name in names}
    to_names, decoder = Relocation.to_names(written), msgspec.json.Decoder(_Placed)
    for line in lines:
        try:
            root, _, file = decoder.decode(to_names.json(line)).path.partition(">")
        except ValueError:  # The file's hash is wrong, which is raised after its last line.
            continue
        name = root.removeprefix("<")
        if name in sampled and len(sampled[name]) < _SAMPLED_FILES:
            sampled[name].add(file)
            if all(len(files) == _SAMPLED_FILES for files in sampled.values()):
                break
    return sampled


def _exists(store: Store, location: str) -> bool:
    with suppress(OSError, TahqiqError):  # Its old bucket may be gone, or closed to this reader.
        return store.stat(location) is not None
    return False
