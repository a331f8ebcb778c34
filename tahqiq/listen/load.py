"""Opens the listener and the acoustic model that the `listen` section of a config names."""

import hashlib
import pkgutil
import re
import threading
from functools import cache
from pathlib import Path

from tahqiq.config.listen import ListenConfig
from tahqiq.core.errors import ConfigError, TahqiqError
from tahqiq.core.progress import Progress
from tahqiq.listen.files import ModelFiles, find_model, model_paths
from tahqiq.listen.interface import NUMERICS_VERSION, AcousticModel, Listener
from tahqiq.listen.sherpa import FASTCONFORMER, Sherpa

ALIGNER_WEIGHTS = Path(__file__).parent / "acoustic" / "phonemes.safetensors"
PRESETS = {"fastconformer": FASTCONFORMER}

_PLUG_IN = re.compile(r"[\w.]+:[\w.]+")
_QUIET = Progress()
_lock = threading.RLock()  # A plug-in may open another listener, to build on it.
_opened: dict[object, Listener] = {}
_aligners: dict[object, AcousticModel] = {}


def model_settings(config: ListenConfig) -> object:
    """Returns what bears on what is heard, without torch or the network."""
    folder = Path(config.model)
    paths = model_paths(folder) if folder.is_absolute() else []
    stamps = tuple((path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in paths)
    return NUMERICS_VERSION, config.model, config.revision, config.device, config.precision, stamps


def open_listener(config: ListenConfig, progress: Progress = _QUIET) -> Listener:
    """Returns one listener for the whole process. Its weights load when it first listens."""
    settings = model_settings(config)
    with _lock:
        if settings not in _opened:
            _opened[settings] = _open(config, progress)
        return _opened[settings]


def aligner_settings(config: ListenConfig) -> object:
    """Returns what bears on the frames, without torch or the network."""
    path = Path(config.aligner or ALIGNER_WEIGHTS)
    if path.is_absolute() and path.is_file():
        return NUMERICS_VERSION, _revision_of(path), config.device, config.precision
    return model_settings(config.model_copy(update={"model": str(path), "revision": None}))


def open_aligner(
    config: ListenConfig, progress: Progress = _QUIET, key: str = "listen.aligner"
) -> AcousticModel:
    """Returns one acoustic model for the whole process. Its weights load when it first listens."""
    settings = aligner_settings(config)
    with _lock:
        if settings not in _aligners:
            _aligners[settings] = _open_aligner(config, progress, key)
        return _aligners[settings]


def _revision_of(weights: Path) -> str:
    status = weights.stat()
    return _hashed(weights, status.st_size, status.st_mtime_ns)


@cache
def _hashed(path: Path, size: int, modified: int) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:16]


def _open_aligner(config: ListenConfig, progress: Progress, key: str) -> AcousticModel:
    name = config.aligner or str(ALIGNER_WEIGHTS)
    if _PLUG_IN.fullmatch(name):
        model = _plug_in(config, key, name)
        if not isinstance(model, AcousticModel):
            raise ConfigError(
                f"{key}: {name} returned a {type(model).__name__}, which is no acoustic "
                "model. Return an object with `identity`, `spell(word)` and `frames(waves)`."
            )
        return model
    from tahqiq.listen.acoustic.letters import LetterModel
    from tahqiq.listen.acoustic.phonemes import PhonemeModel
    from tahqiq.listen.compute import choose_compute
    from tahqiq.listen.ctc import Ctc

    if (path := Path(name)).is_file():
        compute = choose_compute(config.device, config.precision)
        return PhonemeModel(path, _revision_of(path), compute)
    if path.suffix == ".safetensors":
        raise ConfigError(f"{key}: there is no file {path}. `tahqiq train` writes one.")
    files = find_model(name, None, progress, key)
    if files.is_onnx or not _architecture(files).endswith("ForCTC"):
        raise ConfigError(
            f"{key}: {name} is not a CTC model of transformers. Name one, such as "
            "facebook/wav2vec2-base-960h, or a file that `tahqiq train` wrote."
        )
    # The setting may be meant for a Whisper that listens in the same project.
    precision = "auto" if config.precision == "int8" else config.precision
    return LetterModel(Ctc(files, choose_compute(config.device, precision, has_int8=False)))


def _architecture(files: ModelFiles) -> str:
    named = files.read_json("config.json").get("architectures")
    return str(named[0]) if named else "model of unknown architecture"


def _open(config: ListenConfig, progress: Progress) -> Listener:
    if _PLUG_IN.fullmatch(config.model):
        listener = _plug_in(config, "listen.model", config.model)
        if not isinstance(listener, Listener):
            raise ConfigError(
                f"listen.model: {config.model} returned a {type(listener).__name__}, which is no "
                "listener. Return an object with `identity` and `transcribe(waves, language)`."
            )
        return listener
    files = find_model(PRESETS.get(config.model.lower(), config.model), config.revision, progress)
    if files.is_onnx:
        return Sherpa(files, config)
    from tahqiq.listen.compute import choose_compute
    from tahqiq.listen.ctc import Ctc
    from tahqiq.listen.whisper.listener import Whisper

    if files.read_json("config.json").get("model_type") == "whisper":
        return Whisper(files, choose_compute(config.device, config.precision))
    if (architecture := _architecture(files)).endswith("ForCTC"):
        return Ctc(files, choose_compute(config.device, config.precision, has_int8=False))
    raise ConfigError(
        f"listen.model: {config.model} is a {architecture}, neither a Whisper nor a CTC model. "
        "Choose one of those, or plug it in as package.module:factory."
    )


def _plug_in(config: ListenConfig, key: str, name: str) -> object:
    try:
        factory = pkgutil.resolve_name(name)
    except Exception as error:  # importing runs the user's own code
        raise ConfigError(
            f"{key}: {name} cannot be imported ({type(error).__name__}: {error}). "
            "Check that Python can import it, and put its folder on PYTHONPATH if not."
        ) from error
    if not callable(factory):
        raise ConfigError(f"{key}: {name} is not a function or class. Name one.")
    try:
        return factory(config)
    except TahqiqError:
        raise
    except Exception as error:
        raise ConfigError(
            f"{key}: {name} failed ({type(error).__name__}: {error}). "
            "It must take the `listen` section as its one argument, and return a model."
        ) from error
