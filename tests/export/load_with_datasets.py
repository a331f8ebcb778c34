"""Loads exports as a user of `datasets` would, and saves each row with its decoded audio.

It runs in a process of its own, as torchcodec must find FFmpeg's libraries when that starts.
"""

import json
import os
import pickle
import re
import subprocess
import sys
from pathlib import Path


def loaded_by_datasets(calls, folder):
    """Gives for each call of `load_dataset` its rows, as (split, fields, wave, rate)."""
    import av

    bundled, links = Path(av.__file__).parents[1] / "av.libs", folder / "ffmpeg"
    links.mkdir()
    for library in bundled.glob("lib*"):  # PyAV's own FFmpeg serves, under the usual names.
        if usual := re.fullmatch(r"(lib(?:av|sw)\w+)-\w+(\.so\.\d+).*", library.name):
            (links / f"{usual[1]}{usual[2]}").symlink_to(library)
    env = {**os.environ, "LD_LIBRARY_PATH": f"{links}:{bundled}", "HF_HUB_OFFLINE": "1"}
    subprocess.run([sys.executable, __file__, json.dumps(calls), folder], env=env, check=True)
    return pickle.loads((folder / "loaded").read_bytes())


def _rows(call, cache):
    import datasets

    for name, part in datasets.load_dataset(**call, cache_dir=cache).items():
        for row in part:
            audio = row.pop("audio" if "audio" in row else "flac")
            fields = row["json"] | {"text": row["txt"]} if "json" in row else row
            yield (
                name.replace("validation", "valid"),
                fields,
                audio["array"],
                audio["sampling_rate"],
            )


if __name__ == "__main__":
    loaded = [[*_rows(call, f"{sys.argv[2]}/cache")] for call in json.loads(sys.argv[1])]
    Path(sys.argv[2], "loaded").write_bytes(pickle.dumps(loaded))
