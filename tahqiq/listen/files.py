"""Finds a model's files: in a folder, in the hub's local cache, or else by download."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from tahqiq.core.digests import digest_of
from tahqiq.core.errors import ConfigError
from tahqiq.core.progress import Progress
from tahqiq.listen.quiet import quiet

HUB_TIMEOUT_SECONDS = 15

_ONNX_FILES = ("model.int8.onnx", "model.onnx")
ONNX_TOKENS = "tokens.txt"
_WEIGHTS = "model.safetensors"
_WEIGHTS_INDEX = "model.safetensors.index.json"
_SMALL_SUFFIXES = (".json", ".txt", ".model")


@dataclass(frozen=True, slots=True)
class ModelFiles:
    name: str
    """The hub id, or the folder's own name."""
    revision: str
    """The hub's commit, or a digest of the folder's files."""
    folder: Path
    key: str
    """Says where the user named the model, for messages."""

    @property
    def identity(self) -> str:
        return f"{self.name}@{self.revision}"

    @property
    def weights(self) -> list[Path]:
        return [self.folder / name for name in _weights_among(_names_in(self.folder))]

    @property
    def is_onnx(self) -> bool:
        return self.weights[0].suffix == ".onnx"

    def read_json(self, name: str) -> dict[str, Any]:
        path = self.folder / name
        try:
            return dict(json.loads(path.read_bytes()))
        except (OSError, TypeError, ValueError) as error:
            raise ConfigError(f"{path} cannot be read ({error}). Get the model again.") from error


def find_model(
    model: str, revision: str | None, progress: Progress, key: str = "listen.model"
) -> ModelFiles:
    """Finds an absolute folder or a hub id. What is cached needs no network."""
    try:
        if (folder := Path(model)).is_absolute():
            return ModelFiles(folder.name, _digest_of_folder(folder), folder, key)
        folder = _from_hub(model, revision, progress)
        return ModelFiles(model, folder.name, folder, key)
    except ConfigError as error:
        raise ConfigError(f"{key}: {error}") from error


def _from_hub(model: str, revision: str | None, progress: Progress) -> Path:
    from huggingface_hub import try_to_load_from_cache
    from huggingface_hub.errors import HFValidationError

    try:
        cached = [
            try_to_load_from_cache(model, name, revision=revision)
            for name in ("config.json", ONNX_TOKENS)
        ]
    except HFValidationError as error:
        raise ConfigError(
            f"{model!r} is not a folder, a hub id such as openai/whisper-base, "
            "or a plug-in such as package.module:factory."
        ) from error
    folders = [Path(path).parent for path in cached if isinstance(path, str)]
    is_cached = folders and not _lacking(_names_in(folders[0]))
    return folders[0] if is_cached else _download(model, revision, progress)


def model_paths(folder: Path) -> list[Path]:
    """Lists the files in a folder that bear on what its model hears."""
    return [folder / name for name in _needed(_names_in(folder))]


def _digest_of_folder(folder: Path) -> str:
    if not folder.is_dir():
        raise ConfigError(f"{folder} is not a folder, nor a model's file. Check the path.")
    if lacking := _lacking(_names_in(folder)):
        raise ConfigError(f"{folder} lacks {lacking}.")
    digests = {}
    for path in model_paths(folder):
        with path.open("rb") as stream:
            digests[path.name] = hashlib.file_digest(stream, "sha256").hexdigest()
    return digest_of(digests)[:40]


def _download(model: str, revision: str | None, progress: Progress) -> Path:
    from huggingface_hub import ModelInfo, constants, utils

    at = f"/revision/{quote(revision, safe='')}" if revision else ""
    try:
        # `model_info` gives up on a rate limit, and `list_repo_tree` takes 23 s to give up offline.
        answer = utils.http_backoff(  # type: ignore[attr-defined]
            "GET",
            f"{constants.ENDPOINT}/api/models/{model}{at}?blobs=true",
            headers=utils.build_hf_headers(),  # type: ignore[attr-defined]
            timeout=HUB_TIMEOUT_SECONDS,
            retry_on_exceptions=(),
            retry_on_status_codes=429,
        )
        with quiet("huggingface_hub"):
            utils.hf_raise_for_status(answer)  # type: ignore[attr-defined]
            info = ModelInfo(**answer.json())  # type: ignore[no-untyped-call]
            sizes = {file.rfilename: file.size or 0 for file in info.siblings or ()}
            names = [name for name in sizes if "/" not in name]
            if lacking := _lacking(names):
                raise ConfigError(f"{model} on the hub lacks {lacking}.")
            return _fetch(model, revision, {name: sizes[name] for name in _needed(names)}, progress)
    except ConfigError:
        raise
    except Exception as error:  # the hub's client lets its HTTP library's errors through
        at = f" at revision {revision}" if revision else ""
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise ConfigError(
            f"{model}{at} is not on this machine, and could not be downloaded "
            f"({cause}). Check its name and the network, set HF_TOKEN if it is private, "
            "or name a folder that holds it."
        ) from error


def _fetch(model: str, revision: str | None, sizes: dict[str, int], progress: Progress) -> Path:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.utils.tqdm import tqdm

    class Bar(tqdm):
        def __init__(self, **options: Any) -> None:
            super().__init__(**options | {"disable": True})  # type: ignore[no-untyped-call]

        def update(self, n: float | None = 1) -> None:
            advance(n or 0)

    total = sum(sizes.values())
    size = f" ({total / 1e6:,.0f} MB)" if total >= 1e6 else ""
    progress.say(f"Downloading {model}{size} from the Hugging Face hub, once for all runs.")
    with progress.task(f"Downloading {model}", total) as advance:
        # By the name given, not by commit, so that the cache learns what that name stands for.
        paths = [hf_hub_download(model, name, revision=revision, tqdm_class=Bar) for name in sizes]
    return Path(paths[-1]).parent


def _names_in(folder: Path) -> list[str]:
    return [path.name for path in folder.glob("*") if path.is_file()]


def _needed(names: list[str]) -> list[str]:
    """Weights come last, so that a download that has them is whole."""
    return sorted(name for name in names if name.endswith(_SMALL_SUFFIXES)) + _weights_among(names)


def _weights_among(names: list[str]) -> list[str]:
    if _WEIGHTS in names:
        return [_WEIGHTS]
    if _WEIGHTS_INDEX in names:
        shards = sorted(n for n in names if n.startswith("model-") and n.endswith(".safetensors"))
        is_whole = shards and shards[0].endswith(f"-of-{len(shards):05}.safetensors")
        return shards if is_whole else []
    return [name for name in _ONNX_FILES if name in names][:1]


def _lacking(names: list[str]) -> str | None:
    weights = _weights_among(names)
    if not weights and "pytorch_model.bin" in names:
        return (
            f"{_WEIGHTS}. Its pytorch_model.bin is a pickle, which is never opened here: "
            "save the model again with transformers' save_pretrained, and name that folder"
        )
    if not weights:
        return f"weights: {_WEIGHTS} or all its shards, or else {' or '.join(_ONNX_FILES)}"
    choices = (
        [(ONNX_TOKENS,)]
        if weights[0] in _ONNX_FILES
        else [
            ("config.json",),
            ("preprocessor_config.json", "processor_config.json"),
            ("tokenizer.json", "vocab.json"),
        ]
    )
    return ", ".join(choice[0] for choice in choices if not set(choice) & set(names)) or None
