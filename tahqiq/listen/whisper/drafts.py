"""A window's transcript as it is written, and the signs that it has gone wrong."""

from dataclasses import dataclass, field

MAX_TOKENS_PER_SECOND = 20
"""Above the fastest speech, in scripts that take several tokens to a letter."""

_NO_SPEECH = 0.7
_UNSURE = -1.0
_LOOP_TIMES = 5
_LOOP_TOKENS = 24


@dataclass(slots=True)
class Draft:
    room: int
    """How many tokens it may have."""
    no_speech: float
    """The model's own probability that nobody speaks."""
    tokens: list[int] = field(default_factory=list)
    chances: list[float] = field(default_factory=list)
    """The log-probability of each token written, the end token too."""
    has_ended: bool = False
    is_stuck: bool = False
    """Whether it looped or ran out of room. What it repeated is then kept once."""

    @property
    def is_done(self) -> bool:
        return self.has_ended or self.is_stuck

    @property
    def is_invented(self) -> bool:
        """Neither sign will do alone: poor recordings of real speech can show either one."""
        is_unsure = self.is_stuck or sum(self.chances) < _UNSURE * len(self.chances)
        return self.no_speech > _NO_SPEECH and is_unsure

    def add(self, token: int, chance: float) -> None:
        self.tokens.append(token)
        self.chances.append(chance)
        is_full = len(self.tokens) >= self.room
        excess = repeats(self.tokens, *((2, 0) if is_full else (_LOOP_TIMES, _LOOP_TOKENS)))
        del self.tokens[len(self.tokens) - excess :]
        self.is_stuck = is_full or excess > 0

    def end(self, chance: float) -> None:
        self.chances.append(chance)
        self.has_ended = True


def repeats(tokens: list[int], times: int, length: int) -> int:
    """How many of the last tokens only repeat a phrase, if it comes that often and that long."""
    most = 0
    for period in range(1, len(tokens) // times + 1):
        run = 0
        while run + period < len(tokens) and tokens[-1 - run] == tokens[-1 - run - period]:
            run += 1
        if run + period >= max(times * period, length):
            most = max(most, run)
    return most
