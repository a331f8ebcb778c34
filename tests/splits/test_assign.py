"""Which split a clip joins."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tahqiq.core.clips import Label
from tahqiq.core.errors import ConfigError
from tahqiq.core.items import Reason, Split
from tahqiq.datasets.speech import SAMPLE_TARS
from tahqiq.datasets.splits.groups import leaders
from tests.splits.builders import fates, make_clip, publish_clips, speech_config

SPLITS = {"train", "valid", "test"}


def folders(*names):
    return [make_clip(f"studio/{name}/001001") for name in names]


def held_out(config, clips):
    found = fates(config, clips)
    return {clip.speaker for clip in clips if found[clip.id] == "test"}


@pytest.mark.parametrize(
    ("named", "same", "other"),
    [
        ("Husary_64kbps", "Husary_128kbps", "Husary_Mujawwad_64kbps"),
        ("husary", "Husary_128Kbps", "Hudhaify_128kbps"),
        ("Maher_AlMuaiqly_64kbps", "MaherAlMuaiqly128kbps", "Maher_64kbps"),
        ("Husary_Mujawwad_64kbps", "Husary_128kbps_Mujawwad", "Husary_128kbps"),
        ("warsh/X_64kbps/", "warsh/X_128kbps", "warsh/Y_64kbps"),
        ("Reciter_1_64kbps", "Reciter_1_32kbps", "Reciter_2_64kbps"),
        ("a.b", "a.b", "a,b"),
        ("أحمد", "\u0627\u0654حمد", "محمد"),
        ("64kbps", "64kbps", "32kbps"),
    ],
)
def test_a_test_reciter_is_held_out_at_every_bitrate(tmp_path, named, same, other):
    assert held_out(speech_config(tmp_path, test_reciters=[named]), folders(same, other)) == {same}


def test_aliases_chain_and_reach_crowd_speakers(tmp_path):
    aliases = {"A": ["B_64kbps"], "B": ["user7"]}
    config = speech_config(tmp_path, test_reciters=["A"], speaker_aliases=aliases)
    clips = [*folders("A", "B_32kbps", "C"), make_clip("phones/x-1", speaker="user7")]
    assert held_out(config, clips) == {"A", "B_32kbps", "user7"}


@pytest.mark.parametrize(
    ("named", "hint"),
    [
        ("Hussary_64kbps", "Did you mean 'Husary_64kbps'"),
        ("Basit", "Did you mean 'warsh/Abdul_Basit_128kbps'"),
        ("zzz", "such as 'Husary_64kbps'"),
    ],
)
def test_an_unknown_test_reciter_is_an_error_with_a_suggestion(tmp_path, named, hint):
    config = speech_config(tmp_path, test_reciters=[named])
    with pytest.raises(ConfigError, match=hint):
        publish_clips(config, folders("Husary_64kbps", "warsh/Abdul_Basit_128kbps"))
    assert not (tmp_path / "out").exists()


def test_a_test_reciter_may_have_failed_or_be_wholly_rejected(tmp_path):
    config = speech_config(tmp_path, test_reciters=["a b", "C"])
    clips = [*folders("A"), folders("C")[0].rejected(Reason.DAMAGED, "Cut short.")]
    card = publish_clips(config, clips, missing=["studio/a%20b"]).dataset.card
    assert (card.missing_partitions, card.counts["test"]) == (["studio/a%20b"], 0)


def test_a_test_speaker_who_may_be_in_a_failed_shard_is_only_warned_of(tmp_path):
    config = speech_config(tmp_path, test_reciters=["user_7"])
    (warning,) = publish_clips(config, folders("A"), missing=["phones/00003"]).dataset.card.warnings
    assert "no reciter is named 'user_7'" in warning
    assert warning.endswith("It may be in phones/00003, which could not be read.")
    with pytest.raises(ConfigError, match="no reciter is named 'user_7'"):
        publish_clips(config, folders("A"), missing=["studio/B"])


def test_a_misspelt_alias_is_an_error_where_it_would_leave_a_test_voice_in_train(tmp_path):
    clips, aliases = folders("Basit_64kbps", "Minshawi", "T"), {"Basit": ["Minshwi"]}
    config = speech_config(tmp_path, test_reciters=["T"], speaker_aliases=aliases)
    (warning,) = publish_clips(config, clips).dataset.card.warnings
    assert "Did you mean 'Minshawi'" in warning
    config = speech_config(tmp_path, test_reciters=["Basit"], speaker_aliases=aliases)
    with pytest.raises(ConfigError, match="Did you mean 'Minshawi'"):
        publish_clips(config, clips)


def test_warsh_test_surahs_hold_out_text_and_not_speakers(tmp_path):
    clips = [
        make_clip("studio/warsh/W/112001", sura=112),
        make_clip("studio/warsh/W/113001", sura=113),
        make_clip("studio/H/112001", sura=112),
        make_clip("studio/warsh/W/112002", sura=112, label=Label(text="as a reviewer typed it")),
    ]
    found = fates(speech_config(tmp_path, warsh_test_surahs=[112], valid_fraction=0), clips)
    assert [found[clip.id] for clip in clips] == ["test", "train", "train", "test"]


def test_valid_is_a_seeded_fraction_that_grows_without_losing_clips(tmp_path):
    clips = [make_clip(f"studio/A/{n}") for n in range(1000)]

    def valid(**split):
        found = fates(speech_config(tmp_path, **split), clips)
        return {id_ for id_, fate in found.items() if fate == "valid"}

    tenth = valid(valid_fraction=0.1)
    assert 70 < len(tenth) < 130
    assert tenth < valid(valid_fraction=0.2)
    assert len(tenth & valid(valid_fraction=0.1, seed=1)) < 30


def test_a_crowd_gives_one_clip_in_200_unless_it_has_its_own_fraction(tmp_path):
    clips = [make_clip(f"phones/{n}-0") for n in range(4000)]
    assert 8 < Counter(fates(speech_config(tmp_path), clips).values())["valid"] < 35
    config = speech_config(tmp_path, phones={"valid_fraction": 1}, valid_fraction=0)
    found = fates(config, [clips[0], *folders("A")])
    assert found == {"phones/0-0": "valid", "studio/A/001001": "train"}


@pytest.mark.parametrize("fraction", [0, 1])
def test_a_source_that_decides_its_split_is_followed(tmp_path, fraction):
    clips = [make_clip("iqra/a-0", split=Split.VALID), make_clip("iqra/b-0", split=Split.TRAIN)]
    found = fates(speech_config(tmp_path, valid_fraction=fraction), clips)
    assert found == {"iqra/a-0": "valid", "iqra/b-0": "train"}


@pytest.mark.parametrize(("by", "whole"), [("speaker", 0), ("text", 1)])
def test_split_by_keeps_speakers_or_texts_together(tmp_path, by, whole):
    clips = {
        (reciter, aya, kbps): make_clip(f"studio/R{reciter}_{kbps}kbps/{aya}", text=f"aya {aya}")
        for reciter in range(12)
        for aya in range(12)
        for kbps in (32, 64)
    }
    found = fates(speech_config(tmp_path, by=by, valid_fraction=0.5), list(clips.values()))
    groups = {(key[whole], found[clip.id]) for key, clip in clips.items()}
    assert len(groups) == 12
    assert {split for _, split in groups} == {"train", "valid"}


def test_split_by_says_where_it_cannot_keep_its_promise(tmp_path):
    clips = [make_clip("phones/a-0")]
    (warning,) = publish_clips(speech_config(tmp_path, by="speaker"), clips).dataset.card.warnings
    assert warning.startswith("1 clips name no speaker")
    with pytest.raises(ConfigError, match="Remove valid_fraction from the source 'phones'"):
        publish_clips(speech_config(tmp_path, phones={"valid_fraction": 0.3}, by="text"), clips)


def test_a_channel_stays_in_one_split(tmp_path):
    clips = [make_clip(f"talks/c{c}-{n}", speaker=f"c{c}") for c in range(30) for n in range(5)]
    found = fates(
        speech_config(tmp_path, valid_fraction=0.3, test_fraction=0.3), clips, SAMPLE_TARS
    )
    channels = {(clip.speaker, found[clip.id]) for clip in clips}
    assert len(channels) == 30
    assert {split for _, split in channels} == SPLITS


def test_the_cap_counts_a_voice_once_and_spares_test_and_unnamed_speakers(tmp_path):
    names = ("studio/A_32kbps", "studio/A_64kbps", "studio/T", "phones")
    clips = [make_clip(f"{name}/{n}", seconds=36) for name in names for n in range(15)]
    clips.append(make_clip("studio/A_32kbps/copy", content=clips[0].id, seconds=36))
    found = fates(speech_config(tmp_path, max_hours_per_reciter=0.1, test_reciters=["T"]), clips)
    kept = Counter(id_[:8] if "studio" in id_ else "crowd" for id_ in found if found[id_] in SPLITS)
    assert kept == {"studio/A": 10, "studio/T": 15, "crowd": 15}
    assert Counter(found.values())["over_cap"] == 20


@st.composite
def corpora(draw):
    """Few names and contents, so that speakers, texts and recordings keep meeting."""
    reciters = ["A_32kbps", "A_64kbps", "Also_A", "T", "warsh/W"]
    homes = [*(f"studio/{name}" for name in reciters), "phones", "iqra"]
    clips = []
    for number in range(draw(st.integers(1, 25))):
        home, content = draw(st.sampled_from(homes)), draw(st.integers(0, 30))
        own = {
            "phones": {"speaker": draw(st.sampled_from([None, "user_a", "user_t"]))},
            "iqra": {"split": draw(st.sampled_from([Split.TRAIN, Split.VALID]))},
        }
        clips.append(
            make_clip(
                f"{home}/1_1_{number}-0",
                content=f"file {content}",
                fingerprint=f"recording {content // 2}".encode(),
                seconds=10 + content,
                text=draw(st.sampled_from("abc")),
                sura=draw(st.sampled_from([1, 2])),
                **own.get(home, {}),
            )
        )
    return clips, draw(st.lists(st.sampled_from(clips), unique=True))


@settings(max_examples=80)
@given(corpora(), st.sampled_from(["clip", "speaker", "text"]), st.integers(0, 9))
def test_new_data_moves_no_kept_clip(tmp_path_factory, corpus, by, seed):
    folder = tmp_path_factory.mktemp("stable")
    (folder / "held.jsonl").write_text('{"id": "1_1_3", "source": "tlog_holdout"}')
    config = speech_config(
        folder,
        valid_fraction=0.4,
        test_reciters=["T"],
        speaker_aliases={"A": ["Also_A", "user_a"], "T": ["user_t"]},
        warsh_test_surahs=[1],
        max_hours_per_reciter=0.02,
        exclude=["held.jsonl"],
        by=by,
        seed=seed,
    )
    tested = [*folders("T"), make_clip("phones/t-0", speaker="user_t")]
    after, before = (fates(config, [*clips, *tested]) for clips in corpus)
    for id_, fate in before.items():
        if fate in SPLITS:
            assert after[id_] in (fate, "duplicate", "over_cap", "test_voice")
    kept = [clip.sound.fingerprint for clip in corpus[0] if after[clip.id] in SPLITS]
    assert len(kept) == len(set(kept))


@settings(max_examples=25)
@given(corpora(), st.randoms(use_true_random=False))
def test_the_order_of_clips_and_partitions_changes_no_byte(tmp_path_factory, corpus, random):
    config = speech_config(tmp_path_factory.mktemp("order"), max_hours_per_reciter=0.02)
    clips = corpus[0]
    shuffled = random.sample(clips, len(clips))
    assert publish_clips(config, clips).dataset.card == publish_clips(config, shuffled).dataset.card


@given(st.lists(st.tuples(st.sampled_from("abcdefgh"), st.sampled_from("abcdefgh"))))
def test_each_name_is_led_by_the_least_that_it_reaches(links):
    reached = {name: {name} for link in links for name in link}
    for one, other in links:
        joined = reached[one] | reached[other]
        reached |= dict.fromkeys(joined, joined)
    assert leaders(links) == {name: min(group) for name, group in reached.items()}
