"""Recitations for the tests of labelling: real ones, and scripted ones of any length."""

import hashlib
import random
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np

from tahqiq.audio.decode import decode
from tahqiq.core.clips import Claim, Clip, Riwaya
from tahqiq.core.items import Blob
from tahqiq.core.sound import Sound
from tahqiq.labels.stages import FOR_CLAIMS, FOR_RECITERS
from tahqiq.listen.interface import SAMPLE_RATE, TextScore
from tahqiq.pipeline.kinds import KINDS
from tahqiq.quran import formulas
from tahqiq.quran.spelling import folded
from tahqiq.quran.text import Passage, ayah_count, spoken, words_at
from tahqiq.quran.timing import beats
from tests.builders import encoded, make_config, make_work

HAFS, WARSH = Riwaya.HAFS, Riwaya.WARSH
BASMALA, ISTIADHA, CLOSING = map(spoken, (formulas.basmala(), formulas.ISTIADHA, formulas.CLOSING))

_NUMBERS: dict[str, int] = {}


def positions(sura, aya, aya_end=None, numbering=HAFS):
    return Passage(numbering, sura, aya, aya_end or aya).positions


def text(*numbers, riwaya=HAFS, numbering=HAFS):
    """As a label spells it."""
    words = words_at(positions(*numbers, numbering=numbering), riwaya)
    return folded(" ".join(word.diacritized for word in words))


def said(words, seconds=None):
    """A scripted sound, in which each word is a level of its own."""
    levels = [_NUMBERS.setdefault(word, len(_NUMBERS) + 1) / 2**13 for word in words.split()]
    samples = round((seconds or 1.2 * len(levels)) * SAMPLE_RATE / len(levels))
    return np.repeat(np.float32(levels), samples)


def recited(sura, aya, aya_end=None, *, riwaya=HAFS, numbering=HAFS, seconds_per_beat=0.25):
    """At a steady pace, give or take a tenth."""
    words = positions(sura, aya, aya_end, numbering)
    pace = seconds_per_beat * random.Random(words.start).lognormvariate(0, 0.1)
    return said(spoken(words_at(words, riwaya)), beats(words) * pace)


def whole_sura(sura, numbering=HAFS, **options):
    ayat = range(1, ayah_count(sura, numbering) + 1)
    return {(sura, aya): recited(sura, aya, numbering=numbering, **options) for aya in ayat}


def real(shared, reciter, *names):
    paths = (shared / "reciters" / reciter / f"{name}.mp3" for name in names)
    return np.concatenate([decode(path.read_bytes(), SAMPLE_RATE).wave for path in paths])


class ScriptedTranscriber:
    """Hears scripted sounds without fail, and gives no scores."""

    identity = "scripted"

    def transcribe(self, waves, language):
        return [" ".join(self.words(wave)) for wave in waves]

    def words(self, wave):
        by_number = {number: word for word, number in _NUMBERS.items()}
        numbers = np.rint(wave[::400] * 2**13).astype(int)
        return [by_number[number] for number, _ in groupby(numbers) if number]


@dataclass
class ScriptedScorer(ScriptedTranscriber):
    """Scores as Whisper does: a word that comes next is cheap, and one that comes later dearer."""

    window_seconds: float = 30.0
    longest_heard: float = field(default=0.0, init=False)
    seconds_heard: float = field(default=0.0, init=False)

    def score(self, queries):
        for query in queries:
            self.longest_heard = max(self.longest_heard, len(query.wave) / SAMPLE_RATE)
            self.seconds_heard += len(query.wave) / SAMPLE_RATE
        return [
            tuple(self._score(self.words(query.wave), each.split()) for each in query.texts)
            for query in queries
        ]

    def _score(self, heard, words):
        scores, ends = [], []
        for word in words:
            is_near = word in heard[:4]
            scores.append(-14.0 if not is_near else -2.0 if heard[0] == word else -11.0)
            heard = heard[heard.index(word) + 1 :] if is_near else heard
            ends.append(-8.0 if heard else -0.5 if is_near else -4.0)
        return TextScore(tuple(scores), (3,) * len(words), tuple(ends))


def never_listens():
    raise AssertionError("the listener was asked for")


class Deaf:
    """A listener that fails the test if it is used."""

    def __getattr__(self, name):
        never_listens()


def clip_of(folder, name, wave, **claim):
    data = encoded(wave)
    path = folder / f"{name}.wav"
    path.write_bytes(data)
    return Clip(
        id=name,
        source="src",
        blob=Blob(str(path)),
        sha256=hashlib.sha256(data).hexdigest(),
        claim=Claim(**claim),
        sound=Sound(samples=len(wave), sample_rate=SAMPLE_RATE, channels=1, level_db=-20),
    )


class Labelled(dict):
    """The clips after each stage has run, by the keys that they were given under."""

    def __init__(self, work, clips, stages):
        self.work, self.notes, rows = work, {}, list(clips.values())
        for stage in stages:
            self.heard = rows
            result = stage.run(work, rows)
            rows = result.rows
            self.notes |= {note.title: note for note in result.notes}
        super().__init__(zip(clips, rows, strict=True))

    @property
    def changes(self):
        """For each clip that does not keep its claim: the reason, or what it holds."""
        return {
            key: clip.rejection.reason if clip.rejection else (label.sura, label.aya, label.aya_end)
            for key, clip in self.items()
            if clip.rejection or (label := clip.label).repair
        }


def label_reciter(folder, waves, listener=None, *, riwaya=HAFS, studio="suspects", **sections):
    """`waves` are by surah and ayah. The listener is the default model, unless one is given."""
    clips = {
        (sura, aya): clip_of(folder, f"{sura:03}{aya:03}", wave, riwaya=riwaya, sura=sura, aya=aya)
        for (sura, aya), wave in waves.items()
    }
    config = make_config(
        folder, listen={"studio": studio, **sections.pop("listen", {})}, **sections
    )
    return Labelled(make_work(config, listener=listener), clips, FOR_RECITERS)


def label_shard(folder, kind, rows, listener=None, **sections):
    """Each row is a wave and the fields of its claim."""
    riwaya = None if kind == "sample_tars" else HAFS
    clips = {
        index: clip_of(folder, f"clip{index}", wave, riwaya=riwaya, **claim)
        for index, (wave, claim) in enumerate(rows)
    }
    work = make_work(make_config(folder, kind, **sections), listener=listener)
    return Labelled(work, clips, KINDS[kind].own_stages or FOR_CLAIMS)
