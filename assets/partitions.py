"""Dagster's dynamic partitions follow those of the sources."""

from urllib.parse import unquote

import dagster as dg

from tahqiq.pipeline.chains import CHAINS
from tahqiq.pipeline.kinds import chain_of
from tahqiq.pipeline.project import Project

PARTITIONS = {chain.name: dg.DynamicPartitionsDefinition(name=chain.name) for chain in CHAINS}


def register(instance: dg.DagsterInstance, project: Project) -> dict[str, str]:
    """Adds the new partitions, deletes those that are gone, and returns Dagster's key for each.

    A partition that Dagster knows keeps its key however that is escaped, and with it its history.
    """
    partitions = project.partitions()
    keys: dict[str, str] = {}
    for chain in CHAINS:
        known = instance.get_dynamic_partitions(chain.name)
        spellings = {unquote(key, errors="surrogateescape"): key for key in known}
        present = {
            p.key: spellings.get(f"{p.source.name}/{p.name}", p.label)
            for p in partitions
            if chain_of(p.source) is chain
        }
        if not set(known).issuperset(present.values()):
            instance.add_dynamic_partitions(chain.name, list(present.values()))
        for gone in set(known).difference(present.values()):
            instance.delete_dynamic_partition(chain.name, gone)
        keys |= present
    return keys
