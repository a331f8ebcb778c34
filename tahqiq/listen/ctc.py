"""Runs any CTC model of transformers, such as wav2vec 2.0, HuBERT or Wav2Vec2-BERT."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from tahqiq.core.errors import ConfigError
from tahqiq.listen.compute import Compute
from tahqiq.listen.files import ModelFiles
from tahqiq.listen.frames import Floats
from tahqiq.listen.interface import SAMPLE_RATE, Wave
from tahqiq.listen.pauses import transcribe_in_windows
from tahqiq.listen.quiet import quiet

WINDOW_SECONDS = 20

_FEWEST_SAMPLES = SAMPLE_RATE // 8
"""A wave shorter than a model's first convolutions would give no frame."""

Out = TypeVar("Out")


class Ctc:
    def __init__(self, files: ModelFiles, compute: Compute) -> None:
        self._files = files
        self._compute = compute
        self.identity = f"{files.identity} {compute.identity} unpadded"

    def transcribe(self, waves: Sequence[Wave], language: str | None) -> list[str]:
        """Ignores the language, as a CTC model writes the one that it was trained on."""
        return transcribe_in_windows(self._transcribe, waves, WINDOW_SECONDS)

    def _transcribe(self, waves: list[Wave]) -> list[str]:
        # skip_special_tokens would drop blanks before merging repeats, and halve double letters.
        special = re.compile("|".join(map(re.escape, self.tokenizer.all_special_tokens)))
        heard = self.hear(waves, lambda wave, probabilities: probabilities.argmax(1).tolist())
        return [special.sub("", self.tokenizer.decode(tokens)) for tokens in heard]

    def hear(self, waves: Sequence[Wave], keep: Callable[[Wave, Floats], Out]) -> list[Out]:
        """Calls `keep` with each wave and its probabilities, of shape [frames, tokens].

        Each wave is heard alone. These models normalise over all of their input, so any padding
        would change what they hear.
        """
        extractor, network = self._loaded

        def hear_one(batch: list[Wave], rows: int) -> list[Out]:
            wave = np.pad(batch[0], (0, max(_FEWEST_SAMPLES - len(batch[0]), 0)))
            inputs = extractor(wave, sampling_rate=SAMPLE_RATE, return_tensors="pt")
            logits = network(self._compute.place(inputs[network.main_input_name])).logits[0]
            return [keep(batch[0], logits.float().softmax(-1).cpu().numpy())]

        return self._compute.run(hear_one, waves, len)

    @cached_property
    def tokenizer(self) -> Any:
        from transformers import AutoTokenizer

        with self._compute.loading(self._files, "a CTC model"), quiet("transformers"):
            folder = self._files.tokenizer_folder
            return AutoTokenizer.from_pretrained(folder, trust_remote_code=False)

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        from transformers import AutoFeatureExtractor, AutoModelForCTC
        from transformers.utils import logging

        folder = self._files.folder
        logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        with self._compute.loading(self._files, "a CTC model"), quiet("transformers"):
            network, report = AutoModelForCTC.from_pretrained(
                folder,
                dtype=self._compute.dtype,
                use_safetensors=not self._files.is_pickle,
                weights_only=True,
                trust_remote_code=False,
                output_loading_info=True,
            )
            network = network.to(self._compute.device).eval()
            extractor = AutoFeatureExtractor.from_pretrained(
                self._files.extractor_folder, trust_remote_code=False
            )
        # transformers fills missing weights at random. This one is used only in training.
        if missing := sorted(key for key in report["missing_keys"] if "masked_spec" not in key):
            raise ConfigError(
                f"{self._files.key}: {folder} lacks weights such as {missing[0]}. "
                "Choose a model that was fine-tuned for speech recognition."
            )
        return extractor, network
