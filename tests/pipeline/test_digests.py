import pytest
from pydantic import create_model

from tahqiq.config.labels import ClipsConfig
from tahqiq.core.digests import digest_of


@pytest.mark.parametrize("settings", [{}, {"max_duration": 30}])
def test_a_new_key_changes_a_signature_only_where_it_is_set(settings):
    later = create_model("ClipsConfig", __base__=ClipsConfig, max_pause=(float, 2.0))
    assert digest_of(later(**settings)) == digest_of(ClipsConfig(**settings))
    assert digest_of(later(**settings, max_pause=3)) != digest_of(later(**settings))
