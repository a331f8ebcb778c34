"""Checks a folder's riwaya by the words on which the riwayat differ."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, islice, permutations, repeat, takewhile

from tahqiq.align.follow import follow
from tahqiq.align.route import Match, forced_route
from tahqiq.align.script import Script, quran_script
from tahqiq.config.readings import available, how_to_supply, reading_of, text_hashes
from tahqiq.core.clips import Clip, Numbering, Riwaya
from tahqiq.core.digests import seeded_fraction
from tahqiq.core.items import Reason
from tahqiq.core.results import Note, Result
from tahqiq.labels.claims import expected_words
from tahqiq.listen.frames import Frames, Tokens
from tahqiq.quran.formulas import said_at
from tahqiq.quran.mushaf import PACKAGED, Reading
from tahqiq.quran.phonemes import phonemes_of
from tahqiq.quran.riwaya_names import may_be_a_surname
from tahqiq.quran.text import Passage, Word
from tahqiq.stages.aligning import arabic_aligner
from tahqiq.stages.frames import frames_of
from tahqiq.stages.stage import StageContext
from tahqiq.stages.stretches import Run

MAX_WITNESSES = 40
MAX_WITNESS_SECONDS = 900

_UNSURE = "riwaya_unsure"
_VOTES_OF_A_CLEAR_WORD = 3
"""A word that differs only by a hamza has one vote, as the model often misses a hamza."""
_DECISIVE_NATS = 2.0
"""A word votes for the one of two riwayat whose reading of it is this much likelier."""
_LEAD_TO_DOUBT, _LEAD_TO_OVERRULE = 3, 7
_SHARE_TO_OVERRULE = 0.65
_FEW_RIVALS = 2
"""Of more, one misheard word would favour some."""
_VOTES_OF_A_MIXTURE, _SHARE_OF_A_MIXTURE = 12, 0.2

Votes = Counter[tuple[Riwaya, Riwaya]]
"""Counts the votes for one riwaya against another. A word that they share says nothing of them."""


def with_riwaya_settled(
    context: StageContext, clips: Sequence[Clip]
) -> tuple[list[Clip], list[Note]]:
    """Gives a reciter's clips their riwaya and its edition, or rejects them for want of a text."""
    claimed = next((clip.claim.riwaya for clip in clips if clip.claim.riwaya), Riwaya.HAFS)
    if claimed not in available(context.config):
        return _without_a_text(context, clips, claimed)
    is_heard = context.config.listen.studio != "none"
    votes = (
        _listen(context, [c for c in clips if not c.rejection], claimed) if is_heard else Votes()
    )
    riwaya, other, notes = _verdict(context, votes, claimed)
    edition = text_hashes(context.config, context.store).get(riwaya)
    settled = (
        replace(clip, claim=replace(clip.claim, riwaya=riwaya, edition=edition, other_riwaya=other))
        for clip in clips
    )
    return [clip.flagged(_UNSURE) if other else clip for clip in settled], notes


def by_riwaya(run: Run) -> Run:
    """Runs a stage on each riwaya's clips apart, as the rows of one table may be of several."""

    def run_each(context: StageContext, clips: Sequence[Clip]) -> Result[Clip]:
        groups: defaultdict[Riwaya, list[Clip]] = defaultdict(list)
        for clip in clips:
            groups[clip.claim.riwaya or Riwaya.HAFS].append(clip)
        rows: list[Clip] = []
        notes: list[Note] = []
        for riwaya, own in sorted(groups.items()):
            if riwaya not in available(context.config):
                rows += (clip.rejected(Reason.UNRECOGNIZED, how_to_supply(riwaya)) for clip in own)
                notes.append(Note(riwaya.title(), how_to_supply(riwaya), is_warning=True))
                continue
            if edition := text_hashes(context.config, context.store).get(riwaya):
                own = [replace(clip, claim=replace(clip.claim, edition=edition)) for clip in own]
            result = run(context, own)
            rows += result.rows
            notes += (note for note in result.notes if note not in notes)
        return Result(rows, notes)

    return run_each


def unless_disputed(context: StageContext, row: Clip) -> Clip:
    """Rejects a row whose words depend on a riwaya that listening could not settle."""
    label, own, other = row.label, row.claim.riwaya, row.claim.other_riwaya
    if not (own and other and label and label.numbering and label.sura and label.aya):
        return row
    words = Passage(label.numbering, label.sura, label.aya, label.aya_end or label.aya).positions
    if not _differ(words, reading_of(context.config, own), reading_of(context.config, other)):
        return row
    return row.rejected(
        Reason.NO_LABEL,
        f"Its words differ between {own.title()} and {other.title()}, and listening did not settle "
        f"which this folder holds. Listen to it, and set {_setting(context, own)}, or `{other}`.",
    )


def _differ(words: range, one: Reading, other: Reading) -> bool:
    first, second = ([*map(phonemes_of, said_at(words, reading))] for reading in (one, other))
    return first != second


def _without_a_text(
    context: StageContext, clips: Sequence[Clip], claimed: Riwaya
) -> tuple[list[Clip], list[Note]]:
    """Rejects the clips, unless only a surname speaks for the riwaya. Then they get a flag."""
    name, remedy = context.partition.name, how_to_supply(claimed)
    if not context.partition.source.riwaya_of(name):
        remedy += f" If its name misleads, set {_setting(context, Riwaya.HAFS)}."
        if may_be_a_surname(claimed, name):
            as_hafs = [replace(c, claim=replace(c.claim, riwaya=Riwaya.HAFS)) for c in clips]
            settled, notes = with_riwaya_settled(context, as_hafs)
            doubt = f"{name} may be in {claimed.title()}, or that may be a surname. {remedy}"
            flagged = [clip.flagged(_UNSURE) for clip in settled]
            return flagged, [Note("Riwaya by its name", doubt, is_warning=True), *notes]
    detail = f"{name} is taken for {claimed.title()}. {remedy}"
    rejected = [clip.rejected(Reason.UNRECOGNIZED, detail) for clip in clips]
    return rejected, [Note("Riwaya", detail, is_warning=True)]


def _listen(context: StageContext, clips: Sequence[Clip], claimed: Riwaya) -> Votes:
    readings = {riwaya: reading_of(context.config, riwaya) for riwaya in available(context.config)}
    drawn = sorted(clips, key=lambda clip: seeded_fraction(0, "riwaya", clip.id))
    rivals = (reading for riwaya, reading in readings.items() if riwaya != claimed)
    witnesses = {c.id: c for rival in rivals for c in _witnesses(drawn, readings[claimed], rival)}
    votes = Votes()
    if not witnesses:
        return votes
    model = arabic_aligner(context)
    scripts = {riwaya: quran_script(reading, model.spell) for riwaya, reading in readings.items()}
    numberings = dict.fromkeys([Numbering.HAFS, Numbering.WARSH, claimed.numbering])
    hamza = model.spell(Word("ء", "ء", "ء"))
    for clip, frames in frames_of(context, model, [*witnesses.values()], "Checking the riwaya"):
        expected = [words for each in numberings if (words := expected_words(clip.claim, each))]
        matches = follow(frames, scripts[claimed], expected).matches
        votes.update(_votes_in(frames, matches, scripts, hamza))
    return votes


def _witnesses(clips: Sequence[Clip], claimed: Reading, rival: Reading) -> list[Clip]:
    """Takes the first clips that may hold a word on which the two differ."""

    def may_differ(clip: Clip) -> bool:
        words = expected_words(clip.claim, Numbering.HAFS)
        return not words or _differ(words, claimed, rival)

    able = [*islice(filter(may_differ, clips), MAX_WITNESSES)]
    starts = accumulate((clip.seconds for clip in able), initial=0.0)
    return able[: len([*takewhile(lambda start: start < MAX_WITNESS_SECONDS, starts)])]


def _votes_in(
    frames: Frames, matches: Sequence[Match], scripts: Mapping[Riwaya, Script], hamza: Tokens
) -> Iterator[tuple[Riwaya, Riwaya]]:
    """Aligns each word that the riwayat read differently in every reading."""
    for index, match in enumerate(matches):
        spelled = {riwaya: script.spell(match.position) for riwaya, script in scripts.items()}
        if len(distinct := {*spelled.values()}) == 1:
            continue
        before, after = matches[index - 1 : index], matches[index + 1 : index + 2]
        first = before[0].last + 1 if before else 0
        around = frames[first : after[0].first if after else len(frames)]
        routes = {t: forced_route(around, [(match.position, t)]) for t in distinct if t}
        costs = {r: route.cost for r, tokens in spelled.items() if (route := routes.get(tokens))}
        for pair in permutations(costs, 2):
            if costs[pair[1]] - costs[pair[0]] >= _DECISIVE_NATS:
                own, other = ([t for t in spelled[each] if t not in hamza] for each in pair)
                yield from repeat(pair, 1 if own == other else _VOTES_OF_A_CLEAR_WORD)


def _verdict(
    context: StageContext, votes: Votes, claimed: Riwaya
) -> tuple[Riwaya, Riwaya | None, list[Note]]:
    """Returns the riwaya, and any other that it may be. One that the config names always stays."""

    def lead(one: Riwaya, other: Riwaya) -> int:
        return votes[one, other] - votes[other, one]

    rivals = [each for each in Riwaya if votes[each, claimed] or votes[claimed, each]]
    if not rivals:
        return claimed, None, []
    least = _LEAD_TO_DOUBT + (len(rivals) > _FEW_RIVALS)
    ahead = [each for each in rivals if lead(each, claimed) >= least]
    margins = {r: min(lead(r, o) for o in (claimed, *ahead) if o != r) for r in ahead or rivals}
    rival = max(margins, key=lambda each: margins[each])
    own, others = votes[claimed, rival], votes[rival, claimed]
    tally = (
        f"The words on which the riwayat differ give {own} votes to {claimed.title()} and "
        f"{others} to {rival.title()}."
    )
    # Qalun and Duri read some words as Hafs does, and others as Warsh.
    is_mixed = min(own, others) >= max(_VOTES_OF_A_MIXTURE, _SHARE_OF_A_MIXTURE * (own + others))
    is_mixed = is_mixed and {claimed, rival} == {*PACKAGED}
    if is_mixed:
        tally += " So it may be a third riwaya, such as Qalun. `text_files` lets Tahqiq check that."
    if not (ahead or is_mixed):
        return claimed, None, [Note("Riwaya", tally)]
    riwaya, other, keeping = claimed, None, _setting(context, claimed)
    if context.partition.source.riwaya_of(context.partition.name):
        outcome = f"It keeps {claimed.title()}'s text, because of {keeping}. Listen to it."
    elif others - own < _LEAD_TO_OVERRULE or others < _SHARE_TO_OVERRULE * (own + others):
        outcome, other = f"It keeps {claimed.title()}'s text for now.", rival
    else:
        outcome, riwaya = f"So it gets {rival.title()}'s text. To undo that, set {keeping}.", rival
        close = (each for each in ahead if each != rival and lead(rival, each) < _LEAD_TO_DOUBT)
        other = next(close, claimed if is_mixed else None)
    if other:
        outcome += (
            f" The ayat on which {riwaya.title()} and {other.title()} differ are left out until "
            f"you listen and set {_setting(context, riwaya)}, or `{other}`."
        )
    return riwaya, other, [Note("Riwaya", f"{tally} {outcome}", is_warning=True)]


def _setting(context: StageContext, riwaya: Riwaya) -> str:
    partition = context.partition
    return f"`riwaya: {{{partition.name!r}: {riwaya}}}` in the source {partition.source.name!r}"
