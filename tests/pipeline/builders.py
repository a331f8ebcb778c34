"""A run without Dagster."""

from tahqiq.pipeline.manifests import Manifests


def prepare(project):
    for partition in project.partitions():
        for stage in project.stages(partition):
            project.run_stage(partition, stage.name)


def only_dataset(project):
    (dataset,) = Manifests.of(project, project.survey())
    return dataset
