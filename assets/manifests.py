"""The fan-in of all chains."""

from collections.abc import Iterator

import dagster as dg

from tahqiq.core.errors import BadInputError
from tahqiq.core.rows import Row
from tahqiq.datasets.published import Card
from tahqiq.pipeline.chains import CHAINS
from tahqiq.pipeline.kinds import KINDS
from tahqiq.pipeline.manifests import CHECKS, DatasetState
from tahqiq.pipeline.project import Project

from . import metadata
from .columns import row_schema
from .failures import as_step_failure
from .stages import ON_CPU, last_key

MANIFESTS = dg.AssetKey("manifests")
GROUP = "datasets"
DATASETS_TAG = "tahqiq/datasets"
"""Limits a run to these datasets, so that one still in the works holds up no other."""
PUBLISHING = "publishing"
"""The pool that lets one run at a time write the datasets and what is made from them."""


@dg.asset(
    key=MANIFESTS,
    deps=[last_key(chain) for chain in CHAINS],
    description="Each dataset's train, valid, test and rejected lists, published once they pass.",
    group_name=GROUP,
    kinds={"json"},
    code_version=".".join(str(kind.dataset.version) for kind in KINDS.values()),
    metadata={"dagster/column_schema": row_schema(Row)},
    check_specs=[
        dg.AssetCheckSpec(name, asset=MANIFESTS, description=description, blocking=True)
        for name, description in CHECKS.items()
    ],
    pool=PUBLISHING,
    op_tags=ON_CPU,
    output_required=False,
)
def manifests(
    context: dg.AssetExecutionContext, project: dg.ResourceParam[Project]
) -> Iterator[dg.MaterializeResult[None] | dg.AssetCheckResult]:
    with as_step_failure(context):
        datasets = DatasetState.of(project, project.survey_to_publish())
        named = context.run.tags.get(DATASETS_TAG, "").split() or project.config.datasets
        problems: dict[str, list[str]] = {name: [] for name in CHECKS}
        for dataset in datasets:
            if dataset.name not in named or dataset.artifact.is_current():
                continue
            for verdict in dataset.publish():
                problems[verdict.check] += (f"{dataset.name}: {p}" for p in verdict.problems)
        results = [metadata.check_result(name, found) for name, found in problems.items()]
        if failed := [problem for found in problems.values() for problem in found]:
            yield from (result for result in results if not result.passed)
            raise BadInputError("\n".join(["Not published:", *failed[: metadata.MAX_ROWS]]))
        cards = [published.card for d in datasets if (published := d.published())]
    yield dg.MaterializeResult(
        metadata=_of_cards(cards),
        data_version=dg.DataVersion("-".join(card.version for card in cards)),
        check_results=results,
    )


def _of_cards(cards: list[Card]) -> metadata.Metadata:
    shown: metadata.Metadata = {
        "dagster/row_count": sum(card.counts["found"] for card in cards),
        "hours": round(sum(sum(card.hours.values()) for card in cards), 4),
        "datasets": metadata.table(
            [{"dataset": card.name, "version": card.version, **card.counts} for card in cards]
        ),
    }
    for card in cards:
        if card.speaker_hours:
            rows = [{"speaker": name, **hours} for name, hours in card.speaker_hours.items()]
            shown[f"{card.name}: hours"] = metadata.table(rows)
        if card.rejections:
            shown[f"{card.name}: rejections"] = metadata.counts("reason", card.rejections)
        if card.missing_partitions:
            shown[f"{card.name}: missing"] = ", ".join(card.missing_partitions)
    return shown
