"""Cuts whole surahs into MP3s inside their words, and counts the cuts that are mended.

Every second cut lies 0.1 to 0.6 s inside the ayah before it or after it. Where the words truly
start and end is taken from the aligner's run on the whole surah.
"""

import argparse
import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from benchmarks.harness import SHARED, show
from benchmarks.labels.faults import wave_of
from benchmarks.labels.trial import Trial, measured
from benchmarks.planting import Spoken
from tahqiq.core.clips import Claim, Clip, Riwaya
from tahqiq.listen.interface import SAMPLE_RATE

_BLIND = "Alafasy/081.opus", "Alafasy/078.opus", "Shuraim/081.m4a", "Shuraim/067.m4a"
_ENCODER_DELAY, _SLACK = 1105 / SAMPLE_RATE, 0.1


def _extent(row: Clip, at: int, cuts: Sequence[float]) -> tuple[float, float]:
    """Gives the seconds of the whole surah that a row of the file `at` holds."""
    if not (origin := row.origin):
        return cuts[at], cuts[at + 1]
    start, end = (
        min(max(cuts[at] + time - _ENCODER_DELAY, cuts[at]), cuts[at + 1])
        for time in (origin.start, origin.end)
    )
    return start - origin.lead, end + origin.taken - origin.lead


def _are_mended(trial: Trial, path: Path, chance: random.Random) -> Iterator[bool]:
    recording = replace(measured(path), id="0", claim=Claim(riwaya=Riwaya.HAFS))
    rows = [row for row in trial.rows("reciters", [recording]) if not row.rejection]
    starts = [row.origin.start + row.label.words[0].start for row in rows]
    ends = [row.origin.start + row.label.words[-1].end for row in rows]
    cuts = [rows[0].origin.start]
    for at, (end, start) in enumerate(zip(ends, starts[1:], strict=False)):
        by = chance.uniform(0.1, 0.6)
        cuts.append((end + start) / 2 if at % 2 else chance.choice([end - by, start + by]))
    cuts.append(rows[-1].origin.end)
    files, mended = [], defaultdict(list)
    for at, (label, (start, end)) in enumerate(
        zip((r.label for r in rows), pairwise(cuts), strict=True)
    ):
        claim = Claim(riwaya=Riwaya.HAFS, sura=label.sura, aya=label.aya, aya_end=label.aya_end)
        wave = wave_of(path)[round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)]
        files.append(
            Spoken("", wave, claim, ()).as_clip(trial.folder / "sounds", f"{at:05}", "MP3")
        )
    for row in trial.rows("reciters", files):
        if not row.rejection:
            mended[int(row.id[:5])].append(row)

    def is_whole(at: int) -> bool:
        if [row.label.text for row in mended[at]] != [rows[at].label.text]:
            return False
        start, end = _extent(mended[at][0], at, cuts)
        starts_well = [0, *ends][at] - _SLACK <= start <= starts[at] + _SLACK
        return starts_well and ends[at] - _SLACK <= end <= [*starts, np.inf][at + 1] + _SLACK

    # A per-ayah set cannot have two files of one ayah, so a passage that is said twice is left out.
    ayat = Counter(file.claim.aya for file in files)
    for at in range(0, len(rows) - 1, 2):
        one, other = files[at].claim, files[at + 1].claim
        if one.aya_end + 1 == other.aya and ayat[one.aya] == ayat[other.aya] == 1:
            yield is_whole(at) and is_whole(at + 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    blind = [SHARED / "surahs" / name for name in _BLIND]
    parser.add_argument("surahs", nargs="*", type=Path, default=blind)
    trial, chance = Trial(user_cache_path("tahqiq") / "labels", None), random.Random(0)
    flags = [own for path in parser.parse_args().surahs for own in _are_mended(trial, path, chance)]
    name = f"Cuts after which both clips are whole: {sum(flags)} of {len(flags)}"
    show(name, 100 * np.mean(flags), "%", at_least=96)


if __name__ == "__main__":
    main()
