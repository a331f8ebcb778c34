"""All chains fan in here: `datasets/NAME` shows one dataset, and `manifests` all of them."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

import dagster as dg

from tahqiq.config import Config
from tahqiq.core.digests import digest_of
from tahqiq.core.errors import BadInputError, ConfigError, StaleError, TahqiqError
from tahqiq.core.rows import Row
from tahqiq.datasets.publish import CheckOutcome
from tahqiq.pipeline.chains import CHAINS, Chain
from tahqiq.pipeline.derived import tensor_plan
from tahqiq.pipeline.kinds import KINDS, chain_of, kind_of
from tahqiq.pipeline.manifests import DatasetState, checks_of
from tahqiq.pipeline.planner import awaits_partitions
from tahqiq.pipeline.project import Project

from . import metadata, tags
from .stages import ON_CPU, last_key
from .steps import as_step, is_planned, is_rehash

MANIFESTS = dg.AssetKey("manifests")
GROUP = "datasets"
PUBLISHING = "publishing"
"""This pool lets one run at a time write the datasets and what is made from them."""


def dataset_keys(config: Config | None) -> dict[str, dg.AssetKey]:
    """Dagster makes an ASCII identifier of each key, so an unfit name gets a digest added."""
    names = list(config.datasets) if config else []
    plain = [re.sub(r"\W", "_", name, flags=re.ASCII) for name in names]
    keys = {}
    for name, spelt in zip(names, plain, strict=True):
        is_fit = name == spelt or (name.isascii() and plain.count(spelt) == 1)
        keys[name] = dg.AssetKey([GROUP, name if is_fit else f"{spelt}_{digest_of(name)[:6]}"])
    return keys


def manifests_asset(config: Config | None) -> dg.AssetsDefinition:
    keys = dataset_keys(config)
    description = "Each dataset's train, valid, test and rejected lists, published once they pass."
    specs = [_spec(MANIFESTS, CHAINS, description)]
    # A check of a kind that the config lacks would never run, and so count as not passed.
    kinds = map(kind_of, config.sources) if config else KINDS.values()
    checks = _check_specs(MANIFESTS, checks_of(*(kind.dataset for kind in kinds)))
    for name, sources in config.datasets.items() if config else ():
        chains = [chain for chain in CHAINS if any(chain_of(s) is chain for s in sources)]
        specs.append(_spec(keys[name], chains, f"The lists of the dataset {name}."))
        checks += _check_specs(keys[name], checks_of(kind_of(sources[0]).dataset))

    @dg.multi_asset(
        specs=specs, check_specs=checks, can_subset=True, pool=PUBLISHING, op_tags=ON_CPU
    )
    def manifests(
        context: dg.AssetExecutionContext, project: dg.ResourceParam[Project]
    ) -> Iterator[Any]:
        selected = {check.asset_key for check in context.selected_asset_check_keys}
        selected |= context.selected_asset_keys
        names: Collection[str] = [name for name, key in keys.items() if key in selected]
        if MANIFESTS in selected:
            names = context.run.tags.get(tags.DATASETS, "").split() or project.config.datasets
        with as_step(context):
            datasets = DatasetState.of(project, project.survey())
            if is_planned(context):
                # One whose input changed under this run is the next run's to publish.
                names = [d.name for d in datasets if d.name in names and not awaits_partitions(d)]
                if not names:
                    context.log.info("A partition changed meanwhile, and is to be redone first.")
                    return
            outcomes = {
                dataset.name: _publish(dataset, rehash=is_rehash(context))
                for dataset in datasets
                if dataset.name in names or dataset.artifact.is_current()
            }
            for dataset in datasets:
                key = keys.get(dataset.name)
                if dataset.name in names and key and key in selected:
                    yield from _results(context, key, outcomes, [dataset])
            if MANIFESTS in selected:
                yield from _results(context, MANIFESTS, outcomes, datasets)
            tensor_plan(project).prune()  # A partition that is gone has no run of its own.
            _raise_failures(context, outcomes)

    return manifests


def _spec(key: dg.AssetKey, chains: Iterable[Chain], description: str) -> dg.AssetSpec:
    return dg.AssetSpec(
        key,
        deps=[last_key(chain) for chain in chains],
        description=description,
        group_name=GROUP,
        kinds={"json"},
        code_version=".".join(str(kind.dataset.version) for kind in KINDS.values()),
        metadata={"dagster/column_schema": metadata.row_schema(Row)},
    )


def _check_specs(key: dg.AssetKey, checks: Mapping[str, str]) -> list[dg.AssetCheckSpec]:
    return [
        dg.AssetCheckSpec(name, asset=key, description=description, blocking=True)
        for name, description in checks.items()
    ]


_Outcomes = Mapping[str, list[CheckOutcome] | TahqiqError]


def _publish(dataset: DatasetState, *, rehash: bool) -> list[CheckOutcome] | TahqiqError:
    """Returns a lasting error in place of raising it, so that the other datasets go on."""
    try:
        if rehash:
            dataset.look_for_rot()
        return dataset.publish()
    except StaleError:
        raise
    except (BadInputError, ConfigError) as error:
        return error


def _problems(outcomes: _Outcomes) -> dict[str, list[str]]:
    """Returns the problems that each check found, for just those checks that ran."""
    problems: dict[str, list[str]] = defaultdict(list)
    for name, outcome in outcomes.items():
        for verdict in outcome if isinstance(outcome, list) else ():
            problems[verdict.check] += (f"{name}: {problem}" for problem in verdict.problems)
    return problems


def _results(
    context: dg.AssetExecutionContext, key: dg.AssetKey, every: _Outcomes, own: list[DatasetState]
) -> Iterator[Any]:
    outcomes = {dataset.name: every[dataset.name] for dataset in own if dataset.name in every}
    problems = _problems(outcomes)
    has_error = any(isinstance(outcome, TahqiqError) for outcome in outcomes.values())
    if key in context.selected_asset_keys and not has_error and not any(problems.values()):
        published = [found for dataset in own if (found := dataset.published())]
        version = dg.DataVersion("-".join(dataset.card.version for dataset in published))
        shown = metadata.of_datasets(published)
        yield dg.MaterializeResult(asset_key=key, metadata=shown, data_version=version)
    for name, faults in problems.items():
        yield metadata.check_event(context, key, name, faults)


def _raise_failures(context: dg.AssetExecutionContext, outcomes: _Outcomes) -> None:
    for outcome in outcomes.values():
        if isinstance(outcome, TahqiqError):
            raise outcome
    if failed := [problem for found in _problems(outcomes).values() for problem in found]:
        context.instance.add_run_tags(context.run.run_id, {tags.REFUSED: "true"})
        raise BadInputError("\n".join(["Not published:", *failed]))
