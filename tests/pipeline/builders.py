"""A run without Dagster."""

from tahqiq.pipeline.manifests import DatasetState


def prepare(project):
    for partition in project.partitions():
        for stage in project.stages(partition):
            project.run_stage(partition, stage.name)


def only_dataset(project):
    (dataset,) = DatasetState.of(project, project.survey())
    return dataset
