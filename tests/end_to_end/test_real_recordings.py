"""The main job as its first users run it: a folder, no config, and the real model."""

import shutil
import sys

import yaml

from tests.end_to_end.harness import rows_of, tahqiq, tahqiq_json


def test_a_folder_of_reciters(shared, tmp_path):
    corpus, slow_voices = tmp_path / "reciters", shutil.ignore_patterns("Ahmed_*", "Ibrahim_*")
    shutil.copytree(shared / "reciters", corpus, ignore=slow_voices, copy_function=shutil.copyfile)
    tahqiq("run", corpus, "--output", "out", cwd=tmp_path)
    rows = rows_of(tmp_path / "out")
    files = [row["origin"] or row for row in rows.values()]
    firsts = [file["path"] for file in files if file.get("start", 0) == file.get("pause_before", 0)]
    assert sorted(firsts) == sorted(map(str, corpus.rglob("*.mp3")))

    kept = [row for row in rows.values() if row["list"] != "rejected"]
    assert len(kept) > 0.95 * len(rows)
    assert {(row["reciter"], row["numbering"]) for row in kept if row["riwaya"] == "warsh"} == {
        ("warsh/Aboul_Barakat_64kbps", "warsh"),
        ("warsh/Abdul_Basit_128kbps", "hafs"),
    }
    opened = [row for row in kept if "Abdul_Basit" in row["id"] and row["aya"] == 1]
    assert len(opened) == 8
    assert all(row["text"].count("بسم الله") == 1 for row in opened)
    assert [row["id"] for row in kept if row["has_istiadha"]] == [
        "reciters/warsh/Abdul_Basit_128kbps/001001"
    ]
    hafs = [row for row in kept if row["riwaya"] == "hafs" and row["sura"] not in (1, 27)]
    assert not any("بسم الله" in row["text"] for row in hafs)
    assert "part_of_ayah" in rows["reciters/warsh/Aboul_Barakat_64kbps/110003"]["flags"]
    assert max(row["duration"] for row in kept if (row["sura"], row["aya"]) == (2, 282)) <= 40

    trail = tahqiq_json("why", "Abdul_Basit_128kbps/112001", cwd=tmp_path)
    assert trail["row"]["has_basmala"]
    assert any(candidate["is_chosen"] for candidate in trail["labels"]["candidates"])

    # A new limit is judged from what was heard before, with the model out of reach.
    settings = yaml.safe_load((tmp_path / "out/last-run.yaml").read_text())
    settings |= {"clips": {"min_duration": 2}, "cspace": {"max_gb": 0}}
    (tmp_path / "tahqiq.yaml").write_text(yaml.safe_dump(settings))
    no_torch = "import sys; sys.modules['torch'] = None; from tahqiq.cli.app import main; main()"
    tahqiq("run", cwd=tmp_path, command=[sys.executable, "-c", no_torch])
    assert min(r["duration"] for r in rows_of(tmp_path / "out").values() if "text" in r) >= 2
