"""One-line makers of the things that tests need."""

import functools
import io

import numpy as np
import soundfile

from tahqiq.config import parse_config
from tahqiq.config.partitions import Partition
from tahqiq.datasets.draft import BuildInput
from tahqiq.datasets.publish import publish
from tahqiq.stages.stage import StageContext
from tahqiq.store import Store


def make_config(folder, kind="reciters", path="corpus", source=None, **sections):
    """A config with one source named `src`, whose paths start at `folder`.

    Most tests give babble a text, so speech is not checked unless `source` says so.
    """
    if kind in ("speech", "sample_tars"):
        source = {"check_transcripts": False, **(source or {})}
    sources = [{"name": "src", "kind": kind, "path": str(path), **(source or {})}]
    return parse_config({"sources": sources, **sections}, str(folder))


def make_context(config, name="part", listener=None, **overrides):
    """What a stage is given for the first source. Its listener is the config's, or `listener`."""

    def configured():
        from tahqiq.listen.load import open_listener

        return listener or open_listener(config.listen)

    partition = Partition(config.sources[0], name)
    given = {"store": Store(), "listener": functools.cache(configured), **overrides}
    return StageContext(config=config, partition=partition, **given)


def publish_items(config, builder, items):
    """Publishes `items` as the one partition of the first source."""
    source = config.sources[0]
    gathered = BuildInput(
        name=config.dataset_of(source),
        config=config,
        store=Store(),
        partitions=[Partition(source, "part")],
        read=lambda partition: items,
    )
    return publish(builder, gathered, found=len(items))


def babble(seconds, seed=0, rate=16_000):
    """A voice-like sound: gliding harmonics in syllables, different for each seed."""
    random = np.random.default_rng(seed)
    time = np.arange(round(seconds * rate)) / rate
    knots = np.arange(0, seconds + 0.3, 0.15)

    def curve(low, high):
        return np.interp(time, knots, random.uniform(low, high, len(knots)))

    phase = 2 * np.pi * np.cumsum(curve(110, 240)) / rate
    wave = sum(curve(0, 1) ** 2 * np.sin(k * phase) / k**0.5 for k in range(1, 15))
    return (0.15 * wave * curve(0.1, 1)).astype(np.float32)


def encoded(wave, rate=16_000, format="WAV", **options):
    stream = io.BytesIO()
    soundfile.write(stream, wave, rate, format=format, **options)
    return stream.getvalue()
