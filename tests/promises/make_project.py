"""Runs the installed Tahqiq on a made-up corpus, and packs all that the run stored.

    RELEASE/.venv/bin/python tests/promises/make_project.py tests/promises/NAME/project.tar.xz

The project lies in a bucket on loopback. So it names no path of any machine, and its stamps, which
there are digests of the content, are the same wherever it is uploaded again.
"""

import hashlib
import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import boto3
import soundfile
from moto.server import ThreadedMotoServer

from tahqiq.cli.demo import robots
from tahqiq.cli.demo.speech import _ayah
from tahqiq.cli.demo.voice import MachineVoice

BUCKET = "released-project"
CONFIG = f"""\
version: 1
name: recited
output: s3://{BUCKET}/out
sources:
  - {{name: studio, kind: reciters, path: "s3://{BUCKET}/corpus/reciters"}}
  - {{name: phones, kind: crowd, path: "s3://{BUCKET}/corpus/crowd"}}
  - {{name: iqra, kind: sentences, path: "s3://{BUCKET}/corpus/sentences"}}
  - {{name: talks, kind: sample_tars, path: "s3://{BUCKET}/corpus/tars", language: en}}
  - {{name: dojo, kind: release, path: "s3://{BUCKET}/corpus/release"}}
  - {{name: arms, kind: multiview, path: "s3://{BUCKET}/corpus/multiview/wdinfo.json"}}
listen:
  model: openai/whisper-base
  revision: e37978b90ca9030d5170a5c07aadb050351a65bb
  device: cpu
  precision: fp32
  studio: all
  transcribe_all: true
review: s3://{BUCKET}/review.json
split: {{valid_fraction: 0.2, test_fraction: 0.2, test_reciters: [High]}}
cspace: {{max_gb: 0.00005, nodes: 4, sample_rate: 1000, max_duration: 1}}
export: {{formats: [nemo], splits: [valid]}}
automation: {{cron: "0 2 * * *", rehash_cron: "@monthly"}}
"""
ASKED_WHY = ("studio/Low/112003", "studio/Low/112004", "phone_0", "direct__0", "episode_000")


def write_speech(corpus):
    voice = MachineVoice()

    def said(text, speaker):
        stream = io.BytesIO()
        wave = voice.speak(text, speaker, 125)
        soundfile.write(stream, wave, voice.sample_rate, format="MP3", compression_level=0.8)
        return stream.getvalue()

    def lines(*rows):
        return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()

    files = {
        f"reciters/{reciter}/11200{aya}.mp3": said(_ayah(112, aya), speaker)
        for reciter, speaker in (("Low", "ar+m3"), ("High", "ar+f2"))
        for aya in (1, 2, 3, 4)
    }
    cut = "reciters/Low/112004.mp3"
    files[cut] = files[cut][: len(files[cut]) // 3]
    files |= {
        "crowd/phone_0.mp3": said(_ayah(1, 2), "ar+m2"),
        "crowd/phone_1.mp3": said(_ayah(1, 6), "ar+m2"),
        "crowd/labels.jsonl": lines(
            {"file": "phone_0.mp3", "sura": 1, "aya": 3},
            {"file": "phone_1.mp3", "sura": 1, "aya": 6, "speaker": "s1"},
        ),
        "sentences/read.mp3": said("ذهب الولد إلى المدرسة", "ar+m1"),
        "sentences/labels.jsonl": lines(
            {"file": "read.mp3", "text": "ذهب الولد إلى المدرسة", "split": "dev"}
        ),
    }
    for name, data in files.items():
        (corpus / name).parent.mkdir(parents=True, exist_ok=True)
        (corpus / name).write_bytes(data)
    samples = {
        "kitchen-0-raw_audio.mp3": said("Warm the oil in a wide pan.", "en+f3"),
        "kitchen-0-transcribe_assembly.txt": b"Warm the oil in a wide pan.",
        "kitchen-1-transcribe_assembly.txt": b"This sample has no audio.",
        "weather-0-raw_audio.mp3": said("Rain will reach the coast by noon.", "en-us"),
    }
    robots.write_tar(corpus / "tars/batch_0.tar", samples)
    return files


def write_review(location, files):
    decided = {
        "reciters/Low/112002.mp3": {"action": "reject", "note": "A cough."},
        "reciters/Low/112003.mp3": {"action": "relabel", "text": "لم يلد"},
        "reciters/High/112002.mp3": {"action": "accept", "sura": 112, "aya": 2},
    }
    decisions = [
        {"sha256": hashlib.sha256(files[name]).hexdigest(), **decision}
        for name, decision in decided.items()
    ]
    location.write_text(json.dumps({"format_version": 1, "decisions": decisions}, indent=1))


def write_release(folder):
    entries = []
    for seed, method in enumerate(("direct", "hybrid", "hybrid")):
        files = {"core": robots.zipped(robots.core_members("sort_cups", method, 10, seed))}
        entries.append(robots.write_episode(folder, f"{method}__{seed}", method, "sort", files))
    (folder / robots.MANIFEST).write_text(
        json.dumps({"schema": robots.SCHEMA, "episodes": entries})
    )
    (folder / entries[-1]["files"]["core"]["path"]).write_bytes(b"Cut short.")


def run_in_a_bucket(folder, port):
    """Uploads the folder, runs Tahqiq, and downloads the output and what the commands printed."""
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
    printed = {
        "status": json.loads(tahqiq("status", "--json")),
        "why": {id_: json.loads(tahqiq("why", id_, "--json")) for id_ in asked_ids(bucket)},
    }
    (folder / "printed.json").write_text(json.dumps(printed, indent=1, ensure_ascii=False))
    for stored in bucket.objects.filter(Prefix="out/"):
        (folder / stored.key).parent.mkdir(parents=True, exist_ok=True)
        (folder / stored.key).write_bytes(stored.get()["Body"].read())


def asked_ids(bucket):
    manifests = [o for o in bucket.objects.filter(Prefix="out/manifests/") if ".jsonl" in o.key]
    ids = {json.loads(line)["id"] for o in manifests for line in o.get()["Body"].iter_lines()}
    return [min(id_ for id_ in ids if part in id_) for part in ASKED_WHY]


def main(archive):
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    with tempfile.TemporaryDirectory() as top:
        os.environ |= {"XDG_STATE_HOME": f"{top}/state", "TAHQIQ_CACHE": f"{top}/cache"}
        folder = Path(top, "project")
        write_review(folder / "review.json", write_speech(folder / "corpus"))
        write_release(folder / "corpus/release")
        robots.write_multiview(folder / "corpus/multiview")
        (folder / "tahqiq.yaml").write_text(CONFIG)
        run_in_a_bucket(folder, server.get_host_and_port()[1])
        with tarfile.open(archive, "w:xz") as tar:
            for path in sorted(filter(Path.is_file, folder.rglob("*"))):
                header = tarfile.TarInfo(path.relative_to(folder).as_posix())
                header.size = path.stat().st_size
                tar.addfile(header, io.BytesIO(path.read_bytes()))
    server.stop()


if __name__ == "__main__":
    main(sys.argv[1])
