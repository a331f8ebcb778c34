"""Applies what people decided about a recording to the clips that the model made of it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from tahqiq.config import Config, SourceConfig
from tahqiq.config.readings import available, reading_of
from tahqiq.core.clips import Clip, ClipReview
from tahqiq.core.errors import ItemError
from tahqiq.core.items import Reason, Rejection
from tahqiq.labels.decided_labels import decided_label
from tahqiq.labels.decisions import SHORTEST_CUT, Action, Interval, overlap, without
from tahqiq.labels.limits import within_duration, within_frames
from tahqiq.labels.pieces import with_pauses
from tahqiq.labels.timed_text import TimedText, edges_of, retimed
from tahqiq.labels.timeline import DecidedSpan, MatchedDecision, fold

REVIEWED = "reviewed"
"""A clip that has a decision gets this flag."""

JUDGEMENTS = frozenset(
    {
        Reason.DURATION,
        Reason.FORMULA_ONLY,
        Reason.INCOMPLETE,
        Reason.NO_LABEL,
        Reason.OTHER_SPEECH,
        Reason.REVIEW,
        Reason.TOO_FAST,
        Reason.UNSURE,
        Reason.WRONG_LABEL,
    }
)
"""A person who has listened may overrule these reasons. The others are facts."""

SOUND_CHANGED = Rejection(
    Reason.REVIEW,
    "A person decided on this recording, but it is no longer quite the sound that they heard. "
    "Listen in `tahqiq review`, and either decide on it again or undo the old decision.",
)

_LEFT_OUT = Rejection(
    Reason.REVIEW,
    "A reviewer moved an edge, and so left these words out. "
    "To keep them, accept them in `tahqiq review`, or move the next cut's edge over them.",
)
_WORDS_UNKNOWN = Rejection(
    Reason.NO_LABEL,
    "A reviewer's decision changed its edges, and the words between them are not certain. "
    "In `tahqiq review`, move its edges into pauses, or listen and accept or relabel it.",
)
_OF_LENGTH = (Reason.DURATION, Reason.TOO_FAST)
_OF_THE_MODELS_LABEL = (
    "few_words",
    "identified",
    "label_unsure",
    "machine_transcript",
    "part_of_ayah",
    "repeats",
)


def apply_review(
    config: Config, source: SourceConfig, clips: Sequence[Clip], matches: Sequence[MatchedDecision]
) -> list[Clip]:
    """Takes one recording or all its pieces, and its decisions from the oldest.

    Each decided span becomes a clip, and the model's clips are cut back to what lies between.
    A piece that is returned has no sound of its own yet.
    """
    if not matches:
        return list(clips)
    if any(map(can_be_kept, clips)):
        clips = _ReviewedRecording(config, source, clips, matches).clips()
    return _with_digests(clips, matches)


def unless_it_takes_rejected_sound(
    clip: Clip, matches: Mapping[str, Sequence[MatchedDecision]]
) -> Clip:
    """Takes the decisions of each recording, as a mended seam gives a clip some of another."""
    taken = (clip.origin.taken_before, clip.origin.taken_after) if clip.origin else ()
    for stretch in filter(None, taken):
        own, edges = matches.get(stretch.id, ()), (stretch.start, stretch.end)
        if any(match.is_lost for match in own) or any(
            span.verdict and span.verdict.decision.action == Action.REJECT
            for span in fold(own, stretch.end)
            if overlap(span.edges, edges) > 0
        ):
            return clip.rejected(
                Reason.REVIEW,
                f"A part of its words lies in {stretch.id}, where a reviewer rejected that sound. "
                "Undo that in `tahqiq review` to keep it.",
            )
    return clip


def can_be_kept(clip: Clip) -> bool:
    """Says whether a decision has any say over the clip."""
    has_sound = bool(clip.sound or clip.origin_sound)
    return has_sound and (not clip.rejection or clip.rejection.reason in JUDGEMENTS)


class _ReviewedRecording:
    def __init__(
        self,
        config: Config,
        source: SourceConfig,
        clips: Sequence[Clip],
        matches: Sequence[MatchedDecision],
    ) -> None:
        self._config, self._source = config, source
        self._own = sorted(clips, key=edges_of)
        self._by_edges = {edges_of(clip): clip for clip in clips}
        self._matches = [match for match in matches if not match.is_lost]
        self._is_changed = len(self._matches) < len(matches)
        riwaya = clips[0].claim.riwaya
        reading = reading_of(config, riwaya) if riwaya and riwaya in available(config) else None
        self._text = TimedText(self._own, reading)
        self._whole = self._uncut()
        self._seconds = edges_of(self._whole)[1]

    def clips(self) -> list[Clip]:
        spans = fold(self._matches, self._seconds)
        taken = [span.edges for span in spans]
        made = [self._decided(span) for span in spans if self._is_long_enough(span.edges)]
        for heard in (match.heard for match in reversed(self._matches) if match.heard):
            left = filter(self._text.has_words, without(heard, taken))
            made += (replace(self._undecided(edges), rejection=_LEFT_OUT) for edges in left)
            taken.append(heard)
        for clip in self._own:
            for edges in without(edges_of(clip), taken):
                if edges == edges_of(clip) or self._is_worth_a_row(clip, edges):
                    made.append(self._by_the_model(edges))
        return list(self._laid_out(sorted(made, key=edges_of) or self._own))

    def _is_worth_a_row(self, clip: Clip, left: Interval) -> bool:
        """Tells whether what is left of a clip is more than a pause."""
        if clip.label and clip.label.words:
            return self._text.has_words(left)
        return self._is_long_enough(left)

    def _is_long_enough(self, edges: Interval) -> bool:
        return round(edges[1] - edges[0], 3) >= min(SHORTEST_CUT, self._seconds)

    def _decided(self, span: DecidedSpan) -> Clip:
        if span.verdict is None:
            return self._by_the_model(span.edges).flagged(REVIEWED)
        decision, clip = span.verdict.decision, self._undecided(span.edges)
        if not can_be_kept(clip):
            return clip
        if decision.action == Action.REJECT:
            detail = f"{decision} Undo that in `tahqiq review` to keep it."
            clip = replace(clip, review=ClipReview(rules_out_copies=not decision.only))
            return replace(clip, rejection=Rejection(Reason.REVIEW, detail)).flagged(REVIEWED)
        try:
            clip = self._kept(span.verdict, span.edges)
        except ItemError as error:
            detail = f"{decision} {error.rejection.detail} Relabel it in `tahqiq review`."
            return replace(clip, rejection=replace(error.rejection, detail=detail))
        if span.verdict.fingerprint is not None:
            fingerprint = span.placed_by.fingerprint or span.verdict.fingerprint
            clip = replace(clip, review=ClipReview(fingerprint=fingerprint))
        return clip.flagged(REVIEWED)

    def _kept(self, verdict: MatchedDecision, edges: Interval) -> Clip:
        """Gives the person's label, which is of the span as it was when they gave it."""
        then, clip = verdict.within(self._seconds), self._undecided(edges)
        judged, decision = self._undecided(then), verdict.decision
        if judged.origin and judged.rejection == _WORDS_UNKNOWN and not decision.names_a_label:
            return judged
        label = decided_label(self._config, judged, decision)
        if self._text.holds_the_same(then, edges):
            if label != judged.label:
                flags = tuple(flag for flag in clip.flags if flag not in _OF_THE_MODELS_LABEL)
                clip = replace(clip, flags=flags)
            return replace(clip, label=retimed(label, then[0], edges), rejection=None)
        is_the_models = clip.label and judged.label and judged.label.text == label.text
        follows = is_the_models and self._text.is_exact(edges)
        return replace(clip, rejection=None if follows else _WORDS_UNKNOWN)

    def _by_the_model(self, edges: Interval) -> Clip:
        clip = self._undecided(edges)
        if self._is_changed and can_be_kept(clip):
            return replace(clip, rejection=SOUND_CHANGED)
        if clip.rejection or not clip.label or edges == edges_of(self._nearest(edges)):
            return clip
        return within_frames(within_duration(clip, self._config, self._source), clip.label.text)

    def _undecided(self, edges: Interval) -> Clip:
        """Makes the clip of a span, with the words that the model heard there."""
        clip = self._nearest(edges)
        before = edges_of(clip)
        if edges == (0, self._seconds) and not all(match.heard for match in self._matches):
            return self._whole
        if edges == before:
            return clip
        origin = replace(self._whole.stretch(*edges), whole=self._seconds, moved_from=before)
        evidence = clip.evidence and replace(clip.evidence, spans=(), stretches=())
        clip = replace(clip, origin=origin, evidence=evidence, origin_sound=self._whole.sound)
        clip = replace(clip, sha256=None, sound=None)
        if clip.rejection and clip.rejection.reason in _OF_LENGTH and clip.label:
            clip = replace(clip, rejection=None)
        if clip.label and self._text.holds_the_same(before, edges):
            return replace(clip, label=retimed(clip.label, before[0], edges))
        label = self._text.label(edges)
        if not (clip.rejection or (label and self._text.is_exact(edges))):
            clip = replace(clip, rejection=_WORDS_UNKNOWN)
        if label is None:  # The surah stays known, as it may be one that is held out.
            claim = replace(clip.claim, sura=clip.label.sura) if clip.label else clip.claim
            return replace(clip, claim=claim, label=None)
        flags = {*clip.flags} - {"part_of_ayah", "repeats"}
        if label.word:
            flags.add("part_of_ayah")
        places = [(word.aya, word.word, word.text) for word in label.words if word.word]
        if len({*places}) < len(places):
            flags.add("repeats")
        return replace(clip, label=label, flags=tuple(sorted(flags)))

    def _nearest(self, edges: Interval) -> Clip:
        same = self._by_edges.get(edges)
        return same or max(self._own, key=lambda clip: overlap(edges_of(clip), edges))

    def _uncut(self) -> Clip:
        """Returns the recording as one clip, as it was before the model cut it."""
        first = self._own[0]
        if (origin := first.origin) is None:
            return first
        claim, label = first.claim, None
        if not claim.riwaya:  # Each piece of other speech claims its own words.
            text = " ".join(filter(None, (clip.claim.text for clip in self._own)))
            claim, label = replace(claim, text=text or None), self._text.label((0, origin.whole))
        elif claim.sura is None:
            suras = (clip.label.sura for clip in self._own if clip.label)
            claim = replace(claim, sura=next(suras, None))
        return replace(
            first,
            id=origin.id,
            sha256=origin.sha256,
            sound=first.origin_sound,
            origin=None,
            origin_sound=None,
            claim=claim,
            label=label,
            flags=tuple(flag for flag in first.flags if flag not in _OF_THE_MODELS_LABEL),
            rejection=_WORDS_UNKNOWN,
        )

    def _laid_out(self, clips: Sequence[Clip]) -> list[Clip]:
        """Gives each piece its pauses, and each id of the model's to the longest that has it."""
        ranked = sorted(clips, key=lambda clip: (clip.rejection != _LEFT_OUT, clip.seconds))
        owners = {clip.id: clip for clip in ranked}
        named = []
        for clip in clips:
            if clip.origin and owners[clip.id] is not clip:
                clip = replace(clip, id=f"{clip.origin.id}/at{round(1000 * clip.origin.start):08}")
            named.append(clip)
        return with_pauses(named)


def _with_digests(clips: Sequence[Clip], matches: Sequence[MatchedDecision]) -> list[Clip]:
    """Notes each decision on the clip that holds most of its span, or on all if it has none."""
    digests: list[list[str]] = [[] for _ in clips]
    last = {match.decision.key: match for match in matches}
    for match in matches:
        places: Sequence[int] = range(len(clips))
        if edges := last[match.decision.key].edges:
            places = [max(places, key=lambda at: overlap(edges_of(clips[at]), edges))]
        for at in places:
            digests[at].append(match.decision.digest)
    return [
        replace(clip, review=replace(clip.review or ClipReview(), decisions=tuple(own)))
        if own
        else clip
        for clip, own in zip(clips, digests, strict=True)
    ]
