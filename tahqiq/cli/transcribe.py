"""`tahqiq transcribe` prints what a model hears in some files."""

import json
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

from tahqiq.cli.terminal import err, terminal_progress
from tahqiq.config import load_config
from tahqiq.config.find import find_config
from tahqiq.config.listen import ListenConfig
from tahqiq.core.errors import BadInputError, ConfigError
from tahqiq.listen.interface import Listener, Wave
from tahqiq.listen.load import open_listener
from tahqiq.pipeline.models import trained_model
from tahqiq.pipeline.project import Project
from tahqiq.pipeline.waves import read_wave
from tahqiq.store import Store, resolve
from tahqiq.training.evaluation import open_recognizer


def transcribe(
    files: Sequence[str], config: str | None, model: str | None, language: str, *, as_json: bool
) -> bool:
    """Goes on after a file that cannot be read, and returns whether all could."""
    store, is_well = Store(), True
    with _listener(config, model) as listener:
        for file in files:
            try:
                wave = _wave_of(store, resolve(file))
            except BadInputError as error:
                err.print(f"{file}: {error}", style="red")
                is_well = False
                continue
            (text,) = listener.transcribe([wave], None if language == "auto" else language)
            line = json.dumps({"path": file, "text": text}, ensure_ascii=False)
            print(line if as_json else f"{file}\t{text}", flush=True)  # rich would expand the tab.
    return is_well


def _listener(config: str | None, model: str | None) -> AbstractContextManager[Listener]:
    if model:
        listen = load_config(find_config(config)).listen if config else ListenConfig()
        named = listen.model_dump(exclude={"revision", "base_model"}) | {"model": model}
        return nullcontext(open_listener(ListenConfig.model_validate(named), terminal_progress()))
    if not (config or Store().stat(find_config())):
        raise ConfigError(
            "There is no project here, and so no trained model. Name a project with -c, or a "
            "model with --model, such as openai/whisper-base."
        )
    project = Project(load_config(find_config(config)))
    if folder := trained_model(project):
        return open_recognizer(project.store, folder)
    err.print(
        f"No model is trained yet, so {project.config.listen.model} listens. To train one, add "
        "`model: {steps: 3000}` to the config and run again.",
        style="yellow",
    )
    return nullcontext(open_listener(project.config.listen, terminal_progress()))


def _wave_of(store: Store, location: str) -> Wave:
    if (entry := store.stat(location)) is None:
        raise BadInputError("There is no such file. For a folder's files, write FOLDER/*.")
    return read_wave(store, entry)
