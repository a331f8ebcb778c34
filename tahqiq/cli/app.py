"""Each command imports its code only when it is called, so that --help is quick."""

import os
import sys
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, get_args

import typer

from tahqiq.cli.terminal import err, out, terminal_progress
from tahqiq.core.collector import tune_interpreter
from tahqiq.core.errors import ConfigError, describe
from tahqiq.core.export_formats import ExportFormat, TimelineFormat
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

CONFIG_HELP = "Use this config, or the one in this folder or in this output of a run."
ConfigPath = Annotated[
    str | None,
    typer.Option(
        "-c",
        "--config",
        help=CONFIG_HELP,
        show_default="tahqiq.yaml, or the last run into ./out",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the answer as JSON.")]
DatasetName = Annotated[
    str | None,
    typer.Option("--dataset", help="Use this dataset.", show_default="the recitation dataset"),
]
Version = Annotated[
    str | None,
    typer.Option(
        help="Use this version. Its first characters are enough.", show_default="the latest"
    ),
]
ChosenRows = Annotated[
    str | None,
    typer.Option(
        metavar="FILE",
        help="Use only the rows in this file, which is a filtered manifest or a list of ids.",
    ),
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
        typer.Argument(
            help="Run this config, or this corpus with the default settings.",
            show_default="tahqiq.yaml",
        ),
    ] = None,
    output: Annotated[
        str | None, typer.Option("-o", "--output", help="Write to this folder or s3:// URL.")
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY", help="Run only this partition or source. You can repeat it."),
    ] = None,
    rehash: Annotated[
        bool, typer.Option("--rehash", help="Hash every file again, to find bit rot.")
    ] = False,
    allow_missing: Annotated[
        bool,
        typer.Option(
            "--allow-missing",
            help="Publish even if files that the last version had are gone or unreadable.",
        ),
    ] = False,
) -> None:
    """Verify, hear, label and split a corpus. Only what has changed is done again."""
    from tahqiq.cli import run

    config = run.config_for(path, output)
    _finish(run.run(config, only or (), rehash=rehash, allow_missing=allow_missing))


@app.command()
def align(
    file: Annotated[str, typer.Argument(help="Time the words of this recitation.")],
    to: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="Write this .json, .srt, .vtt or .TextGrid file.",
            show_default="a table of the ayat on the screen",
        ),
    ] = None,
    format_: Annotated[
        TimelineFormat | None,
        typer.Option(
            "--format", case_sensitive=False, help="Print json, srt, vtt or textgrid instead."
        ),
    ] = None,
    text: Annotated[
        str | None,
        typer.Option(
            help="Expect these words, or a place such as 112, 2:255 or 2:1-5.",
            show_default="what the file's name says, or anything",
        ),
    ] = None,
    riwaya: Annotated[
        str | None, typer.Option(help="Use this riwaya's text.", show_default="the one heard")
    ] = None,
    large_aligner: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="Hear doubtful words again with this model, or none."),
    ] = None,
    config: Annotated[
        str | None,
        typer.Option("-c", "--config", help="Take the models and the texts from this config."),
    ] = None,
) -> None:
    """Find the ayat in one recording and time each word. It needs no project."""
    from tahqiq.cli import align

    align.align(file, to, format_, text, riwaya, align.settings_of(config, large_aligner))


@app.command()
def demo(
    folder: Annotated[
        str, typer.Argument(metavar="[DIR]", help="Make it in this folder.")
    ] = "demo",
) -> None:
    """Make a small corpus with planted faults, and run it."""
    from tahqiq.cli.demo import command

    _finish(command.demo(folder))


@app.command()
def init(
    path: Annotated[str, typer.Argument(help="Look at this corpus, or folder of corpora.")],
    config: Annotated[str, typer.Option("-c", "--config", help="Write this file.")] = "tahqiq.yaml",
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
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
    id_: Annotated[
        str,
        typer.Argument(metavar="ID", help="Give the item's id, the end of its id, or its path."),
    ],
    config: ConfigPath = None,
    as_json: AsJson = False,
) -> None:
    """Show what happened to one item, from its checksum to its split."""
    from tahqiq.cli import why

    why.why(_project(config), id_, as_json=as_json)


@app.command()
def verify(
    path: Annotated[
        str | None,
        typer.Argument(help="Verify this corpus.", show_default="the config's sources"),
    ] = None,
    config: ConfigPath = None,
) -> None:
    """Read every byte of a corpus and list every problem. It stores nothing and loads no model."""
    from tahqiq.cli import run, verify

    _finish(verify.verify(run.config_for(path) if path else _project(config).config))


@app.command()
def ui(
    config: ConfigPath = None,
    port: Annotated[int, typer.Option(min=1, max=65535, help="Serve on this port.")] = 3000,
    definitions: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILE|MODULE", help="Load your own Dagster definitions too. You can repeat it."
        ),
    ] = None,
) -> None:
    """Serve Dagster's UI with the history of every run, and keep the project up to date."""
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
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="Serve on this port. 0 takes a free one.")
    ] = 3001,
    is_opened: Annotated[bool, typer.Option("--open", help="Open the page in a browser.")] = False,
) -> None:
    """Serve a page on which to find, hear and decide on any clip."""
    from tahqiq.cli import review
    from tahqiq.config.find import find_config

    review.serve(_project(config), find_config(config), port, is_opened=is_opened)


@app.command()
def export(
    format_: Annotated[
        ExportFormat,
        typer.Argument(
            metavar="FORMAT",
            case_sensitive=False,
            help=f"Choose from {', '.join(get_args(ExportFormat))}.",
        ),
    ],
    to: Annotated[str, typer.Option(metavar="DIR", help="Write to this folder or s3:// URL.")],
    config: ConfigPath = None,
    dataset: DatasetName = None,
    split: Annotated[
        list[Split] | None,
        typer.Option(case_sensitive=False, help="Write only this split. You can repeat it."),
    ] = None,
    copy_audio: Annotated[
        bool, typer.Option("--copy-audio", help="Write every clip anew, in mono.")
    ] = False,
    tarred: Annotated[
        bool, typer.Option("--tarred", help="For nemo, pack the audio into tars.")
    ] = False,
    shard_clips: Annotated[
        int | None, typer.Option(min=1, help="Put this many clips in each tar.")
    ] = None,
    letters: Annotated[
        bool, typer.Option("--letters", help="For timings, hear the clips again to time letters.")
    ] = False,
    version: Version = None,
    rows: ChosenRows = None,
) -> None:
    """Write a dataset in the format of a training toolkit, or write its word times."""
    from tahqiq.cli import derived
    from tahqiq.pipeline.manifests import dataset_named

    given = {
        "splits": split,
        "copy_audio": copy_audio,
        "tarred": tarred,
        "shard_clips": shard_clips,
        "letters": letters,
    }
    project = _project(config)
    published = dataset_named(project, dataset, version).version(version)
    derived.export(project, published, rows, format_, to, given)


@app.command()
def score(
    file: Annotated[
        str,
        typer.Argument(help="Read hypotheses from this JSON lines or CSV file of `id` and `text`."),
    ],
    config: ConfigPath = None,
    dataset: DatasetName = None,
    split: Annotated[
        Split, typer.Option(case_sensitive=False, help="Score against this split.")
    ] = Split.TEST,
    version: Version = None,
    rows: ChosenRows = None,
    as_json: AsJson = False,
    diacritics: Annotated[
        bool, typer.Option("--diacritics", help="Give the rate of wrong diacritics too.")
    ] = False,
) -> None:
    """Give the word and letter error rates of a model's hypotheses."""
    from tahqiq.cli import score
    from tahqiq.pipeline.manifests import dataset_named

    published = dataset_named(_project(config), dataset, version).version(version)
    score.score(file, published, rows, split, as_json=as_json, diacritics=diacritics)


@app.command()
def diff(
    old: Annotated[
        str | None, typer.Argument(help="Compare from this version.", show_default="the one before")
    ] = None,
    new: Annotated[
        str | None, typer.Argument(help="Compare to this version.", show_default="the latest")
    ] = None,
    config: ConfigPath = None,
    dataset: DatasetName = None,
    as_json: AsJson = False,
) -> None:
    """Show what changed between two versions, and why."""
    from tahqiq.cli import versions

    versions.show_diff(_project(config), dataset, old, new, as_json=as_json)


@app.command()
def pin(
    version: Annotated[
        str | None, typer.Argument(help="Pin this version.", show_default="the latest")
    ] = None,
    config: ConfigPath = None,
    dataset: DatasetName = None,
    remove: Annotated[bool, typer.Option("--remove", help="Take the pin away.")] = False,
) -> None:
    """Protect a version of a dataset from `tahqiq gc`."""
    from tahqiq.cli import versions

    versions.pin(_project(config), dataset, version, remove=remove)


@app.command()
def gc(
    config: ConfigPath = None,
    keep: Annotated[int, typer.Option(min=1, help="Keep this many of the newest versions.")] = 1,
    yes: Annotated[
        bool, typer.Option("--yes", help="Delete the files. Without it they are only listed.")
    ] = False,
) -> None:
    """Delete the old versions, cuts and cache entries that nothing needs."""
    from tahqiq.cli import versions

    versions.gc(_project(config), keep, deletes=yes)


@app.command()
def fetch(
    reciters: Annotated[
        list[str], typer.Argument(help="Download these folders, such as Husary_64kbps.")
    ],
    to: Annotated[
        str | None,
        typer.Option(
            metavar="DIR", help="Save them here.", show_default="the config's reciters source"
        ),
    ] = None,
    surahs: Annotated[
        str | None,
        typer.Option(help="Download only these surahs, such as 1,93-114.", show_default="all"),
    ] = None,
    mirror: Annotated[
        str | None, typer.Option(metavar="URL", help="Use this site in place of everyayah.")
    ] = None,
    workers: Annotated[int, typer.Option(min=1, help="Make this many requests at once.")] = 4,
    accept_mismatch: Annotated[
        bool,
        typer.Option(
            "--accept-mismatch", help="Keep files that do not match the site's checksums."
        ),
    ] = False,
    config: ConfigPath = None,
) -> None:
    """Download reciters from everyayah or a mirror. Run it again to resume."""
    from tahqiq.cli import fetch

    to = to or fetch.folder_in(config)
    _finish(fetch.fetch(reciters, to, surahs, mirror, workers, accept_mismatch=accept_mismatch))


@app.command()
def train(
    manifests: Annotated[
        list[str], typer.Argument(help="Train on these datasets, such as out/manifests/default.")
    ],
    to: Annotated[
        str,
        typer.Option(metavar="FILE", help="Write the weights here, such as aligner.safetensors."),
    ],
    start: Annotated[
        str | None,
        typer.Option(
            "--from",
            help="Start from this aligner's file, or afresh from openai/whisper-tiny. "
            "openai/whisper-base starts a large model.",
            show_default="Tahqiq's own",
        ),
    ] = None,
    teacher: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Also learn to hear as this large model does."),
    ] = None,
    steps: Annotated[
        int,
        typer.Option(
            min=1, help="Train for this many steps, each on a minute of sound, or five on a GPU."
        ),
    ] = 1000,
    seed: Annotated[int, typer.Option(help="Seed the random choices.")] = 0,
    learning_rate: Annotated[
        float | None,
        typer.Option(
            min=1e-8, max=1, help="Learn at this rate.", show_default="1e-4, or 3e-4 afresh"
        ),
    ] = None,
    device: Annotated[str, typer.Option(help="Train on auto, cpu, cuda or cuda:N.")] = "auto",
) -> None:
    """Fit the aligner to the voices of published datasets. Run it again to resume."""
    from tahqiq.cli import train

    options = {"teacher": teacher, "steps": steps, "seed": seed, "learning_rate": learning_rate}
    train.train(manifests, to, start, device, **options)


@app.command()
def transcribe(
    files: Annotated[list[str], typer.Argument(help="Transcribe these recordings.")],
    config: ConfigPath = None,
    model: Annotated[
        str | None,
        typer.Option(
            help="Use this listener, named as in `listen.model`.",
            show_default="the project's trained model",
        ),
    ] = None,
    language: Annotated[
        str, typer.Option(help="Tell a Whisper that they are in this language, or auto.")
    ] = "ar",
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON lines.")] = False,
) -> None:
    """Print each file's name, a tab, and what the model hears in it."""
    from tahqiq.cli import transcribe

    _finish(transcribe.transcribe(files, config, model, language, as_json=as_json))


@app.command()
def worker(
    queue: Annotated[
        list[Queue],
        typer.Option(
            case_sensitive=False, help="Serve the cpu or the gpu queue. You can repeat it."
        ),
    ],
    config: ConfigPath = None,
) -> None:
    """Run a cluster's steps. The gpu queue has the listening, and the cpu queue all else."""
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
    tune_interpreter()
    try:
        app()
    except Exception as error:
        if os.environ.get("TAHQIQ_DEBUG"):
            raise
        err.print(describe(error), style="red")
        sys.exit(WRONG_USAGE if isinstance(error, ConfigError) else FAILED)
