"""Putting questions about clips to the listener, and never the same one twice."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

from tahqiq.core.clips import Clip
from tahqiq.core.digests import digest_of
from tahqiq.core.errors import ConfigError
from tahqiq.listen.feed import feed
from tahqiq.listen.interface import (
    NUMERICS_VERSION,
    SAMPLE_RATE,
    Listener,
    Query,
    Scorer,
    TextScore,
    Wave,
)
from tahqiq.stages.stage import Work
from tahqiq.store.backend import REQUESTS_AT_ONCE
from tahqiq.store.cache import Cache

Answer = TypeVar("Answer")
Listen = Callable[[Sequence[Query]], list[Answer]]


@dataclass(frozen=True, slots=True)
class Ask:
    """How likely is each of these texts, given this part of a clip?"""

    clip: Clip
    texts: tuple[str, ...]
    start: float = 0.0
    seconds: float | None = None
    """Never more than the model's window, which is also what None means."""


class Hearing:
    """Answers are cached by the clip's content, the model and the question, as they come."""

    def __init__(self, work: Work) -> None:
        self._work = work

    @property
    def identity(self) -> str:
        return self._listener.identity

    @property
    def can_score(self) -> bool:
        return isinstance(self._listener, Scorer)

    @property
    def window_seconds(self) -> float:
        return self._scorer.window_seconds

    def score(self, asks: Sequence[Ask], description: str) -> list[tuple[TextScore, ...]]:
        if not asks:
            return []
        window = self.window_seconds
        asks = [
            replace(ask, seconds=window) if ask.seconds is None or ask.seconds > window else ask
            for ask in asks
        ]
        cache = Cache(self._work.store, self._work.config.output, "scores", tuple[TextScore, ...])
        return self._answer(asks, None, cache, self._scorer.score, description)

    def transcribe(
        self,
        clips: Sequence[Clip],
        language: str | None,
        description: str,
        seconds: float | None = None,
    ) -> list[str]:
        """What is said in each clip, or in its first `seconds`."""

        def listen(queries: Sequence[Query]) -> list[str]:
            return self._listener.transcribe([query.wave for query in queries], language)

        if not clips:
            return []
        asks = [Ask(clip, (), 0.0, seconds) for clip in clips]
        cache = Cache(self._work.store, self._work.config.output, "transcripts", str)
        return self._answer(asks, language, cache, listen, description)

    @cached_property
    def _listener(self) -> Listener:
        return self._work.listener()

    @cached_property
    def _scorer(self) -> Scorer:
        if not isinstance(self._listener, Scorer):
            raise ConfigError(f"listen.model: {self.identity} gives no scores. Use a Whisper.")
        return self._listener

    def _answer(
        self,
        asks: Sequence[Ask],
        language: str | None,
        cache: Cache[Answer],
        listen: Listen[Answer],
        description: str,
    ) -> list[Answer]:
        model = NUMERICS_VERSION, self.identity, language
        keys = [digest_of(model, _content(ask.clip), _span(ask), ask.texts) for ask in asks]
        distinct = dict(zip(keys, asks, strict=True))
        found = zip(distinct, cache.get_many(list(distinct)), strict=True)
        answers = {key: answer for key, answer in found if answer is not None}
        missing = {key: ask for key, ask in distinct.items() if key not in answers}
        if missing:
            answers |= self._hear(missing, cache, listen, description)
        return [answers[key] for key in keys]

    def _hear(
        self, asks: dict[str, Ask], cache: Cache[Answer], listen: Listen[Answer], description: str
    ) -> dict[str, Answer]:
        by_content: dict[str, dict[str, Ask]] = defaultdict(dict)
        for key, ask in asks.items():
            by_content[_content(ask.clip)][key] = ask
        clips = list({ask.clip.sha256: ask.clip for ask in asks.values()}.values())
        answers: dict[str, Answer] = {}
        saved: Iterable[None] = ()
        with (
            self._work.progress.task(description, sum(map(_seconds, asks.values()))) as advance,
            closing(feed(self._work.store, clips)) as helpings,
            # The model goes on meanwhile: in a bucket, saving takes longer than a GPU listens.
            ThreadPoolExecutor(REQUESTS_AT_ONCE) as savers,
        ):
            for helping in helpings:
                queries: dict[str, Query] = {}
                for clip, wave in helping:
                    queries |= _queries(by_content[_content(clip)], wave)
                heard = listen(list(queries.values()))
                if len(heard) != len(queries):
                    raise ConfigError(
                        f"listen.model: {self.identity} gave {len(heard)} answers to "
                        f"{len(queries)} clips. A listener must give one for each."
                    )
                list(saved)  # Raises what went wrong in saving the helping before.
                saved = savers.map(cache.put, queries, heard)
                answers.update(zip(queries, heard, strict=True))
                advance(sum(_seconds(asks[key]) for key in queries))
            list(saved)
        return answers


def _content(clip: Clip) -> str:
    if clip.sha256 is None:
        raise ValueError(f"{clip.id} has no SHA-256: only a verified clip can be listened to")
    return clip.sha256


def _span(ask: Ask) -> tuple[int, int | None]:
    """In samples. A span that reaches the end is the same question however it was put."""
    start = max(0, round(ask.start * SAMPLE_RATE))
    if ask.seconds is None or 0 < ask.clip.seconds < ask.start + ask.seconds:
        return start, None
    return start, start + round(ask.seconds * SAMPLE_RATE)


def _seconds(ask: Ask) -> float:
    rest = max(0.0, ask.clip.seconds - ask.start)
    return rest if ask.seconds is None else min(rest, ask.seconds)


def _queries(asks: dict[str, Ask], wave: Wave) -> dict[str, Query]:
    """Asks about the same span get the same array, which lets a scorer encode it once."""
    parts: dict[tuple[int, int | None], Wave] = {}
    queries = {}
    for key, ask in asks.items():
        start, stop = _span(ask)
        part = wave[start:stop]
        if ask.seconds is not None:
            part = part[: round(ask.seconds * SAMPLE_RATE)]
        queries[key] = Query(parts.setdefault((start, stop), part), ask.texts)
    return queries
