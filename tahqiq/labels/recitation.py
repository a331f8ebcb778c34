"""Turns what recitations hold into rows: labels, repairs, cuts, rejections and flags."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import groupby

from tahqiq.config import Config, SourceConfig
from tahqiq.config.partitions import Partition
from tahqiq.config.readings import reading_for
from tahqiq.core.clips import Clip, Label, Numbering, Repair, Riwaya
from tahqiq.core.evidence import Check, Evidence
from tahqiq.core.items import Reason
from tahqiq.core.results import Note, Result
from tahqiq.labels.claims import (
    Excerpt,
    Formulas,
    ayah_words,
    claimed,
    expected_words,
    numbered,
    quoted,
)
from tahqiq.labels.compose import label_of, label_of_spans
from tahqiq.labels.contents import Contents, contents_of
from tahqiq.labels.cutting import LONG_SILENCE, Cutter, cut_back, is_sure
from tahqiq.labels.limits import longest, within_frames
from tahqiq.labels.mistakes import mistakes_in
from tahqiq.labels.numbering import how_to_settle, numbering_of
from tahqiq.labels.pieces import Piece, cut_up
from tahqiq.labels.second_opinion import is_confirmed
from tahqiq.labels.spans import fit_of
from tahqiq.quran.formulas import FORMULAS, OPENING, text_among
from tahqiq.quran.mushaf import BASMALA
from tahqiq.quran.text import ayah_at, ayah_count

LABEL_UNSURE = "label_unsure"
NUMBERING_UNSURE = "numbering_unsure"

_REVIEW = "Listen to it in `tahqiq review`, where you can keep it with the right text."
_NOT_IN_QURAN = "Its text is not in the Quran. Correct the text, if it should be."
_NO_SPEECH = "It holds noise or silence, and no speech. Replace the file, or remove it."
_FEWEST_INTERRUPTIONS = 4


def label_recitations(config: Config, partition: Partition, clips: Sequence[Clip]) -> Result[Clip]:
    """Labels the clips of a reciter or a crowd shard, and passes rejected ones through."""
    source, numbering = partition.source, numbering_of(config, partition, clips)
    usable = [clip for clip in clips if not clip.rejection and numbering.covers(clip)]
    heard = [clip for clip in usable if clip.evidence and clip.evidence.check == Check.ALIGNMENT]
    is_studio = source.has_reciter_partitions
    found = contents_of(heard, numbering.value, partial(reading_for, config), is_studio=is_studio)
    unsettled = "Its ayah depends on the numbering, which is not settled. "
    unsettled += how_to_settle(partition, clips)
    rows: list[Clip] = []
    for clip in clips:
        if not (clip.rejection or numbering.is_settled or clip.claim.aya is None):
            clip = clip.flagged(NUMBERING_UNSURE)
        if clip.rejection or not numbering.covers(clip):
            rows.append(clip.rejected(Reason.NO_LABEL, unsettled))
        elif contents := found.get(clip.id):
            rows += _Labeller(config, source, clip, numbering.of(clip), contents).rows()
        else:
            rows.append(_as_claimed(config, clip, numbering.value))
    return Result(rows, _second_voice_notes(rows))


def _second_voice_notes(rows: Sequence[Clip]) -> list[Note]:
    cut = [row.rejection and row.rejection.reason for row in rows if row.origin]
    others, kept = cut.count(Reason.OTHER_SPEECH), sum(not row.rejection for row in rows)
    if others < max(kept / 2, _FEWEST_INTERRUPTIONS):
        return []
    text = (
        "This folder seems to have two voices: other speech follows most ayat, as a translation or "
        f"a pupil does. That was cut out, in {others} pieces."
    )
    return [Note("Two voices", text, is_warning=True)]


def label_sentence(config: Config, clip: Clip) -> Clip:
    """Times the given text, or rejects the clip if it says anything else. Nothing is repaired."""
    words, evidence = quoted(clip.claim), clip.evidence or Evidence()
    if words is None:
        return clip.rejected(Reason.NO_LABEL, _NOT_IN_QURAN)
    if evidence.check != Check.ALIGNMENT:
        return _with_claim(config, clip, words)
    if not evidence.spans:
        return clip.rejected(Reason.SILENT, _NO_SPEECH)
    readings = partial(reading_for, config)
    contents = contents_of([clip], Numbering.HAFS, readings, is_studio=False)[clip.id]
    given = _with_claim(config, clip, words)
    has_other_speech = any(span.position is None for span in contents.spans)
    if text_among(contents.positions, words.positions) and not has_other_speech:
        riwaya = clip.claim.riwaya or Riwaya.HAFS
        heard = label_of_spans(config, riwaya, Numbering.HAFS, contents.spans, words.positions)
        if given.label and heard.text == given.label.text:
            return _unless_unsure(
                replace(given, label=heard), contents.spans, config, is_studio=False
            )
    return given.rejected(Reason.WRONG_LABEL, f"It does not say just its given text. {_REVIEW}")


def _unless_unsure(row: Clip, piece: Piece, config: Config, *, is_studio: bool) -> Clip:
    rules, label = config.labels, row.label
    if label is None or (
        is_sure(piece, rules.min_confidence)
        and fit_of(piece) >= rules.least_fit(is_studio=is_studio)
    ):
        return row
    worst = min(label.words, key=lambda word: word.confidence or 0)
    return row.rejected(
        Reason.UNSURE,
        f"Its confidence is {label.confidence or 0:.2f} and its fit {fit_of(piece):.2f}. The word "
        f"most in doubt is {worst.text}, {worst.start:.1f} s in. Listen to it in `tahqiq review`, "
        "and accept it if the text is right.",
    )


def _with_claim(config: Config, clip: Clip, claim: Excerpt) -> Clip:
    labelled = replace(clip, label=label_of(config, clip.claim.riwaya or Riwaya.HAFS, claim))
    return labelled.flagged("part_of_ayah") if claim.part else labelled


def _as_claimed(config: Config, clip: Clip, numbering: Numbering) -> Clip:
    """Labels a clip that was not checked, though its opening may have been heard."""
    claim = claimed(clip.claim, numbering)
    if claim is None:
        return clip.rejected(Reason.NO_LABEL, _why_no_claim(clip, numbering))
    said = {span.position for span in clip.evidence.spans} if clip.evidence else set()
    if clip.claim.aya == 1:
        claim = claim.after(Formulas(OPENING.start in said, {*BASMALA} <= said))
    return _with_claim(config, clip, claim)


def _why_no_claim(clip: Clip, numbering: Numbering) -> str:
    passage = numbered(clip.claim, numbering)
    if passage is None:
        unheard = "It names no ayah, and was not heard. Set `listen.studio: all` to locate it."
        return _NOT_IN_QURAN if clip.claim.text else unheard
    count = ayah_count(passage.sura, numbering)
    fact = f"that surah has {count} ayat in the {numbering.title()} numbering"
    return (
        f"There is no {passage}: {fact if count else 'there are 114 surahs'}. Correct its numbers."
    )


@dataclass(frozen=True)
class _Labeller:
    """Makes the rows of one recording."""

    config: Config
    source: SourceConfig
    clip: Clip
    numbering: Numbering
    contents: Contents

    @property
    def _riwaya(self) -> Riwaya:
        return self.clip.claim.riwaya or Riwaya.HAFS

    def rows(self) -> list[Clip]:
        """Gives the recording as one row, or its pieces."""
        clip, spans, source = self.clip, self.contents.spans, self.source
        if not self._text:
            return [self._without_text()]
        reading, least = reading_for(self.config, clip), self.config.labels.min_confidence
        has_no_ayah = clip.claim.aya is None and clip.claim.text is None
        cutter = Cutter(
            riwaya=reading,
            numbering=self.numbering,
            max_seconds=longest(self.config, source)[0],
            is_by_ayah=source.has_reciter_partitions and has_no_ayah,
        )
        pieces = [p for each in cutter.pieces(spans, clip.seconds) for p in cut_back(each, least)]
        claim = ayah_words(clip.claim, self.numbering)
        mistakes = mistakes_in(spans, claim, self.numbering, reading, least)
        is_padded = max(spans[0].start, clip.seconds - spans[-1].end) > LONG_SILENCE
        if len(pieces) == 1 and clip.seconds <= cutter.max_seconds and not is_padded:
            return [replace(self._labelled(clip, spans, 0.0), mistakes=(*mistakes,))]
        parts = [*map(self._row_of, cut_up(clip, pieces), pieces)]
        ends = [piece[-1].end for piece in pieces[:-1]]
        for at, own in groupby(mistakes, lambda m: bisect_left(ends, (m.start + m.end) / 2)):
            parts[at] = replace(parts[at], mistakes=(*parts[at].mistakes, *own))
        return list(_named(parts, is_one_clip=not cutter.is_by_ayah))

    @cached_property
    def _text(self) -> list[int]:
        return self._text_of(self.contents.spans)

    def _text_of(self, piece: Piece) -> list[int]:
        """Gives the piece's words of the Quran. The basmala is one only where it is 1:1."""
        positions = [span.position for span in piece if span.position is not None]
        return text_among(positions, self._counted_basmala(piece))

    def _counted_basmala(self, piece: Piece) -> range | None:
        """Gives the basmala's words if the piece's is 1:1, which shows in what is said next."""
        if not any(span.position in BASMALA for span in piece) or not ayah_at(0, self.numbering):
            return None
        later = (span.position or 0 for span in self.contents.spans if span.start >= piece[0].start)
        following = next((position for position in later if position >= BASMALA.stop), None)
        if following is None:
            return BASMALA if self.clip.claim.sura == 1 else None
        claim = ayah_words(self.clip.claim, self.numbering)
        is_claimed = claim is not None and claim.start == BASMALA.stop
        return BASMALA if following == BASMALA.stop and not is_claimed else None

    def _without_text(self) -> Clip:
        clip, claim = self.clip, claimed(self.clip.claim, self.numbering)
        if not self.contents.spans:
            return clip.rejected(Reason.SILENT, _NO_SPEECH)
        spoken = [(span.position is None, span.end - span.start) for span in self.contents.spans]
        if sum(-length if is_other else length for is_other, length in spoken) > 0:
            detail = f"It holds {_formulas_in(self.contents.spans)}, and no ayah."
            return clip.rejected(Reason.FORMULA_ONLY, f"{detail} Replace it, or remove it.")
        if claim:
            detail = f"The model could not make out {claim.passage} in its speech. {self._nearest}"
            clip = within_frames(clip, label_of(self.config, self._riwaya, claim).text)
            return clip.rejected(Reason.WRONG_LABEL, detail)
        if clip.claim.aya is not None or clip.claim.text:
            return clip.rejected(Reason.NO_LABEL, _why_no_claim(clip, self.numbering))
        detail = f"The model could not make out an ayah in its speech. {self._nearest}"
        return clip.rejected(Reason.OTHER_SPEECH, detail)

    @property
    def _nearest(self) -> str:
        """Names the ayah of most of the words that were heard and not believed, if any were."""
        spans = (self.clip.evidence or Evidence()).spans
        heard = text_among([span.position for span in spans if span.position is not None], None)
        ayat = Counter(ayah for at in heard if (ayah := ayah_at(at, self.numbering)))
        if not ayat:
            return _REVIEW
        nearest = max(ayat, key=ayat.__getitem__)
        return f"Some words sound like {nearest}, but too unclearly to label it. {_REVIEW}"

    def _row_of(self, part: Clip, piece: Piece) -> Clip:
        if self._text_of(piece):
            return self._labelled(part, piece, part.origin.start if part.origin else 0.0)
        if piece[0].position is not None:
            detail = f"It is {_formulas_in(piece)}, which was cut from the recitation."
            return part.rejected(Reason.FORMULA_ONLY, f"{detail} Nothing needs doing.")
        detail = f"The model took it for a second voice, or for speech that is no ayah. {_REVIEW}"
        return part.rejected(Reason.OTHER_SPEECH, detail)

    def _labelled(self, row: Clip, piece: Piece, start: float) -> Clip:
        config, words = self.config, self._text_of(piece)
        counted = self._counted_basmala(piece)
        label = label_of_spans(config, self._riwaya, self.numbering, piece, counted, start)
        is_unsure = self.contents.doubt or fit_of(piece) < config.labels.sure_fit
        flags = {
            "identified": self._is_identified,
            "part_of_ayah": label.word is not None,
            "repeats": len({span.position for span in piece}) < len(piece),
            LABEL_UNSURE: is_unsure and not is_confirmed(row, label, config.labels),
        }
        label = replace(label, repair=self._repair(label, words))
        row = replace(row, label=label).flagged(*(flag for flag, is_set in flags.items() if is_set))
        return _unless_unsure(row, piece, config, is_studio=self.source.has_reciter_partitions)

    @cached_property
    def _is_identified(self) -> bool:
        """Tells whether none of the recording's text lies in the expected ayat or beside them."""
        if not (expected := expected_words(self.clip.claim, self.numbering)):
            return True
        edges = (ayah_at(at, self.numbering) for at in (expected.start - 1, expected.stop))
        near = [expected, *(ayah.positions for ayah in edges if ayah)]
        return not any(at in words for at in self._text for words in near)

    def _repair(self, label: Label, words: Sequence[int]) -> Repair | None:
        """Records the claim, unless the row holds it, or is one piece of it."""
        claim, found = self.clip.claim, claimed(self.clip.claim, self.numbering)
        if claim.sura is None and claim.text is None:
            return None
        passage = found.passage if found else None
        if claim.aya is None and passage is None:
            is_as_claimed = label.sura == claim.sura
        elif passage is None or min(words) < passage.positions.start:
            is_as_claimed = False
        else:
            is_all = (label.aya, label.aya_end) == (passage.aya, passage.aya_end)
            is_cut = len(words) < len(self._text)
            is_as_claimed = max(words) < passage.positions.stop and (is_all or is_cut)
        if is_as_claimed:
            return None
        held = f"{label.sura}:{label.aya}"
        if label.aya_end != label.aya:
            held += f"-{label.aya_end}"
        grounds = f"The sound is {held}, with a fit of {label.fit:.2f}"
        if (claim_fit := (self.clip.evidence or Evidence()).claim_fit) is not None:
            grounds += f", against {claim_fit:.2f} for {passage}"
        if claim.aya is None and passage:
            claim = replace(claim, sura=passage.sura, aya=passage.aya, aya_end=passage.aya_end)
        why = " ".join(filter(None, (f"{grounds}.", self.contents.doubt)))
        return Repair(sura=claim.sura, aya=claim.aya, aya_end=claim.aya_end, evidence=why)


def _formulas_in(piece: Piece) -> str:
    said = {span.position for span in piece}
    return " and ".join(name for name, words in FORMULAS.items() if said & {*words})


def _named(parts: Sequence[Clip], *, is_one_clip: bool) -> Iterator[Clip]:
    """Names each piece by what it holds, so that its id depends on no other file.

    The one piece that is kept of a clip has the clip's id, and so its split.
    """
    seen: Counter[str] = Counter()
    kept = [part for part in parts if not part.rejection]
    for part in parts:
        if label := part.label:
            name = f"{label.sura:03}{label.aya:03}"
            if label.word:
                name += f"_w{label.word}"
        else:
            name = (
                "formula"
                if part.rejection and part.rejection.reason == Reason.FORMULA_ONLY
                else "other"
            )
        seen[name] += 1
        if seen[name] > 1:
            name += f"_{seen[name]}"
        yield part if is_one_clip and kept == [part] else replace(part, id=f"{part.id}/{name}")
