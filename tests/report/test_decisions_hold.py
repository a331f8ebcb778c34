"""A decision stays with its sound, whatever becomes of the file, the limits or the aligner."""

import io
import itertools
import json
import random
import shutil
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
import soundfile

from tahqiq.audio.decode import decode
from tahqiq.cli import summary
from tahqiq.cli.run import run
from tahqiq.core.errors import ConfigError
from tahqiq.pipeline.derived import DerivedOutputs
from tahqiq.pipeline.garbage import collect, find_garbage
from tests.audio.builders import bare_mp3, compressed, id3v2
from tests.builders import babble, encoded
from tests.end_to_end.harness import rows_of
from tests.labels.builders import (
    HOP,
    SCRIPTED,
    ScriptedModel,
    pause,
    positions,
    recited,
    said,
    text,
    text_at,
)
from tests.pipeline.builders import publish, scripted
from tests.report.builders import write_decisions

RATE = 16_000
HURRIED = f"{__name__}:HurriedModel"


class HurriedModel(ScriptedModel):
    """Hears no pause of under 0.6 s between words, and so cuts elsewhere."""

    identity = "hurried"

    @staticmethod
    def _frames(levels):
        runs = [list(run) for _, run in itertools.groupby(levels, bool)]
        filled = [[1] * len(run) if not run[0] and len(run) < 15 else run for run in runs[1:-1]]
        return ScriptedModel._frames(np.concatenate([runs[0], *filled, runs[-1]]))


def tagged(wave, format, title):
    stream = io.BytesIO()
    with soundfile.SoundFile(stream, "w", RATE, 1, format=format) as file:
        file.title = title
        file.write(wave)
    return stream.getvalue()


@dataclass
class Recital:
    """A file of a surah with a pause after each word, and the truth about its seconds."""

    path: Path
    sura: int
    ayat: int
    late: float = 0.0
    """Its sound now starts so many seconds later than it did at first."""
    words: list = field(default_factory=list)

    def __post_init__(self):
        parts, pauses = [pause(0.4)], random.Random(self.sura)
        for at in positions(self.sura, 1, self.ayat):
            start = sum(map(len, parts)) / RATE
            parts += said([at]), pause(pauses.choice([0, 0.4]))
            self.words.append((start + 0.2, start + len(parts[-2]) / RATE - 0.2, text_at([at])))
        script = np.concatenate(parts)
        # Fingerprints need a voice. The scripted model hears only one sample of each frame.
        self.wave = 0.5 * babble(len(script) / RATE, self.sura) * (script > 0)
        self.wave[HOP // 2 :: HOP] = script[HOP // 2 :: HOP]
        self.save()

    def save(self, name=None, title="first"):
        self.path.unlink(missing_ok=True)
        self.path = self.path.parent.parent / name if name else self.path
        self.path.parent.mkdir(parents=True, exist_ok=True)
        shift = round(self.late * RATE)
        wave = np.r_[np.zeros(max(shift, 0), "f"), self.wave[max(-shift, 0) :]]
        self.path.write_bytes(tagged(wave, self.path.suffix[1:].upper(), title))

    def rows(self, rows):
        own = (row for row in rows.values() if (row["origin"] or row)["path"] == str(self.path))
        return sorted(own, key=self.span_of)

    def span_of(self, row):
        start = row["origin"]["start"] if row["origin"] else 0
        return start - self.late, start + row["duration"] - self.late

    def text_between(self, start, end):
        return " ".join(word for first, last, word in self.words if start < first < last < end)


class Reviewer:
    """Writes decisions as the page does, and runs the project."""

    def __init__(self, folder, **settings):
        self.folder, self.log = folder, []
        self.settings = {"split": {"valid_fraction": 0}, "allow_missing": True, **settings}

    def decide(self, row, action, **fields):
        subject = {"sha256": row["sha256"], "id": row["id"]}
        if origin := row["origin"]:
            edges = {"start": origin["start"], "end": origin["end"]}
            subject |= {"sha256": origin["sha256"], "cut": "{start:.3f}-{end:.3f}".format(**edges)}
            subject |= edges
        self._add(subject | fields | {"action": action})

    def undo(self, decision):
        subject = {key: decision.get(key) for key in ("sha256", "cut")}
        self._add(subject | {"action": "clear", "since": decision["at"]})

    def _add(self, decision):
        at = datetime(2025, 1, 1, tzinfo=UTC) + timedelta(minutes=len(self.log))
        self.log.append(decision | {"at": at.isoformat()})
        write_decisions(self.folder / "out/review/a.json", *self.log, version=2)

    def run(self, **changes):
        self.settings |= changes
        self.project = scripted(self.folder, **self.settings)
        publish(self.project)
        return rows_of(self.folder / "out")

    def told(self, capsys):
        summary.show_outcome(DerivedOutputs.of(self.project))
        return " ".join(capsys.readouterr().out.split())


def in_train(rows):
    return [row for row in rows if row["list"] == "train"]


def common(one, other):
    return min(one[1], other[1]) - max(one[0], other[0])


@pytest.mark.parametrize("seed", range(4))
def test_no_rejected_second_is_ever_in_train(tmp_path, seed):
    draw, reviewer = random.Random(seed), Reviewer(tmp_path)
    recitals = [
        Recital(tmp_path / "audio/A/108.wav", 108, 3),
        Recital(tmp_path / "audio/A/110001.wav", 110, 1),
        Recital(tmp_path / "audio/A/112.wav", 112, 4),
    ]
    history = []  # For each decision: its recital, its true seconds, and its text or else None.

    def decide(recital, row):
        start, end = recital.span_of(row)
        action = draw.choice(["reject", "reject", "accept", "relabel", "move"])
        if action == "reject" or row["list"] != "train":
            reviewer.decide(row, "reject")
            history.append((recital, (start, end), None))
        elif action == "move" and row["origin"]:
            pauses = (last + 0.2 for _, last, _ in recital.words if last > start + 0.3)
            end = draw.choice([at for at in pauses if abs(at - end) < 3])
            reviewer.decide(row, "move", end=round(end + recital.late, 3))
            history.append((recital, (start, end), ""))
        else:
            words = row["text"] if action == "accept" else "الله الصمد"
            reviewer.decide(row, "relabel" if action == "relabel" else "accept", text=words)
            history.append((recital, (start, end), words))

    def change(step, recital):
        what = draw.choice(["tag", "name", "container", "delay", "limit", "limit", "aligner"])
        name = recital.path.name
        if what == "limit":
            return {"clips": {"max_duration": draw.choice([2.5, 4, 6, 30]), "min_duration": 0.3}}
        if what == "aligner":
            is_first = reviewer.settings.get("listen") != {"aligner": HURRIED}
            return {"listen": {"aligner": HURRIED if is_first else SCRIPTED}}
        if what == "container":
            name = recital.path.with_suffix(".wav" if name.endswith("flac") else ".flac").name
        if what == "delay":
            recital.late = 0 if recital.late else 2 * HOP / RATE
        folder = f"B{step}" if what == "name" else recital.path.parent.name
        recital.save(f"{folder}/{name}", title=f"take {step}")
        return {}

    rows, checked = reviewer.run(), 0
    reviewer.decide(first := draw.choice(recitals[2].rows(rows)), "reject")
    history.append((recitals[2], recitals[2].span_of(first), None))
    for step in range(5):
        for recital in draw.sample(recitals, 2):
            decide(recital, draw.choice(recital.rows(rows)))
        if draw.random() < 0.3:
            reviewer.undo(reviewer.log[-1])
            history.pop()
        rows = reviewer.run(**change(step, draw.choice(recitals)) | change(step, recitals[2]))

        for recital in recitals:
            own = [(span, words) for of, span, words in history if of is recital]
            kept = {recital.span_of(row): row["text"] for row in in_train(recital.rows(rows))}
            is_rejected = np.zeros(3000, bool)
            for (start, end), words in own:
                is_rejected[max(round(start * 100), 0) : round(end * 100)] = words is None
            for (start, end), words in kept.items():
                assert not is_rejected[max(round(start * 100), 0) + 2 : round(end * 100) - 2].any()
                assert words in (recital.text_between(start, end), "الله الصمد")
                checked += is_rejected.any()
            for at, (span, words) in enumerate(own):
                if words and all(common(span, later) < -0.02 for later, _ in own[at + 1 :]):
                    (found,) = (edges for edges in kept if common(edges, span) > 0.05)
                    assert (found, kept[found]) == (pytest.approx(span, abs=0.1), words)
    assert checked


def test_a_clip_that_overlaps_a_rejected_span_is_cut_back_to_the_words_that_remain(tmp_path):
    recital, reviewer = Recital(tmp_path / "audio/A/110001.wav", 110, 1), Reviewer(tmp_path)
    first, second, *others = recital.rows(reviewer.run(clips={"max_duration": 3}))
    reviewer.decide(second, "reject")
    before, rejected, *after = recital.rows(reviewer.run(clips={"max_duration": 30}))
    assert (rejected["reason"], recital.span_of(rejected)) == ("review", recital.span_of(second))
    assert before["text"] == first["text"]
    assert " ".join(row["text"] for row in after) == " ".join(row["text"] for row in others)
    assert (after[0]["aya"], after[0]["word"]) == (others[0]["aya"], others[0]["word"])


def test_a_hand_written_decision_outlives_its_bytes_and_the_cache(tmp_path):
    recital, reviewer = Recital(tmp_path / "audio/A/112.wav", 112, 4), Reviewer(tmp_path)
    second = recital.rows(reviewer.run())[1]
    write_decisions(tmp_path / "mine.json", {"sha256": second["sha256"], "action": "reject"})
    assert recital.rows(reviewer.run(review="mine.json"))[1]["reason"] == "review"
    for name in "A/112.flac", "B/112.wav":
        recital.save(name, title=name)
        assert recital.rows(reviewer.run())[1]["reason"] == "review"
        collect(reviewer.project, find_garbage(reviewer.project))


def test_a_trimmed_or_replaced_recording_stays_out_until_a_person_has_heard_it(tmp_path, capsys):
    recital, reviewer = Recital(tmp_path / "audio/A/112.wav", 112, 4), Reviewer(tmp_path)
    (ayah := tmp_path / "audio/A/114002.wav").write_bytes(encoded(recited(114, 2)))
    rows = reviewer.run()
    reviewer.decide(recital.rows(rows)[1], "reject")
    reviewer.decide(rows["studio/A/114002"], "relabel", sura=114, aya=3)
    recital.save("B/112.wav")
    reviewer.run()
    recital.late = -4
    recital.save()
    ayah.write_bytes(encoded(recited(114, 2, frames_each=5)))
    rows = reviewer.run()
    assert {row.get("reason") for row in rows.values()} == {"review"}
    told = reviewer.told(capsys)
    for id_ in "studio/B/112", "studio/A/114002":
        assert f"no longer quite what a reviewer heard, so it is left out: {id_}. In `tahq" in told

    reviewer.decide(recital.rows(rows)[-1], "accept")
    reviewer.undo(reviewer.log[1])
    assert [row["text"] for row in in_train(reviewer.run().values())] == [
        text(114, 2),
        text(112, 4),
    ]


def test_an_ayahs_own_file_is_left_out_with_the_same_sound_in_its_surah(tmp_path):
    recital, reviewer = Recital(tmp_path / "audio/A/112.wav", 112, 4), Reviewer(tmp_path)
    third = recital.rows(reviewer.run())[2]
    start, end = (HOP * round(RATE * edge / HOP) for edge in recital.span_of(third))
    (tmp_path / "audio/B").mkdir()
    (tmp_path / "audio/B/112003.wav").write_bytes(encoded(recital.wave[start:end]))
    reviewer.decide(third, "reject")
    assert reviewer.run()["studio/B/112003"]["reason"] == "review"


def test_decisions_on_a_real_surah_survive_codecs_but_not_a_replaced_word(tmp_path, shared):
    data = (shared / "surahs/Ghamdi/113.mp3").read_bytes()
    wave, reviewer = decode(data, RATE).wave, Reviewer(tmp_path, listen={})

    def fates(name, content):
        shutil.rmtree(tmp_path / "audio", ignore_errors=True)
        (tmp_path / "audio/A").mkdir(parents=True)
        (tmp_path / "audio/A" / name).write_bytes(content)
        # A piece that is heard from a later word on has that word in its id.
        rows = {id_.partition("_w")[0]: row for id_, row in reviewer.run().items()}
        return rows, [rows[id_].get("reason") or rows[id_]["text"] for id_ in (second, third)]

    second, third = "studio/A/113/113002", "studio/A/113/113003"
    rows, _ = fates("113.mp3", data)
    reviewer.decide(rows[second], "reject")
    reviewer.decide(rows[third], "relabel", text="ومن شر غاسق")
    for name, content in {
        "113.mp3": id3v2(b"", padding=64) + data,
        "113.m4a": compressed(wave, format="mp4", codec="aac"),
        "113.MP3": bare_mp3(wave),
    }.items():
        assert fates(name, content)[1] == ["review", "ومن شر غاسق"], name

    at, length = round((rows[third]["origin"]["start"] + 1) * RATE), round(0.5 * RATE)
    wave[at : at + length] = wave[-3 * RATE :][:length]
    rows, found = fates("113.wav", encoded(wave))
    assert (found, "no longer quite" in rows[third]["detail"]) == (["review", "review"], True)


def test_a_long_clip_that_was_encoded_anew_keeps_only_a_text_that_is_heard(tmp_path):
    recital, reviewer = Recital(tmp_path / "audio/A/110001.wav", 110, 3), Reviewer(tmp_path)
    (row,) = recital.rows(reviewer.run())
    assert row["duration"] > 15
    reviewer.decide(row, "accept", text=row["text_diacritized"])
    reviewer.decide(row, "relabel", text="الله الصمد")
    recital.save(title="Only the tag is new.")
    assert reviewer.run()[row["id"]]["text"] == "الله الصمد"
    recital.late = 2 * HOP / RATE
    recital.save()
    assert "no longer quite" in reviewer.run()[row["id"]]["detail"]
    reviewer.undo(reviewer.log[1])
    assert reviewer.run()[row["id"]]["text"] == row["text"]


def test_an_accept_of_format_1_with_a_moved_edge_gets_the_words_that_it_now_holds(tmp_path):
    recital, reviewer = Recital(tmp_path / "audio/A/112.wav", 112, 4), Reviewer(tmp_path)
    first, second, *_ = recital.rows(reviewer.run())
    reviewer.decide(first, "accept", sura=112, aya=1, end=round(recital.words[4][1] + 0.2, 3))
    file = tmp_path / "out/review/a.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format_version": 1}))
    rows = reviewer.run()
    assert rows[first["id"]]["text"] == f"{text(112, 1)} {text(112, 2).split()[0]}"
    assert [rows[second["id"]][key] for key in ("text", "word")] == [text(112, 2).split()[1], 2]


def test_a_run_refuses_a_broken_review_file_at_once_and_learns_a_cuts_hash(tmp_path):
    recital, reviewer = Recital(tmp_path / "audio/A/112.wav", 112, 4), Reviewer(tmp_path)
    second = recital.rows(reviewer.run())[1]
    shutil.rmtree(tmp_path / "out")
    write_decisions(file := tmp_path / "out/review/mine.json", {"sha256": second["sha256"]})
    with pytest.raises(ConfigError, match=r"mine\.json, decision 1, action"):
        run(reviewer.project.config)
    assert not (tmp_path / "out/stages").exists()

    write_decisions(file, {"sha256": second["sha256"], "action": "reject"})
    assert run(reviewer.project.config)
    (version,) = tmp_path.glob("out/manifests/default/versions/*")
    assert second["id"] in (version / "rejected.jsonl").read_text()
