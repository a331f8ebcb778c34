from dataclasses import make_dataclass, replace

import pytest
from pydantic import create_model

from tahqiq.config.labels import ClipsConfig
from tahqiq.core.clips import Claim, Clip
from tahqiq.core.digests import digest_of, digest_rows
from tahqiq.core.items import Blob, Reason
from tahqiq.core.sound import AudioInfo
from tahqiq.store.tables import from_table, to_table

SOUND = AudioInfo(samples=8, sample_rate=8000, channels=1, level_db=-20, fingerprint=b"\xff\x00")
CLIP = Clip(id="a", source="s", blob=Blob("/a.wav"), sound=SOUND)


def test_a_renamed_record_with_a_new_column_has_the_same_digest():
    old = make_dataclass("Old", [("id", str)])
    new = make_dataclass("New", [("id", str), ("fit", float, 0.0)])
    assert digest_rows(new, [new("a")]) == digest_rows(old, [old("a")])
    assert digest_rows(new, [new("a", 0.5)]) != digest_rows(old, [old("a")])


def test_every_change_of_value_or_order_changes_the_digest():
    clips = [
        CLIP,
        CLIP.flagged("quiet"),
        CLIP.rejected(Reason.SILENT, ""),
        replace(CLIP, claim=Claim(sura=1)),
        replace(CLIP, claim=Claim(aya=1)),
        replace(CLIP, sound=replace(SOUND, fingerprint=b"\xfe\x00")),
        replace(CLIP, sound=replace(SOUND, level_db=float("-inf"))),
        replace(CLIP, sound=replace(SOUND, level_db=float("nan"))),
    ]
    tables = [[], clips, clips[::-1], *([clip] for clip in clips)]
    assert len({digest_rows(Clip, table) for table in tables}) == len(tables)


def test_a_stored_table_has_the_digest_of_its_rows():
    assert digest_rows(Clip, from_table(Clip, to_table(Clip, [CLIP]))) == digest_rows(Clip, [CLIP])


@pytest.mark.parametrize("settings", [{}, {"max_duration": 30}])
def test_a_new_key_changes_a_signature_only_where_it_is_set(settings):
    later = create_model("ClipsConfig", __base__=ClipsConfig, max_pause=(float, 2.0))
    assert digest_of(later(**settings)) == digest_of(ClipsConfig(**settings))
    assert digest_of(later(**settings, max_pause=3)) != digest_of(later(**settings))
