"""Times the aligner, the transcriber and C-Space on this machine's GPUs, with no download.

The sound is a machine voice. If whisper-base is not in the hub's cache, random weights of its
shape stand in. They write other tokens, and more of them, so that figure is only a rough one.
"""

import hashlib
import sys
import tempfile
from collections import deque
from pathlib import Path

import torch

from benchmarks.harness import best_of, show
from tahqiq.audio.scratch import Scratch
from tahqiq.config.listen import ListenConfig
from tahqiq.core.clips import Claim, Clip, Riwaya
from tahqiq.core.errors import ConfigError
from tahqiq.core.items import Blob
from tahqiq.core.parallel import core_count, map_threads
from tahqiq.core.sound import AudioInfo
from tahqiq.cspace import CSpace
from tahqiq.listen.feed import SoundReader, feed
from tahqiq.listen.interface import SAMPLE_RATE, Listener, Wave
from tahqiq.listen.load import open_aligner, open_listener
from tahqiq.loaders import CSpaceDataset, collate_variable_length
from tahqiq.stages.frames import frames_of
from tahqiq.stages.recitations import FOR_CLAIMS
from tahqiq.stages.stage import StageContext
from tahqiq.stages.transcribing import transcribe
from tahqiq.store import Store
from tests.builders import encoded, make_config, make_context
from tests.listen.builders import ayah, random_whisper, speech

CLIPS = 800
TRANSCRIBED = 256
WINDOWS_IN_A_BATCH = 64
_SURA, _AYAT = 36, 83
_SIZES_OF_BASE = {"vocab_size": 51_865, "d_model": 512} | {
    f"{side}_{name}": size
    for side in ("encoder", "decoder")
    for name, size in {"layers": 6, "attention_heads": 8, "ffn_dim": 2048}.items()
}


def write_clips(folder: Path, count: int) -> tuple[list[Clip], list[Wave]]:
    """Writes MP3s of one surah's ayat, each at a loudness of its own, so that none is a copy."""
    said = [speech(ayah(_SURA, 1 + index), "ar") for index in range(min(count, _AYAT))]
    waves = [said[index % _AYAT] * (1 - index / count / 2) for index in range(count)]

    def write(index: int) -> Clip:
        data, path = encoded(waves[index], format="MP3"), folder / f"{index}.mp3"
        path.write_bytes(data)
        return Clip(
            id=path.stem,
            source="src",
            blob=Blob(str(path)),
            sha256=hashlib.sha256(data).hexdigest(),
            claim=Claim(riwaya=Riwaya.HAFS, sura=_SURA, aya=1 + index % _AYAT),
            sound=AudioInfo(
                samples=len(waves[index]), sample_rate=SAMPLE_RATE, channels=1, level_db=-20
            ),
        )

    return list(map_threads(write, range(count), core_count())), waves


def open_whisper(folder: Path, device: str) -> Listener:
    try:
        return open_listener(ListenConfig(device=device))
    except ConfigError:
        print("whisper-base is not in the hub's cache, so RANDOM WEIGHTS stand in for it.")
        model = random_whisper(folder, **_SIZES_OF_BASE)
        return open_listener(ListenConfig(model=str(model), device=device))


def fresh_work(folder: Path, device: str, listener: Listener | None = None) -> StageContext:
    """Gives a stage an output of its own, so that its cache is empty."""
    listen = {"device": device, "large_aligner": "none"}
    config = make_config(tempfile.mkdtemp(dir=folder), "crowd", listen=listen)
    return make_context(config, listener=listener)


def aligning(folder: Path, device: str, clips: list[Clip], waves: list[Wave]) -> None:
    model, seconds = open_aligner(ListenConfig(device=device)), sum(c.seconds for c in clips)
    contenders = {
        "Decoding alone, which is the limit": lambda: deque(
            feed(SoundReader(Store(), Scratch()), clips), 0
        ),
        "The aligner's frames, from memory": lambda: model.frames(waves),
        "  from the files, into the cache": lambda: deque(
            frames_of(fresh_work(folder, device), model, clips, ""), 0
        ),
        "  and aligned with the text": lambda: FOR_CLAIMS[0].run(fresh_work(folder, device), clips),
    }
    print(f"{model.identity}: {len(clips):,} clips, {seconds:,.0f} s")
    for name, spent in zip(contenders, best_of(2, *contenders.values()), strict=True):
        show(name, seconds / spent, "x real time")


def transcribing(folder: Path, device: str, clips: list[Clip], waves: list[Wave]) -> None:
    whisper, seconds = open_whisper(folder, device), sum(clip.seconds for clip in clips)
    from_memory, from_files = best_of(
        2,
        lambda: whisper.transcribe(waves, "ar"),
        lambda: transcribe(fresh_work(folder, device, whisper), clips, "ar"),
    )
    print(f"{whisper.identity}: {len(clips):,} clips, {seconds:,.0f} s")
    show("Transcribing, from memory", seconds / from_memory, "x real time")
    show("  from the files, into the cache", seconds / from_files, "x real time")


def encoding(device: str, clips: list[Clip]) -> None:
    rows = [{"audio": {"path": clip.blob.path}, "duration": clip.seconds} for clip in clips]
    windows, space = CSpaceDataset(rows, encode=False), CSpace()
    loader = torch.utils.data.DataLoader(
        windows,
        WINDOWS_IN_A_BATCH,
        collate_fn=collate_variable_length,
        num_workers=core_count(),
        pin_memory=True,
    )
    batch = next(iter(loader))[0].to(device)
    states = space.encode(batch)
    copy, wait = torch.empty_like(states), torch.get_device_module(device).synchronize

    def epoch() -> None:
        for waves, _ in loader:
            space.encode(waves.to(device, non_blocking=True))
        wait()

    encode, copying = best_of(
        20, lambda: (space.encode(batch), wait()), lambda: (copy.copy_(states), wait())
    )
    show("C-Space on one card, from its memory", len(batch) / encode, "windows/s")
    show("  against copying its output", encode / copying, "x the time")
    show("  from the files, through a DataLoader", len(windows) / best_of(1, epoch)[0], "windows/s")


def main(device: str = "cuda", count: int = CLIPS) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        clips, waves = write_clips(folder, count)
        aligning(folder, device, clips, waves)
        transcribing(folder, device, clips[:TRANSCRIBED], waves[:TRANSCRIBED])
        encoding(device, clips)


if __name__ == "__main__":
    if not torch.cuda.is_available():
        sys.exit(f"torch {torch.__version__} finds no GPU, so there is nothing to measure.")
    cards = map(torch.cuda.get_device_name, range(torch.cuda.device_count()))
    print(f"torch {torch.__version__}, {core_count()} cores, {', '.join(cards)}")
    main()
