"""Fits the words' confidence to the models that ship, on tuning voices with planted faults."""

import argparse
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import cycle, groupby, product
from pathlib import Path

import numpy as np
import soxr
import torch

from benchmarks.harness import SHARED
from benchmarks.labels import voices
from benchmarks.labels.faults import wave_of
from benchmarks.planting import Said, Spoken, WordFaults, spoken
from recipes.collect import COMMANDS, LEARNERS, commands, surroundings, wave_in
from recipes.gather import Clones
from tahqiq.align import confidence
from tahqiq.audio.decode import decode
from tahqiq.cli.demo.speech import in_everyday_print
from tahqiq.cli.demo.voice import MachineVoice
from tahqiq.config import parse_config
from tahqiq.config.partitions import Partition
from tahqiq.core.clips import Claim, Numbering, Riwaya
from tahqiq.core.rows import RecitationRow
from tahqiq.datasets.published import Dataset
from tahqiq.listen.devices import CPU
from tahqiq.listen.interface import SAMPLE_RATE
from tahqiq.stages.aligning import Decoded, decode_all
from tahqiq.stages.stage import StageContext
from tahqiq.store import Store
from tahqiq.training.chance import Chance
from tahqiq.training.channel import ECHO_SAMPLES, ROW_SIZES, Channel

FAULTS_FOR_A_CLEAN_CLIP = 0.1
"""The faulty clips are weighted so that a confidence assumes a fault in one clip of eleven."""
_LONGEST_SECONDS, _REGRESSIONS, _PENALTY = 14, 4, 0.5
_FAULTS = (*("dropped", "replaced") * 2, "confused", "added", "cut_short", "misfiled", "repeated")
_SPEEDS = 1, 0.8, 0.9, 1.12, 1.25
_USUAL = "usual_cost", "usual_doubt", "usual_edits"
_MAY_HELP = {"bias", "tokens", *_USUAL}
"""Every other feature can only speak against a word, however unlike the tuning a recording is."""


def _clean(corpus: Path) -> Iterator[Spoken | None]:
    for _, row in Dataset.open(str(corpus / "out/manifests/default")).kept(RecitationRow):
        if row.word is None and (row.duration <= _LONGEST_SECONDS or not row.origin):
            claim = Claim(riwaya=Riwaya.HAFS, sura=row.sura, aya=row.aya, aya_end=row.aya_end)
            wave = decode(Path(row.path).read_bytes(), SAMPLE_RATE).wave
            yield spoken(row.reciter, wave, claim, Numbering.HAFS)
    studio = [voices.reciter(SHARED / name) for name in voices.STUDIO["tuning"][:2]]
    for case in *studio[0], *studio[1]:
        yield spoken(case.path.parent.name, wave_of(case.path), case.claim, Numbering.HAFS)
    # There are few ordinary people to fit on, so at another speed each stands for one more.
    for speed, case in product(_SPEEDS, voices.phones("tuning")):
        wave = soxr.resample(wave_of(case.path), SAMPLE_RATE * speed, SAMPLE_RATE)
        yield spoken(f"phones {speed}", wave, case.claim, Numbering.HAFS)
    machine = MachineVoice()
    for aya, manner in zip(range(1, 30), cycle(("ar+m4", "ar+f3"))):
        wave = machine.speak(in_everyday_print(81, aya), manner, 125)
        wave = soxr.resample(wave, machine.sample_rate, SAMPLE_RATE)
        yield spoken(manner, wave, Claim(riwaya=Riwaya.HAFS, sura=81, aya=aya), Numbering.HAFS)


def cases(clones: Clones, corpus: Path) -> list[Spoken]:
    """Gives clean clips and faulty ones, some of each in a poor room, and speech of other kinds."""
    chance, channel, faults = Chance(0, CPU), Channel(surroundings(clones), CPU), WordFaults(0)
    clean = [*filter(None, _clean(corpus))]
    found = [
        *clean,
        *(each for turn in range(6) for each in faults.planted(clean[turn:], *_FAULTS)),
    ]
    english = clones.read(LEARNERS, "train/wav.scp").decode().split()[1::100]
    words = commands(clones)
    others = [wave_in(clones, LEARNERS, path) for path in english]
    others += [
        np.concatenate([e.read() for e in words[at : at + 8 : 2]]) for at in range(0, 2000, 134)
    ]
    native = [*map(wave_of, sorted((SHARED / "speech/common_voice").rglob("*.mp3")))]
    others += [np.concatenate(native[at : at + 2]) for at in range(len(native))]
    others.append(wave_in(clones, COMMANDS, "background_noise/boiler.wav")[: 8 * SAMPLE_RATE])
    # Recitation played backwards stands for that which is too unclear for any word to be found.
    backwards = [(clip.wave[::-1].copy(), clip) for clip in clean[1::4]]
    for wave, clip in (*zip(others, clean[::5], strict=False), *backwards):
        said = tuple(Said(None, at / 4, at / 4) for at in range(2, 4 * len(wave) // SAMPLE_RATE))
        other = replace(clip, wave=wave * (clip.wave.std() / wave.std()), said=said, fault="speech")
        found += other, replace(clip + other, fault="speech")

    def roughened(clip: Spoken) -> Spoken:
        step, samples = ROW_SIZES[0], len(clip.wave)
        wave = np.pad(
            clip.wave / clip.wave.std(), (0, ECHO_SAMPLES + -(samples + ECHO_SAMPLES) % step)
        )
        is_in_a_hall = chance.random.random(1) < 0.7
        wave = channel(torch.from_numpy(wave)[None], is_in_a_hall, chance)[0, :samples]
        return replace(clip, wave=(wave / wave.abs().max()).numpy(), voice=f"rough {clip.voice}")

    # Some publishers leave no pause at either end of a file.
    tight = [clip.part(clip.said[0].start, clip.said[-1].end) for clip in clean[::3]]
    return [*found, *tight, *map(roughened, clean * 3), *map(roughened, found[len(clean) :: 5])]


def decoded(clips: Sequence[Spoken], folder: Path, large: str) -> list[tuple[Spoken, Decoded]]:
    source = {"name": "shared", "kind": "crowd", "path": "."}
    config = parse_config({"sources": [source], "listen": {"large_aligner": large}}, str(folder))
    partition = Partition(config.sources[0], "tuning")
    context = StageContext(config=config, store=Store(), partition=partition, listener=None)
    written = [clip.as_clip(folder / "sounds", str(at)) for at, clip in enumerate(clips)]
    found = decode_all(context, written, [Numbering.HAFS], "")
    return [(clips[int(each.take.files[0].clip.id)], each) for each in found]


def rows_of(clip: Spoken, found: Decoded) -> Iterator[tuple[range, bool]]:
    """Yields the words between two stretches of other speech, and whether they are exact."""
    first = 0
    for is_other, group in groupby(found.spans, lambda span: span.position is None):
        if not is_other and (spans := list(group)):
            said = clip.between(spans[0].start - 0.1, spans[-1].end + 0.1)
            heard = [span.position for span in spans]
            spell = found.text.spell
            is_exact = None not in said and [*map(spell, said)] == [*map(spell, heard)]
            yield range(first, first := first + len(spans)), is_exact


def _shares(clips: Sequence[Spoken]) -> torch.Tensor:
    """Weighs the rows of these clips, such that faults are as rare in poor rooms as in others."""
    kinds = [(clip.voice.startswith("rough"), clip.fault == "none") for clip in clips]
    counts = Counter(kinds)
    return torch.tensor(
        [
            1 if is_clean else FAULTS_FOR_A_CLEAN_CLIP * counts[room, True] / counts[room, False]
            for room, is_clean in kinds
        ]
    )


def fit(heard: Sequence[tuple[Spoken, Decoded]], *, is_large: bool) -> confidence.Fit:
    """Fits one model's weights. The words that the other model heard keep their confidence."""
    heard = [(clip, found) for clip, found in heard if found.features]
    names = list(heard[0][1].features)
    values = torch.tensor(np.concatenate([confidence.floored(f.features) for _, f in heard]))
    means, spreads = values.mean(0), values.std(0).clamp(min=1e-9)
    means[0], spreads[0] = 0, 1  # The bias comes first.
    values = (values - means) / spreads
    is_own = torch.tensor(np.concatenate([f.is_reheard == is_large for _, f in heard]))
    known = torch.tensor(
        [s.confidence for _, f in heard for s in f.spans if s.position is not None]
    )
    rows = [(c, len(words), exact) for c, f in heard for words, exact in rows_of(c, f)]
    owners = torch.repeat_interleave(torch.tensor([size for _, size, _ in rows]))
    is_exact = torch.tensor([exact for _, _, exact in rows])
    shares = _shares([clip for clip, _, _ in rows])
    most = torch.tensor([[np.inf if name in _MAY_HELP else 0] for name in names])
    random = torch.Generator().manual_seed(0)
    weights = 0.3 * torch.randn(len(names), _REGRESSIONS, dtype=torch.float64, generator=random)
    weights[0] = 7
    optimizer = torch.optim.Adam([weights.requires_grad_()], 0.1)
    for _ in range(600):
        logs = torch.nn.functional.logsigmoid(values @ weights).sum(1)
        logs = torch.where(is_own, logs, known.clamp(min=1e-4).log())
        row = torch.zeros(len(rows), dtype=torch.float64).index_add(0, owners, logs).exp()
        # One label in two hundred is taken to be wrong, so that no single clip bends the fit.
        chance = 0.005 + 0.99 * torch.where(is_exact, row, 1 - row)
        optimizer.zero_grad()
        (-(shares * chance.log()).sum() + _PENALTY * weights[1:].square().sum()).backward()
        optimizer.step()
        weights.data = torch.minimum(weights.data, most)
    weights = weights.detach() * values.any(0)[:, None] / spreads[:, None]
    weights[0] -= means @ weights
    weights = weights[:, weights[1:].abs().amax(0) > 0.1]  # The others have found no fault to seek.
    return dict(zip(names, weights.round(decimals=3).tolist(), strict=True))


def floors(heard: Sequence[tuple[Spoken, Decoded]]) -> dict[str, float]:
    measured = [found.features for _, found in heard if found.features]
    medians = (np.median(np.concatenate([each[name] for each in measured])) for name in _USUAL)
    return {name: round(float(value), 3) for name, value in zip(_USUAL, medians, strict=True)}


def save(**fitted: confidence.Fit | dict[str, float]) -> None:
    weights = json.loads(confidence.WEIGHTS.read_bytes()) | fitted
    text = re.sub(r"\s+(?=[-\d\]])", " ", json.dumps(weights, indent=2))  # a feature to a line
    confidence.WEIGHTS.write_text(text + "\n")
    confidence.fitted.cache_clear()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path)
    parser.add_argument("corpus", type=Path, help="the folder `tuning`, once it has been run")
    options = parser.parse_args()
    clips, folder = cases(Clones(options.clones), options.corpus), options.corpus / "planted"
    heard = decoded(clips, folder, "none")
    save(floors=floors(heard))
    save(fast=fit(heard, is_large=False))
    # The large model hears only what the fast one doubts, and is fitted on just that.
    save(large=fit(decoded(clips, folder, "auto"), is_large=True))


if __name__ == "__main__":
    main()
