"""Tells recitation from other speech by listening, where the files' names do not say which."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from tahqiq.align.decode import decode
from tahqiq.align.transcript import quran_transcript
from tahqiq.config.listen import ListenConfig
from tahqiq.core.clips import Riwaya
from tahqiq.core.digests import digest_of
from tahqiq.core.errors import BadInputError
from tahqiq.listen.interface import Wave
from tahqiq.listen.load import aligner_settings, open_aligner
from tahqiq.pipeline.waves import read_wave
from tahqiq.store import Entry, Store
from tahqiq.store.cache import Cache
from tahqiq.store.file_cache import cache_root

_RECORDINGS = 16
_SECONDS = 60
_PHONEMES_OF_A_PASSAGE = 24
"""Any speech sounds like a word or two of the Quran, but seldom like so much of it in a row."""
_MOST_NATS_A_PHONEME = 2
"""The aligner runs on through a passage in long speech of any kind, but it then fits badly."""
_SHARE_OF_A_WHOLE_CLIP = 0.9
_LEAST_SHARE_RECITED = 0.15
_FEWEST_PHONEMES = 100
"""About 12 s of speech hold so many. A shorter, poor recitation may match nothing."""
_FEWEST_PHONEMES_A_SECOND = 4
"""In noise and music the model hears fewer, for each second that it takes for a voice."""


@dataclass(frozen=True, slots=True)
class _Verdict:
    is_recited: bool | None


def sounds_like_recitation(store: Store, recordings: Sequence[Entry]) -> bool | None:
    """Listens to the starts of a few recordings. None means that they hold too little speech.

    The answer is kept in this machine's cache, so only the first command has to listen.
    """
    ordered = sorted(recordings, key=lambda entry: entry.path)
    chosen = ordered[:: max(-(-len(ordered) // _RECORDINGS), 1)]
    listen = ListenConfig(device="cpu")
    files = [(entry.path, entry.size, entry.stamp) for entry in chosen]
    key = digest_of(aligner_settings(listen), _MOST_NATS_A_PHONEME, files)
    cache = Cache(Store(), str(cache_root()), "recited", _Verdict)
    with suppress(OSError):
        if known := cache.get(key):
            return known.is_recited
    is_recited = _is_recited(listen, _starts(store, chosen), len(chosen))
    with suppress(OSError):  # A home that cannot be written to costs only time.
        cache.put(key, _Verdict(is_recited))
    return is_recited


def _starts(store: Store, recordings: Sequence[Entry]) -> Iterator[Wave]:
    for entry in recordings:
        with suppress(BadInputError):  # The run will say what is wrong with it.
            yield read_wave(store, entry, _SECONDS)


def _is_recited(listen: ListenConfig, waves: Iterator[Wave], count: int) -> bool | None:
    heard, recited, seconds = 0, 0, 0.0
    for number, wave in enumerate(waves, 1):
        model = open_aligner(listen)
        (frames,) = model.frames([wave])
        phonemes = len(frames.spikes())
        quran = quran_transcript(Riwaya.HAFS, model.spell)
        least = min(_PHONEMES_OF_A_PASSAGE, _SHARE_OF_A_WHOLE_CLIP * phonemes)
        for run in quran.runs(decode(frames, quran)):
            tokens, cost = sum(word.tokens for word in run), sum(word.cost for word in run)
            if tokens >= least and cost <= _MOST_NATS_A_PHONEME * tokens:
                recited += tokens
        heard += phonemes
        seconds += frames.is_voiced.sum() / frames.rate
        if recited > _LEAST_SHARE_RECITED * heard * count / number:
            break  # It is enough, even if all the others hold as much speech and no recitation.
    if recited > _LEAST_SHARE_RECITED * heard:
        return True
    return False if heard >= max(_FEWEST_PHONEMES, _FEWEST_PHONEMES_A_SECOND * seconds) else None
