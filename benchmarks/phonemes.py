"""Compares the phonemes of every word of Hafs with quranic-phonemizer's, and lists the differences.

That library says each word alone, with a start and a stop, which Tahqiq's spelling leaves out.
"""

import re
from collections import Counter, defaultdict

from quranic_phonemizer import Phonemizer

from tahqiq.core.clips import Numbering, Riwaya
from tahqiq.quran.mushaf import words_of
from tahqiq.quran.phonemes import phonemes_of
from tahqiq.quran.text import place_of, words_at

_THEIRS = (
    "ʔ b t θ ʒ ħ x d ð r z s ʃ sˤ dˤ tˤ ðˤ ʕ ɣ f q k l m n h w j a i u a: i: u: aˤ: rˤ lˤ ŋ ñ m̃ j̃ w̃"
)
_OURS = dict(zip(_THEIRS.split(), "ءبتثجحخدذرزسشصضطظعغفقكلمنهويaiuAIUAرلننميو", strict=True))
_AT_A_STOP = ("uو$", "U"), ("iي$", "I")


def _kind(printed: str, ours: str, theirs: str) -> str:
    if any(re.sub(ending, vowel, ours) == theirs for ending, vowel in _AT_A_STOP):
        return "At a stop, a last waw or ya becomes a long vowel"
    if f"{ours}A" == theirs:
        return "At a stop, tanwin after a hamza becomes a long vowel"
    if printed.startswith("ٱ") and ours == f"ء{theirs}":
        return "At a start, a hamza after the joining one becomes a long vowel"
    if re.sub(r"(.)\1|ن(?=م)", lambda found: found[1] or "", ours) == theirs:
        return "Two like sounds in a row are one, as between the names of letters"
    return f"{printed} is {ours} here and {theirs} there"


def main() -> None:
    phonemizer, counts, kinds = Phonemizer(), Counter(words_of(Riwaya.HAFS)), defaultdict(int)
    for printed, at in {word: at for at, word in enumerate(words_of(Riwaya.HAFS))}.items():
        sura, aya, word = place_of(at, Numbering.HAFS, Riwaya.HAFS)
        word += (sura, aya) == (15, 7) and word > 1  # There its first word counts as two.
        sounds = [s for s in phonemizer.analyse(f"{sura}:{aya}:{word}").phonemes() if s != "Q"]
        theirs = "".join(_OURS.get(sound) or _OURS[sound[: len(sound) // 2]] for sound in sounds)
        theirs = theirs[2:] if printed.startswith("ٱ") else theirs
        ours = phonemes_of(words_at([at], Riwaya.HAFS)[0]).replace("ة", "ه")
        kinds["The same" if ours == theirs else _kind(printed, ours, theirs)] += counts[printed]
    for kind, count in sorted(kinds.items(), key=lambda pair: -pair[1]):
        print(f"{count:>7,} {kind}")


if __name__ == "__main__":
    main()
