"""Lets a CTC model that was exported to ONNX, as NeMo does it, stand in as the acoustic model."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from tahqiq.core.errors import ConfigError
from tahqiq.core.parallel import core_count, map_threads
from tahqiq.listen.acoustic.letters import RATE, voice_around
from tahqiq.listen.acoustic.subwords import Subwords
from tahqiq.listen.acoustic.windows import frames_in_windows, loudness
from tahqiq.listen.files import ONNX_TOKENS, ModelFiles
from tahqiq.listen.frames import BLANK, Floats, Frames, Tokens
from tahqiq.listen.interface import SAMPLE_RATE, Wave
from tahqiq.listen.nemo_features import nemo_features
from tahqiq.listen.sessions import open_file
from tahqiq.quran.text import Word

_FEWEST_SAMPLES = SAMPLE_RATE // 4
_NORMALIZATIONS = {"per_feature": True, "NA": False, "": False}
_HOW = "Export a CTC model with NeMo's `export`."


class ExportedModel:
    """Runs on the CPU, one window at a time on each core."""

    def __init__(self, files: ModelFiles) -> None:
        self._files = files
        self.identity = f"{files.identity} cpu onnx"

    def spell(self, word: Word) -> Tokens:
        return self._subwords.spell(word)

    def frames(self, waves: Sequence[Wave]) -> list[Frames]:
        session = self._session  # It is opened once, before the threads need it.

        def hear(windows: list[Wave]) -> list[Frames]:
            return [*map_threads(lambda wave: self._frames(session, wave), windows, core_count())]

        return frames_in_windows(hear, waves, RATE)

    def _frames(self, session: Any, wave: Wave) -> Frames:
        padded = np.pad(wave, (0, max(_FEWEST_SAMPLES - len(wave), 0)))
        level, heard = loudness(padded, RATE), self._probabilities(session, padded)
        chances = self._subwords.spelt_out(heard, len(level))
        voice = voice_around(chances.argmax(1) != BLANK, level)
        frames = Frames.of(np.log(chances + np.float32(1e-12)), voice, level, RATE)
        return frames[: len(loudness(wave, RATE))]

    def _probabilities(self, session: Any, wave: Wave) -> Floats:
        signal, *lengths = session.get_inputs()
        is_normalized = _NORMALIZATIONS[_normalization(session)]
        features = nemo_features(wave, signal.shape[1], is_normalized=is_normalized)
        given = {signal.name: features[None]}
        given |= {each.name: np.array([features.shape[1]], np.int64) for each in lengths}
        logits = session.run(None, given)[0][0]
        if logits.shape[-1] != len(self._tokens):
            raise self._unusable(
                f"has {logits.shape[-1]} outputs for a frame, and {ONNX_TOKENS} has "
                f"{len(self._tokens)} lines. List every token of its CTC decoder, and then <blk>."
            )
        chances: Floats = np.exp(logits - logits.max(1, keepdims=True))
        chances /= chances.sum(1, keepdims=True)
        return chances

    @cached_property
    def _session(self) -> Any:
        try:
            session = open_file(self._files.weights[0])
        except Exception as error:  # ONNX Runtime's errors share no narrower class
            raise self._unusable(f"cannot be loaded ({error}). {_HOW}") from error
        shapes = [each.shape for each in session.get_inputs()]
        if [*map(len, shapes)] not in ([3], [3, 1]) or not isinstance(shapes[0][1], int):
            raise self._unusable(f"does not take just a spectrogram and its length. {_HOW}")
        if _normalization(session) not in _NORMALIZATIONS:
            raise self._unusable(
                "has a `normalize_type` other than per_feature. Use another model."
            )
        return session

    @cached_property
    def _tokens(self) -> list[str]:
        """A model of characters has the space as a token, whose line then shows only its id."""
        path = self._files.folder / ONNX_TOKENS
        rows = [line.split() for line in path.read_text("utf-8", "replace").splitlines()]
        tokens = {row[-1]: " ".join(row[:-1]) for row in rows if row}
        if tokens.keys() != {*map(str, range(len(tokens)))} or not tokens:
            raise ConfigError(
                f"{self._files.key}: {path} must have lines of `TOKEN ID`, with every id from 0 "
                "on. Use the file that was exported with the model."
            )
        return [tokens[str(id_)] for id_ in range(len(tokens))]

    @cached_property
    def _subwords(self) -> Subwords:
        return Subwords(self._tokens)

    def _unusable(self, why: str) -> ConfigError:
        return ConfigError(f"{self._files.key}: {self._files.weights[0]} {why}")


def _normalization(session: Any) -> str:
    """NeMo's own export has no metadata, and this is the default of its models."""
    return str(session.get_modelmeta().custom_metadata_map.get("normalize_type", "per_feature"))
