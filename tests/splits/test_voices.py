"""Nobody who may be a speaker of the test split is in train or valid."""

import random
import re
from itertools import combinations

import pytest
import yaml

from tahqiq.core.clips import Claim
from tahqiq.core.items import Reason, Split
from tahqiq.datasets.speech import SAMPLE_TARS
from tahqiq.datasets.splits.like_names import LikeNames
from tests.splits.builders import fates, make_clip, publish_clips, speech_config

# Each line has the folders of one person at everyayah.com.
EVERYAYAH = """
Abdul_Basit_Murattal_64kbps Abdul_Basit_Mujawwad_128kbps warsh/warsh_Abdul_Basit_128kbps
Abdullah_Basfar_32kbps Abdullah_Basfar_192kbps
Ahmed_ibn_Ali_al-Ajamy_64kbps_QuranExplorer.Com Ahmed_ibn_Ali_al-Ajamy_128kbps_ketaballah.net
Husary_64kbps Husary_Mujawwad_64kbps Husary_128kbps_Mujawwad Husary_Muallim_128kbps
Maher_AlMuaiqly_64kbps MaherAlMuaiqly128kbps
Menshawi_16kbps Minshawy_Mujawwad_64kbps Minshawy_Murattal_128kbps Minshawy_Teacher_128kbps
""".strip().splitlines()
_ALONE = """
Abdurrahmaan_As-Sudais_64kbps Abu_Bakr_Ash-Shaatree_64kbps Alafasy_64kbps Ghamadi_40kbps
Hani_Rifai_64kbps Hudhaify_32kbps Ibrahim_Akhdar_32kbps Mohammad_al_Tablaway_64kbps
Muhammad_Ayyoub_64kbps Muhammad_Jibreel_64kbps Saood_ash-Shuraym_64kbps Parhizgar_48kbps
Salaah_AbdulRahman_Bukhatir_128kbps Muhsin_Al_Qasim_192kbps Abdullaah_3awwaad_Al-Juhaynee_128kbps
Salah_Al_Budair_128kbps Abdullah_Matroud_128kbps Ahmed_Neana_128kbps Muhammad_AbdulKareem_128kbps
khalefa_al_tunaiji_64kbps mahmoud_ali_al_banna_32kbps warsh/warsh_ibrahim_aldosary_128kbps
warsh/warsh_yassin_al_jazaery_64kbps Khaalid_Abdullaah_al-Qahtaanee_192kbps Nabil_Rifa3i_48kbps
Yasser_Ad-Dussary_128kbps Sahl_Yassin_128kbps Ali_Jaber_64kbps Ali_Hajjaj_AlSuesy_128kbps
Yaser_Salamah_128kbps Karim_Mansoori_40kbps Nasser_Alqatami_128kbps Mustafa_Ismail_48kbps
"""
EVERYAYAH += _ALONE.split()


def test_everyayahs_folders_are_alike_just_where_they_are_one_person():
    alike = LikeNames(name for person in EVERYAYAH for name in person.split())
    for person in EVERYAYAH:
        for name in person.split():
            assert alike.of(name) == sorted(person.split())


@pytest.mark.parametrize(
    ("one", "other", "are_alike"),
    [
        ("X", "X_Murattal", True),
        ("Ali", "qalun/Ali_HQ", True),
        ("Husary", "Sheikh Mahmoud Khalil Al-Hussary (1962)", True),
        ("Husary", "Husary2", True),
        ("set_a/Husary", "set_b/Husary", True),
        ("Ajamy", "Ajamy/mp3", True),
        ("Alafasy", "Mishary_Al-Afasy", True),
        ("AbdulBaset", "abd_al_basit", True),
        ("Minshawi_With_Child", "Menshawy_Muallim", True),
        ("الحصري", "محمود خليل الحصري مرتل", True),
        ("Abdul_Basit", "Abdul_Wadud", False),
        ("Abdul", "Abdul_Basit", False),
        ("Muhammad", "Muhammad_Ayyoub", False),
        ("Mahmoud", "Muhammad", False),
        ("Hasan", "Husain", False),
        ("Tim", "Tom", False),
        ("Reciter_1", "Reciter_2", False),
        ("Reciter_1", "Reciter_11", False),
        ("Reciter", "Reciter_2", False),
        ("Machine_High", "Machine_Low", False),
        ("speaker_a", "speaker_e", False),
        ("men/1", "women/1", False),
        ("1_23", "12_3", False),
        ("s_1_2", "s_2_1", False),
        ("a3f9", "e3f9", False),
        ("عبد الباسط", "عبد الرحمن", False),
    ],
)
def test_like_names(one, other, are_alike):
    assert bool(LikeNames([one]).of(other)) == bool(LikeNames([other]).of(one)) == are_alike


def folder(name, *shared):
    """A reciter with one recording of their own, and the recordings that are named."""
    return [make_clip(f"studio/{name}/{c or 'own'}", content=c) for c in (None, *shared)]


def own_fates(config, clips):
    found = fates(config, clips)
    return {id_.split("/", 1)[1][:-4]: found[id_] for id_ in found if id_.endswith("/own")}


def advice_for(config, clips, id_):
    """Returns the setting that a clip's rejection suggests, as the config would read it."""
    rows = publish_clips(config, clips).dataset.rows("rejected")
    (detail,) = (row["detail"] for row in rows if row["id"] == id_)
    return yaml.safe_load(re.search(r"`split\.(.*?)`", detail)[1])


@pytest.mark.parametrize("valid_fraction", [0, 1])
def test_a_chain_of_names_and_recordings_is_left_out_until_the_user_breaks_it(
    tmp_path, valid_fraction
):
    clips = [*folder("X"), *folder("X_Murattal", "a"), *folder("Y", "a"), *folder("warsh/Y")]
    clips += [*folder("Z", "b"), *folder("W", "b")]
    split = {"test_reciters": ["X"], "valid_fraction": valid_fraction}
    config, kept = speech_config(tmp_path, **split), "valid" if valid_fraction else "train"
    expected = {"X": "test", "Z": kept, "W": kept}
    expected |= dict.fromkeys(("X_Murattal", "Y", "warsh/Y"), "test_voice")
    assert own_fates(config, clips) == expected

    parted = speech_config(tmp_path, **split, **advice_for(config, clips, "studio/Y/own"))
    assert own_fates(parted, clips) == expected | {"Y": kept, "warsh/Y": kept}
    joined = speech_config(tmp_path, **split, speaker_aliases={"X": ["X_Murattal"]})
    assert own_fates(joined, clips) == expected | {"X_Murattal": "test"}


def test_a_short_name_does_not_join_two_longer_ones(tmp_path):
    clips = [*folder("Sahl_Yassin"), *folder("Yassin"), *folder("Yassin_al_Jazaery")]
    found = own_fates(speech_config(tmp_path, test_reciters=["Sahl_Yassin"]), clips)
    assert found == {"Sahl_Yassin": "test", "Yassin": "test_voice", "Yassin_al_Jazaery": "train"}


def test_a_shared_file_that_holds_no_ayah_and_a_test_surah_link_nobody(tmp_path):
    basmalas = [make_clip(f"studio/{name}/0", content="b", label=None) for name in "TA"]
    clips = [clip.rejected(Reason.FORMULA_ONLY, "So.") for clip in basmalas]
    clips += [*folder("T"), *folder("A"), make_clip("studio/A/112001", sura=112)]
    config = speech_config(tmp_path, test_reciters=["T"], test_surahs=[112])
    assert own_fates(config, clips) == {"T": "test", "A": "train"}


def test_a_speaker_with_a_row_in_test_keeps_only_what_their_own_corpus_gives(tmp_path):
    clips = [
        make_clip("phones/test", speaker="s1", split=Split.TEST),
        make_clip("phones/given", speaker="s1", split=Split.TRAIN),
        make_clip("phones/filed", speaker="s1", is_filed_under_train=True),
        make_clip("phones/blank", speaker="s1"),
        make_clip("phones/other", speaker="s2"),
        make_clip("iqra/given", speaker="S1", split=Split.TRAIN),
    ]
    config = speech_config(tmp_path, valid_fraction=0)
    found = fates(config, clips)
    assert [found[clip.id] for clip in clips] == [
        *("test", "train", "train", "test_voice", "train", "test_voice")
    ]
    assert "1 speaker both in train" in publish_clips(config, clips).dataset.card.warnings[1]
    for id_ in ("iqra/given", "phones/blank"):
        found[id_] = "train"
        parted = speech_config(tmp_path, valid_fraction=0, **advice_for(config, clips, id_))
        assert fates(parted, clips) == found


def test_a_speaker_who_is_drawn_for_test_loses_the_rows_that_were_given_as_train(tmp_path):
    clips = [
        make_clip(f"talks/a-{split}", speaker="a", claim=Claim(), split=split)
        for split in (None, Split.TRAIN)
    ]
    found = fates(speech_config(tmp_path, test_fraction=1), clips, SAMPLE_TARS)
    assert found == {"talks/a-None": "test", "talks/a-train": "test_voice"}


def test_a_test_reciter_is_held_out_of_the_projects_other_datasets(tmp_path):
    channels = {"Husary": "test", "Husary_Official": "test_voice", "News": "train"}
    clips = [make_clip(f"talks/{name}-1", speaker=name, claim=Claim()) for name in channels]
    config = speech_config(tmp_path, test_reciters=["Husary_64kbps"], valid_fraction=0)
    assert fates(config, clips, SAMPLE_TARS) == {f"talks/{c}-1": channels[c] for c in channels}
    elsewhere = [("studio/Husary_64kbps", ["Husary_64kbps"])]
    found = fates(config, clips[1:2], SAMPLE_TARS, speakers_elsewhere=lambda: elsewhere)
    assert found == {clips[1].id: "test_voice"}


@pytest.mark.parametrize("seed", range(40))
def test_just_those_whom_a_chain_joins_to_test_are_left_out(tmp_path, seed):
    draw = random.Random(seed)
    people = ["Husary", "Minshawi", "Alafasy", "Sudais", "Ghamdi", "Shuraim", "Basfar", "Ajamy"]
    clips, person_of, content_of = [], {}, {}
    for number in range(draw.randint(5, 30)):
        person, content = draw.choice(people), f"sound {draw.randrange(45)}"
        name = draw.choice(["{}", "{}_64kbps", "{}_Murattal", "warsh/{}"]).format(person)
        id_ = draw.choice([f"studio/{name}/{number}", f"phones/{number}"])
        split = Split.TEST if id_.startswith("phones") and draw.random() < 0.1 else None
        clips.append(make_clip(id_, speaker=name, content=content, split=split))
        person_of[id_], content_of[id_] = person, content
    named = [clips[0].speaker] if draw.random() < 0.7 else []
    config = speech_config(tmp_path, test_reciters=named, valid_fraction=0.3)

    tested = {person_of[clip.id] for clip in clips if clip.split or clip.speaker in named}
    pairs = [(a, b) for a, b in combinations(content_of, 2) if content_of[a] == content_of[b]]
    for pair in pairs * len(people):
        if not tested.isdisjoint(sharers := {person_of[id_] for id_ in pair}):
            tested |= sharers
    for id_, fate in fates(config, clips).items():
        allowed = ("test", "test_voice") if person_of[id_] in tested else ("train", "valid")
        assert fate in (*allowed, "duplicate")
    shuffled = draw.sample(clips, len(clips))
    assert publish_clips(config, shuffled).dataset.card == publish_clips(config, clips).dataset.card
