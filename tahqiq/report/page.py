"""The report is one static page, and the sounds that it plays."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING

from filelock import FileLock
from pydantic_core import to_jsonable_python

from tahqiq.config import Config
from tahqiq.core.clips import Clip, Numbering
from tahqiq.core.digests import digest_of
from tahqiq.core.hours import in_words
from tahqiq.core.items import Split
from tahqiq.core.progress import Progress
from tahqiq.datasets.published import Dataset
from tahqiq.labels.decisions import MAX_TEXT_LENGTH
from tahqiq.labels.review import Review, load_review
from tahqiq.labels.review_files import FORMAT_VERSION
from tahqiq.quran.text import SURAS, ayah_count
from tahqiq.report import sounds
from tahqiq.report.entries import ReviewEntry, entry_for, find_clips
from tahqiq.report.overview import overview
from tahqiq.report.sample import RowSampler
from tahqiq.store import Store, is_url, join, name_of

if TYPE_CHECKING:
    import jinja2


def write_report(
    config: Config,
    store: Store,
    datasets: Sequence[Dataset],
    clips: Callable[[str], Iterable[Clip]],
    progress: Progress | None = None,
) -> str:
    """Writes the page and returns its location. `clips` gives a dataset's clips, for evidence."""
    progress = progress or Progress()
    folder = join(config.output, "report")
    review, sample = load_review(config, store), RowSampler()
    with progress.task(
        "Reading manifests", sum(d.card.counts["found"] for d in datasets)
    ) as advance:
        overviews = [overview(config, dataset, sample, advance) for dataset in datasets]
    picks = sample.picks()
    speech = {dataset.card.name for dataset in datasets if dataset.is_speech}
    spoken = [pick for pick in picks if pick.dataset in speech]
    found = find_clips(spoken, clips)
    maps = (item for view in overviews for item in view.maps.items())
    numberings = {key: ayat.numbering for key, ayat in maps if ayat.kept}
    entries = [
        entry_for(pick, found.get((pick.dataset, pick.row.id)), review, numberings)
        for pick in picks
    ]
    rows, location = [pick.row for pick in spoken], join(folder, "index.html")
    # Each writer removes the sounds that its own page does not play, so writers take turns.
    with nullcontext() if is_url(folder) else FileLock(join(folder, ".tahqiq-lock")):
        names = sounds.write_sounds(store, folder, rows, progress)
        page = _template().render(
            config=config,
            overviews=overviews,
            speech=speech,
            counts=sample.counts,
            flags={flag for pick in picks for flag in getattr(pick.row, "flags", ())},
            entries=entries,
            sounds={sha256: f"{sounds.FOLDER}/{name}" for sha256, name in names.items()},
            script_data=_script_data(review, entries),
        )
        store.write(location, page.encode())
        # Only now, so that the page before this one plays for as long as it is there.
        sounds.remove_other_sounds(store, folder, set(names.values()))
        if is_url(folder):  # With no lock, another run may have removed these in the meantime.
            sounds.write_sounds(store, folder, [r for r in rows if r.sha256 in names], progress)
    return location


def _script_data(review: Review, entries: Sequence[ReviewEntry]) -> object:
    config = review.config
    data = {
        "formatVersion": FORMAT_VERSION,
        "fileName": name_of(config.review or "review.json"),
        "storageKey": f"tahqiq-review-{digest_of(config.output)[:16]}",
        "saved": review.decisions,
        "choices": [entry.choices for entry in entries],
        "ayahCounts": {n: [ayah_count(sura, n) for sura in range(SURAS + 1)] for n in Numbering},
    }
    return to_jsonable_python(data, exclude_none=True)


def _template() -> "jinja2.Template":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tahqiq.report", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": "{:,}".format, "span": in_words}
    environment.globals |= {
        "splits": tuple(Split),
        "max_seconds": sounds.MAX_SECONDS,
        "max_text_length": MAX_TEXT_LENGTH,
    }
    return environment.get_template("page.html")
