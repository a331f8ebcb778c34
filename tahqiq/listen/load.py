"""Opens the listener and the acoustic model that the `listen` section of a config names."""

import hashlib
import pkgutil
import re
import threading
from functools import cache
from importlib import import_module
from pathlib import Path

from tahqiq.config.listen import ListenConfig
from tahqiq.core.errors import ConfigError, TahqiqError
from tahqiq.core.progress import Progress
from tahqiq.listen.files import ModelFiles, find_model, model_paths
from tahqiq.listen.interface import NUMERICS_VERSION, AcousticModel, Listener
from tahqiq.listen.replicas import AlignerReplicas, ListenerReplicas, ScorerReplicas
from tahqiq.listen.sherpa import FASTCONFORMER, Sherpa

ALIGNER_WEIGHTS = Path(__file__).parent / "acoustic" / "phonemes.safetensors"
LARGE_WEIGHTS = ALIGNER_WEIGHTS.with_name("large.safetensors")
PRESETS = {"fastconformer": FASTCONFORMER}

_PLUG_IN = re.compile(r"[\w.]+:[\w.]+")
_QUIET = Progress()
_lock = threading.RLock()  # A plug-in may open another listener, to build on it.
_opened: dict[object, Listener] = {}
_aligners: dict[object, AcousticModel] = {}


def model_settings(config: ListenConfig) -> object:
    """Returns what bears on what is heard, without torch or the network."""
    model = config.model, config.revision, _kind_of(config.device), config.precision
    base = [(config.base_model, _stamps(config.base_model))] if config.base_model else []
    return NUMERICS_VERSION, *model, _stamps(config.model), *base


def open_listener(config: ListenConfig, progress: Progress = _QUIET) -> Listener:
    """Returns one listener for the whole process. Its weights load when it first listens."""
    settings = model_settings(config), config.device, config.allow_pickle
    with _lock:
        if settings not in _opened:
            _opened[settings] = _open(config, progress)
        return _opened[settings]


def aligner_settings(config: ListenConfig) -> object:
    """Returns what bears on the frames, without torch or the network."""
    name = config.aligner or str(ALIGNER_WEIGHTS)
    if (path := Path(name)).is_absolute() and path.is_file():
        return NUMERICS_VERSION, _revision_of(path), _kind_of(config.device), config.precision
    own = {"model": name, "revision": None, "base_model": None}
    return model_settings(config.model_copy(update=own))


def open_aligner(
    config: ListenConfig, progress: Progress = _QUIET, key: str = "listen.aligner"
) -> AcousticModel:
    """Returns one acoustic model for the whole process. Its weights load when it first listens."""
    settings = aligner_settings(config), config.device, config.allow_pickle
    with _lock:
        if settings not in _aligners:
            copies = _open_aligners(config, progress, key)
            _aligners[settings] = AlignerReplicas(copies) if copies[1:] else copies[0]
        return _aligners[settings]


def large_aligner_of(config: ListenConfig) -> ListenConfig | None:
    """Returns the section that opens the large model, if there is one for this aligner's tokens."""
    name, is_own = config.large_aligner, Path(config.aligner or ALIGNER_WEIGHTS).is_file()
    if not is_own or name.lower() == "none":
        return None
    weights = str(LARGE_WEIGHTS) if name.lower() == "auto" else name
    return None if weights == config.aligner else config.model_copy(update={"aligner": weights})


def import_own_aligner() -> None:
    """Imports the libraries that Tahqiq's own aligner runs on, which takes a core some seconds."""
    import_module("tahqiq.listen.linear")


def _kind_of(device: str) -> str:
    """Leaves out a card's number, which bears on no result."""
    return device.partition(":")[0]


def _stamps(model: str) -> tuple[tuple[str, int, int], ...]:
    paths = model_paths(Path(model)) if Path(model).is_absolute() else []
    return tuple((path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in paths)


def _revision_of(weights: Path) -> str:
    status = weights.stat()
    return _hashed(weights, status.st_size, status.st_mtime_ns)


@cache
def _hashed(path: Path, size: int, modified: int) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:16]


def _open_aligners(config: ListenConfig, progress: Progress, key: str) -> list[AcousticModel]:
    """Returns a copy of the model for each device."""
    name = config.aligner or str(ALIGNER_WEIGHTS)
    if _PLUG_IN.fullmatch(name):
        model = _plug_in(config, key, name)
        if not isinstance(model, AcousticModel):
            raise ConfigError(
                f"{key}: {name} returned a {type(model).__name__}, which is no acoustic "
                "model. Return an object with `identity`, `spell(word)` and `frames(waves)`."
            )
        return [model]
    from tahqiq.listen.acoustic.letters import LetterModel
    from tahqiq.listen.acoustic.phonemes import PhonemeModel
    from tahqiq.listen.compute import choose_computes
    from tahqiq.listen.ctc import Ctc

    if (path := Path(name)).suffix == ".onnx":
        raise ConfigError(
            f"{key}: name the model's folder, not {path.name}. It must hold model.onnx or "
            "model.int8.onnx, and tokens.txt."
        )
    if path.is_file():
        computes = choose_computes(config.device, config.precision, progress)
        return [PhonemeModel(path, _revision_of(path), each) for each in computes]
    if path.suffix == ".safetensors":
        raise ConfigError(f"{key}: there is no file {path}. `tahqiq train` writes one.")
    files = find_model(
        PRESETS.get(name.lower(), name), None, progress, key, allow_pickle=config.allow_pickle
    )
    if files.is_onnx:
        from tahqiq.listen.acoustic.exported import ExportedModel

        return [ExportedModel(files)]
    if not _architecture(files).endswith("ForCTC"):
        raise ConfigError(
            f"{key}: {name} is not a CTC model of transformers. Name one, such as "
            "facebook/wav2vec2-base-960h, or an ONNX export, or a file that `tahqiq train` wrote."
        )
    # The setting may be meant for a Whisper that listens in the same project.
    precision = "auto" if config.precision == "int8" else config.precision
    computes = choose_computes(config.device, precision, progress, has_int8=False)
    return [LetterModel(Ctc(files, compute)) for compute in computes]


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
    files = find_model(
        PRESETS.get(config.model.lower(), config.model),
        config.revision,
        progress,
        allow_pickle=config.allow_pickle,
        base_model=config.base_model,
    )
    if files.is_onnx:
        return Sherpa(files, config)
    from tahqiq.listen.compute import choose_computes
    from tahqiq.listen.ctc import Ctc
    from tahqiq.listen.whisper.listener import Whisper

    if files.read_json("config.json").get("model_type") == "whisper":
        computes = choose_computes(config.device, config.precision, progress)
        whispers = [Whisper(files, compute) for compute in computes]
        return ScorerReplicas(whispers) if whispers[1:] else whispers[0]
    if (architecture := _architecture(files)).endswith("ForCTC"):
        computes = choose_computes(config.device, config.precision, progress, has_int8=False)
        copies = [Ctc(files, compute) for compute in computes]
        return ListenerReplicas(copies) if copies[1:] else copies[0]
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
