"""Settles which words each recording holds, from its alignments and the files beside it."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import median, quantiles

from tahqiq.align.timing import COST_OF_NO_FIT
from tahqiq.config.labels import LabelsConfig
from tahqiq.core.clips import Clip, Numbering
from tahqiq.core.evidence import Evidence, Rival, Span
from tahqiq.labels.claims import ayah_words, expected_words
from tahqiq.labels.spans import (
    fit_of,
    is_whole,
    joined,
    runs,
    without_false_repeats,
    without_strays,
)
from tahqiq.labels.twins import Sighting, placements
from tahqiq.quran.formulas import letters_at, text_among
from tahqiq.quran.mushaf import BASMALA, Reading
from tahqiq.quran.text import ayah_at

_NATS_FOR_NOISE = 8.0
"""The claim's margin grows by this many times what an average sound of the clip costs."""
_NATS_FOR_A_WHOLE_AYAH = 5.0
_UNSURE_SHARE_OF_MARGIN = 0.6
_BENEFIT_OF_DOUBT = 2
"""Files beside it that are right count this many times more for keeping a claim with a flag."""
_NATS_FOR_A_MUMBLED_WORD = 20.0
_SHARE_OF_PACE = 0.6
_FIT_TO_IDENTIFY = 0.55
_LETTERS_TO_IDENTIFY = 16
"""Fewer identify only a whole ayah."""
_NEAR_WORDS = 60
_POOR_WORD, _CLEAR_WORD = 0.55, 0.9
_LOOSE_WORDS = 2
_CLIPS_FOR_A_USUAL_FIT = 20
_OUTLYING_FIT, _OUTLYING_SPREADS = 0.11, 5
_OUTLYING_LETTERS = 2.1
"""One misheard sound makes no outlier, however short the ayah."""
_SHARE_OF_OTHER_SPEECH = 0.3
_FIT_OF_AN_AYAH_AMID_SPEECH, _FIT_OF_A_PART = 0.65, 0.78
_LETTERS_BEYOND_CHANCE = 35
_NATS_BEYOND_CHANCE = 20.0
_FIT_FOR_THE_CLAIM = 0.04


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
    clips: Sequence[Clip],
    numbering: Numbering,
    rules: LabelsConfig,
    reading_for: Callable[[Clip], Reading],
    *,
    is_studio: bool,
) -> dict[str, Account]:
    """Judges aligned clips. A studio's files are taken to follow the order of the text."""
    clips = sorted(clips, key=lambda clip: (clip.claim.sura or 0, clip.claim.aya or 0, clip.id))
    floor = rules.least_fit(is_studio=is_studio)
    found = [_believable(clip, reading_for(clip), numbering, floor, rules) for clip in clips]
    claims = (ayah_words(clip.claim, numbering) for clip in clips)
    support = [0, *map(_support, found, claims), 0] if is_studio else [0] * (len(clips) + 2)
    accounts = [
        _most_probable(clip, account, numbering, floor, rules, before + after)
        for clip, account, before, after in zip(clips, found, support, support[2:], strict=False)
    ]
    accounts = [
        _without_scraps(clip, account, reading_for(clip), numbering, rules, is_studio=is_studio)
        for clip, account in zip(clips, accounts, strict=True)
    ]
    if is_studio:
        accounts = _with_outliers_doubted(accounts)
    else:
        accounts = [_without_loose_ends(account, numbering) for account in accounts]
    accounts = _with_twins_placed(clips, accounts, numbering, is_studio=is_studio)
    return {clip.id: account for clip, account in zip(clips, accounts, strict=True)}


def _believable(
    clip: Clip, riwaya: Reading, numbering: Numbering, floor: float, rules: LabelsConfig
) -> Account:
    """Takes for other speech the words that fit too poorly, or too briefly, to be believed."""
    expected = expected_words(clip.claim, numbering)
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
            is_beside = expected and first <= expected.stop and expected.start <= final + 1
            is_long = sum(map(letters_at, range(first, final + 1))) >= _LETTERS_TO_IDENTIFY
            is_believed = is_long or is_whole(first, final, numbering)
            is_believed &= fit >= (rules.min_fit if is_beside else _FIT_TO_IDENTIFY)
        if is_believed and final is not None and final >= BASMALA.stop:
            last = final
        spans += run if is_believed else [replace(s, position=None, score=0.0) for s in run]
    spans = [*joined([*without_false_repeats(spans, riwaya)])]
    kept = without_strays(spans, riwaya, numbering, ayah_words(clip.claim, numbering))
    return Account(tuple(joined([*kept])))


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
        margin = noise + _NATS_FOR_A_WHOLE_AYAH if is_partial else noise
        if rival.is_claim:
            margin += rules.claim_margin + rules.sequence_margin * support / 2
        is_sure = rival.cost <= _UNSURE_SHARE_OF_MARGIN * margin
        if rival.is_claim and not is_sure:
            # The model misses sounds far more often than it invents them.
            if _letters(Account(rival.spans)) > _letters(found):
                margin += _BENEFIT_OF_DOUBT * rules.sequence_margin * max(support, 0)
            if _is_mumbled(found, rival.spans):
                margin += _NATS_FOR_A_MUMBLED_WORD
        is_vouched_for = rival.is_claim and support > 0 and rival.fit >= floor
        if (is_vouched_for or _is_credible(rival, floor)) and margin - rival.cost >= lead:
            doubt = None if is_sure else "Other words fit the sound a little better."
            best, lead = Account(tuple(joined(rival.spans)), doubt), margin - rival.cost
    return best


def _is_credible(rival: Rival, floor: float) -> bool:
    """Tells whether whole ayat match a poor recording too well to be chance.

    Where the model misses sounds, even the right ayah is less likely than no text at all, but its
    cost for each phoneme is far under a wrong one's. Where it invents sounds, the reverse holds.
    """
    is_beyond_chance = rival.fit >= _FIT_TO_IDENTIFY or rival.gain >= _NATS_BEYOND_CHANCE
    return is_beyond_chance and fit_of(rival.spans) >= floor


def _letters(account: Account) -> int:
    return sum(map(letters_at, account.positions))


def _is_mumbled(found: Account, claim: Sequence[Span]) -> bool:
    """Tells whether the claim only adds words to those found, and the voice has time for them."""
    words = [(s.position, s.end - s.start) for s in claim if s.position is not None]
    paces = {position: seconds / letters_at(position) for position, seconds in words}
    if not (found.positions and {*found.positions} < paces.keys()):
        return False
    usual = median(paces[position] for position in found.positions)
    return all(paces[at] >= _SHARE_OF_PACE * usual for at in paces.keys() - found.positions)


def _with_outliers_doubted(accounts: list[Account]) -> list[Account]:
    """Doubts the clips that fit far worse than is usual for their reciter."""
    fits = [fit_of(account.spans) for account in accounts]
    if len(heard := [fit for fit in fits if fit]) < _CLIPS_FOR_A_USUAL_FIT:
        return accounts
    low, usual, _ = quantiles(heard)
    least = usual - max(_OUTLYING_FIT, _OUTLYING_SPREADS * (usual - low))
    doubt = "It fits far worse than this reciter's other clips."
    return [
        replace(account, doubt=account.doubt or doubt)
        if fit < min(least, usual - _OUTLYING_LETTERS / max(_letters(account), 1))
        else account
        for account, fit in zip(accounts, fits, strict=True)
    ]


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


def _without_scraps(
    clip: Clip,
    account: Account,
    riwaya: Reading,
    numbering: Numbering,
    rules: LabelsConfig,
    *,
    is_studio: bool,
) -> Account:
    """Replaces a scrap of text, which may fit by chance, by a whole ayah or by nothing."""
    if _is_solid(clip, account, riwaya, numbering, is_studio=is_studio):
        return account
    floor = rules.least_fit(is_studio=is_studio)
    rivals = [r for r in (clip.evidence or Evidence()).rivals if _is_credible(r, floor)]
    if rivals:
        best = max(rivals, key=lambda r: r.fit + _FIT_FOR_THE_CLAIM if r.is_claim else r.fit)
        return Account(tuple(joined(best.spans)), "The recording is hard to make out.")
    text = {*text_among(account.positions, None)}
    spans = [replace(s, position=None) if s.position in text else s for s in account.spans]
    return Account(tuple(joined(spans)))


def _is_solid(
    clip: Clip, account: Account, riwaya: Reading, numbering: Numbering, *, is_studio: bool
) -> bool:
    """Tells whether the longest run of text is too long, or fits too well, to be chance."""
    claim = ayah_words(clip.claim, numbering)
    said = {*text_among(account.positions, claim)}
    text = [span for span in account.spans if span.position in said]
    others = sum(span.end - span.start for span in account.spans if span.position is None)
    if not text:
        return bool(account.positions) and not others
    longest = max(runs(text, riwaya), key=len)
    positions, fit = [span.position or 0 for span in longest], fit_of(longest)
    is_most = others < _SHARE_OF_OTHER_SPEECH * sum(span.end - span.start for span in text)
    if is_whole(positions[0], positions[-1], numbering) or (claim and said == {*claim}):
        return is_most or fit >= _FIT_OF_AN_AYAH_AMID_SPEECH
    if (letters := sum(map(letters_at, positions))) >= _LETTERS_TO_IDENTIFY:
        return letters >= _LETTERS_BEYOND_CHANCE or (
            fit >= _FIT_OF_A_PART and (is_most or is_studio)
        )
    is_half = claim is not None and 2 * len(said.intersection(claim)) >= len(claim)
    return fit >= _FIT_OF_A_PART and (is_half or (is_studio and is_most))


def _with_twins_placed(
    clips: Sequence[Clip], accounts: Sequence[Account], numbering: Numbering, *, is_studio: bool
) -> list[Account]:
    """Lets a clip's words move unless they are its claim, and even then amid a shifted run."""
    claims = [ayah_words(clip.claim, numbering) for clip in clips]
    support = [0, *(_support(*pair) for pair in zip(accounts, claims, strict=True)), 0]
    files = []
    for index, (clip, account, claim) in enumerate(zip(clips, accounts, claims, strict=True)):
        before, own, after = support[index : index + 3]
        text, is_a_surah = text_among(account.positions, claim), clip.claim.sura and not claim
        may_move = not is_a_surah and (own < 1 or (is_studio and before == after == -1))
        files.append(
            Sighting(range(min(text), max(text) + 1) if text else range(0), claim, may_move)
        )
    placed = list(accounts)
    for index, shift, places in placements(files, numbering, is_in_order=is_studio):
        spans = (
            replace(span, position=span.position + shift)
            if span.position is not None and span.position in files[index].words
            else span
            for span in accounts[index].spans
        )
        doubt = f"These words occur {places} times, and no file beside it tells which is meant."
        placed[index] = Account(tuple(spans), doubt if places > 1 else accounts[index].doubt)
    return placed
