"""Writes timings in the shapes that apps already read: quran.com's, QUL's and quran-align's.

Each ayah is encoded as soon as it is made, as all reciters' are held until the last is done.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from pathlib import PurePosixPath
from typing import Any

import msgspec

from tahqiq.export.app_ayat import AppAyah, app_ayat, ms
from tahqiq.export.destination import safe_path
from tahqiq.export.timelines import Timeline
from tahqiq.quran.app_words import JOINED_IN_TANZIL, JOINED_ON_QURAN_COM

Files = Mapping[str, object]
"""Gives the JSON of each file, by its name in the export."""


def quran_com(timelines: Iterable[Timeline]) -> Files:
    """Gives for each surah what quran.com's player is told of its audio file."""
    files: defaultdict[str, dict[str, list[object]]] = defaultdict(lambda: {"audio_files": []})
    for timeline in timelines:
        for sura, ayat in _by_sura(app_ayat(timeline, JOINED_ON_QURAN_COM)).items():
            timings = [
                {"verse_key": ayah.key, **_extent(ayah), "duration": ayah.end - ayah.start}
                | _with_segments(ayah)
                for ayah in ayat
            ]
            url = _audio_url(timeline)
            audio = {"chapter_id": sura, "format": PurePosixPath(url).suffix[1:], "audio_url": url}
            audio |= {"duration": ms(timeline.duration), "verse_timings": timings}
            files[f"{_folder(timeline)}/{sura:03}.json"]["audio_files"].append(_raw(audio))
    return files


def qul(timelines: Iterable[Timeline]) -> Files:
    """Gives QUL's two files for recordings of surahs, and its one for recordings of ayat."""
    of_ayat, of_suras = _Fullest(), _Fullest()
    for timeline in timelines:
        ayat, folder = app_ayat(timeline, JOINED_ON_QURAN_COM), _folder(timeline)
        audio = {"audio_url": _audio_url(timeline), "duration": round(timeline.duration)}
        if len(ayat) == 1:
            (ayah,) = ayat
            entry = {"surah_number": ayah.sura, "ayah_number": ayah.aya, **audio}
            raw = _raw(entry | _with_segments(ayah))
            of_ayat.offer(folder, (ayah.sura, ayah.aya), ayah.distinct_words, raw)
            continue
        for sura, own in _by_sura(ayat).items():
            segments = {ayah.key: _raw(_qul_segment(ayah)) for ayah in own}
            of_suras.offer(folder, (sura, 0), len(own), ({"surah_number": sura, **audio}, segments))
    files: dict[str, object] = {}
    for folder, found in of_ayat.chosen().items():
        files[f"{folder}/ayah.json"] = {f"{sura}:{aya}": raw for (sura, aya), raw in found.items()}
    for folder, found in of_suras.chosen().items():
        files[f"{folder}/surah.json"] = {str(sura): each[0] for (sura, _), each in found.items()}
        files[f"{folder}/segments.json"] = {k: v for e in found.values() for k, v in e[1].items()}
    return files


def quran_align(timelines: Iterable[Timeline]) -> Files:
    """Gives one list for each reciter. An ayah's own file goes before a longer recording."""
    fullest = _Fullest()
    for timeline in timelines:
        ayat = app_ayat(timeline, JOINED_IN_TANZIL)
        for ayah in ayat:
            numbers = [word.number for word in ayah.words]
            entry = {
                "surah": ayah.sura,
                "ayah": ayah.aya,
                "segments": [(w.number - 1, w.number, w.start, w.end) for w in ayah.words],
                "stats": {
                    "insertions": len(numbers) - ayah.distinct_words,
                    "deletions": max(numbers) - ayah.distinct_words,
                    "transpositions": 0,
                },
                "audio_url": _audio_url(timeline),
            }
            rank, raw = (len(ayat) == 1, ayah.distinct_words), _raw(entry | ayah.extras())
            fullest.offer(_folder(timeline), (ayah.sura, ayah.aya), rank, raw)
    return {f"{folder}.json": [*found.values()] for folder, found in fullest.chosen().items()}


APPS: dict[str, Callable[[Iterable[Timeline]], Files]] = {
    "quran-com": quran_com,
    "qul": qul,
    "quran-align": quran_align,
}


class _Fullest:
    """Keeps for each reciter and place the first entry of the highest rank."""

    def __init__(self) -> None:
        self._best: defaultdict[str, dict[tuple[int, int], tuple[Any, Any]]] = defaultdict(dict)

    def offer(self, folder: str, place: tuple[int, int], rank: Any, entry: object) -> None:
        if place not in self._best[folder] or rank > self._best[folder][place][0]:
            self._best[folder][place] = rank, entry

    def chosen(self) -> dict[str, dict[tuple[int, int], Any]]:
        return {
            folder: {place: found[place][1] for place in sorted(found)}
            for folder, found in self._best.items()
        }


def _qul_segment(ayah: AppAyah) -> dict[str, Any]:
    length = ayah.end - ayah.start
    lengths = {"duration_sec": length // 1000, "duration_ms": length}
    return lengths | _extent(ayah) | _with_segments(ayah)


def _extent(ayah: AppAyah) -> dict[str, int]:
    return {"timestamp_from": ayah.start, "timestamp_to": ayah.end}


def _with_segments(ayah: AppAyah) -> dict[str, Any]:
    return {"segments": [(w.number, w.start, w.end) for w in ayah.words], **ayah.extras()}


def _by_sura(ayat: Iterable[AppAyah]) -> dict[int, list[AppAyah]]:
    suras = defaultdict(list)
    for ayah in ayat:
        suras[ayah.sura].append(ayah)
    return suras


def _folder(timeline: Timeline) -> str:
    source = timeline.id.partition("/")[0]
    return safe_path(f"{source}/{timeline.speaker}" if timeline.speaker else source)


def _audio_url(timeline: Timeline) -> str:
    """Names the recording from its reciter's folder on, for the app to put its own host before."""
    _, folder, inside = timeline.path.rpartition(f"/{timeline.speaker}/")
    return timeline.member or (inside if folder else PurePosixPath(timeline.path).name)


def _raw(entry: object) -> msgspec.Raw:
    return msgspec.Raw(msgspec.json.encode(entry))
