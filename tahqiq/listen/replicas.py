"""Shares each call among copies of a model, one on each GPU."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate, chain
from typing import Generic, TypeVar

from tahqiq.listen.frames import Frames, Tokens
from tahqiq.listen.interface import AcousticModel, Listener, Query, Scorer, TextScore, Wave
from tahqiq.quran.text import Word

In = TypeVar("In")
Out = TypeVar("Out")
Copy = TypeVar("Copy", bound=AcousticModel | Listener)
ListenerCopy = TypeVar("ListenerCopy", bound=Listener)


class _Replicas(Generic[Copy]):
    """The copies must give the same result for a clip, as they do on one kind of device."""

    def __init__(self, copies: Sequence[Copy]) -> None:
        self._copies = copies
        self.identity = copies[0].identity

    def _share(
        self,
        call: Callable[[Copy, list[In]], list[Out]],
        inputs: Sequence[In],
        length: Callable[[In], int],
    ) -> list[Out]:
        """Gives each copy as much sound, in clips of like length, which fill its batches best."""
        order = sorted(range(len(inputs)), key=lambda index: length(inputs[index]))
        *starts, total = accumulate((length(inputs[index]) + 1 for index in order), initial=0)
        shares: list[list[int]] = [[] for _ in self._copies]
        for index, start in zip(order, starts, strict=True):
            middle = start + length(inputs[index]) // 2
            shares[middle * len(shares) // total].append(index)

        def hear(copy: Copy, share: list[int]) -> list[Out]:
            return call(copy, [inputs[index] for index in share]) if share else []

        with ThreadPoolExecutor(len(shares)) as pool:
            found = dict(zip(order, chain(*pool.map(hear, self._copies, shares)), strict=True))
        return [found[index] for index in range(len(inputs))]


class AlignerReplicas(_Replicas[AcousticModel]):
    def spell(self, word: Word) -> Tokens:
        return self._copies[0].spell(word)

    def frames(self, waves: Sequence[Wave]) -> list[Frames]:
        return self._share(lambda copy, some: copy.frames(some), waves, len)


class ListenerReplicas(_Replicas[ListenerCopy]):
    def transcribe(self, waves: Sequence[Wave], language: str | None) -> list[str]:
        return self._share(lambda copy, some: copy.transcribe(some, language), waves, len)


class ScorerReplicas(ListenerReplicas[Scorer]):
    @property
    def window_seconds(self) -> float:
        return self._copies[0].window_seconds

    def score(self, queries: Sequence[Query]) -> list[tuple[TextScore, ...]]:
        return self._share(lambda copy, some: copy.score(some), queries, lambda q: len(q.wave))
