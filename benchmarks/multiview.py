"""Multi-view windows a second on one core, against decoding both views whole for each window."""

import io
import json
import tarfile
import tempfile
from pathlib import Path

import av
import numpy as np
import torch
from torch.nn.functional import interpolate

from benchmarks.harness import SHARED, best_of, show
from tahqiq.loaders import MultiViewDataset
from tahqiq.robots.actions import relative_actions
from tests.robots.builders import droid_tars, write_shards

SIZE = (480, 640)
OPTIONS = {
    "fps_downsample_ratio": 2,
    "cam_ids": [["base_0", "base_1"], "wrist"],
    "video_size": SIZE,
}


def member(tar: tarfile.TarFile, name: str) -> bytes:
    return tar.extractfile(name).read()


def decoded_whole(tars: dict[str, tarfile.TarFile], key: str, cameras: list[str], frames: list):
    """The peer. It resizes only the window's frames, and by torch's fastest kernel, on uint8."""
    views = []
    for camera in cameras:
        with av.open(io.BytesIO(member(tars[f"videos/{camera}"], f"{key}.mp4"))) as container:
            container.streams.video[0].thread_count = 1
            whole = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
        chosen = torch.from_numpy(np.stack([whole[index] for index in frames])).permute(0, 3, 1, 2)
        views.append(interpolate(chosen, SIZE, mode="bilinear", antialias=True))
    states = np.array(json.loads(member(tars["annotations"], f"{key}.json"))["state"])[frames]
    action = relative_actions(states[:, :6], states[:, 6])
    return torch.cat(views, dim=3).transpose(0, 1).contiguous(), torch.from_numpy(action)


def main() -> None:
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        shard = droid_tars(SHARED)
        wdinfo = write_shards(Path(folder), shard)
        tars = {key: tarfile.open(Path(folder, key, "0.tar")) for key in shard}  # noqa: SIM115
        plan = []
        for window in MultiViewDataset(wdinfo, **OPTIONS):
            plan.append((window["__key__"], window["cameras"], window["frame_ids"].tolist()))
            if len(plan) % 20 == 0:
                video, action = decoded_whole(tars, *plan[-1])
                if not (video.equal(window["video"]) and action.equal(window["action"])):
                    raise SystemExit(f"The two readers disagree on {plan[-1]}.")

        def peer() -> None:
            for window in plan:
                decoded_whole(tars, *window)

        def epoch(**options: object) -> None:
            for _ in MultiViewDataset(wdinfo, **OPTIONS, **options):
                pass

        theirs, ours, uncached = best_of(2, peer, epoch, lambda: epoch(cache_mb=0))
    show("Decoding both views whole, and resizing in torch", len(plan) / theirs, "windows/s")
    show("MultiViewDataset, a shuffled epoch with its start-up", len(plan) / ours, "windows/s")
    show("MultiViewDataset against decoding whole", theirs / ours, "times", at_least=2)
    show("The same with no frames kept (cache_mb=0)", theirs / uncached, "times")


if __name__ == "__main__":
    main()
