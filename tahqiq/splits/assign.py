"""Gives a clip its split. That depends on no other clip, so new data moves none."""

from tahqiq.config import Config
from tahqiq.core.clips import Clip, Riwaya
from tahqiq.core.errors import ConfigError
from tahqiq.core.items import Split
from tahqiq.splits.fractions import split_of
from tahqiq.splits.speakers import Speakers


class RecitationSplits:
    def __init__(self, config: Config) -> None:
        self._config = config.split
        self.speakers = Speakers(config.split)
        self._own_fractions = {
            source.name: source.own_valid_fraction
            for source in config.sources
            if source.own_valid_fraction is not None
        }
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
        return clip.split or split_of(
            self._group(clip), seed=self._config.seed, valid_fraction=self._fraction(clip.source)
        )

    def _is_test_surah(self, clip: Clip) -> bool:
        sura = (clip.label and clip.label.sura) or clip.claim.sura  # a reviewer may give only words
        return clip.claim.riwaya == Riwaya.WARSH and sura in self._config.warsh_test_surahs

    def _fraction(self, source: str) -> float:
        return self._own_fractions.get(source, self._config.valid_fraction)

    def _group(self, clip: Clip) -> str:
        if self._config.by == "speaker" and clip.speaker:
            return self.speakers.voice(clip.speaker)
        if self._config.by == "text" and clip.label:
            return clip.label.text
        return clip.id


def channel_split(config: Config, clip: Clip) -> Split:
    return split_of(
        clip.speaker or clip.id,
        seed=config.split.seed,
        valid_fraction=config.split.valid_fraction,
        test_fraction=config.split.test_fraction,
    )
