import io
import re
import tarfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from tahqiq.core.clips import Label, Numbering
from tahqiq.core.items import Blob, Reason
from tahqiq.core.rows import rejected_row
from tahqiq.datasets.robots import RELEASE
from tahqiq.datasets.speech_rows import recitation_row
from tahqiq.quran.text import spoken, words_at
from tahqiq.review.report import sounds
from tahqiq.review.report.ayah_map import AyahMap
from tahqiq.review.report.differences import compare
from tahqiq.review.report.ledger import ErrorRate
from tahqiq.review.report.page import write_report
from tahqiq.review.report.terms import TERMS
from tahqiq.robots.records import Rollout
from tahqiq.store import Store
from tests.builders import babble, encoded, make_config, publish_items
from tests.labels.builders import HAFS, positions
from tests.report.builders import ayah, recited, report_config, report_on
from tests.splits.builders import make_clip, publish_clips


def words_of(location):
    body = Store().read(location).decode().partition("<body>")[2].partition("<script")[0]
    return " ".join(re.sub("<[^>]*>", " ", body.replace("<wbr>", "")).split())


def sounds_of(location):
    names = re.findall('<audio [^>]*src="(.*?)"', Store().read(location).decode())
    files = (Store().read(location.replace("index.html", name)) for name in names)
    return [soundfile.read(io.BytesIO(data))[0] for data in files]


def test_the_figures_are_the_datasets(tmp_path):
    clips = [
        recited(tmp_path, 112, 1, seconds=3),
        recited(tmp_path, 112, 2, holds=3),
        recited(tmp_path, 112, 4).rejected(Reason.TOO_FAST, "Too fast."),
        recited(tmp_path, 103, 1, "B", seconds=2),
    ]
    config = report_config(tmp_path, split={"test_reciters": ["B"], "valid_fraction": 0})
    text = words_of(report_on(config, clips))

    assert "Of 7 s of sound, all was heard by a model. 6 s is kept, in 3 clips, and 1 s is" in text
    assert "Train 2 4 s Valid 0 Test 1 2 s Rejected 1" in text
    assert "A 4 s – – B – – 2 s" in text
    assert f"and why too_fast {TERMS['too_fast'].meaning} 1 1 s" in text
    assert f"worth knowing repaired {TERMS['repaired'].meaning} 1" in text
    assert (
        "no kept clip 112:2 , 112:4 Only a part is kept none No file surahs 1-111, surahs 113"
        in text
    )
    assert "This report holds" not in text


def test_the_checks_shown_are_those_that_the_dataset_records(tmp_path):
    config = report_config(tmp_path)
    dataset = publish_clips(config, [make_clip("studio/A/002001")]).dataset
    first, *others = dataset.card.checks
    first.problems = 1
    text = words_of(write_report(config, Store(), [dataset]))
    assert f"Failed {first.description}" in text
    assert text.count("Passed") == len(others) > 2


def test_clips_are_audible_from_tars_parquet_and_inverted_stereo_on_s3(tmp_path, s3):
    waves = [babble(1, seed) for seed in range(3)]
    files = [*map(encoded, waves[:2]), encoded(np.stack([waves[2], -waves[2]], axis=1))]
    clips = [recited(tmp_path, 112, n + 1, holds=4, data=data) for n, data in enumerate(files)]
    with (
        Store().create(f"{s3}/a.tar") as stream,
        tarfile.open(fileobj=stream, mode="w|", format=tarfile.USTAR_FORMAT) as tar,
    ):
        tar.add(clips[0].blob.path, "a.wav")
    table = pa.table({"audio": [{"bytes": files[1], "path": "b.wav"}]})
    pq.write_table(table, tmp_path / "b.parquet")
    clips[0] = replace(clips[0], blob=Blob(f"{s3}/a.tar", "a.wav", 512, len(files[0])))
    clips[1] = replace(clips[1], blob=Blob(str(tmp_path / "b.parquet"), "row/0"))

    page = report_on(report_config(tmp_path, output=f"{s3}/out"), clips)
    np.testing.assert_allclose(sounds_of(page), waves, atol=1e-3)


def test_sounds_are_kept_between_reports_and_stale_ones_go(tmp_path):
    config = report_config(tmp_path)
    clips = [recited(tmp_path, 112, aya, holds=4) for aya in (1, 2, 3)]
    Path(clips[2].blob.path).write_bytes(b"<html>")
    page = report_on(config, clips)
    first = Path(page).read_bytes()
    assert words_of(page).count("Nothing to play") == 1

    Path(clips[0].blob.path).unlink()
    assert Path(report_on(config, clips[::-1])).read_bytes() == first
    report_on(config, clips[:1])
    assert len(sounds_of(page)) == len(list(tmp_path.glob("out/report/audio/*"))) == 1


def test_an_earlier_text_that_differs_only_in_its_vowels_is_replaced(workplace):
    workplace.report()
    script = Path(workplace.config.output, "report/assets/hafs-hafs.js")
    text = script.read_bytes()
    script.write_bytes(text.replace("\N{ARABIC FATHA}".encode(), "\N{ARABIC KASRA}".encode()))
    workplace.report()
    assert script.read_bytes() == text


@pytest.mark.parametrize("is_in_bucket", [False, True])
def test_of_two_reports_at_once_the_last_one_plays(tmp_path, monkeypatch, request, is_in_bucket):
    output = f"{request.getfixturevalue('s3')}/out" if is_in_bucket else "out"
    config = report_config(tmp_path, output=output)
    mine, theirs = ([recited(tmp_path, 112, aya, holds=4)] for aya in (1, 2))
    write_sounds, others = sounds.write_sounds, []

    def overtaken(*arguments):
        monkeypatch.setattr(sounds, "write_sounds", write_sounds)
        names = write_sounds(*arguments)
        others.append(pool.submit(report_on, config, theirs))
        wait(others, timeout=None if is_in_bucket else 1)  # in a folder, it must wait its turn
        return names

    with ThreadPoolExecutor(1) as pool:
        monkeypatch.setattr(sounds, "write_sounds", overtaken)
        page = report_on(config, mine)
    assert others[0].result() == page
    assert len(sounds_of(page)) == 1


def test_a_robot_dataset_has_counts_and_rejections(tmp_path):
    config = make_config(tmp_path, "release")
    rollout = Rollout(
        id="src/e1", episode_id="e1", source="src", blob=Blob("/e1.zip"), sha256="a" * 64
    )
    broken = rollout.rejected(Reason.CHECKSUM, "Its hash is not the manifest's.")
    dataset = publish_items(config, RELEASE, [broken]).dataset
    text = words_of(write_report(config, Store(), [dataset]))
    assert "Of 1 episodes, 0 are kept" in text.replace(" ,", ",")
    assert f"e1.zip checksum {TERMS['checksum'].meaning} Its hash is not" in text


def test_a_sample_is_bounded_says_so_and_shares_its_places_among_the_reasons(tmp_path, monkeypatch):
    monkeypatch.setattr("tahqiq.review.report.page.MAX_SAMPLED", 20)
    reasons = ["wrong_label"] * 300 + ["over_cap"] * 30 + ["excluded"] * 2
    clips = [make_clip(f"studio/A/{n}").rejected(r, f"<{r}>") for n, r in enumerate(reasons)]
    text = words_of(report_on(report_config(tmp_path), clips))
    assert "This report holds 20 of the 332 items" in text
    shown = Counter(re.findall("&lt;(.*?)&gt;", text))
    assert shown == {"wrong_label": 9, "over_cap": 9, "excluded": 2}


def test_the_map_follows_what_clips_hold_in_their_own_numbering(tmp_path):
    ayat = AyahMap(report_config(tmp_path), "warsh/X")
    label = Label(text="", numbering=Numbering.WARSH, sura=101, aya=1, aya_end=10)
    ayat.add(recitation_row(str, make_clip("x/101001", label=label), "x"))
    for sura, aya in (110, 3), (110, 0), (110, 4), (999, 999), (None, None):
        damaged = make_clip(f"x/{sura}-{aya}").rejected("damaged", "")
        ayat.add(rejected_row(damaged, sura=sura, aya=aya))
    assert sum(cell.total for cell in ayat.cells) == 6214
    assert [str(gap.passage) for gap in ayat.lost] == ["110:3"]
    there = [(cell.sura, cell.state, cell.kept) for cell in ayat.cells if cell.state != "absent"]
    assert there == [(101, "whole", 10), (110, "lost", 0)]


def test_a_clip_on_which_all_numberings_agree_does_not_settle_the_maps(tmp_path):
    ayat = AyahMap(report_config(tmp_path), "warsh/X")
    ayat.add(recitation_row(str, make_clip("x/112001", flags=("numbering_unsure",)), "x"))
    assert ayat.numbering is None


def marked(text, other, reading=None):
    return [run.text for run in compare(text, other, reading) if run.is_different]


def test_spelling_is_no_difference_but_any_letter_is(tmp_path):
    for sura, aya in (2, 255), (2, 21), (2, 3), (1, 4):
        everyday = spoken(words_at(positions(sura, aya), HAFS))
        assert marked(ayah(tmp_path, sura, aya).text_diacritized, everyday, HAFS) == []
    for text, other in ("لم", "ولم"), ("قل", "قال"), ("كتاب", "كتابي"):
        assert marked(f"{text} يكن", f"{other} يكن", HAFS) == [text]
    assert marked("Hello, big world", "hello world.") == ["big"]


@given(st.integers(1, 2000).flatmap(lambda n: st.tuples(st.just(n), st.integers(0, n))))
def test_an_error_rates_interval_is_where_the_count_lies_two_deviations_out(counts):
    checked, wrong = counts
    low, high = ErrorRate(checked, wrong).interval
    assert 0 <= low <= wrong / checked + 1e-12 <= high + 2e-12 <= 1 + 2e-12
    for rate in low, high:
        deviations = 1.96**2 * checked * rate * (1 - rate)
        assert (wrong - checked * rate) ** 2 == pytest.approx(deviations, rel=1e-3, abs=1e-9)


@given(st.text(), st.none() | st.text())
def test_marking_changes_no_word(text, other):
    assert " ".join(run.text for run in compare(text, other)).split() == text.split()
