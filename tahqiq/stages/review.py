"""The `reviewed` stage applies people's decisions to a partition's clips."""

from collections.abc import Sequence

from tahqiq.config import Config
from tahqiq.core.clips import Clip
from tahqiq.core.results import Result
from tahqiq.labels.decisions import ReviewDecision
from tahqiq.labels.review import Review
from tahqiq.stages.review_files import read_decisions
from tahqiq.stages.stage import Stage, StageContext
from tahqiq.store import Store


def load_review(config: Config, store: Store) -> Review:
    return Review(config, read_decisions(config, store))


def _apply(context: StageContext, clips: Sequence[Clip]) -> Result[Clip]:
    return Result([*map(load_review(context.config, context.store).apply, clips)])


def own_decisions(context: StageContext) -> list[ReviewDecision]:
    """Returns the decisions on this partition's clips. No other makes it stale."""
    decisions = load_review(context.config, context.store).standing
    hashes = context.input_hashes() if decisions else frozenset()
    return sorted((d for d in decisions if d.sha256 in hashes), key=lambda d: d.key)


def decided_hashes(context: StageContext) -> list[str]:
    """Names the partition's recordings that a decision keeps whole."""
    return [decision.key for decision in own_decisions(context) if not decision.cut]


def _settings(context: StageContext) -> object:
    own = [d.model_copy(update={"at": None, "is_audit": False}) for d in own_decisions(context)]
    return (own, context.config.text) if own else None


REVIEW: Stage[Clip, Clip] = Stage(
    name="reviewed",
    description="Each clip after the decision that a person made on it, if any.",
    record=Clip,
    run=_apply,
    settings=_settings,
)
