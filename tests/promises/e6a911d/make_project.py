"""Runs Tahqiq e6a911d on a made-up corpus, reviews it, and packs all that it stored.

    RELEASE/.venv/bin/python tests/promises/e6a911d/make_project.py

It imports that release, and so runs with no other. The project lies in a bucket on loopback. So it
names no path of any machine, and its stamps, which there are digests of the content, are the same
wherever it is uploaded again.
"""

import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import boto3
import numpy as np
import soundfile
import soxr
from moto.server import ThreadedMotoServer

from tahqiq.core.clips import Numbering
from tahqiq.demo import robots
from tahqiq.demo.speech import _ayah
from tahqiq.demo.voice import MachineVoice
from tahqiq.labels.decisions import ReviewDecision
from tahqiq.labels.review_files import to_file
from tahqiq.quran.text import ayah_count

BUCKET = "released-e6a911d"
HOME = f"s3://{BUCKET}"
RATE = 16_000
CONFIG = f"""\
name: recited
output: {HOME}/out
sources:
  - {{name: studio, kind: reciters, path: "{HOME}/corpus/reciters"}}
  - {{name: phones, kind: crowd, path: "{HOME}/corpus/crowd"}}
  - {{name: iqra, kind: sentences, path: "{HOME}/corpus/sentences"}}
  - {{name: talks, kind: sample_tars, path: "{HOME}/corpus/tars", language: en}}
  - {{name: spoken, kind: speech, path: "{HOME}/corpus/speech", language: en}}
  - {{name: dojo, kind: release, path: "{HOME}/corpus/release"}}
  - {{name: arms, kind: multiview, path: "{HOME}/corpus/multiview/wdinfo.json"}}
listen:
  model: openai/whisper-base
  revision: e37978b90ca9030d5170a5c07aadb050351a65bb
  device: cpu
  precision: fp32
  studio: suspects
labels: {{min_fit: 3, min_studio_fit: 2}}
review: {HOME}/review.json
split:
  valid_fraction: 0.2
  test_fraction: 0.2
  test_reciters: [High]
  exclude: ["{HOME}/corpus/benchmark"]
cspace: {{max_gb: 0.00005, nodes: 4, sample_rate: 1000, max_duration: 1}}
export: {{formats: [nemo], splits: [valid]}}
automation: {{cron: "0 2 * * *", rehash_cron: "@monthly"}}
"""
LEFT_OUT = ("out/report/assets/", "out/report/audio/")
"""The report's fonts and its copies of clips would double the archive, and nothing reads them."""
ASKED_WHY = (
    "studio/Low/112001",
    "studio/Low/001002",
    "studio/Low/112004",
    "studio/Plain/114/114005",
    "phone_0",
    "direct__0",
    "episode_000",
)


def write_speech(corpus):
    voice = MachineVoice()

    def said(speaker, *texts):
        stream = io.BytesIO()
        wave = np.concatenate([voice.speak(text, speaker, 135) for text in texts])
        wave = soxr.resample(wave, voice.sample_rate, RATE)
        soundfile.write(stream, wave, RATE, format="MP3", compression_level=0.7)
        return stream.getvalue()

    def surah(sura, speaker):
        ayat = range(1, ayah_count(sura, Numbering.HAFS) + 1)
        return said(speaker, *(_ayah(sura, aya) for aya in ayat))

    def lines(*rows):
        return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()

    files = {
        f"reciters/{reciter}/{sura:03}{aya:03}.mp3": said(speaker, _ayah(sura, aya))
        for reciter, speaker, sura, ayat in (
            ("Low", "ar+m3", 112, (1, 2, 3, 4)),
            ("Low", "ar+m3", 1, (2, 3, 4)),
            ("High", "ar+f2", 112, (1, 2, 3)),
        )
        for aya in ayat
    }
    damaged = "reciters/Low/112004.mp3"
    files[damaged] = files[damaged][: len(files[damaged]) // 3]
    files |= {f"reciters/Plain/{sura}.mp3": surah(sura, "ar") for sura in (106, 108, 113, 114)}
    files |= {
        "reciters/Plain/112.mp3": surah(112, "ar"),
        "reciters/Twin/108.mp3": files["reciters/Plain/108.mp3"],
        "crowd/phone_0.mp3": said("ar+m2", _ayah(1, 2)),
        "crowd/phone_1.mp3": (copied := said("ar+m2", _ayah(1, 6))),
        "crowd/phone_2.mp3": copied,
        "crowd/phone_3.mp3": (benchmark := said("ar+m2", _ayah(1, 5))),
        "crowd/labels.jsonl": lines(
            {"file": "phone_0.mp3", "sura": 1, "aya": 3},
            {"file": "phone_1.mp3", "sura": 1, "aya": 6, "speaker": "s1"},
            {"file": "phone_2.mp3", "sura": 1, "aya": 6, "speaker": "s1"},
            {"file": "phone_3.mp3", "sura": 1, "aya": 5},
        ),
        "benchmark/held_out.mp3": benchmark,
        "sentences/read.mp3": said("ar+m1", _ayah(103, 2)),
        "sentences/labels.jsonl": lines(
            {"file": "read.mp3", "text": _ayah(103, 2), "split": "dev"}
        ),
        "speech/roots.mp3": said("en+m2", "Water the roots."),
        "speech/metadata.csv": b"file_name,text,speaker\nroots.mp3,Water the roots.,gardener\n",
    }
    for name, data in files.items():
        (corpus / name).parent.mkdir(parents=True, exist_ok=True)
        (corpus / name).write_bytes(data)
    samples = {
        "kitchen-0-raw_audio.mp3": said("en+f3", "Warm the oil in a wide pan."),
        "kitchen-0-transcribe_assembly.txt": b"Warm the oil in a wide pan.",
        "kitchen-1-transcribe_assembly.txt": b"This sample has no audio.",
        "weather-0-raw_audio.mp3": said("en-us", "Rain will reach the coast by noon."),
    }
    robots.write_tar(corpus / "tars/batch_0.tar", samples)


def write_release(folder):
    entries = []
    for seed, method in enumerate(("direct", "hybrid", "hybrid")):
        files = {"core": robots.zipped(robots.core_members("sort_cups", method, 10, seed))}
        entries.append(robots.write_episode(folder, f"{method}__{seed}", method, "sort", files))
    (folder / robots.MANIFEST).write_text(
        json.dumps({"schema": robots.SCHEMA, "episodes": entries})
    )
    (folder / entries[-1]["files"]["core"]["path"]).write_bytes(b"Cut short.")


def review_files(rows):
    """Returns the config's undated review file and two dated sittings, each under its name."""

    def on(id_, action, **fields):
        """Names a clip as the review page does."""
        row = rows[id_]
        if origin := row.get("origin"):
            cut = f"{origin['start']:.3f}-{origin['end']:.3f}"
            fields = {"sha256": origin["sha256"], "cut": cut} | fields
        return {"sha256": row["sha256"], "id": id_, "action": action} | fields

    def on_recording(id_, action, **fields):
        """Names the whole of a recording that was cut."""
        whole = next(row for piece, row in rows.items() if piece.startswith(f"{id_}/"))["origin"]
        return {"sha256": whole["sha256"], "id": id_, "action": action} | fields

    def edge(id_, name, shift):
        return {name: round(rows[id_]["origin"][name] + shift, 3)}

    cut = "studio/Plain/114/11400{}".format
    phone = next(id_ for id_ in rows if "phone_1" in id_)
    by_own_bytes = "studio/Plain/113/113002"
    named = [
        on("studio/Low/001002", "reject", note="A cough."),
        on_recording("studio/Plain/106", "reject"),
        on_recording("studio/Plain/112", "accept", sura=112, aya=1, aya_end=4),
        on(by_own_bytes, "reject", sha256=rows[by_own_bytes]["sha256"], cut=None),
        {"sha256": "0" * 64, "id": "studio/Gone/001001", "action": "reject"},
    ]
    first = [
        on("studio/High/112001", "accept", sura=112, aya=1, numbering="hafs", is_audit=True),
        on_recording("studio/High/112002", "accept", sura=112, aya=2),
        on("studio/Low/112003", "relabel", text="لم يلد ولم"),
        on("studio/Low/001003", "relabel", sura=55, aya=1, aya_end=2),
        on("studio/Low/001004", "reject"),
        on(phone, "reject", only=f"{phone} in phone_1.mp3"),
        on(cut(1), "reject", note="A door slams."),
        on(cut(2), "accept", sura=114, aya=2, numbering="hafs"),
        on(cut(3), "relabel", sura=1, aya=4, numbering="hafs"),
        on(cut(4), "relabel", text="من شر الوسواس"),
        on(cut(5), "move", **edge(cut(5), "end", 0.05)),
        on("studio/Plain/113/113001", "reject"),
        on("studio/Twin/108/108002", "reject", only="studio/Twin/108 in 108.mp3"),
    ]
    last = "studio/Plain/113/113005"
    second = [
        on("studio/Low/001004", "clear"),
        on("studio/Plain/113/113001", "clear"),
        on(last, "accept", sura=113, aya=5, numbering="hafs", **edge(last, "end", -0.05)),
    ]

    def sitting(decisions, day):
        start = datetime(2026, 1, day, 9, tzinfo=UTC)
        dated = (d | {"at": start + timedelta(minutes=n)} for n, d in enumerate(decisions))
        return f"out/review/{start:%Y%m%d-%H%M%S}-0000000{day}.json", list(dated)

    files = [("review.json", named), sitting(first, 1), sitting(second, 2)]
    return [(name, to_file(ReviewDecision(**d) for d in listed)) for name, listed in files]


def run_in_a_bucket(folder, port):
    """Uploads the folder, runs Tahqiq three times, and downloads what is then in the bucket."""
    os.environ |= {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "no_proxy": "127.0.0.1",
    }
    bucket = boto3.resource("s3").create_bucket(Bucket=BUCKET)
    for path in filter(Path.is_file, folder.rglob("*")):
        bucket.put_object(Key=path.relative_to(folder).as_posix(), Body=path.read_bytes())

    def tahqiq(*arguments):
        command = [sys.executable, "-m", "tahqiq", *arguments]
        return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout

    tahqiq("run")
    tahqiq("pin", "--dataset", "recited")
    rows = published_rows(bucket)
    *earlier, latest = review_files(rows)
    for files in (earlier, [latest]):
        for name, data in files:
            bucket.put_object(Key=name, Body=data)
        tahqiq("run")

    rows = published_rows(bucket)
    asked = [min(id_ for id_ in rows if part in id_) for part in ASKED_WHY]
    printed = {
        "status": json.loads(tahqiq("status", "--json")),
        "why": {id_: json.loads(tahqiq("why", id_, "--json")) for id_ in asked},
    }
    (folder / "printed.json").write_text(json.dumps(printed, indent=1, ensure_ascii=False))
    for stored in bucket.objects.all():
        if not stored.key.startswith(LEFT_OUT):
            (folder / stored.key).parent.mkdir(parents=True, exist_ok=True)
            (folder / stored.key).write_bytes(stored.get()["Body"].read())


def published_rows(bucket):
    lists = [
        stored
        for stored in bucket.objects.filter(Prefix="out/manifests/")
        if stored.key.endswith(".jsonl") and "/versions/" not in stored.key
    ]
    rows = (json.loads(line) for stored in lists for line in stored.get()["Body"].iter_lines())
    return {row["id"]: row for row in rows}


def main():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    with tempfile.TemporaryDirectory() as top:
        os.environ |= {"XDG_STATE_HOME": f"{top}/state", "TAHQIQ_CACHE": f"{top}/cache"}
        folder = Path(top, "project")
        write_speech(folder / "corpus")
        write_release(folder / "corpus/release")
        robots.write_multiview(folder / "corpus/multiview")
        (folder / "review.json").write_bytes(to_file([]))
        (folder / "tahqiq.yaml").write_text(CONFIG)
        run_in_a_bucket(folder, server.get_host_and_port()[1])
        with tarfile.open(Path(__file__).with_name("project.tar.xz"), "w:xz") as tar:
            for path in sorted(filter(Path.is_file, folder.rglob("*"))):
                header = tarfile.TarInfo(path.relative_to(folder).as_posix())
                header.size = path.stat().st_size
                tar.addfile(header, io.BytesIO(path.read_bytes()))
    server.stop()


if __name__ == "__main__":
    main()
