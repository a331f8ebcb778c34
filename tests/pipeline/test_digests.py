"""A signature covers every value of a section, whether it was set or is the default."""

from pydantic import create_model

from tahqiq.config.labels import LabelsConfig
from tahqiq.core.digests import digest_of


def test_a_default_that_changes_changes_the_signature():
    later = create_model("LabelsConfig", __base__=LabelsConfig, sure_fit=(float, 0.75))
    assert digest_of(later()) != digest_of(LabelsConfig())
    assert digest_of(later(sure_fit=LabelsConfig().sure_fit)) == digest_of(LabelsConfig())
