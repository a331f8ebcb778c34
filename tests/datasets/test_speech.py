"""What a speech dataset's files hold."""

from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from tahqiq.config.labels import TextConfig
from tahqiq.core.clips import Label, Numbering, Repair
from tahqiq.core.evidence import Evidence
from tahqiq.core.items import Blob, Reason
from tahqiq.core.rows import SpeechRow
from tahqiq.datasets.speech import SAMPLE_TARS
from tahqiq.datasets.tokens import Tokens
from tests.splits.builders import fates, make_clip, publish_clips, speech_config


def test_a_recitation_row(tmp_path):
    label = Label(
        text="قل",
        text_diacritized="قُلْ",
        numbering=Numbering.HAFS,
        sura=112,
        aya=1,
        aya_end=2,
        has_basmala=True,
        is_listened=True,
        repair=Repair(sura=112, aya=3, aya_end=None, evidence="It fits better."),
    )
    evidence = Evidence(model="a model", transcript="قُلْ.")
    clip = make_clip("studio/warsh/a b/112003", label=label, evidence=evidence, flags=("loud",))
    dataset = publish_clips(speech_config(tmp_path, valid_fraction=0), [clip]).dataset
    assert dataset.card.models == ["a model"]
    assert list(dataset.rows("train")) == [
        {
            "id": "studio/warsh/a b/112003",
            "source": "studio",
            "path": "/corpus/studio/warsh/a b/112003.mp3",
            "member": None,
            "sha256": clip.sha256,
            "partition": "studio/warsh/a%20b",
            "duration": 4.0,
            "samples": 64_000,
            "sample_rate": 16_000,
            "text": "قل",
            "text_diacritized": "قُلْ",
            "heard": "قل",
            "flags": ["loud"],
            "is_listened": True,
            **dict.fromkeys(("fit", "origin", "word", "word_end", "confidence")),
            "level_db": -20,
            **dict.fromkeys(("clipped_share", "snr_db", "bandwidth_hz")),
            "reciter": "warsh/a b",
            "riwaya": "warsh",
            "numbering": "hafs",
            "sura": 112,
            "aya": 1,
            "aya_end": 2,
            "has_basmala": True,
            "has_istiadha": False,
            "repair": {"sura": 112, "aya": 3, "aya_end": None, "evidence": "It fits better."},
        }
    ]


def test_crowd_rows_have_every_field_and_their_hours_count_as_one(tmp_path):
    clips = [make_clip(f"phones/{n}-0", speaker=f"user{n}", seconds=18) for n in range(3)]
    clips += [make_clip("phones/x-0", seconds=18), make_clip("studio/A/1", seconds=36)]
    dataset = publish_clips(speech_config(tmp_path, valid_fraction=0), clips).dataset
    rows = list(dataset.rows("train"))
    assert [row["reciter"] for row in rows] == ["user0", "user1", "user2", None, "A"]
    assert len({tuple(row) for row in rows}) == 1
    hours = {name: by_split["train"] for name, by_split in dataset.card.speaker_hours.items()}
    assert (hours, dataset.card.hours["train"]) == ({"A": 0.01, "phones": 0.02}, 0.03)


def test_a_sample_row_says_where_its_members_lie(tmp_path):
    blob = Blob("/batch_0.tar", "c-1-raw_audio.mp3", 512, 9)
    clip = make_clip("talks/c-1", speaker="c", sample_id="1", blob=blob, members=(blob,))
    dataset = publish_clips(speech_config(tmp_path), [clip], SAMPLE_TARS).dataset
    (row,) = (row for split in ("train", "valid", "test") for row in dataset.rows(split))
    place = {"path": blob.path, "member": blob.member, "offset": 512, "size": 9}
    assert row.items() >= {**place, "channel": "c", "sample_id": "1"}.items()
    assert row["members"] == [place]
    assert "sura" not in row


def test_a_clip_with_no_label_is_listed_and_an_earlier_reason_stands(tmp_path):
    damaged = make_clip("studio/A/2", label=None, sound=None).rejected(Reason.DAMAGED, "Cut.")
    found = fates(speech_config(tmp_path), [make_clip("studio/A/1", label=None), damaged])
    assert found == {"studio/A/1": "no_label", "studio/A/2": "damaged"}


def test_recitation_token_ids_do_not_depend_on_the_clips(tmp_path):
    def tokens(config, text):
        dataset = publish_clips(config, [make_clip("studio/A/1", text=text)]).dataset
        return dataset.store.read(dataset.location("tokens.txt")).decode().splitlines()

    config = speech_config(tmp_path)
    lines = tokens(config, "قل هو")
    assert (lines[:3], len(lines)) == (["<blk> 0", "▁ 1", "ء 2"], 2 + 29)
    assert tokens(config, "احد") == lines
    modern = tokens(config.model_copy(update={"text": TextConfig(script="imlai")}), "أحد")
    assert (modern[:31], len(modern)) == (lines, 2 + 36)


@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="▁")), max_size=4))
def test_tokens_spell_any_text_back(tmp_path_factory, texts):
    clips = [make_clip(f"talks/c-{n}", text=text) for n, text in enumerate(texts)]
    clips = [replace(clip, speaker="c") for clip in clips]
    published = publish_clips(speech_config(tmp_path_factory.mktemp("tokens")), clips, SAMPLE_TARS)
    assert published.is_published
    tokens = Tokens.of(published.dataset)
    spelt = [
        tokens.decode([0, *tokens.encode(row.text)]) for _, row in published.dataset.kept(SpeechRow)
    ]
    assert spelt == [" ".join(text.split()) for text in texts]
