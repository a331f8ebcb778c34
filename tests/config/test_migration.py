"""Values that older configs hold are read as today's, and nothing past the config sees them."""

import pytest

from tahqiq.config import load_config
from tahqiq.config.labels import LabelsConfig
from tahqiq.config.listen import ListenConfig
from tahqiq.core.errors import ConfigError

SOURCES = "sources: [{name: studio, kind: reciters, path: audio}]\n"


def loaded(folder, text, name="tahqiq.yaml"):
    (folder / name).write_text(SOURCES + text)
    return load_config(folder / name)


@pytest.mark.parametrize("name", ["tahqiq.yaml", "last-run.yaml"])
@pytest.mark.parametrize("version", ["", "version: 1\n"])
def test_a_config_with_old_values_equals_one_with_the_new(tmp_path, version, name):
    old = "listen: {studio: Suspects}\nlabels: {min_fit: 4, min_studio_fit: 2.5}"
    new = "listen: {studio: all}\nlabels: {min_fit: 0.4, min_studio_fit: 0.25}"
    assert loaded(tmp_path, version + old, name) == loaded(tmp_path, new, name)


def test_a_section_made_in_python_takes_them_too():
    assert ListenConfig(studio="suspects") == ListenConfig()
    assert LabelsConfig(min_fit=3, min_studio_fit=2) == LabelsConfig()


@pytest.mark.parametrize("fit", [-0.7, 0, 0.3, 1])
def test_a_fit_on_the_present_scale_stays(tmp_path, fit):
    assert loaded(tmp_path, f"labels: {{min_fit: {fit}}}").labels.min_fit == fit


@pytest.mark.parametrize("fit", ["30", "high", "[3]", ".nan"])
def test_a_fit_on_neither_scale_is_refused(tmp_path, fit):
    with pytest.raises(ConfigError, match=r"labels\.min_fit: "):
        loaded(tmp_path, f"labels: {{min_fit: {fit}}}")
