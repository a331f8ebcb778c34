"""Cutting whole surahs: against published timings, an independent Whisper, and faster-whisper.

Each part reads the one default run on the shared surahs, which `--folder` keeps for the next time.
"""

import argparse
import json
import random
import time
from collections import defaultdict
from functools import cache
from itertools import pairwise
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import soundfile
from rapidfuzz.distance import Levenshtein

from benchmarks.harness import SHARED, show
from benchmarks.pipeline import run
from tahqiq.audio.decode import decode
from tahqiq.config.listen import ListenConfig
from tahqiq.core.clips import Numbering, Riwaya
from tahqiq.core.parallel import core_count, map_threads
from tahqiq.datasets.published import Dataset
from tahqiq.listen.interface import SAMPLE_RATE
from tahqiq.listen.load import open_listener
from tahqiq.quran.spelling import folded
from tahqiq.quran.text import Passage, ayah_count, spoken, words_at

SURAHS = SHARED / "surahs"
HELD_OUT = ("Alafasy", "Shuraim")
"""These voices took no part in training. Of the others, just these files did not."""
APART = {"055.": "surah 55", "Mujawwad": "mujawwad", "warsh/Husary": "8 kbps"}
SAMPLE = 150


@cache
def cuts(folder: Path) -> dict[str, list[dict]]:
    """Gives the kept rows of each recording in order, with the times of their speech in it."""
    run(folder, SURAHS)
    dataset = Dataset.open(folder / "out/manifests/default")
    words, found = dict(dataset.words()), defaultdict(list)
    for row in (row for split in ("train", "valid", "test") for row in dataset.rows(split)):
        origin = row["origin"] or {"path": row["path"], "start": 0, "end": row["duration"]}
        first, last = words[row["id"]][0], words[row["id"]][-1]
        speech = origin["start"] + first.start, origin["start"] + last.end
        name = str(Path(origin["path"]).relative_to(SHARED))
        found[name].append(row | {"origin": origin, "speech": speech, "words": words[row["id"]]})
    return {name: sorted(rows, key=lambda row: row["speech"]) for name, rows in found.items()}


def group_of(name: str) -> str:
    if apart := next((group for part, group in APART.items() if part in name), None):
        return apart
    return "held-out voices" if name.split("/")[1] in HELD_OUT else "other voices"


def kept(folder: Path) -> None:
    """An ayah counts as kept if every word of it is in some clip."""
    counts = defaultdict(list)
    for path in sorted(p for p in SURAHS.rglob("*.*") if "qalun" not in p.parts):
        name, sura = str(path.relative_to(SHARED)), int(path.stem)
        rows, riwaya = cuts(folder).get(name, []), Riwaya("warsh" if "warsh" in name else "hafs")
        said = {(w.aya, w.word) for row in rows if row["sura"] == sura for w in row["words"]}
        for aya in range(1, ayah_count(sura, riwaya.numbering) + 1):
            count = len(words_at(Passage(riwaya.numbering, sura, aya, aya).positions, riwaya))
            counts[group_of(name)].append(all((aya, word + 1) in said for word in range(count)))
            if not counts[group_of(name)][-1]:
                print(f"    {name} lacks words of ayah {aya}")
    for group, each in counts.items():
        show(
            f"Ayat kept, {group}: {sum(each)} of {len(each)}", 100 * np.mean(each), "%", at_least=99
        )


def boundaries(folder: Path) -> None:
    published = defaultdict(list)
    for row in map(json.loads, (SHARED / "timings/ayat.jsonl").read_text().splitlines()):
        if "warsh" not in row["file"]:  # Those are in the numbering of Hafs, and ours are not.
            published[row["file"], row["aya"]].append(row["start"])
    counts, joined = defaultdict(list), 0
    for name, rows in cuts(folder).items():
        joined += sum(row["aya_end"] - row["aya"] for row in rows)
        for before, after in pairwise(rows):
            if after["aya"] > before["aya_end"] and (starts := published[name, after["aya"]]):
                cut = after["origin"]["start"]
                low, high = min(before["speech"][1], cut - 0.5), max(after["speech"][0], cut + 0.5)
                counts[group_of(name)].append(any(low <= start <= high for start in starts))
                if not counts[group_of(name)][-1]:
                    print(f"    {name}, ayah {after['aya']}: cut at {cut}, published {starts}")
    for group, each in counts.items():
        title = f"Cuts within 0.5 s or the same pause, {group}: {sum(each)} of {len(each)}"
        show(title, 100 * np.mean(each), "%", at_least=99)
    show("Boundaries left uncut, as no breath was heard", joined)


Clips = dict[tuple[str, int, int, int], Path]
"""Holds files by their voice, surah, and first and last ayah."""


def _held_out(folder: Path) -> tuple[Clips, Clips]:
    """Gives the unflagged cuts of the held-out voices, and their publishers' per-ayah files."""
    ours = {
        (row["reciter"], row["sura"], row["aya"], row["aya_end"]): Path(row["path"])
        for rows in cuts(folder).values()
        for row in rows
        if row["reciter"] in HELD_OUT and not row["flags"]
        if row["sura"] == 1 or not row["has_basmala"]
    }
    theirs = {
        (voice, int(path.stem[:3]), int(path.stem[3:]), int(path.stem[3:])): path
        for voice in HELD_OUT
        for path in sorted((SHARED / "words" / voice).iterdir())
    }
    return ours, theirs


def _letter_error(title: str, clips: Clips) -> float:
    waves = [decode(path.read_bytes(), SAMPLE_RATE).wave for path in clips.values()]
    heard, errors, letters = open_listener(ListenConfig()).transcribe(waves, "ar"), 0, 0
    for (voice, *numbers), said in zip(clips, heard, strict=True):
        text = spoken(words_at(Passage(Numbering.HAFS, *numbers).positions, Riwaya.HAFS))
        wanted = folded(text).replace(" ", "")
        error = Levenshtein.distance(wanted, folded(said).replace(" ", ""))
        errors, letters = errors + error, letters + len(wanted)
        if error > 0.4 * len(text):
            print(f"    {voice} {numbers[0]}:{numbers[1]} {text} | {said}")
    show(f"Whisper's letter error on {len(clips)} {title}", 100 * errors / letters, "%")
    return 100 * errors / letters


def _compare(ours: Clips, theirs: Clips) -> None:
    excess = _letter_error("cuts", ours) - _letter_error("publishers' files", theirs)
    show("  cuts, above publishers' files", excess, "points", at_most=1)


def referee(folder: Path) -> None:
    """Has Whisper, which takes no part in cutting, transcribe cuts and publishers' own files."""
    ours, theirs = _held_out(folder)
    _compare(dict(random.Random(0).sample(list(ours.items()), SAMPLE)), theirs)


def same_ayat(folder: Path) -> None:
    """Does the same on the ayat that both sets have, as Whisper knows some surahs far better."""
    ours, theirs = _held_out(folder)
    _compare(*({key: clips[key] for key in ours if key in theirs} for clips in (ours, theirs)))


def speed(folder: Path) -> None:
    from benchmarks.listen import open_peer

    (reciter := folder / "speed/audio/Shuraim").mkdir(parents=True)
    for path in (SURAHS / "Shuraim").iterdir():
        (reciter / path.name).symlink_to(path)
    ours, peer = run(folder / "speed", "audio").seconds, open_peer()

    def transcribe(wave: np.ndarray) -> None:
        list(
            peer.transcribe(wave, language="ar", beam_size=1, temperature=0, word_timestamps=True)[
                0
            ]
        )

    sound = np.concatenate(
        [decode(p.read_bytes(), SAMPLE_RATE).wave for p in sorted(reciter.iterdir())]
    )
    # The peer is slow, so it gets every fifth part, and its time is scaled up.
    parts = np.array_split(sound, 10 * core_count())[::5]
    started = time.perf_counter()
    list(map_threads(transcribe, parts, core_count()))
    theirs, seconds = 5 * (time.perf_counter() - started), len(sound) / SAMPLE_RATE
    show(f"The whole run on {seconds / 60:.0f} minutes of surahs", seconds / ours, "x real time")
    show("faster-whisper with word timestamps", seconds / theirs, "x real time")
    show("  against it", theirs / ours, "x", at_least=8)


def growth(folder: Path) -> None:
    """Runs surah 18 once, and then ten times over in one file, each time at another speed."""
    wave = decode((SURAHS / "Shuraim/018.m4a").read_bytes(), SAMPLE_RATE).wave
    costs = []
    for copies in 1, 10:
        (reciter := folder / f"growth{copies}/audio/Voice").mkdir(parents=True)
        with soundfile.SoundFile(reciter / "018.flac", "w", SAMPLE_RATE, 1) as file:
            for speed in 1.03 ** (np.arange(copies) - (copies - 1) / 2):
                file.write(np.interp(np.arange(0, len(wave), speed), np.arange(len(wave)), wave))
        costs.append(run(reciter.parents[1], "audio"))
    one, ten = costs
    show(
        f"{10 * len(wave) / SAMPLE_RATE / 3600:.1f} hours in one file: peak memory",
        ten.megabytes,
        "MB",
    )
    show("Ten times the length: time", ten.seconds / one.seconds, "x", at_most=11)
    show("Ten times the length: memory", ten.megabytes / one.megabytes, "x", at_most=10)


def main() -> None:
    parts = {part.__name__: part for part in (kept, boundaries, referee, same_ayat, speed, growth)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(parts)}; by default all")
    parser.add_argument("--folder", type=Path)
    options = parser.parse_args()
    folder = options.folder or Path(mkdtemp(prefix="tahqiq-surahs-"))
    folder.mkdir(parents=True, exist_ok=True)
    for name in options.parts or parts:
        parts[name](folder)


if __name__ == "__main__":
    main()
