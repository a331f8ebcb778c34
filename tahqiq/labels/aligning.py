"""Aligns recitations with the Quran, and stores what that shows as their evidence."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from tahqiq.align.follow import STRETCH_SECONDS, follow
from tahqiq.align.frames import Frames
from tahqiq.align.route import Match, Route, best_route, forced_route
from tahqiq.align.script import Script, quran_script
from tahqiq.align.timing import timed
from tahqiq.core.clips import Clip, Numbering, Riwaya
from tahqiq.core.errors import ConfigError
from tahqiq.core.evidence import Evidence
from tahqiq.labels.claims import ayah_words, expected_words
from tahqiq.listen.load import open_aligner
from tahqiq.quran.formulas import basmala, text_among
from tahqiq.stages.frames import frames_of
from tahqiq.stages.stage import Work

_DECISIVE_NATS = 1.5
"""A word votes for a riwaya whose reading of it is this much likelier than any other."""


def align(
    work: Work,
    clips: Sequence[Clip],
    numberings: Sequence[Numbering],
    description: str,
    *,
    with_votes: bool = False,
) -> dict[str, Evidence]:
    """Returns each clip's evidence by its id. Its numbers may be in any of these numberings."""
    if not clips:
        return {}
    model = open_aligner(work.config.listen, work.progress)
    if not all(map(model.spell, basmala())):
        raise ConfigError(
            f"listen.aligner: {work.config.listen.aligner} knows no Arabic letters, so it cannot "
            "hear recitation. Name it as the `aligner` of the source that it is meant for."
        )
    scripts = {riwaya: quran_script(riwaya, model.spell) for riwaya in Riwaya}
    heard = {}
    for clip, frames in frames_of(work, model, clips, description):
        script = scripts[clip.claim.riwaya or Riwaya.HAFS]
        expected = [words for each in numberings if (words := expected_words(clip.claim, each))]
        route = follow(frames, script, expected)
        evidence = replace(
            clip.evidence or Evidence(),
            aligner=model.identity,
            spans=tuple(timed(frames, route.matches, clip.seconds, script.is_break)),
            as_claimed=(),
            claim_cost=0.0,
        )
        claim = ayah_words(clip.claim, numberings[0]) if len(numberings) == 1 else None
        if claim and (insisted := _insisting(frames, script, claim, route)):
            spans = timed(frames, insisted.matches, clip.seconds, script.is_break)
            cost = round(insisted.cost - route.cost, 2)
            evidence = replace(evidence, as_claimed=tuple(spans), claim_cost=cost)
        if with_votes:
            evidence = replace(evidence, riwaya_votes=_riwaya_votes(frames, route.matches, scripts))
        heard[clip.id] = evidence
    return heard


def _insisting(frames: Frames, script: Script, claim: range, found: Route) -> Route | None:
    """Finds the best route that holds just the claim and formulas, unless that was found anyway."""
    wanted = [position for position, _ in script.words(claim)]

    def is_claim(route: Route) -> bool:
        return text_among([match.position for match in route.matches], claim) == wanted

    if is_claim(found) or len(frames) > STRETCH_SECONDS * frames.rate:
        return None
    route = best_route(frames, script.nodes([claim], near=()))
    return route if route and is_claim(route) else forced_route(frames, script.words(claim))


def _riwaya_votes(
    frames: Frames, matches: Sequence[Match], scripts: Mapping[Riwaya, Script]
) -> tuple[str, ...]:
    """Aligns each word that the riwayat read differently, with its neighbours, in every reading."""
    votes = []
    for index, match in enumerate(matches):
        if len({script.spell(match.position) for script in scripts.values()}) == 1:
            continue
        before, after = matches[index - 1 : index], matches[index + 1 : index + 2]
        first = before[0].last + 1 if before else 0
        around = frames[first : after[0].first if after else len(frames)]
        costs = sorted(
            (route.cost, riwaya)
            for riwaya, script in scripts.items()
            if (route := forced_route(around, script.words([match.position])))
        )
        if len(costs) > 1 and costs[1][0] - costs[0][0] >= _DECISIVE_NATS:
            votes.append(str(costs[0][1]))
    return tuple(votes)
