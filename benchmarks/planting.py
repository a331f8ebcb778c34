"""Plants faults of single words, and keeps track of what each second then truly holds."""

import hashlib
import io
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
from rapidfuzz.distance import Levenshtein

from tahqiq.align.decode import decode
from tahqiq.align.graph import forced_path
from tahqiq.align.timing import timed
from tahqiq.align.transcript import quran_transcript
from tahqiq.audio.measure import measure
from tahqiq.config.listen import ListenConfig
from tahqiq.core.clips import Claim, Clip, Numbering
from tahqiq.core.items import Blob
from tahqiq.labels.claims import ayah_words
from tahqiq.listen.frames import Tokens
from tahqiq.listen.interface import SAMPLE_RATE, Wave
from tahqiq.listen.load import open_aligner

_FADE = 80


class Said(NamedTuple):
    position: int | None
    """It is None for a part of a word, or for other speech."""
    start: float
    end: float


@dataclass(frozen=True, eq=False)
class Spoken:
    voice: str
    wave: Wave
    claim: Claim
    said: tuple[Said, ...]
    fault: str = "none"

    def between(self, start: float, end: float) -> list[int | None]:
        return [each.position for each in self.said if start <= (each.start + each.end) / 2 <= end]

    def spell(self, word: Said) -> Tokens:
        text = quran_transcript(self.claim.riwaya, open_aligner(ListenConfig()).spell)
        return text.spell(word.position)

    def part(self, start: float, end: float = 1e4) -> "Spoken":
        wave = self.wave[round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)].copy()
        if len(wave) > 2 * _FADE:
            wave[:_FADE] *= np.linspace(0, 1, _FADE)
            wave[-_FADE:] *= np.linspace(1, 0, _FADE)
        said = (
            Said(at if start <= a and b <= end else None, max(a - start, 0), min(b, end) - start)
            for at, a, b in self.said
            if b > start and a < end
        )
        return replace(self, wave=wave, said=tuple(said))

    def __add__(self, other: "Spoken") -> "Spoken":
        zero = len(self.wave) / SAMPLE_RATE
        later = (Said(at, zero + start, zero + end) for at, start, end in other.said)
        wave = np.concatenate([self.wave, other.wave])
        return replace(self, wave=wave, said=(*self.said, *later))

    def as_clip(self, folder: Path, id_: str, container: str = "WAV") -> Clip:
        stream = io.BytesIO()
        soundfile.write(stream, self.wave.clip(-1, 1), SAMPLE_RATE, format=container)
        data = stream.getvalue()
        if container == "MP3":  # Without its first frame, nothing states the encoder's padding.
            data = data[data.index(data[:2], 4) :]
        sha256 = hashlib.sha256(data).hexdigest()
        folder.mkdir(parents=True, exist_ok=True)
        (path := folder / f"{sha256[:16]}.{container.lower()}").write_bytes(data)
        own = {"sha256": sha256, "sound": measure(data).sound, "claim": self.claim}
        return Clip(id=id_, source="shared", blob=Blob(str(path)), speaker=self.voice, **own)


def spoken(voice: str, wave: Wave, claim: Claim, numbering: Numbering) -> Spoken | None:
    """Times a clip whose claim is taken to be true, with any formulas and repeats that it has."""
    model = open_aligner(ListenConfig())
    text, claimed = quran_transcript(claim.riwaya, model.spell), ayah_words(claim, numbering)
    (frames,) = model.frames([wave])
    words = decode(frames, text, [claimed])
    found = {word.position for word in words if word.position in claimed or word.position > 3}
    if found != {at for at, _ in text.words(claimed)}:
        if not (path := forced_path(frames, text.words(claimed))):
            return None
        words = path.words
    spans = timed(frames, words, len(wave) / SAMPLE_RATE, text)
    said = (Said(span.position, span.start, span.end) for span in spans)
    return Spoken(voice, wave, claim, tuple(each for each in said if each.position is not None))


class WordFaults:
    """Each fault takes a clip of three words or more, and the other clips of its voice."""

    def __init__(self, seed: object) -> None:
        self.random = random.Random(str(seed))

    def planted(self, clips: Sequence[Spoken], *kinds: str) -> Iterator[Spoken]:
        """Gives each clip one fault of these kinds, in turn."""
        able = [clip for clip in clips if len(clip.said) >= 3]
        for turn, clip in enumerate(able):
            plant: Callable[[Spoken, Spoken], Spoken] = getattr(
                self, kind := kinds[turn % len(kinds)]
            )
            others = [o for o in clips if o.voice == clip.voice and o.claim != clip.claim] or [clip]
            yield replace(plant(clip, self.random.choice(others)), fault=kind)

    def _word(self, clip: Spoken) -> Said:
        return self.random.choice([s for s in clip.said if s.position > 3] or clip.said)

    def _other_word(self, clip: Spoken, other: Spoken, beside: Said) -> Spoken:
        unlike = [s for s in other.said if clip.spell(s) != clip.spell(beside)]
        _, start, end = self.random.choice(unlike or other.said)
        return other.part(start, end)

    def dropped(self, clip: Spoken, other: Spoken) -> Spoken:
        word = self._word(clip)
        return clip.part(0, word.start) + clip.part(word.end)

    def replaced(self, clip: Spoken, other: Spoken) -> Spoken:
        word = self._word(clip)
        return clip.part(0, word.start) + self._other_word(clip, other, word) + clip.part(word.end)

    def confused(self, clip: Spoken, other: Spoken) -> Spoken:
        """Replaces a word by one of `other`, taking the two that sound most alike."""

        def difference(pair: tuple[Said, Said]) -> float:
            spelt = map(clip.spell, pair)
            return Levenshtein.normalized_distance(*spelt) or np.inf

        word, slip = min(product(clip.said, other.said), key=difference)
        return clip.part(0, word.start) + other.part(slip.start, slip.end) + clip.part(word.end)

    def added(self, clip: Spoken, other: Spoken) -> Spoken:
        word = self._word(clip)
        return clip.part(0, word.end) + self._other_word(clip, other, word) + clip.part(word.end)

    def cut_short(self, clip: Spoken, other: Spoken) -> Spoken:
        share = self.random.uniform(0.2, 0.4)
        if self.random.random() < 0.5:
            _, start, end = clip.said[0]
            return clip.part(end - share * (end - start))
        _, start, end = clip.said[-1]
        return clip.part(0, start + share * (end - start))

    def repeated(self, clip: Spoken, other: Spoken) -> Spoken:
        at = self.random.randrange(1, len(clip.said))
        breath = replace(clip, wave=np.zeros(SAMPLE_RATE // 3, np.float32), said=())
        return clip.part(0, clip.said[at].end) + breath + clip.part(clip.said[at - 1].start)

    def misfiled(self, clip: Spoken, other: Spoken) -> Spoken:
        return replace(clip, claim=other.claim)
