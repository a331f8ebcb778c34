"""Aligns recitations with the Quran, and stores what that shows as their evidence."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from tahqiq.align.follow import STRETCH_SECONDS, follow
from tahqiq.align.route import Route, best_route, cost_without_words, forced_route
from tahqiq.align.script import Script, quran_script
from tahqiq.align.timing import score_of, timed
from tahqiq.config.readings import reading_for
from tahqiq.core.clips import Clip, Numbering
from tahqiq.core.errors import ConfigError
from tahqiq.core.evidence import Evidence, Rival
from tahqiq.labels.claims import ayah_words, expected_words
from tahqiq.listen.frames import Frames
from tahqiq.listen.interface import AcousticModel
from tahqiq.listen.load import open_aligner
from tahqiq.quran.formulas import basmala, text_among
from tahqiq.quran.text import ayah_at
from tahqiq.stages.frames import frames_of
from tahqiq.stages.stage import StageContext

_TIMES_THE_COST_OF_NO_WORDS = 2


def arabic_aligner(context: StageContext) -> AcousticModel:
    model = open_aligner(context.config.listen, context.progress)
    if not all(map(model.spell, basmala())):
        raise ConfigError(
            f"listen.aligner: {context.config.listen.aligner} knows no Arabic letters, so it "
            "cannot hear recitation. Name it as the `aligner` of the source that it is meant for."
        )
    return model


def align(
    context: StageContext, clips: Sequence[Clip], numberings: Sequence[Numbering], description: str
) -> dict[str, Evidence]:
    """Returns each clip's evidence by its id. Its numbers may be in any of these numberings."""
    if not clips:
        return {}
    model, heard = arabic_aligner(context), {}
    for clip, frames in frames_of(context, model, clips, description):
        script = quran_script(reading_for(context.config, clip), model.spell)
        expected = [words for each in numberings if (words := expected_words(clip.claim, each))]
        route = follow(frames, script, expected)
        spans = tuple(timed(frames, route.matches, clip.seconds, script))
        evidence = replace(clip.evidence or Evidence(), aligner=model.identity, spans=spans)
        if len(numberings) == 1 and clip.seconds <= STRETCH_SECONDS:
            rivals = _rivals(clip, numberings[0], frames, script, route)
            evidence = replace(evidence, rivals=tuple(rivals))
        heard[clip.id] = evidence
    return heard


def _rivals(
    clip: Clip, numbering: Numbering, frames: Frames, script: Script, found: Route
) -> Iterator[Rival]:
    """Aligns the claim, its neighbours and the ayat that were found, each whole and just once.

    In a poor recording a word or two always fits badly, and the likeliest route leaves it out.
    """

    def holds(route: Route, words: range) -> bool:
        said = text_among([match.position for match in route.matches], words)
        return said == [position for position, _ in script.words(words)]

    claim = ayah_words(clip.claim, numbering)
    if claim and holds(found, claim):
        return
    no_words = cost_without_words(frames)
    beside = [ayah_at(at, numbering) for at in (claim.start - 1, claim.stop)] if claim else []
    others = [_whole_ayat(found, numbering), *(ayah.positions for ayah in beside if ayah)]
    for words in filter(None, dict.fromkeys([claim, *others])):
        if not holds(found, words) and (alone := forced_route(frames, script.words(words))):
            route = best_route(frames, script.nodes([words], near=()))
            route = route if route and holds(route, words) else alone
            is_claim = words == claim
            cost = route.cost - found.cost + (0 if is_claim else script.toll_of(words, claim))
            # Where the model hears few sounds at all, as in music, it is against no text either.
            is_heard = route.cost <= _TIMES_THE_COST_OF_NO_WORDS * no_words
            tokens = sum(match.tokens for match in route.matches)
            fit = score_of(route.cost, tokens) if is_heard else 0.0
            spans = tuple(timed(frames, route.matches, clip.seconds, script))
            gain = round(no_words - alone.cost, 2)
            yield Rival(spans=spans, cost=round(cost, 2), fit=fit, is_claim=is_claim, gain=gain)


def _whole_ayat(route: Route, numbering: Numbering) -> range | None:
    """Gives the ayat of which most words were found, if they follow one another."""
    said = set(text_among([match.position for match in route.matches], None))
    counts = Counter(ayah.positions for at in sorted(said) if (ayah := ayah_at(at, numbering)))
    ayat = [words for words, count in counts.items() if 2 * count >= len(words)]
    if not ayat or any(first.stop != second.start for first, second in pairwise(ayat)):
        return None
    return range(ayat[0].start, ayat[-1].stop)
