"""From the `listen` section of a config to a listener."""

import pkgutil
import re
import threading
from pathlib import Path

from tahqiq.config.listen import ListenConfig
from tahqiq.core.errors import ConfigError, TahqiqError
from tahqiq.core.progress import Progress
from tahqiq.listen.files import find_model, model_paths
from tahqiq.listen.interface import NUMERICS_VERSION, Listener
from tahqiq.listen.sherpa import FASTCONFORMER, Sherpa

PRESETS = {"fastconformer": FASTCONFORMER}

_PLUG_IN = re.compile(r"[\w.]+:[\w.]+")
_QUIET = Progress()
_lock = threading.RLock()  # A plug-in may open another listener, to build on it.
_opened: dict[object, Listener] = {}


def model_settings(config: ListenConfig) -> object:
    """What bears on what is heard, found without torch or the network."""
    folder = Path(config.model)
    paths = model_paths(folder) if folder.is_absolute() else []
    stamps = tuple((path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in paths)
    return NUMERICS_VERSION, config.model, config.revision, config.device, config.precision, stamps


def open_listener(config: ListenConfig, progress: Progress = _QUIET) -> Listener:
    """The same listener for the whole process. Its weights load when it first listens."""
    settings = model_settings(config)
    with _lock:
        if settings not in _opened:
            _opened[settings] = _open(config, progress)
        return _opened[settings]


def _open(config: ListenConfig, progress: Progress) -> Listener:
    if _PLUG_IN.fullmatch(config.model):
        return _plug_in(config)
    files = find_model(PRESETS.get(config.model.lower(), config.model), config.revision, progress)
    if files.is_onnx:
        return Sherpa(files, config)
    from tahqiq.listen.compute import choose_compute
    from tahqiq.listen.ctc import Ctc
    from tahqiq.listen.whisper.listener import Whisper

    described = files.read_json("config.json")
    if described.get("model_type") == "whisper":
        return Whisper(files, choose_compute(config.device, config.precision))
    architectures = described.get("architectures") or ["model of unknown architecture"]
    if architectures[0].endswith("ForCTC"):
        return Ctc(files, choose_compute(config.device, config.precision, has_int8=False))
    raise ConfigError(
        f"listen.model: {config.model} is a {architectures[0]}, neither a Whisper nor a CTC model. "
        "Choose one of those, or plug it in as package.module:factory."
    )


def _plug_in(config: ListenConfig) -> Listener:
    try:
        factory = pkgutil.resolve_name(config.model)
    except Exception as error:  # importing runs the user's own code
        raise ConfigError(
            f"listen.model: {config.model} cannot be imported ({type(error).__name__}: {error}). "
            "Check that Python can import it, and put its folder on PYTHONPATH if not."
        ) from error
    if not callable(factory):
        raise ConfigError(f"listen.model: {config.model} is not a function or class. Name one.")
    try:
        listener = factory(config)
    except TahqiqError:
        raise
    except Exception as error:
        raise ConfigError(
            f"listen.model: {config.model} failed ({type(error).__name__}: {error}). "
            "It must take the `listen` section as its one argument, and return a listener."
        ) from error
    if not isinstance(listener, Listener):
        raise ConfigError(
            f"listen.model: {config.model} returned a {type(listener).__name__}, which is no "
            "listener. Return an object with `identity` and `transcribe(waves, language)`."
        )
    return listener
