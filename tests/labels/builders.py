"""Recitations for the tests of labelling: real ones, and scripted ones of any length."""

import hashlib
from collections import defaultdict
from dataclasses import replace

import numpy as np

from tahqiq.audio.decode import decode
from tahqiq.core.clips import Claim, Clip, Riwaya
from tahqiq.core.items import Blob
from tahqiq.core.sound import AudioInfo
from tahqiq.listen.frames import Frames
from tahqiq.listen.interface import SAMPLE_RATE
from tahqiq.pipeline.kinds import KINDS
from tahqiq.quran import formulas
from tahqiq.quran.phonemes import PHONEMES, phonemes_of
from tahqiq.quran.spelling import folded
from tahqiq.quran.text import Passage, ayah_count, spoken
from tahqiq.stages.recitations import FOR_CLAIMS, FOR_RECITERS
from tests.builders import encoded, make_config, make_context

HAFS, WARSH = Riwaya.HAFS, Riwaya.WARSH
BASMALA, ISTIADHA = map(spoken, (formulas.basmala(), formulas.ISTIADHA))
SCRIPTED = "tests.labels.builders:ScriptedModel"
RATE = 25
HOP = SAMPLE_RATE // RATE


def positions(sura, aya, aya_end=None, numbering=HAFS):
    return Passage(numbering, sura, aya, aya_end or aya).positions


def text_at(at, riwaya=HAFS):
    """As a label spells it."""
    return folded(" ".join(word.diacritized for word in formulas.said_at(at, riwaya)))


def text(*numbers, riwaya=HAFS, numbering=HAFS):
    return text_at(positions(*numbers, numbering=numbering), riwaya)


class ScriptedModel:
    """Hears scripted sound, in which the level of each frame is its token, and 0 is a pause.

    A second voice has the opposite sign.
    """

    identity = "scripted"
    seconds_heard = 0.0

    def __init__(self, config=None):
        pass

    @staticmethod
    def spell(word):
        return tuple(1 + PHONEMES.index(phoneme) for phoneme in phonemes_of(word))

    def frames(self, waves):
        ScriptedModel.seconds_heard += sum(map(len, waves)) / SAMPLE_RATE
        return [self._frames(np.rint(wave[HOP // 2 :: HOP] * 64).astype(int)) for wave in waves]

    @staticmethod
    def _frames(signed):
        levels = abs(signed)
        scores = np.full((len(levels), 1 + len(PHONEMES)), -10, np.float32)
        scores[np.arange(len(levels)), (levels - 1).clip(0, len(PHONEMES))] = 0
        frames = Frames.of(scores, levels > 0, np.where(levels > 0, -20, -90), RATE)
        has_two = signed.min(initial=0) < 0
        return replace(frames, prints=np.sign(signed).astype(np.int8)[:, None] if has_two else None)


def pause(seconds):
    return np.zeros(round(seconds * RATE) * HOP, np.float32)


def sounded(tokens, frames_each=3):
    levels = [level for token in tokens for level in (token + 1, *[1] * (frames_each - 1))]
    return np.repeat(np.float32(levels) / 64, HOP)


def said(at, riwaya=HAFS, frames_each=3):
    """The words at these positions in one breath, with a short pause on either side."""
    tokens = [t for word in formulas.said_at(at, riwaya) for t in ScriptedModel.spell(word)]
    return np.r_[pause(0.2), sounded(tokens, frames_each), pause(0.2)]


def formula(name):
    return said(formulas.FORMULAS[name])


def chatter(seconds, seed=0):
    """Speech that is in no text."""
    tokens = np.random.default_rng(seed).integers(1, 28, round(seconds * RATE / 3))
    return np.r_[pause(0.2), sounded(tokens), pause(0.2)]


def recited(sura, aya, aya_end=None, *, riwaya=HAFS, numbering=HAFS, **options):
    return said(positions(sura, aya, aya_end, numbering), riwaya, **options)


def whole_sura(sura, numbering=HAFS, **options):
    ayat = range(1, ayah_count(sura, numbering) + 1)
    return {(sura, aya): recited(sura, aya, numbering=numbering, **options) for aya in ayat}


def real(shared, reciter, *names):
    paths = (shared / "reciters" / reciter / f"{name}.mp3" for name in names)
    return np.concatenate([decode(path.read_bytes(), SAMPLE_RATE).wave for path in paths])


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
        sound=AudioInfo(samples=len(wave), sample_rate=SAMPLE_RATE, channels=1, level_db=-20),
    )


class Labelled(dict):
    """The first row of each clip after every stage has run, by the key that it was given under."""

    def __init__(self, context, clips, stages):
        self.context, self.notes, rows = context, {}, list(clips.values())
        for stage in stages:
            self.heard = rows
            result = stage.run(context, rows)
            rows = result.rows
            self.notes |= {note.title: note for note in result.notes}
        by_id = defaultdict(list)
        for row in rows:
            by_id[row.origin.id if row.origin else row.id].append(row)
        self.pieces = {key: by_id[clip.id] for key, clip in clips.items()}
        super().__init__({key: pieces[0] for key, pieces in self.pieces.items()})

    @property
    def changes(self):
        """For each clip that does not keep its claim: the reason, or what it holds."""
        return {
            key: clip.rejection.reason if clip.rejection else (label.sura, label.aya, label.aya_end)
            for key, clip in self.items()
            if clip.rejection or (label := clip.label).repair
        }

    def texts(self, key):
        """For each piece of a clip, its text or else the reason."""
        return [p.rejection.reason if p.rejection else p.label.text for p in self.pieces[key]]


def label_reciter(folder, waves, aligner=SCRIPTED, *, riwaya=HAFS, studio="all", **sections):
    """`waves` are by surah and ayah, either of which may be None."""
    clips = {
        (sura, aya): clip_of(
            folder, f"{sura or 0:03}{aya or 0:03}", wave, riwaya=riwaya, sura=sura, aya=aya
        )
        for (sura, aya), wave in waves.items()
    }
    listener = sections.pop("listener", Deaf())
    listen = {"studio": studio, "aligner": aligner, **sections.pop("listen", {})}
    config = make_config(folder, listen=listen, **sections)
    return Labelled(make_context(config, listener=listener), clips, FOR_RECITERS)


def label_shard(folder, kind, rows, aligner=SCRIPTED, speaker=None, **sections):
    """Each row is a wave and the fields of its claim."""
    clips = {
        index: replace(clip_of(folder, f"clip{index}", wave, riwaya=HAFS, **claim), speaker=speaker)
        for index, (wave, claim) in enumerate(rows)
    }
    config = make_config(folder, kind, listen={"aligner": aligner}, **sections)
    own = {stage.name: stage for stage in KINDS[kind].own_stages}
    stages = [own.get(stage.name, stage) for stage in FOR_CLAIMS]
    return Labelled(make_context(config, listener=Deaf()), clips, stages)
