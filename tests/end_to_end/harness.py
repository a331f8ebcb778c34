"""Small corpora, and the real command in a process of its own."""

import hashlib
import json
import os
import signal
import socket
import subprocess
import sys
import time
import zlib
from contextlib import contextmanager
from pathlib import Path

import yaml

from tahqiq.datasets.published import LISTS, Dataset
from tests.builders import babble, encoded
from tests.containers.tars import write_tar

COMMAND = [sys.executable, "-m", "tahqiq"]
NO_MODEL = {"listen": {"studio": "none"}, "cspace": {"max_gb": 0}}
TALKS = {"name": "talks", "kind": "sample_tars", "path": "tars", "check_transcripts": False}


def write_clip(path, take=0, seconds=3):
    """A sound of its own for each folder, name and take."""
    path.parent.mkdir(parents=True, exist_ok=True)
    seed = zlib.crc32(f"{path.parent.name}/{path.name}/{take}".encode())
    path.write_bytes(encoded(babble(seconds, seed)))


def write_reciter(folder, ayat=(1, 2, 3, 4), listed=False):
    for aya in ayat:
        write_clip(folder / f"112{aya:03}.wav")
    if listed:
        digests = {f.name: hashlib.md5(f.read_bytes()).hexdigest() for f in folder.glob("*.wav")}
        lines = [f"{digest}  {name}\n" for name, digest in digests.items()]
        (folder / "000_checksum.md5").write_text("".join(lines))


def write_talks(folder):
    """Three sample tars, whose transcripts spare them the model."""
    folder.mkdir()
    for number in range(3):
        members = {
            f"talk{number}-0-raw_audio.flac": encoded(babble(2, number), format="FLAC"),
            f"talk{number}-0-transcribe_assembly.txt": f"Talk number {number}.".encode(),
        }
        write_tar(folder / f"batch_{number}.tar", members)


def write_config(folder, **settings):
    """`tahqiq.yaml` for the reciters in `folder/audio`, with no model unless told."""
    sources = [{"name": "studio", "kind": "reciters", "path": "audio"}]
    path = Path(folder, "tahqiq.yaml")
    path.write_text(yaml.safe_dump({"sources": sources, **NO_MODEL, **settings}))
    return path


def tahqiq(*arguments, cwd, status=0, command=COMMAND):
    done = subprocess.run(
        [*command, *map(str, arguments)], cwd=cwd, capture_output=True, text=True, timeout=900
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    assert "Warning" not in done.stderr
    return done


def tahqiq_json(*arguments, cwd):
    return json.loads(tahqiq(*arguments, "--json", cwd=cwd).stdout)


@contextmanager
def in_background(*arguments, cwd, log, env=None):
    """As a script starts it with `nohup` and `&`, which have SIGHUP and SIGINT ignored."""
    command = ["sh", "-c", 'trap "" HUP INT; exec "$@"', "sh", *COMMAND, *map(str, arguments)]
    with Path(log).open("ab") as stream:
        process = subprocess.Popen(
            command, cwd=cwd, stdout=stream, stderr=stream, env=os.environ | (env or {})
        )
    try:
        yield process
    finally:
        process.send_signal(signal.SIGTERM)
        try:
            process.wait(60)
        finally:
            process.kill()


def rows_of(output, dataset="default"):
    """Every row by its id, with the name of its list under `list`."""
    published = Dataset.open(f"{output}/manifests/{dataset}")
    rows = [{**row, "list": name} for name in LISTS for row in published.rows(name)]
    assert len({row["id"] for row in rows}) == len(rows)
    return {row["id"]: row for row in rows}


def manifest_bytes(output, dataset="default"):
    folder = Path(output, "manifests", dataset)
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*") if path.is_file()}


def without_paths(output, dataset, root):
    return json.loads(json.dumps(rows_of(output, dataset)).replace(str(root), "ROOT"))


def eventually(condition, seconds=900):
    """The condition's first true value. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(1)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]
