"""Measures how real English is checked and cut under default settings.

    python -m benchmarks.speech COMMON_VOICE SPEECHOCEAN [--work FOLDER]

The first folder has `validated.tsv` and `clips/`, and the second `train/` and `WAVE/`. Only every
second clip of the first and speaker of the second is used, as the thresholds were set on the rest.
The long reading is joined from these sentences. Its true word times are those that each sentence
gets when it is aligned alone. The timing needs `pip install ctc-segmentation`.
"""

import argparse
import csv
import tempfile
import time
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
from rapidfuzz.distance import LCSseq, Levenshtein

from tahqiq.align.graph import forced_path
from tahqiq.align.timing import timed
from tahqiq.align.transcript import Transcript
from tahqiq.audio.decode import decode
from tahqiq.config import parse_config
from tahqiq.config.listen import ListenConfig
from tahqiq.labels.word_times import aligned, speller, words_in
from tahqiq.listen.load import open_aligner
from tahqiq.pipeline.project import Project
from tahqiq.stages.frames import frames_of
from tahqiq.stages.speech import ENGLISH_ALIGNER

RATE = 16_000
SWAPS = 1, 2, 3, 5, 7, 11
"""In each round, every clip gets the text of the one that is so many places on."""
FRAME = 0.02


class Sentence(NamedTuple):
    corpus: str
    text: str
    wave: np.ndarray


def read_sentences(common_voice, speechocean):
    def wave_of(path):
        wave = decode(path.read_bytes(), RATE).wave
        return wave * (0.5 / np.abs(wave).max())

    with (common_voice / "validated.tsv").open() as stream:
        for row in list(csv.DictReader(stream, delimiter="\t"))[1::2]:
            yield Sentence(
                "Common Voice", row["sentence"], wave_of(common_voice / "clips" / row["path"])
            )
    texts, paths, speakers = (
        dict(
            line.split(None, 1) for line in (speechocean / "train" / name).read_text().splitlines()
        )
        for name in ("text", "wav.scp", "utt2spk")
    )
    for speaker in sorted(set(speakers.values()))[1::2]:
        for name in [name for name in paths if speakers[name] == speaker][::10]:
            yield Sentence("speechocean762", f"{texts[name]}.", wave_of(speechocean / paths[name]))


def run(work, name, texts, waves):
    """Labels a folder of these recordings. Returns the rows, and each recording's frames."""
    (folder := work / name).mkdir(exist_ok=True)
    for at, wave in enumerate(waves):
        soundfile.write(folder / f"{at:04}.wav", wave, RATE)
    with (folder / "labels.csv").open("w", newline="") as stream:
        rows = ((f"{at:04}.wav", text) for at, text in enumerate(texts))
        csv.writer(stream).writerows([("file", "text"), *rows])
    sources = [{"name": name, "kind": "speech", "path": name}]
    project, tables, rows = Project(parse_config({"sources": sources}, str(work))), {}, []
    (partition,) = project.partitions()
    for stage in project.stages(partition):
        tables[stage.name] = rows = stage.run(project.context(partition), rows).rows
        if stage.name == "labels":
            break
    heard = frames_of(project.context(partition), model(), tables["durations"], "Hearing")
    frames = [frames for _, frames in sorted(heard, key=lambda pair: pair[0].id)]
    return sorted(rows, key=lambda row: row.id), frames


def model():
    return open_aligner(ListenConfig(aligner=ENGLISH_ALIGNER))


def share(what, part, whole, target):
    print(f"{what}: {part:,} of {whole:,}, {part / whole:.1%} (target {target})", flush=True)


def check(work, sentences):
    """Prints how many right and swapped texts are rejected, and returns each sentence's frames."""
    _, texts, waves = zip(*sentences, strict=True)
    rows, frames = run(work, "short", texts, waves)
    for corpus in dict.fromkeys(sentence.corpus for sentence in sentences):
        own = [row for row, each in zip(rows, sentences, strict=True) if each.corpus == corpus]
        share(f"Right texts lost, {corpus}", sum(bool(r.rejection) for r in own), len(own), "2%")
    caught = []
    for step in SWAPS:
        swapped = texts[step:] + texts[:step]
        rows = zip(run(work, "short", swapped, ())[0], swapped, texts, strict=True)
        caught += [bool(row.rejection) for row, given, right in rows if given != right]
    share("Swapped texts caught", sum(caught), len(caught), "99%")
    return frames


def true_words(sentences, frames):
    spell, lengths = speller(model()), [len(sentence.wave) / RATE for sentence in sentences]
    for sentence, own, zero in zip(sentences, frames, accumulate(lengths, initial=0), strict=False):
        words = words_in(sentence.text)
        script = Transcript(lambda at, words=words: spell(words[at]), len(words))
        path = forced_path(own, script.words(range(len(words))))
        for span in timed(own, path.words, len(sentence.wave) / RATE, script):
            if span.position is not None:
                yield words[span.position].strip(), zero + span.start, zero + span.end


def cut(work, sentences, truth):
    """Prints how well the joined sentences are cut, and returns the frames of the whole."""
    text = " ".join(sentence.text for sentence in sentences)
    wave = np.concatenate([sentence.wave for sentence in sentences])
    rows, (frames,) = run(work, "long", [text], [wave])
    print(
        f"A reading of {len(wave) / RATE / 60:.1f} minutes, joined from {len(sentences)} sentences"
    )
    kept, misplaced, cuts = 0, 0, set()
    for row in (row for row in rows if not row.rejection):
        start, end = row.origin.start, row.origin.end
        said = [word for word, first, last in truth if start <= (first + last) / 2 < end]
        written = [word.text for word in row.label.words]
        kept += LCSseq.similarity(said, written)
        misplaced += Levenshtein.distance(said, written)
        cuts |= {start, end}
    clean = sum(not any(a + FRAME < cut < b - FRAME for _, a, b in truth) for cut in cuts)
    share("Words kept", kept, len(truth), "97%")
    share("Words in the wrong clip", misplaced, len(truth), "0")
    share("Cuts between words", clean, len(cuts), "99%")
    return frames


def race(frames, texts):
    """Times both aligners from the same frames and text to the times of sentences or words."""
    import ctc_segmentation as peer

    spell, chances = speller(model()), -frames.nats()
    chances -= np.logaddexp.reduce(chances, axis=1, keepdims=True)
    settings = peer.CtcSegmentationParameters(index_duration=FRAME)
    settings.char_list = [str(token) for token in range(chances.shape[1])]

    def theirs():
        tokens = [np.array([t for word in words_in(text) for t in spell(word)]) for text in texts]
        truth, starts = peer.prepare_token_list(settings, tokens)
        times, scores, _ = peer.ctc_segmentation(settings, chances, truth)
        peer.determine_utterance_segments(settings, starts, scores, times, texts)

    def ours():
        aligned(frames, " ".join(texts), spell, len(frames) * FRAME)

    for name, align in ("Tahqiq", ours), ("ctc-segmentation", theirs):
        print(f"{name} aligns it in {min(cpu_seconds(align) for _ in range(3)):.2f} CPU seconds")


def cpu_seconds(function):
    start = time.process_time()
    function()
    return time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("common_voice", type=Path)
    parser.add_argument("speechocean", type=Path)
    parser.add_argument("--work", type=Path, help="a folder that keeps the frames for another run")
    given = parser.parse_args()
    sentences = list(read_sentences(given.common_voice, given.speechocean))
    with tempfile.TemporaryDirectory() as temporary:
        (work := (given.work or Path(temporary)).absolute()).mkdir(exist_ok=True)
        truth = list(true_words(sentences, check(work, sentences)))
        race(cut(work, sentences, truth), [sentence.text for sentence in sentences])


if __name__ == "__main__":
    main()
