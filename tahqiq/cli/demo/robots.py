"""Draws a small release and a small set of multi-view shards from formulas."""

import hashlib
import io
import json
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import av
import numpy as np
from PIL import Image

from tahqiq.export.shards import write_tar
from tahqiq.robots.archives import Array
from tahqiq.robots.episode import CAMERAS
from tahqiq.robots.manifest import MANIFEST, SCHEMA
from tahqiq.robots.wdinfo import WDINFO
from tahqiq.store import Store

VIEWS = ("base_0", "base_1", "wrist")
_TICKS_PER_DECISION = 10


def write_release(folder: Path) -> list[str]:
    """Writes twelve episodes, and returns what was planted."""
    entries: list[dict[str, Any]] = []
    for task in ("build_tower", "fold_towel", "sort_cups"):
        for method in ("hybrid", "direct"):
            for layout in (1, 2):
                seed, steps = len(entries), 20 + 10 * layout
                files = {
                    "core": zipped(core_members(task, method, steps, seed)),
                    "observations": zipped(observation_members(steps, seed)),
                }
                episode_id = f"{method}__{task}__standard__g0__l{layout}"
                entries.append(write_episode(folder, episode_id, method, task, files))
    _write_json(folder / MANIFEST, {"schema": SCHEMA, "episodes": entries})
    core = folder / entries[5]["files"]["core"]["path"]
    data = bytearray(core.read_bytes())
    data[len(data) // 2] ^= 1
    core.write_bytes(data)
    return [f"One bit is flipped in the core of the episode {entries[5]['episode_id']}."]


def write_multiview(folder: Path) -> list[str]:
    """Writes two shards of six episodes seen by three cameras, and returns what was planted."""
    shards = {"00000000.tar": range(6), "00000001.tar": range(6, 12)}
    lost = ("wrist", 8)
    for shard, episodes in shards.items():
        lengths = {episode: 28 + episode for episode in episodes}
        for view, camera in enumerate(VIEWS):
            videos = {
                f"episode_{episode:03d}.mp4": encode_video(
                    (picture(frame, len(VIEWS) * episode + view) for frame in range(frames)),
                    mbtree="0",  # With it, x264 gave other bytes each time on an AVX-512 CPU.
                )
                for episode, frames in lengths.items()
                if (camera, episode) != lost
            }
            write_tar(folder / "videos" / camera / shard, videos.items())
        annotations = {
            f"episode_{episode:03d}.json": json.dumps(annotation(frames, episode)).encode()
            for episode, frames in lengths.items()
        }
        write_tar(folder / "annotations" / shard, annotations.items())
    wdinfo = {
        "root": ".",
        "data_list": list(shards),
        "total_key_count": 12,
        "chunk_size": 6,
        "data_keys": ["videos", "annotations"],
        "multi_view": True,
        "camera_ids": VIEWS,
    }
    _write_json(folder / WDINFO, wdinfo)
    return [f"The {lost[0]} camera's video of episode_{lost[1]:03d} is missing from its tar."]


def write_episode(
    folder: Path, episode_id: str, method: str, task: str, files: Mapping[str, bytes]
) -> dict[str, Any]:
    """Writes an episode's zips, and returns its entry for the manifest."""
    listed = {}
    for name, data in files.items():
        path = f"episodes/{episode_id}/{name}.zip"
        Store().write(str(folder / path), data)
        listed[name] = {
            "path": path,
            "bytes": len(data),
            "sha256": hashlib.sha256(data).hexdigest(),
        }
    return {"episode_id": episode_id, "method": method, "task": task, "files": listed}


def core_members(task: str, method: str, steps: int, seed: int) -> dict[str, bytes]:
    states = _curves(steps + 1, 14, seed).astype(np.float32)
    states[:, [6, 13]] = states[:, [6, 13]] > 0
    members = {
        "episode.json": json.dumps({"control_steps": steps, "control_hz": 25}).encode(),
        "trajectory.npz": npz(
            actions=states[1:],
            states=states,
            remaining_steps=np.arange(steps, -1, -1),
            instruction=np.full(steps + 1, task.replace("_", " ")),
        ),
    }
    decisions, index = [], []
    for number, start in enumerate(range(0, steps, _TICKS_PER_DECISION)):
        end = min(start + _TICKS_PER_DECISION, steps)
        previews = {camera: f"previews/{number:04d}_{camera}.png" for camera in CAMERAS}
        for view, member in enumerate(previews.values()):
            members[member] = _png(picture(start, seed + view))
        index.append({"index": number, "step_id": start, "preview_members": previews})
        decision = {
            "decision": number,
            "start_tick": start,
            "end_tick": end,
            "observation_index": number,
            "response": {"mode": "student" if method == "hybrid" else "eef"},
        }
        if method == "hybrid":
            decision["proposal_member"] = member = f"proposals/{number:04d}.npz"
            proposed = states[start + 1 : end + 1]
            members[member] = npz(raw_actions=proposed, actions=proposed)
        decisions.append(json.dumps(decision) + "\n")
    members["decisions.jsonl"] = "".join(decisions).encode()
    members["observation_index.json"] = json.dumps(index).encode()
    return members


def observation_members(steps: int, seed: int) -> dict[str, bytes]:
    return {
        f"observations/{step:06d}.npz": npz(
            **{camera: picture(step, seed + view) for view, camera in enumerate(CAMERAS)}
        )
        for step in range(steps + 1)
    }


def annotation(frames: int, seed: int) -> dict[str, Any]:
    curves = _curves(frames, 7, seed)
    return {
        "state": (0.3 * curves[:, :6]).round(5).tolist(),
        "gripper_chunk": (curves[:, 6] > 0).astype(float).tolist(),
        "caption": "Slide the block across the table.",
    }


def picture(frame: int, seed: int) -> Array:
    """Draws a white block that slides over a plain ground."""
    image = np.full((48, 64, 3), [seed * step % 160 for step in (37, 59, 83)], np.uint8)
    top, left = seed * 7 % 36, frame % 52
    image[top : top + 12, left : left + 12] = 255
    return image


def encode_video(pictures: Iterable[Array], codec: str = "libx264", **options: str) -> bytes:
    file = io.BytesIO()
    with av.open(file, "w", format="mp4") as container:
        stream: Any = container.add_stream(codec, rate=5, options={"threads": "1", **options})
        for number, image in enumerate(pictures):
            if not number:
                stream.height, stream.width, _ = image.shape
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        container.mux(stream.encode())
    return file.getvalue()


def zipped(members: Mapping[str, bytes]) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return file.getvalue()


def npz(**arrays: Any) -> bytes:
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()


def _curves(rows: int, columns: int, seed: int) -> Array:
    phases = seed + np.arange(columns)
    return np.sin(np.arange(rows)[:, None] * (0.1 + 0.01 * seed) + phases)


def _png(image: Array) -> bytes:
    file = io.BytesIO()
    Image.fromarray(image).save(file, "PNG")
    return file.getvalue()


def _write_json(path: Path, content: object) -> None:
    path.write_text(json.dumps(content, indent=2) + "\n")
