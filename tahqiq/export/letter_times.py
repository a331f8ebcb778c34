"""Times the letters of words whose own times are known, by hearing their clip again."""

from itertools import accumulate
from math import ceil

from tahqiq.align.graph import forced_path
from tahqiq.export.timelines import Letter, TimedClip, printed_words
from tahqiq.listen.frames import Frames
from tahqiq.quran.forms import sounded_letters
from tahqiq.quran.phonemes import tokens_of

_LEAD = 0.08
"""A sound begins so many seconds before its token."""


def with_letters(clip: TimedClip, frames: Frames) -> TimedClip:
    """Takes the clip's frames from a model that hears Tahqiq's phonemes."""
    printed, letters = printed_words(clip), []
    for at, word in enumerate(clip.words):
        has_second_half = list(printed[at + 1 : at + 2]) == [""]
        end = clip.words[at + 1].end if has_second_half else word.end
        letters.append(_timed(printed[at] or "", frames, word.start, end))
    return clip._replace(letters=letters)


def _timed(word: str, frames: Frames, start: float, end: float) -> list[Letter]:
    """Shares out the word's time. It gives nothing if the word has fewer frames than sounds."""
    letters = sounded_letters(word) if word else ()
    tokens = [tokens_of(said) for _, said in letters]
    first = int(start * frames.rate)
    own = frames[first : ceil(end * frames.rate) + 1]
    if (path := forced_path(own, [(at, some) for at, some in enumerate(tokens) if some])) is None:
        return []
    starts = {each.position: (first + each.first) / frames.rate - _LEAD for each in path.words}
    starts[path.words[0].position] = start
    # A silent letter starts where the next one does, and so takes no time.
    backwards = (max(starts.get(at, end), start) for at in reversed(range(len(letters))))
    edges = [*accumulate(backwards, min, initial=end)][::-1]
    return [Letter(text, edges[at], edges[at + 1]) for at, (text, _) in enumerate(letters)]
