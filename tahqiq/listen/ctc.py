"""Any CTC model of transformers, such as wav2vec 2.0, HuBERT or Wav2Vec2-BERT."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tahqiq.core.errors import ConfigError
from tahqiq.listen.compute import Compute
from tahqiq.listen.files import ModelFiles
from tahqiq.listen.interface import SAMPLE_RATE, Wave
from tahqiq.listen.pauses import transcribe_in_windows
from tahqiq.listen.quiet import quiet

WINDOW_SECONDS = 20


@dataclass(frozen=True, slots=True)
class _Loaded:
    extractor: Any
    network: Any
    tokenizer: Any


class Ctc:
    def __init__(self, files: ModelFiles, compute: Compute) -> None:
        self._files = files
        self._compute = compute
        self.identity = f"{files.identity} {compute.identity}"

    def transcribe(self, waves: Sequence[Wave], language: str | None) -> list[str]:
        """A CTC model takes no language: it writes the one that it was trained on."""
        return transcribe_in_windows(self._transcribe, waves, WINDOW_SECONDS)

    def _transcribe(self, waves: list[Wave]) -> list[str]:
        loaded = self._loaded

        def recognize(batch: list[Wave]) -> list[list[int]]:
            padded = [np.pad(wave, (0, self._bucket(wave) - len(wave))) for wave in batch]
            inputs = loaded.extractor(padded, sampling_rate=SAMPLE_RATE, return_tensors="pt")
            features = self._compute.fill(inputs[loaded.network.main_input_name])
            return list(loaded.network(features).logits[: len(batch)].argmax(-1).tolist())

        # skip_special_tokens would drop blanks before merging repeats, and halve double letters.
        special = re.compile("|".join(map(re.escape, loaded.tokenizer.all_special_tokens)))
        frames = self._compute.run(recognize, waves, self._bucket)
        return [special.sub("", loaded.tokenizer.decode(tokens)) for tokens in frames]

    def _bucket(self, wave: Wave) -> int:
        return round(self._compute.padded_seconds(len(wave) / SAMPLE_RATE) * SAMPLE_RATE)

    @cached_property
    def _loaded(self) -> _Loaded:
        from transformers import AutoFeatureExtractor, AutoModelForCTC, AutoTokenizer
        from transformers.utils import logging

        folder = self._files.folder
        logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        with self._compute.loading(folder, "a CTC model"), quiet("transformers"):
            network, report = AutoModelForCTC.from_pretrained(
                folder,
                dtype=self._compute.dtype,
                use_safetensors=True,
                trust_remote_code=False,
                output_loading_info=True,
            )
            loaded = _Loaded(
                AutoFeatureExtractor.from_pretrained(folder, trust_remote_code=False),
                network.to(self._compute.device).eval(),
                AutoTokenizer.from_pretrained(folder, trust_remote_code=False),
            )
        # transformers fills missing weights at random. This one is used only in training.
        if missing := sorted(key for key in report["missing_keys"] if "masked_spec" not in key):
            raise ConfigError(
                f"listen.model: {folder} lacks weights such as {missing[0]}. "
                "Choose a model that was fine-tuned for speech recognition."
            )
        return loaded
