import pytest

from tahqiq.core.errors import ConfigError
from tahqiq.pipeline.manifests import DatasetState
from tests.builders import encoded
from tests.labels.builders import chatter
from tests.pipeline.builders import prepare, scripted, write_recitals


def datasets_holding_out(folder, name):
    write_recitals(folder / "audio/Qari")
    (folder / "talks").mkdir()
    for seconds, speaker in enumerate(["amina", "bilal"], 2):
        (folder / f"talks/{speaker}.wav").write_bytes(encoded(chatter(seconds)))
    rows = "file,text,speaker\namina.wav,hello there,amina\nbilal.wav,good morning,bilal\n"
    (folder / "talks/metadata.csv").write_text(rows)
    sources = [
        {"name": "studio", "kind": "reciters", "path": "audio"},
        {"name": "talks", "kind": "speech", "path": "talks", "check_transcripts": False},
    ]
    project = scripted(folder, sources=sources, split={"test_reciters": [name]})
    prepare(project)
    return DatasetState.of(project, project.survey())


def test_a_misspelt_name_lets_no_dataset_be_published(tmp_path):
    datasets = datasets_holding_out(tmp_path, "amena")
    assert len(datasets) == 2
    for dataset in datasets:
        with pytest.raises(ConfigError, match="Did you mean 'amina'"):
            dataset.publish()
        assert dataset.published() is None


@pytest.mark.parametrize(("name", "tested"), [("amina", [False, True]), ("Qari", [True, False])])
def test_a_name_may_be_of_any_dataset(tmp_path, name, tested):
    datasets = datasets_holding_out(tmp_path, name)
    for dataset in datasets:
        dataset.publish()
    assert [dataset.published().card.counts["test"] > 0 for dataset in datasets] == tested
