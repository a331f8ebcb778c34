"""What is left to do, as runs to start. The command line, the sensor and schedules all ask here."""

from collections.abc import Iterable
from dataclasses import dataclass

from tahqiq.core.digests import digest_of
from tahqiq.pipeline.chains import Chain
from tahqiq.pipeline.derived import DerivedOutputs
from tahqiq.pipeline.kinds import chain_of
from tahqiq.pipeline.manifests import DatasetState
from tahqiq.pipeline.states import PartitionState
from tahqiq.tensors.plan import TensorPlan

PUBLISH = "publish"
EXPORT = "export"
REPORT = "write_report"


@dataclass(frozen=True, slots=True)
class Order:
    job: str
    signature: str
    """Of the input, so that a run that failed on just this is not started again unasked."""
    key: str | None = None
    datasets: tuple[str, ...] = ()


def preparing_job(chain: Chain) -> str:
    return f"prepare_{chain.name}"


def encoding_job(chain: Chain) -> str:
    return f"encode_{chain.name}"


def to_prepare(state: PartitionState) -> Order:
    job = preparing_job(chain_of(state.partition.source))
    return Order(job, state.signature, state.partition.key)


def to_publish(datasets: Iterable[DatasetState]) -> list[Order]:
    stale = [dataset for dataset in datasets if not dataset.artifact.is_current()]
    signature = digest_of([dataset.artifact.signature for dataset in stale])
    return [Order(PUBLISH, signature, datasets=tuple(d.name for d in stale))] if stale else []


def to_encode(
    plan: TensorPlan, states: Iterable[PartitionState], *, rehash: bool = False
) -> list[Order]:
    stale = set(plan.partitions if rehash else plan.stale_keys())
    signature = digest_of(plan.settings, plan.choice) if stale else ""
    partitions = (state.partition for state in states if state.partition.key in stale)
    return [Order(encoding_job(chain_of(p.source)), signature, p.key) for p in partitions]


def to_hand_over(derived: DerivedOutputs) -> list[Order]:
    orders = []
    if stale := [e.artifact.signature for e in derived.exports if not e.artifact.is_current()]:
        orders.append(Order(EXPORT, digest_of(stale)))
    is_settled = not any(dataset.is_changing for dataset in derived.manifests)
    if derived.datasets and is_settled and not derived.report.is_current():
        orders.append(Order(REPORT, derived.report.signature))
    return orders
