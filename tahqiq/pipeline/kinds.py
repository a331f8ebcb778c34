"""A kind of source says how it is configured, read, processed and published."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tahqiq.config.recitations import CrowdConfig, RecitersConfig, SentencesConfig
from tahqiq.config.robots import MultiViewConfig, ReleaseConfig
from tahqiq.config.sample_tars import SampleTarsConfig
from tahqiq.config.source import SECTIONS, SourceConfig
from tahqiq.config.speech import SpeechConfig
from tahqiq.core.errors import ConfigError
from tahqiq.datasets.draft import Builder
from tahqiq.datasets.robots import MULTIVIEW, RELEASE
from tahqiq.datasets.speech import RECITATION, SAMPLE_TARS, SPEECH
from tahqiq.pipeline.chains import CHAINS, RECITERS, RELEASES, ROBOT_SHARDS, SHARDS, Chain
from tahqiq.sources.recitations.crowd import Crowd
from tahqiq.sources.recitations.reciters import Reciters
from tahqiq.sources.recitations.sentences import Sentences
from tahqiq.sources.robots.multiview import MultiViewSource
from tahqiq.sources.robots.release import ReleaseSource
from tahqiq.sources.sample_tars.source import SampleTarSource
from tahqiq.sources.sample_tars.times import given_times
from tahqiq.sources.source import Source
from tahqiq.sources.speech import Speech
from tahqiq.stages.recitations import FOR_SENTENCES
from tahqiq.stages.speech import speech_stages
from tahqiq.stages.stage import Stage


@dataclass(frozen=True)
class SourceKind:
    """By default its clips are recitations, and each is listened to before it is published."""

    section: type[SourceConfig]
    source: type[Source[Any, Any]]
    chain: Chain = SHARDS
    dataset: Builder[Any] = RECITATION
    own_stages: Sequence[Stage[Any, Any]] = ()
    """Each runs in place of the chain's stage of the same name."""

    @property
    def name(self) -> str:
        return str(self.section.model_fields["kind"].default)

    def stages(self, source: Source[Any, Any]) -> list[Stage[Any, Any]]:
        own = {stage.name: stage for stage in self.own_stages}
        return [own.get(stage.name, stage) for stage in self.chain.stages(lambda: source)]


KINDS: dict[str, SourceKind] = {}


def register(kind: SourceKind) -> None:
    """Makes a kind usable. Of the kinds that recognize a folder, the last registered has it."""
    if kind.name in KINDS or SECTIONS[kind.name] is not kind.section:
        raise ValueError(f"There is already a kind named {kind.name!r}")
    if kind.chain not in CHAINS:
        raise ValueError(f"The kind {kind.name!r} must use one of the chains in CHAINS")
    if unknown := {s.name for s in kind.own_stages} - {s.name for s in kind.chain.stages()}:
        raise ValueError(f"The chain {kind.chain.name} has no stage named {min(unknown)!r}")
    if kind.section.is_recitation != (kind.dataset is RECITATION):
        raise ValueError("A RecitationConfig goes with the dataset RECITATION, and no other does")
    KINDS[kind.name] = kind


def kind_of(source: SourceConfig) -> SourceKind:
    if source.kind not in KINDS:
        raise ConfigError(f"The kind {source.kind!r} has a section, but was never registered.")
    return KINDS[source.kind]


def chain_of(source: SourceConfig) -> Chain:
    return kind_of(source).chain


register(SourceKind(RecitersConfig, Reciters, RECITERS))
register(SourceKind(SpeechConfig, Speech, SHARDS, SPEECH, speech_stages()))
register(SourceKind(CrowdConfig, Crowd))
register(SourceKind(SentencesConfig, Sentences, own_stages=FOR_SENTENCES))
register(
    SourceKind(SampleTarsConfig, SampleTarSource, SHARDS, SAMPLE_TARS, speech_stages(given_times))
)
register(SourceKind(MultiViewConfig, MultiViewSource, ROBOT_SHARDS, MULTIVIEW))
register(SourceKind(ReleaseConfig, ReleaseSource, RELEASES, RELEASE))
