"""Published datasets whose clips are real files, and the transform as its definition gives it."""

import hashlib
from itertools import pairwise
from pathlib import Path

import numpy as np

from tahqiq.audio.measure import measure
from tahqiq.config import parse_config
from tahqiq.core.items import Blob
from tahqiq.export.tensors.materialize import materialize
from tahqiq.export.tensors.plan import make_plan
from tahqiq.store import Store
from tests.builders import babble, encoded
from tests.splits.builders import make_clip, publish_clips

SMALL = {"nodes": 8, "sample_rate": 8000}
"""Half a megabyte for each window."""


def cspace_config(folder, split=None, output="out", **cspace):
    sources = [{"name": "studio", "kind": "reciters", "path": "studio"}]
    settings = {"sources": sources, "cspace": SMALL | {"max_gb": 1} | cspace, "output": output}
    return parse_config({**settings, "split": {"valid_fraction": 0, **(split or {})}}, str(folder))


def write_clip(folder, name, seconds=2, data=None, **fields):
    """`name` is `RECITER/STEM`. The sound follows from it, unless `data` is given."""
    seed = int.from_bytes(hashlib.sha256(name.encode()).digest()[:4])
    data = data or encoded(babble(seconds, seed))
    path = Path(folder, "studio", f"{name}.wav")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    found = {
        "blob": Blob(str(path), size=len(data)),
        "sha256": hashlib.sha256(data).hexdigest(),
        "sound": measure(data).sound,
    }
    return make_clip(f"studio/{name}", **(found | fields))


def plan_for(config, clips):
    return make_plan(config, Store(), [publish_clips(config, clips).dataset])


def bring_up_to_date(plan):
    plan.prune()
    return {key: materialize(plan, key) for key in plan.stale_keys()}


def stored_files(config):
    root = Path(config.output, "cspace")
    return {str(p.relative_to(root)): p.read_bytes() for p in root.rglob("*") if p.is_file()}


def reference(wave, nodes=64, rate=24_000, f_min=10, f_max=12_000, r_first=0.999, r_last=0.6):
    """The forward nodes in float64, one step at a time."""
    place = np.arange(nodes) / max(nodes - 1, 1)
    radii = r_first + (r_last - r_first) * place
    poles = radii * np.exp(2j * np.pi * f_min * (f_max / f_min) ** place / rate)
    states = np.outer(wave.astype(np.float64), (1 - radii) / (1 - radii**rate) + 0j)
    for earlier, row in pairwise(states):
        row += poles * earlier
    return states
