"""Each command imports its code only when it is called, so that --help is quick."""

import os
import sys
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from tahqiq.cli.terminal import err, out, terminal_progress
from tahqiq.core.errors import ConfigError, describe
from tahqiq.core.export_formats import ExportFormat
from tahqiq.core.items import Split

if TYPE_CHECKING:
    from tahqiq.pipeline.project import Project

FAILED = 1
WRONG_USAGE = 2

app = typer.Typer(
    help="Turns raw recordings, tar shards and releases into training data that can be trusted.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

ConfigPath = Annotated[
    str | None,
    typer.Option(
        "-c",
        "--config",
        help="A config, or the output folder of a run.",
        show_default="tahqiq.yaml, or the last run into ./out",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
DatasetName = Annotated[
    str | None, typer.Option("--dataset", help="Its name.", show_default="the recitation dataset")
]
Version = Annotated[str | None, typer.Option(help="Its start is enough.", show_default="the last")]
ChosenRows = Annotated[
    str | None, typer.Option(metavar="FILE", help="Only these: a filtered manifest, or its ids.")
]


class Queue(StrEnum):
    CPU = "cpu"
    GPU = "gpu"


def _project(config: str | None) -> "Project":
    from tahqiq.config import load_config
    from tahqiq.config.find import find_config
    from tahqiq.pipeline.project import Project

    return Project(load_config(find_config(config)), progress=terminal_progress())


def _finish(is_well: bool) -> None:
    raise typer.Exit(0 if is_well else FAILED)


@app.command()
def run(
    path: Annotated[
        str | None,
        typer.Argument(help="A config, or a corpus, which needs none.", show_default="tahqiq.yaml"),
    ] = None,
    output: Annotated[
        str | None, typer.Option("-o", "--output", help="A folder or an s3:// URL.")
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY", help="Only this partition or source. May be repeated."),
    ] = None,
    rehash: Annotated[
        bool, typer.Option("--rehash", help="Hash every file again, to find bit rot.")
    ] = False,
    allow_missing: Annotated[
        bool, typer.Option("--allow-missing", help="Publish without data that is out of reach.")
    ] = False,
) -> None:
    """Verify, measure, listen, label and split. Only what changed is redone."""
    from tahqiq.cli import run

    config = run.config_for(path, output)
    _finish(run.run(config, only or (), rehash=rehash, allow_missing=allow_missing))


@app.command()
def demo(folder: Annotated[str, typer.Argument(metavar="[DIR]")] = "demo") -> None:
    """Make a small corpus with planted faults, and run the main job on it."""
    from tahqiq.cli.demo import command

    _finish(command.demo(folder))


@app.command()
def init(
    path: Annotated[str, typer.Argument(help="A corpus, or a folder of corpora.")],
    config: Annotated[str, typer.Option("-c", "--config", help="Where to write.")] = "tahqiq.yaml",
    force: Annotated[bool, typer.Option("--force", help="Replace that file.")] = False,
) -> None:
    """Look at a corpus and write a commented config for it."""
    from tahqiq.cli import init

    init.init(path, config, force=force)


@app.command()
def status(config: ConfigPath = None, as_json: AsJson = False) -> None:
    """Show what is done, stale or failed."""
    from tahqiq.cli import status

    status.status(_project(config), as_json=as_json)


@app.command()
def why(
    id_: Annotated[str, typer.Argument(metavar="ID", help="An id, its end, or a file's path.")],
    config: ConfigPath = None,
    as_json: AsJson = False,
) -> None:
    """Show one item's trail from checksum to split."""
    from tahqiq.cli import why

    why.why(_project(config), id_, as_json=as_json)


@app.command()
def verify(
    path: Annotated[
        str | None,
        typer.Argument(help="A folder, shard set or release.", show_default="the config's sources"),
    ] = None,
    config: ConfigPath = None,
) -> None:
    """Read every byte of a corpus and list every problem. Keeps nothing, and loads no model."""
    from tahqiq.cli import run, verify

    _finish(verify.verify(run.config_for(path) if path else _project(config).config))


@app.command()
def ui(
    config: ConfigPath = None,
    port: Annotated[int, typer.Option(min=1, max=65535)] = 3000,
    definitions: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILE|MODULE", help="Your own Dagster definitions too. May be repeated."
        ),
    ] = None,
) -> None:
    """Open Dagster on the project, with the history of every run, and keep it up to date."""
    from tahqiq.cli import ui
    from tahqiq.config.find import find_config

    ui.serve(_project(config).config, find_config(config), port, definitions or ())


@app.command()
def report(config: ConfigPath = None) -> None:
    """Write the review page as files, with a sample of clips, for sharing."""
    from tahqiq.cli import derived

    derived.report(_project(config))


@app.command()
def review(
    config: ConfigPath = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 3001,
    is_opened: Annotated[bool, typer.Option("--open", help="Open a browser on it.")] = False,
) -> None:
    """Serve a page on which to find, hear and decide on any clip."""
    from tahqiq.cli import review
    from tahqiq.config.find import find_config

    review.serve(_project(config), find_config(config), port, is_opened=is_opened)


@app.command()
def export(
    format_: Annotated[ExportFormat, typer.Argument(metavar="FORMAT", case_sensitive=False)],
    to: Annotated[str, typer.Option(metavar="DIR", help="A folder or an s3:// URL.")],
    config: ConfigPath = None,
    dataset: DatasetName = None,
    split: Annotated[
        list[Split] | None, typer.Option(case_sensitive=False, help="May be repeated.")
    ] = None,
    copy_audio: Annotated[
        bool, typer.Option("--copy-audio", help="Write every clip anew, as 16 kHz mono.")
    ] = False,
    tarred: Annotated[bool, typer.Option("--tarred", help="For nemo: its tarred form.")] = False,
    shard_clips: Annotated[int | None, typer.Option(min=1, help="Clips in each tar.")] = None,
    version: Version = None,
    rows: ChosenRows = None,
) -> None:
    """Write a dataset as nemo, lhotse, kaldi, hf or webdataset expects it, or its timings."""
    from tahqiq.cli import derived

    given = {
        "splits": split,
        "copy_audio": copy_audio,
        "tarred": tarred,
        "shard_clips": shard_clips,
    }
    project = _project(config)
    published = derived.speech_dataset(project, dataset, version)
    derived.export(project, published, rows, format_, to, given)


@app.command()
def score(
    file: Annotated[str, typer.Argument(help="JSON lines or CSV, of `id` and `text`.")],
    config: ConfigPath = None,
    dataset: DatasetName = None,
    split: Annotated[Split, typer.Option(case_sensitive=False)] = Split.TEST,
    version: Version = None,
    rows: ChosenRows = None,
    as_json: AsJson = False,
) -> None:
    """Give the word and letter error rates of a model's hypotheses."""
    from tahqiq.cli import derived, score

    published = derived.speech_dataset(_project(config), dataset, version)
    score.score(file, published, rows, split, as_json=as_json)


@app.command()
def diff(
    old: Annotated[str | None, typer.Argument(show_default="the version before")] = None,
    new: Annotated[str | None, typer.Argument(show_default="the last version")] = None,
    config: ConfigPath = None,
    dataset: DatasetName = None,
    as_json: AsJson = False,
) -> None:
    """Show what changed between two versions, and why."""
    from tahqiq.cli import versions

    versions.show_diff(_project(config), dataset, old, new, as_json=as_json)


@app.command()
def pin(
    version: Annotated[str | None, typer.Argument(show_default="the last version")] = None,
    config: ConfigPath = None,
    dataset: DatasetName = None,
    remove: Annotated[bool, typer.Option("--remove", help="Let it go again.")] = False,
) -> None:
    """Keep a version from `gc`."""
    from tahqiq.cli import versions

    versions.pin(_project(config), dataset, version, remove=remove)


@app.command()
def gc(
    config: ConfigPath = None,
    keep: Annotated[int, typer.Option(min=1, help="Newest versions to keep.")] = 1,
    yes: Annotated[bool, typer.Option("--yes", help="Delete, and not only show.")] = False,
) -> None:
    """Free old versions, cuts and cache entries."""
    from tahqiq.cli import versions

    versions.gc(_project(config), keep, deletes=yes)


@app.command()
def fetch(
    reciters: Annotated[list[str], typer.Argument(help="Folders, such as Husary_64kbps.")],
    to: Annotated[
        str | None, typer.Option(metavar="DIR", show_default="the config's reciters source")
    ] = None,
    surahs: Annotated[
        str | None, typer.Option(help="Such as 1,93-114.", show_default="all")
    ] = None,
    mirror: Annotated[
        str | None, typer.Option(metavar="URL", help="In place of everyayah.")
    ] = None,
    workers: Annotated[int, typer.Option(min=1, help="Requests at once.")] = 4,
    accept_mismatch: Annotated[
        bool,
        typer.Option("--accept-mismatch", help="Take files that the site's own list contradicts."),
    ] = False,
    config: ConfigPath = None,
) -> None:
    """Download reciters from everyayah or a mirror. Run it again to resume."""
    from tahqiq.cli import fetch

    to = to or fetch.folder_in(config)
    _finish(fetch.fetch(reciters, to, surahs, mirror, workers, accept_mismatch=accept_mismatch))


@app.command()
def train(
    manifests: Annotated[list[str], typer.Argument(help="Such as out/manifests/default.")],
    to: Annotated[str, typer.Option(metavar="FILE", help="Such as aligner.safetensors.")],
    start: Annotated[
        str | None,
        typer.Option(
            "--from",
            help="An aligner's file, or openai/whisper-tiny to start afresh.",
            show_default="Tahqiq's own",
        ),
    ] = None,
    steps: Annotated[int, typer.Option(min=1, help="Each takes about 45 s of sound.")] = 1000,
    seed: int = 0,
    learning_rate: Annotated[
        float | None, typer.Option(min=1e-8, max=1, show_default="1e-4, or 3e-4 afresh")
    ] = None,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
) -> None:
    """Fit the aligner to the voices of published datasets. Run it again to resume."""
    from tahqiq.cli import train

    train.train(manifests, to, start, device, steps=steps, seed=seed, learning_rate=learning_rate)


@app.command()
def worker(
    queue: Annotated[list[Queue], typer.Option(case_sensitive=False, help="May be repeated.")],
    config: ConfigPath = None,
) -> None:
    """Take a cluster's steps: listening from the gpu queue, and all else from the cpu queue."""
    from tahqiq.cli import worker
    from tahqiq.config.find import find_config

    worker.serve(_project(config).config, find_config(config), [name.value for name in queue])


def _show_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        out.print(f"tahqiq {version('tahqiq')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    try:
        app()
    except Exception as error:
        if os.environ.get("TAHQIQ_DEBUG"):
            raise
        err.print(describe(error), style="red")
        sys.exit(WRONG_USAGE if isinstance(error, ConfigError) else FAILED)
