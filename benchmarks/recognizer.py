"""Trains a recognizer on a published dataset, and measures it against whisper-base on blind voices.

The peer is faster-whisper at its quickest, as `benchmarks.listen` runs it. The dataset must hold
none of the voices that `benchmarks.blind` lists. The model is kept, and is not trained twice.
"""

import argparse
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from platformdirs import user_cache_path
from rapidfuzz.distance import Levenshtein
from safetensors.torch import load_file, save_file
from torch import Tensor

from benchmarks import listen
from benchmarks.blind import STUDIO
from benchmarks.harness import SHARED, show
from benchmarks.labels import voices
from benchmarks.labels.faults import wave_of
from benchmarks.labels.trial import Trial, measured
from tahqiq.config.recognizer import RecognizerConfig
from tahqiq.core.clips import Riwaya
from tahqiq.core.progress import LineProgress, Progress
from tahqiq.datasets.published import Dataset
from tahqiq.datasets.speech_rows import recitation_row
from tahqiq.datasets.tokens import Tokens
from tahqiq.labels.compose import label_of
from tahqiq.listen.acoustic import network
from tahqiq.listen.compute import choose_computes
from tahqiq.listen.interface import SAMPLE_RATE, Wave
from tahqiq.listen.sessions import open_file
from tahqiq.listen.whisper.features import mel_power
from tahqiq.store import Store
from tahqiq.training.evaluation import open_recognizer
from tahqiq.training.onnx_model import FLOOR, emphasis
from tahqiq.training.recognizer import train_recognizer, write_recognizer
from tahqiq.training.scoring.distance import count_errors
from tahqiq.training.scoring.spellings import plain, spellings_of
from tests.builders import make_config

SHIFTED = "words/Shuraim"
_SECONDS_IN_ONE_WINDOW = 15


def trained(dataset: Dataset, steps: int, folder: Path) -> dict[str, Tensor]:
    if (weights := folder / "weights.safetensors").exists():
        return load_file(weights)
    clock, processor = time.perf_counter(), time.process_time()
    settings, checkpoint = RecognizerConfig(steps=steps), str(folder / "checkpoint")
    tensors = train_recognizer(dataset, settings, checkpoint, "cpu", LineProgress(print))
    name = f"Training for {steps:,} steps on {dataset.card.hours['train']:.1f} hours"
    show(f"{name}, by the clock", (time.perf_counter() - clock) / 60, "minutes", at_most=60)
    show("  by the processor", (time.process_time() - processor) / 60, "minutes", at_most=120)
    write_recognizer(Store(), str(folder), tensors, Tokens.of(dataset))
    save_file({name: tensor.contiguous() for name, tensor in tensors.items()}, weights)
    return tensors


def letter_error(cases: Sequence[voices.Case], transcripts: Sequence[str]) -> float:
    """Scores as `tahqiq score` does, so everyday spelling is right too."""
    config, letters, errors = make_config("."), 0, 0
    for case, transcript in zip(cases, transcripts, strict=True):
        label = label_of(config, Riwaya.HAFS, case.truth)
        row = recitation_row(str, replace(measured(case.path), claim=case.claim, label=label), "")
        heard = plain(transcript, is_recitation=True)
        counted = count_errors(spellings_of(row, heard), heard)
        letters, errors = letters + counted.letters, errors + counted.letter_errors
    return 100 * errors / letters


def against_whisper(folder: Path, sets: Mapping[str, Sequence[voices.Case]]) -> None:
    peer, spent, seconds = listen.open_peer(), np.zeros(2), 0.0
    with open_recognizer(Store(), str(folder)) as ours:
        contenders = (
            lambda waves: ours.transcribe(waves, "ar"),
            lambda waves: listen.peer_transcribe(peer, [listen.Case(None, w, ()) for w in waves]),
        )
        for name, cases in sets.items():
            waves, errors = [wave_of(case.path) for case in cases], []
            for at, transcribe in enumerate(contenders):
                if not seconds:
                    transcribe(waves[:2])  # Loading is not timed.
                start = time.process_time()
                transcripts = transcribe(waves)
                spent[at] += time.process_time() - start
                errors.append(letter_error(cases, transcripts))
            seconds += sum(map(len, waves)) / SAMPLE_RATE
            show(f"Letter error of whisper-base on {len(cases)} {name}", errors[1], "%")
            show("  of the int8 model in sherpa-onnx", errors[0], "%", at_most=round(errors[1], 2))
    name = f"Speed against faster-whisper on {seconds:.0f} s, by the processor"
    show(name, spent[1] / spent[0], "x", at_least=20)


def against_torch(folder: Path, tensors: Mapping[str, Tensor], waves: Sequence[Wave]) -> None:
    tokens = Tokens([line.split()[0] for line in (folder / "tokens.txt").read_text().splitlines()])
    model = network.PhonemeNetwork(tensors, choose_computes("cpu", "fp32", Progress())[0])
    session, furthest, texts = open_file(folder / "model.onnx"), 0.0, []
    for wave in waves:
        power = mel_power(torch.from_numpy(wave[: len(wave) // 1280 * 1280]), network.BINS)[None]
        with torch.inference_mode():
            expected = model(power)[0][0]
        signal = np.log(power.numpy() * emphasis() + FLOOR).transpose(0, 2, 1)
        (found,) = session.run(None, {"audio_signal": signal, "length": np.array(signal.shape[2:])})
        furthest = max(furthest, float(abs(np.exp(found[0]) - expected.exp().numpy()).max()))
        texts.append(tokens.decode(expected.argmax(1).unique_consecutive().tolist()).strip())
    show("model.onnx against torch: the furthest probability", 1e6 * furthest, "in a million")
    with open_recognizer(Store(), str(folder)) as ours:
        edits = sum(map(Levenshtein.distance, ours.transcribe(waves, "ar"), texts))
    show(
        "  letters that differ in int8, on sherpa's features",
        100 * edits / len("".join(texts)),
        "%",
    )


def as_the_aligner(folder: Path) -> None:
    """Names each file for the ayah before its own."""
    cases = [case for case in voices.reciter(SHARED / SHIFTED) if case.claim.aya > 1]
    clips = [
        replace(measured(c.path), id=c.path.stem, claim=replace(c.claim, aya=c.claim.aya - 1))
        for c in cases
    ]
    with tempfile.TemporaryDirectory() as caches:
        rows = Trial(Path(caches), str(folder)).rows("reciters", clips)
    kept = [row for row in rows if not row.rejection]
    right = [r for r in kept if f"{r.label.sura:03}{r.label.aya:03}" == (r.origin or r).id]
    show(
        f"As the aligner, files repaired whole, of {len(clips)}",
        sum(not r.label.word for r in right),
    )
    show("  rows kept under a wrong ayah", len(kept) - len(right), at_most=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", help="a folder such as out/manifests/default")
    parser.add_argument("--steps", type=int, default=RecognizerConfig().steps)
    parser.add_argument("--every", type=int, default=1, help="take every nth blind clip")
    parser.add_argument("--folder", type=Path, default=user_cache_path("tahqiq") / "recognizer")
    options = parser.parse_args()
    dataset = Dataset.open(options.dataset)
    folder = options.folder.resolve() / f"{dataset.card.version}-{options.steps}"
    tensors = trained(dataset, options.steps, folder)
    studio = [case for name in STUDIO for case in voices.reciter(SHARED / name)][:: options.every]
    against_whisper(folder, {"studio ayat": studio, "phone clips": voices.phones("held-out")})
    waves = (wave_of(case.path) for case in studio)
    against_torch(
        folder, tensors, [w for w in waves if len(w) < _SECONDS_IN_ONE_WINDOW * SAMPLE_RATE]
    )
    as_the_aligner(folder)


if __name__ == "__main__":
    main()
