"""Settles which words each recording holds, from its alignments and the files beside it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tahqiq.align.timing import COST_OF_NO_FIT
from tahqiq.config.labels import LabelsConfig
from tahqiq.core.clips import Clip, Numbering, Riwaya
from tahqiq.core.evidence import Evidence, Span
from tahqiq.labels.claims import ayah_words, expected_words
from tahqiq.labels.spans import fit_of, is_whole, joined, runs, without_strays
from tahqiq.quran.formulas import letters_at, text_among
from tahqiq.quran.mushaf import BASMALA
from tahqiq.quran.search import same_words
from tahqiq.quran.text import ayah_at

_NATS_FOR_NOISE = 8.0
"""The claim's margin grows by this many times what an average sound of the clip costs."""
_NATS_FOR_A_WHOLE_AYAH = 5.0
_UNSURE_SHARE_OF_MARGIN = 0.6
_FIT_TO_IDENTIFY = 0.55
_LETTERS_TO_IDENTIFY = 16
"""Fewer identify only a whole ayah."""
_NEAR_WORDS = 60
_POOR_WORD, _CLEAR_WORD = 0.55, 0.9
_LOOSE_WORDS = 2
_SHARE_OF_A_SCRAP = 0.7


@dataclass(frozen=True, slots=True)
class Account:
    """Says what a recording is taken to hold."""

    spans: tuple[Span, ...]
    doubt: str | None = None

    @property
    def positions(self) -> list[int]:
        return [span.position for span in self.spans if span.position is not None]

    def is_unsure(self, rules: LabelsConfig, piece: Sequence[Span] | None = None) -> bool:
        words = [span for span in piece or self.spans if span.position is not None]
        if not words:
            return False
        worst, *rest = sorted(word.score for word in words)
        stands_out = worst < _POOR_WORD and min(rest, default=0) >= _CLEAR_WORD
        is_poor = fit_of(words) < max(rules.sure_fit, rules.min_fit)
        return bool(self.doubt) or is_poor or worst <= 0 or stands_out


def accounts_of(
    clips: Sequence[Clip], numbering: Numbering, rules: LabelsConfig, *, is_studio: bool
) -> dict[str, Account]:
    """Judges aligned clips. A studio's files are taken to follow the order of the text."""
    clips = sorted(clips, key=lambda clip: (clip.claim.sura or 0, clip.claim.aya or 0, clip.id))
    floor = rules.least_fit(is_studio=is_studio)
    claims = [ayah_words(clip.claim, numbering) for clip in clips]
    neighbours = [
        [at for at in (index - 1, index + 1) if is_studio and 0 <= at < len(clips)]
        for index in range(len(clips))
    ]
    found = [_believable(clip, numbering, floor, rules) for clip in clips]
    support = [_support(*pair) for pair in zip(found, claims, strict=True)]
    accounts = [
        _most_probable(clip, account, numbering, floor, rules, sum(support[at] for at in beside))
        for clip, account, beside in zip(clips, found, neighbours, strict=True)
    ]
    if not is_studio:
        accounts = [_without_loose_ends(account, numbering) for account in accounts]
    _place_twins(clips, accounts, claims, neighbours, numbering)
    return {clip.id: account for clip, account in zip(clips, accounts, strict=True)}


def _believable(clip: Clip, numbering: Numbering, floor: float, rules: LabelsConfig) -> Account:
    """Takes for other speech the words that fit too poorly, or too briefly, to be believed."""
    riwaya, expected = clip.claim.riwaya or Riwaya.HAFS, expected_words(clip.claim, numbering)
    spans: list[Span] = []
    last = None
    for run in runs((clip.evidence or Evidence()).spans, riwaya):
        first, final, fit = run[0].position, run[-1].position, fit_of(run)
        if first is None or final is None:
            is_believed = False
        elif final < BASMALA.stop and not (expected and expected.start < BASMALA.stop):
            is_believed = fit >= max(floor, 1 + rules.min_formula_score / COST_OF_NO_FIT)
        elif (expected and first < expected.stop and final >= expected.start) or (
            last is not None and abs(first - last) <= _NEAR_WORDS and fit >= _FIT_TO_IDENTIFY
        ):
            is_believed = fit >= floor
        else:
            is_beside = expected and _gap(range(first, final + 1), expected) <= 1
            is_long = sum(map(letters_at, range(first, final + 1))) >= _LETTERS_TO_IDENTIFY
            is_believed = is_long or is_whole(first, final, numbering)
            is_believed &= fit >= (rules.min_fit if is_beside else _FIT_TO_IDENTIFY)
        if is_believed and final is not None and final >= BASMALA.stop:
            last = final
        spans += run if is_believed else [replace(s, position=None, score=0.0) for s in run]
    return Account(tuple(joined([*without_strays([*joined(spans)], riwaya, numbering)])))


def _gap(one: range, other: range) -> int:
    return max(one.start - other.stop, other.start - one.stop, 0)


def _support(account: Account, claim: range | None) -> int:
    """Gives 1 for a file that holds its claim, and -1 for one that holds other words."""
    words = text_among(account.positions, claim)
    if not (claim and words):
        return 0
    return 1 if words[0] in claim and words[-1] in claim else -1


def _most_probable(
    clip: Clip,
    found: Account,
    numbering: Numbering,
    floor: float,
    rules: LabelsConfig,
    support: int,
) -> Account:
    """Prefers whole ayat, and most of all the claim, unless the sound speaks clearly against them.

    The poorer the recording, the more it takes to speak clearly.
    """
    evidence = clip.evidence or Evidence()
    noise = _NATS_FOR_NOISE * COST_OF_NO_FIT * (1 - fit_of(found.spans)) if found.positions else 0
    text = text_among(found.positions, None)
    is_partial = bool(text) and not is_whole(text[0], text[-1], numbering)
    best, lead = found, 0.0
    for rival in evidence.rivals:
        favour = rules.claim_margin + rules.sequence_margin * support / 2
        margin = noise + _NATS_FOR_A_WHOLE_AYAH * is_partial + favour * rival.is_claim
        if margin - rival.cost >= lead and fit_of(rival.spans) >= floor:
            is_sure = rival.cost <= _UNSURE_SHARE_OF_MARGIN * margin
            doubt = None if is_sure else "Other words fit the sound a little better."
            best, lead = Account(tuple(joined(rival.spans)), doubt), margin - rival.cost
    if _is_a_scrap(best.spans, clip.claim.riwaya or Riwaya.HAFS):
        return Account(tuple(joined([replace(span, position=None) for span in best.spans])))
    return best


def _without_loose_ends(account: Account, numbering: Numbering) -> Account:
    """Drops the word or two of another ayah that a recorder caught, as they may be clipped."""
    text = text_among(account.positions, None)
    counts = Counter(ayah.positions for at in text if (ayah := ayah_at(at, numbering)))
    loose = [words for words, count in counts.items() if count <= min(_LOOSE_WORDS, len(words) / 2)]
    if len(loose) == len(counts):
        return account
    spans = [
        replace(span, position=None) if any(span.position in words for words in loose) else span
        for span in account.spans
    ]
    return replace(account, spans=tuple(joined(spans)))


def _is_a_scrap(spans: Sequence[Span], riwaya: Riwaya) -> bool:
    """Tells whether a few words stand amid much other speech, where some fit by chance."""
    text = [s for s in spans if s.position is not None and s.position >= BASMALA.stop]
    others = sum(span.end - span.start for span in spans if span.position is None)
    if not text or others < _SHARE_OF_A_SCRAP * sum(span.end - span.start for span in text):
        return False
    longest = max(runs(text, riwaya), key=len)
    positions = [span.position or 0 for span in longest]
    is_an_ayah = is_whole(positions[0], positions[-1], riwaya.numbering)
    is_long = sum(map(letters_at, positions)) >= _LETTERS_TO_IDENTIFY
    return not ((is_long or is_an_ayah) and fit_of(longest) >= _FIT_TO_IDENTIFY)


def _place_twins(
    clips: Sequence[Clip],
    accounts: list[Account],
    claims: Sequence[range | None],
    neighbours: Sequence[Sequence[int]],
    numbering: Numbering,
) -> None:
    """Moves words that occur more than once to the place that the files beside them point to."""
    held = [text_among(a.positions, claim) for a, claim in zip(accounts, claims, strict=True)]
    support = [_support(*pair) for pair in zip(accounts, claims, strict=True)]
    choices: dict[int, list[int]] = {}
    for index, words in enumerate(held):
        is_amid_a_shift = [support[at] for at in neighbours[index]] == [-1, -1]
        is_surah = clips[index].claim.sura and not claims[index]
        if words and not is_surah and (support[index] < 1 or is_amid_a_shift):
            starts = same_words(range(min(words), max(words) + 1))
            size = max(words) - min(words)
            whole = [start for start in starts if is_whole(start, start + size, numbering)]
            choices[index] = [start - min(words) for start in whole or starts]

    def move(index: int, shift: int, doubt: str | None = None) -> None:
        moved = set(held[index])
        spans = (
            replace(span, position=span.position + shift) if span.position in moved else span
            for span in accounts[index].spans
        )
        accounts[index] = Account(tuple(spans), doubt or accounts[index].doubt)
        held[index] = [position + shift for position in held[index]]
        del choices[index]

    def ties(index: int, shift: int) -> int:
        own = range(held[index][0] + shift, held[index][-1] + shift + 1)
        settled = [at for at in neighbours[index] if held[at] and at not in choices]
        return sum(
            held[at][-1] + 1 == own.start if at < index else held[at][0] == own.stop
            for at in settled
        )

    for index in [index for index, shifts in choices.items() if len(shifts) == 1]:
        move(index, choices[index][0])
    for index in [*choices, *reversed(choices)]:
        if index in choices and (best := [s for s in choices[index] if ties(index, s)]):
            move(index, max(best, key=lambda shift: (ties(index, shift), -abs(shift))))
    for index, shifts in list(choices.items()):
        claim, words = claims[index], held[index]
        beside = [
            s for s in shifts if claim and not _gap(range(words[0] + s, words[-1] + s + 1), claim)
        ]
        doubt = (
            f"These words occur {len(shifts)} times, and no file beside it tells which is meant."
        )
        is_settled = len(beside) == 1 or support[index] == 1
        move(index, min(beside or shifts, key=abs), None if is_settled else doubt)
