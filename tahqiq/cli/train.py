"""`tahqiq train`."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from tahqiq.cli.terminal import out, terminal_progress
from tahqiq.config.listen import ListenConfig
from tahqiq.core.errors import ConfigError
from tahqiq.core.items import Split
from tahqiq.datasets.published import Dataset
from tahqiq.listen.acoustic import network
from tahqiq.listen.load import ALIGNER_WEIGHTS, LARGE_WEIGHTS
from tahqiq.store import is_url, resolve
from tahqiq.training import train as training
from tahqiq.training.batches import LONGEST_SECONDS
from tahqiq.training.examples import examples_of
from tahqiq.training.weights import weights_from

_MOST_CLIPS_MEASURED = 500


def train(
    manifests: Sequence[str], to: str, start: str | None, device: str, **options: Any
) -> None:
    target, start = resolve(to), start or str(ALIGNER_WEIGHTS)
    if is_url(target) or Path(target).is_dir():
        raise ConfigError("--to takes a file on this machine, such as aligner.safetensors.")
    try:
        device = ListenConfig(device=device).device
    except ValidationError:
        raise ConfigError(f"--device takes auto, cpu, cuda or cuda:N, not {device!r}.") from None
    datasets = list({d.location(""): d for d in map(Dataset.open, manifests)}.values())
    found = examples_of(datasets, Split.TRAIN)
    voices = {example.voice for example in found.usable}
    out.print(f"Clips to train on: {len(found.usable):,}. Voices: {len(voices):,}.")
    if found.too_long:
        out.print(f"Left out, as over {LONGEST_SECONDS} s with no timed pause: {found.too_long:,}.")
    held_out = {
        split: clips[:: -(-len(clips) // _MOST_CLIPS_MEASURED)]
        for split in (Split.VALID, Split.TEST)
        if (clips := examples_of(datasets, split).usable)
    }
    if not held_out:
        out.print("No clip is in valid or test, so the result cannot be measured.", style="yellow")

    def measure(weights: str, when: str) -> dict[Split, float]:
        errors = {}
        for split, clips in held_out.items():
            errors[split] = error = training.phoneme_error(weights, clips, device)
            out.print(f"Phoneme error {when}, on {len(clips):,} {split} clips: {error:.1%}")
        return errors

    # New weights have to beat those that they would replace, and not only those they start from.
    is_large = network.FULL_RATE in weights_from(start, progress := terminal_progress())
    rivals = {str(LARGE_WEIGHTS if is_large else ALIGNER_WEIGHTS): "of Tahqiq's own aligner"}
    if Path(start).is_file():
        rivals[start] = "before"
    before = [measure(weights, when) for weights, when in rivals.items()]
    training.train(found.usable, target, start=start, device=device, progress=progress, **options)
    out.print(
        _advice(
            target, before, measure(target, "after"), "large_aligner" if is_large else "aligner"
        )
    )


def _advice(
    target: str, before: Sequence[Mapping[Split, float]], after: Mapping[Split, float], key: str
) -> str:
    keep = f"Keep the aligner that you have. The new weights are in {target}."
    if not after:
        return (
            f"Nothing shows that it hears better. {keep} To measure it, hold clips out with "
            "split.test_reciters or split.valid_fraction, and train again."
        )
    best = {split: min(errors[split] for errors in before) for split in after}
    if worse := [split for split in after if after[split] > best[split]]:
        return f"It hears the {' and '.join(worse)} clips worse. {keep} More voices may help."
    if after == best:
        return f"It hears the held-out clips no better. {keep}"
    quoted = json.dumps(target, ensure_ascii=False)
    return f"It hears better. To use it, put this in the config:\n\nlisten: {{{key}: {quoted}}}"
