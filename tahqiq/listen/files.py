"""Finds a model's files: in a folder, in the hub's local cache, or else by download."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from tahqiq.core.digests import digest_of, sha256_of
from tahqiq.core.errors import ConfigError
from tahqiq.core.progress import Progress
from tahqiq.listen.quiet import quiet

HUB_TIMEOUT_SECONDS = 15

_ONNX_FILES = ("model.int8.onnx", "model.onnx")
ONNX_TOKENS = "tokens.txt"
_WEIGHTS = "model.safetensors"
_PICKLE = "pytorch_model.bin"
_TOKENIZER = "tokenizer.json", "vocab.json"
_EXTRACTOR = "preprocessor_config.json", "processor_config.json"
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
    base: "ModelFiles | None" = None
    """This model has the tokenizer or feature extractor that the folder lacks."""

    @property
    def identity(self) -> str:
        return f"{self.name}@{self.revision}" + (f"+{self.base.identity}" if self.base else "")

    @property
    def tokenizer_folder(self) -> Path:
        return self._folder_with(_TOKENIZER)

    @property
    def extractor_folder(self) -> Path:
        return self._folder_with(_EXTRACTOR)

    @property
    def weights(self) -> list[Path]:
        return [self.folder / name for name in _weights_among(_names_in(self.folder))]

    @property
    def is_onnx(self) -> bool:
        return self.weights[0].suffix == ".onnx"

    @property
    def is_pickle(self) -> bool:
        return self.weights[0].suffix == ".bin"

    def read_json(self, name: str) -> dict[str, Any]:
        path = self.folder / name
        try:
            return dict(json.loads(path.read_bytes()))
        except (OSError, TypeError, ValueError) as error:
            raise ConfigError(f"{path} cannot be read ({error}). Get the model again.") from error

    def _folder_with(self, names: tuple[str, ...]) -> Path:
        is_own = any((self.folder / name).is_file() for name in names)
        return self.base.folder if self.base and not is_own else self.folder


Lacking = Callable[[list[str]], str | None]
"""Says what a model with files of these names lacks, if anything."""


def find_model(
    model: str,
    revision: str | None,
    progress: Progress,
    key: str = "listen.model",
    *,
    allow_pickle: bool = False,
    base_model: str | None = None,
) -> ModelFiles:
    """Finds an absolute folder or a hub id. What is cached needs no network."""
    lacking = partial(_lacking, allow_pickle=allow_pickle, has_base=bool(base_model))
    try:
        if (folder := Path(model)).is_absolute():
            files = ModelFiles(folder.name, _digest_of_folder(folder, lacking), folder, key)
        else:
            folder = _from_hub(model, revision, progress, lacking)
            files = ModelFiles(model, folder.name, folder, key)
    except ConfigError as error:
        raise ConfigError(f"{key}: {error}") from error
    if not (base_model and _lacking(_names_in(folder), allow_pickle=True, has_base=False)):
        return files
    # The base's weights are never opened, so they may be of any kind.
    base = find_model(base_model, None, progress, "listen.base_model", allow_pickle=True)
    sizes = [each.read_json("config.json").get("vocab_size") for each in (files, base)]
    if sizes[0] != sizes[1] and not set(_TOKENIZER) & set(_names_in(folder)):
        raise ConfigError(
            f"listen.base_model: {base_model} has {sizes[1]} tokens, and {model} has {sizes[0]}. "
            "Name the model whose tokenizer it was trained with."
        )
    return replace(files, base=base)


def _from_hub(model: str, revision: str | None, progress: Progress, lacking: Lacking) -> Path:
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
    is_cached = folders and not lacking(_names_in(folders[0]))
    return folders[0] if is_cached else _download(model, revision, progress, lacking)


def model_paths(folder: Path) -> list[Path]:
    """Lists the files in a folder that bear on what its model hears."""
    return [folder / name for name in _needed(_names_in(folder))]


def _digest_of_folder(folder: Path, lacking: Lacking) -> str:
    if not folder.is_dir():
        raise ConfigError(f"{folder} is not a folder, nor a model's file. Check the path.")
    if lacked := lacking(_names_in(folder)):
        raise ConfigError(f"{folder} lacks {lacked}.")
    return digest_of({path.name: sha256_of(path.open("rb")) for path in model_paths(folder)})[:40]


def _download(model: str, revision: str | None, progress: Progress, lacking: Lacking) -> Path:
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
            if lacked := lacking(names):
                raise ConfigError(f"{model} on the hub lacks {lacked}.")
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
    onnx = [name for name in _ONNX_FILES if name in names][:1]
    return _whole_or_shards(_WEIGHTS, names) or onnx or _whole_or_shards(_PICKLE, names)


def _whole_or_shards(whole: str, names: list[str]) -> list[str]:
    if whole in names:
        return [whole]
    stem, suffix = whole.split(".")
    shards = sorted(n for n in names if n.startswith(f"{stem}-") and n.endswith(f".{suffix}"))
    has_all = shards and shards[0].endswith(f"-of-{len(shards):05}.{suffix}")
    return shards if has_all and f"{whole}.index.json" in names else []


def _lacking(names: list[str], *, allow_pickle: bool, has_base: bool) -> str | None:
    weights = _weights_among(names)
    if not weights and "adapter_config.json" in names:
        return (
            "weights of its own, as it is a LoRA adapter. Merge it into its base model with "
            "peft.PeftModel.from_pretrained(base, adapter).merge_and_unload()"
            ".save_pretrained(folder), then name that folder, and the base as listen.base_model"
        )
    if not weights:
        return f"weights: {_WEIGHTS}, {_PICKLE} or all their shards, or {' or '.join(_ONNX_FILES)}"
    if weights[0] in _ONNX_FILES:
        return None if ONNX_TOKENS in names else ONNX_TOKENS
    if weights[0].endswith(".bin") and not allow_pickle:
        return (
            f"{_WEIGHTS}, and its {_PICKLE} is a pickle. If you trust its source, set "
            "`listen.allow_pickle: true` to read its tensors, or save it again with save_pretrained"
        )
    if "config.json" not in names:
        return "config.json"
    absent = [choice[0] for choice in (_EXTRACTOR, _TOKENIZER) if not set(choice) & set(names)]
    if has_base or not absent:
        return None
    return (
        f"{' and '.join(absent)}, as a Trainer's checkpoint may. Copy what is missing from the "
        "model that it was fine-tuned from or, for listen.model, name that as listen.base_model"
    )
