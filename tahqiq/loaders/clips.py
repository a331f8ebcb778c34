"""`ClipDataset` serves a speech manifest to torch."""

from collections.abc import Sequence
from typing import Any, TypedDict

import msgspec
import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from tahqiq.audio.decode import decode
from tahqiq.core.errors import ConfigError
from tahqiq.core.rows import SpeechRow
from tahqiq.datasets.selection import Rows
from tahqiq.loaders.speech_split import SpeechSplit
from tahqiq.store import Store


class ClipExample(TypedDict):
    id: str
    text: str
    audio: torch.Tensor
    """It is float32, of shape [samples]."""
    tokens: torch.Tensor
    """It is int64, of shape [characters]."""


class ClipBatch(TypedDict):
    ids: list[str]
    texts: list[str]
    audio: torch.Tensor
    """It has the shape [clips, samples], and is padded with silence."""
    audio_lengths: torch.Tensor
    tokens: torch.Tensor
    """It has the shape [clips, characters], and is padded with the blank."""
    token_lengths: torch.Tensor


class ClipDataset(torch.utils.data.Dataset[ClipExample]):
    """Serves a split's clips, read in place from files, tars and Parquet, on disk or on S3.

    `path` is a manifest such as `out/manifests/NAME/train.jsonl`, a dataset or its folder, or some
    of its rows, in a DataFrame or a file.
    """

    def __init__(
        self,
        path: Rows,
        split: str | None = None,
        *,
        sample_rate: int = 16_000,
        store: Store | None = None,
    ) -> None:
        if sample_rate < 1:
            raise ConfigError(f"sample_rate must be above 0, not {sample_rate}.")
        self._rows = SpeechSplit(path, split, store)
        self.sample_rate = sample_rate
        self.version = self._rows.version
        self.tokens = self._rows.tokens
        self.durations = np.array([row.duration for row in self._rows], dtype=np.float64)

    def __len__(self) -> int:
        return len(self._rows)

    def row(self, index: int) -> dict[str, Any]:
        """Returns the clip's row of the manifest, and reads no audio."""
        return msgspec.json.decode(self._rows.line(index), type=dict)

    def __getitem__(self, index: int) -> ClipExample:
        return self._load(self._rows[index])

    def __getitems__(self, indices: Sequence[int]) -> list[ClipExample]:
        """Reads a DataLoader's batch in the order in which its clips are stored."""
        rows = [self._rows[index] for index in indices]
        loaded = {row.id: self._load(row) for row in sorted(rows, key=lambda r: r.blob.position)}
        return [loaded[row.id] for row in rows]

    def _load(self, row: SpeechRow) -> ClipExample:
        audio = decode(self._rows.audio(row), self.sample_rate)
        return ClipExample(
            id=row.id,
            text=row.text,
            audio=torch.from_numpy(audio.wave),
            tokens=torch.tensor(self.tokens.encode(row.text), dtype=torch.int64),
        )


def collate_clips(examples: Sequence[ClipExample]) -> ClipBatch:
    """Pads to the longest clip, and gives the lengths that `ctc_loss` asks for."""
    audio = [example["audio"] for example in examples]
    tokens = [example["tokens"] for example in examples]
    return ClipBatch(
        ids=[example["id"] for example in examples],
        texts=[example["text"] for example in examples],
        audio=pad_sequence(audio, batch_first=True),
        audio_lengths=torch.tensor([len(wave) for wave in audio]),
        tokens=pad_sequence(tokens, batch_first=True),
        token_lengths=torch.tensor([len(ids) for ids in tokens]),
    )
