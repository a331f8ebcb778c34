"""A Whisper model in memory."""

from collections.abc import Sequence
from dataclasses import fields

import torch

from tahqiq.core.errors import ConfigError
from tahqiq.listen.compute import Compute
from tahqiq.listen.files import ModelFiles
from tahqiq.listen.interface import SAMPLE_RATE, Wave
from tahqiq.listen.whisper.features import SAMPLES_PER_POSITION, log_mel
from tahqiq.listen.whisper.network import Decoder, Encoder, Memory, Shape, StoredTensors, Weights
from tahqiq.listen.whisper.vocabulary import Vocabulary

POSITIONS_PER_SECOND = SAMPLE_RATE // SAMPLES_PER_POSITION


def read_shape(files: ModelFiles) -> Shape:
    config = files.read_json("config.json")
    try:
        return Shape(**{size.name: config[size.name] for size in fields(Shape)})
    except KeyError as error:
        raise ConfigError(
            f"{files.key}: {files.folder / 'config.json'} lacks {error.args[0]}. "
            "Use the file that was saved with the model."
        ) from error


class Model:
    def __init__(self, files: ModelFiles, compute: Compute) -> None:
        self.compute = compute
        self.shape = read_shape(files)
        self.vocabulary = Vocabulary(files)
        weights = Weights(StoredTensors(files.weights), compute)
        self.encoder = Encoder(
            weights, self.shape.encoder_layers, self.shape.encoder_attention_heads
        )
        self.decoder = Decoder(weights, self.shape)

    def context(self, seconds: float) -> int:
        """How many encoder positions the bucket for that length has."""
        positions = round(self.compute.padded_seconds(seconds) * POSITIONS_PER_SECOND)
        return min(positions, self.shape.max_source_positions)

    def hear(self, waves: Sequence[Wave], rows: int, positions: int) -> Memory:
        """Gives the decoder's memory of each wave, and of the silent rows that fill the batch."""
        batch = self.compute.stack(waves, rows, positions * SAMPLES_PER_POSITION)
        # On a CPU one clip already fills the core, and stays in its caches.
        parts = torch.split(batch, 1) if self.compute.is_exact else [batch]
        features = (self.compute.place(log_mel(part, self.shape.num_mel_bins)) for part in parts)
        return self.decoder.memory_of(torch.cat([self.encoder(part) for part in features]))
