"""NeMo's CTC models, exported to ONNX and run by sherpa-onnx."""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any

from tahqiq.config.listen import ListenConfig
from tahqiq.core.errors import ConfigError
from tahqiq.core.parallel import core_count
from tahqiq.listen.files import ONNX_TOKENS, ModelFiles
from tahqiq.listen.interface import SAMPLE_RATE, Wave
from tahqiq.listen.pauses import transcribe_in_windows
from tahqiq.store import Store

FASTCONFORMER = (
    "mah92/sherpa-onnx-nemo-ctc-ar-fastconformer-hybrid-large-pcd-v1.0"
    "-non-streaming-int8-2024-12-25"
)
WINDOW_SECONDS = 30
MAX_RECOGNIZERS = 8
"""Each holds its own copy of the weights."""

_FASTCONFORMER_METADATA = {
    "vocab_size": "1025",
    "subsampling_factor": "8",
    "normalize_type": "per_feature",
}


class Sherpa:
    """One single-threaded recognizer for each worker, and one clip at a time through each."""

    def __init__(self, files: ModelFiles, config: ListenConfig) -> None:
        precision = "int8" if ".int8" in files.weights[0].name else "fp32"
        if config.device not in ("auto", "cpu") or config.precision not in ("auto", precision):
            raise ConfigError(
                f"listen.model: {files.name} is an ONNX export, which runs on the CPU in "
                f"{precision}. Set listen.device and listen.precision to auto."
            )
        self._files = files
        self._pool = ThreadPoolExecutor(min(core_count(), MAX_RECOGNIZERS), "listen")
        self._worker = threading.local()
        self.identity = f"{files.identity} cpu {precision}"

    def transcribe(self, waves: Sequence[Wave], language: str | None) -> list[str]:
        """A CTC model takes no language: it writes the one that it was trained on."""
        return transcribe_in_windows(self._transcribe, waves, WINDOW_SECONDS)

    def _transcribe(self, waves: list[Wave]) -> list[str]:
        return list(self._pool.map(self._recognize, [self._model] * len(waves), waves))

    def _recognize(self, model: Path, wave: Wave) -> str:
        if not hasattr(self._worker, "recognizer"):
            self._worker.recognizer = _recognizer(model, self._files.folder / ONNX_TOKENS)
        stream = self._worker.recognizer.create_stream()
        stream.accept_waveform(SAMPLE_RATE, wave)
        self._worker.recognizer.decode_stream(stream)
        return str(stream.result.text)

    @cached_property
    def _model(self) -> Path:
        """An export that sherpa-onnx will accept. On any other it ends the whole process."""
        import onnx
        from huggingface_hub import cached_assets_path

        path = self._files.weights[0]
        try:
            model = onnx.load(path, load_external_data=False)
        except Exception as error:  # protobuf's errors, whose package is not ours to name
            raise ConfigError(f"listen.model: {path} is not ONNX. Get it again.") from error
        metadata = {entry.key: entry.value for entry in model.metadata_props}
        lacking = [key for key in _FASTCONFORMER_METADATA if key not in metadata]
        if lacking and self._files.name in (FASTCONFORMER, FASTCONFORMER.partition("/")[2]):
            metadata = _FASTCONFORMER_METADATA | metadata
            path = cached_assets_path("tahqiq", "sherpa") / f"{self._files.revision}.onnx"
            if not path.exists():
                onnx.helper.set_model_props(model, metadata)
                Store().write(str(path), model.SerializeToString())
        elif lacking:
            raise ConfigError(
                f"listen.model: {path} lacks the ONNX metadata {', '.join(lacking)}. "
                "Add what the NeMo model's config says, with onnx.helper.set_model_props."
            )
        _check_tokens(self._files.folder / ONNX_TOKENS, metadata["vocab_size"])
        return path


def _check_tokens(path: Path, vocab_size: str) -> None:
    rows = [line.split() for line in path.read_bytes().splitlines()]
    is_whole = sorted(row[-1] for row in rows if 0 < len(row) <= 2) == sorted(
        b"%d" % number for number in range(len(rows))
    )
    has_blank = any(row[:1] in ([b"<blk>"], [b"<blank>"], [b"<eps>"]) for row in rows)
    # sherpa-onnx's own export script does not count the blank.
    if not (is_whole and has_blank and vocab_size in (str(len(rows)), str(len(rows) - 1))):
        raise ConfigError(
            f"listen.model: {path} must have the model's {vocab_size} tokens and its <blk>, "
            "as lines of `TOKEN ID`. Use the file that was exported with the model."
        )


def _recognizer(model: Path, tokens: Path) -> Any:
    import sherpa_onnx

    try:
        return sherpa_onnx.OfflineRecognizer.from_nemo_ctc(str(model), str(tokens), num_threads=1)
    except RuntimeError as error:
        raise ConfigError(
            f"listen.model: sherpa-onnx cannot load {model} ({error}). Use a NeMo CTC export."
        ) from error
