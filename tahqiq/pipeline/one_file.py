"""`align_audio` takes one recording through a reciter's stages, with no project around it."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from tempfile import TemporaryDirectory

from tahqiq.config import parse_config
from tahqiq.config.partitions import Partition
from tahqiq.config.readings import reading_of
from tahqiq.core.clips import Claim, Clip, Riwaya
from tahqiq.core.collector import cycle_collector_paused
from tahqiq.core.digests import sha256_of
from tahqiq.core.errors import BadInputError, ConfigError
from tahqiq.core.items import Blob, Reason
from tahqiq.core.parallel import one_blas_thread
from tahqiq.core.progress import Progress
from tahqiq.export.aligned_audio import AlignedAudio
from tahqiq.export.timelines import TimedClip, left_out, timeline_of
from tahqiq.labels.claims import quoted
from tahqiq.listen.load import open_listener
from tahqiq.quran.riwaya_names import riwaya_called
from tahqiq.quran.text import ayah_count
from tahqiq.sources.recitations.file_names import numbers_in
from tahqiq.stages.durations import DURATIONS
from tahqiq.stages.recitations import FOR_RECITERS
from tahqiq.stages.riwaya import with_riwaya_settled
from tahqiq.stages.stage import StageContext
from tahqiq.store import Store, name_of, resolve

_PLACE = re.compile(r"(\d{1,3})(?::(\d{1,3})(?:-(\d{1,3}))?)?")
_NAME = "recording"


@cycle_collector_paused()
def align_audio(
    path: str | os.PathLike[str],
    text: str | None = None,
    riwaya: str | None = None,
    *,
    settings: Mapping[str, object] | None = None,
    progress: Progress = Progress(),  # noqa: B008 - it has no state
) -> AlignedAudio:
    """Finds the ayat in a recitation and times each word, as `tahqiq run` would.

    `text` is the words to expect, or their place, such as `112`, `2:255` or `2:1-5`. The result is
    what is heard, even if that is something else. `settings` holds sections of a config.
    """
    store, location, given = Store(), resolve(path), _riwaya_named(riwaya)
    if (entry := store.stat(location)) is None:
        raise ConfigError(f"There is no file {location}. For a folder, use `tahqiq run`.")
    claim = _claim(name_of(location), text, given or Riwaya.HAFS)
    blob, sha256 = Blob(location, size=entry.size), sha256_of(store.open(location))
    clip = Clip(id=name_of(location), source=_NAME, blob=blob, sha256=sha256, claim=claim)
    with TemporaryDirectory(prefix="tahqiq-") as caches, one_blas_thread():
        source = {"name": _NAME, "kind": "reciters", "path": location}
        sections = {**(settings or {}), "sources": [source], "output": caches}
        config = parse_config(sections, origin="`settings`")
        reading_of(config, given)  # It says how to supply a text that is lacking.
        context = StageContext(
            config=config,
            store=store,
            partition=Partition(config.sources[0], _NAME),
            listener=lambda: open_listener(config.listen, progress),
            progress=progress,
        )
        try:
            rows = _labelled(context, clip, is_riwaya_given=given is not None)
        finally:
            context.scratch.close()
    return _aligned(location, rows)


def _riwaya_named(name: str | None) -> Riwaya | None:
    if name is None:
        return None
    if (riwaya := riwaya_called(name)) is None:
        raise ConfigError(f"{name!r} is no riwaya. Use {', '.join(Riwaya)}.")
    return riwaya


def _claim(name: str, text: str | None, riwaya: Riwaya) -> Claim:
    if text is None:
        return Claim(riwaya=riwaya, **numbers_in(name)._asdict())
    if place := _PLACE.fullmatch(text.strip()):
        sura, aya, aya_end = (int(number) if number else None for number in place.groups())
        count = ayah_count(sura or 0, riwaya.numbering)
        if not count or (aya is not None and not 1 <= aya <= (aya_end or aya) <= count):
            fact = f"that surah has {count} ayat" if count else "there are 114 surahs"
            raise ConfigError(f"There is no {place[0]}: {fact}. Correct it, or give no text.")
        return Claim(riwaya=riwaya, sura=sura, aya=aya, aya_end=aya_end)
    if quoted(claim := Claim(riwaya=riwaya, text=text)) is None:
        raise ConfigError(
            "That text is not a passage of one surah. Give its place, such as 2:255, or no text. "
            "For other speech, put the text in a .txt file beside it and use `tahqiq run`."
        )
    return claim


def _labelled(context: StageContext, clip: Clip, *, is_riwaya_given: bool) -> Sequence[Clip]:
    """Runs a reciter's stages but `formulas`, whose vote on the numbering takes many files."""
    rows = DURATIONS.run(context, [clip]).rows
    if not is_riwaya_given:
        rows, _ = with_riwaya_settled(context, rows)
    numbering = {_NAME: (rows[0].claim.riwaya or Riwaya.HAFS).numbering}
    source = context.partition.source.model_copy(update={"numbering": numbering})
    context = replace(context, partition=Partition(source, _NAME))
    for stage in FOR_RECITERS[1:]:
        rows = stage.run(context, rows).rows
    return rows


def _aligned(location: str, rows: Sequence[Clip]) -> AlignedAudio:
    """Keeps the words of every labelled piece, even of one that a dataset would leave out."""
    timed, others = [], []
    for row in rows:
        end, label = round(row.seconds, 3), row.label
        at = row.origin or replace(row.stretch(0, end), whole=end)
        if label and label.words:
            texts = label.text, label.text_diacritized
            timed.append(TimedClip(row.id, at, label.sura, *texts, label.words))
        elif row.rejection:
            others.append(left_out(row.id, row.rejection.reason, at))
    claim = rows[0].claim
    if not timed:
        raise BadInputError(f"{location}: {_why_no_words(rows[0])}")
    repairs = [row.label.repair for row in rows if row.label and row.label.repair]
    notes = [f"It is not just what was expected. {repair.evidence}" for repair in repairs[:1]]
    own = claim.riwaya or Riwaya.HAFS
    if other := claim.other_riwaya:
        notes.append(f"It may be in {other.title()}, and not {own.title()}. If so, give `riwaya`.")
    timeline = timeline_of(timed, others, speaker=None, riwaya=own, numbering=own.numbering)
    return AlignedAudio(timeline, notes)


def _why_no_words(row: Clip) -> str:
    if row.rejection is None:
        return "It was not heard. Leave `listen.studio` at `all`."
    if row.rejection.reason in (Reason.OTHER_SPEECH, Reason.WRONG_LABEL, Reason.NO_LABEL):
        return (
            "No ayah could be made out in it. If it is a poor recording of one, give its place as "
            "the text. If it is other speech, use `tahqiq run` on its folder."
        )
    return row.rejection.detail
