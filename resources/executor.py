"""The config decides where steps run."""

import warnings

import dagster as dg

from tahqiq.config.operating import ClusterConfig


def executor_for(cluster: ClusterConfig | None) -> dg.ExecutorDefinition:
    if cluster is None:
        # A process for each step costs seconds of imports. The heavy steps use all cores anyway.
        return dg.in_process_executor
    from dagster_celery import celery_executor

    # dagster-celery declares its one task anew for each step, and Celery remarks on it each time.
    warnings.filterwarnings("ignore", message="Task name 'execute_plan' is already registered")
    broker = cluster.broker_url()
    return celery_executor.configured({"broker": broker, "backend": broker})
