"""Gives a clip its split. That depends on no other clip, so new data moves none."""

from functools import cache, partial

from tahqiq.config import Config
from tahqiq.core.clips import Clip, Label
from tahqiq.core.errors import ConfigError
from tahqiq.core.items import Split
from tahqiq.datasets.splits.fractions import split_of
from tahqiq.datasets.splits.speakers import Speakers
from tahqiq.labels.compose import label_for


class RecitationSplits:
    def __init__(self, config: Config) -> None:
        self._config = config.split
        self.speakers = Speakers(config.split)
        self._label_for = cache(partial(label_for, config))
        self._own_fractions = {
            source.name: source.own_valid_fraction
            for source in config.sources
            if source.own_valid_fraction is not None
        }
        self._undrawn = {source.name for source in config.sources if source.has_given_splits}
        drawn = (s for s in config.sources if s.is_recitation and not s.has_given_splits)
        if config.split.by != "clip" and len({self._fraction(s.name) for s in drawn}) > 1:
            raise ConfigError(
                f"`split.by: {config.split.by}` needs one valid_fraction for all sources, or one "
                f"{config.split.by} could fall in two splits. "
                f"Remove valid_fraction from the source {min(self._own_fractions)!r}."
            )

    def split(self, clip: Clip) -> Split:
        if self.speakers.is_test(clip.speaker) or self._is_test_surah(clip):
            return Split.TEST
        if clip.split or clip.source in self._undrawn:
            return clip.split or Split.TRAIN
        seed, fraction = self._config.seed, self._fraction(clip.source)
        drawn = {split_of(g, seed=seed, valid_fraction=fraction) for g in self._groups(clip)}
        return Split.VALID if Split.VALID in drawn else Split.TRAIN

    def _is_test_surah(self, clip: Clip) -> bool:
        sura = (clip.label and clip.label.sura) or clip.claim.sura  # a reviewer may give only words
        return bool(clip.claim.riwaya and sura in self._config.test_surahs_of(clip.claim.riwaya))

    def _fraction(self, source: str) -> float:
        return self._own_fractions.get(source, self._config.valid_fraction)

    def _groups(self, clip: Clip) -> list[str]:
        """Returns what the clip is drawn by. If any of them is held out, the clip is."""
        if self._config.by == "speaker":
            return [self.speakers.voice(clip.speaker) if clip.speaker else (clip.origin or clip).id]
        if self._config.by == "text" and clip.label:
            return self._texts(clip, clip.label)
        return [clip.id]

    def _texts(self, clip: Clip, label: Label) -> list[str]:
        """Takes each ayah of a cut as its own file would say it, since reciters pause elsewhere."""
        riwaya, numbering, sura, first = clip.claim.riwaya, label.numbering, label.sura, label.aya
        is_altered = clip.origin or "repeats" in clip.flags or (label.word and not clip.claim.text)
        if not (is_altered and riwaya and numbering and sura and first):
            return [label.text]
        text_of = partial(self._label_for, riwaya, numbering, sura)
        later = (text_of(aya).text for aya in range(first + 1, (label.aya_end or first) + 1))
        return [text_of(first, None, label.has_basmala, label.has_istiadha).text, *later]


class SpeakerSplits:
    """Draws a split for each speaker or channel of other speech, unless the corpus gives one."""

    def __init__(self, config: Config) -> None:
        self._config = config.split
        self.speakers = Speakers(config.split)

    def split(self, clip: Clip) -> Split:
        if self.speakers.is_test(clip.speaker):
            return Split.TEST
        group = clip.speaker or (clip.origin or clip).id
        return clip.split or split_of(
            min(self.speakers.aliases_of(group), default=group) if clip.speaker else group,
            seed=self._config.seed,
            valid_fraction=self._config.valid_fraction,
            test_fraction=self._config.test_fraction,
        )
