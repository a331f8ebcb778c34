"""`tahqiq init` writes a commented config for a corpus."""

import json
from pathlib import Path

from tahqiq.cli.notes import detected_sources, show_notes
from tahqiq.cli.terminal import out
from tahqiq.config import parse_config
from tahqiq.core.errors import ConfigError
from tahqiq.pipeline.kinds import chain_of
from tahqiq.pipeline.project import Project
from tahqiq.store import Store, is_url, parent_of, relative_to, resolve

MAX_PARTITIONS = 100

_ENCODING = "encoding:             # of CSV files that are not Unicode, such as windows-1256"
_OWN_KEYS = {
    "reciters": ['pattern:              # for other names, such as "{sura}/{reciter}-{aya}.mp3"'],
    "crowd": [_ENCODING],
    "sentences": [_ENCODING],
    "speech": [
        _ENCODING,
        "check_transcripts:    # English is checked; false checks nothing, and true any language",
    ],
}

_GENERAL = """\
# Tahqiq's settings. Relative paths start at this file. Each commented line shows a default.
version: 1
name: default             # the dataset that all recitation sources join
output: out

# A source's name starts each of its ids, and splits hash the ids: don't rename one later.
sources:
{sources}

# allow_incomplete: false   # true publishes a dataset without its failed partitions

split:
  # valid_fraction: 0.005
  # test_fraction: 0        # for all but recitation
  # seed: 0
"""

_RECITATION = """\
  # test_reciters: []       # folders, such as [Husary_64kbps]
  # warsh_test_surahs: []
  # by: clip                # or speaker, or text

# text_files: {}            # for riwayat other than Hafs and Warsh, such as {qalun: FILE}
"""

_SPEECH = """
listen:
  # model: openai/whisper-base
  # device: auto
  # studio: all             # none | openings | all

clips:
  # min_duration: 0.5
  # max_duration: 40

cspace:
  # max_gb:                 # for the whole output; 0 turns it off; unset, a small sample

export:
  # formats: []             # any of nemo, lhotse, kaldi, hf, webdataset, timings
"""


def init(path: str, config_path: str, *, force: bool) -> None:
    store, target = Store(), resolve(config_path)
    if not force and store.stat(target):
        raise ConfigError(f"{target} exists. Add --force to replace it, or name another with -c.")
    sources = detected_sources(resolve(path))
    config = parse_config({"sources": sources})
    project = Project(config, store)
    partitions, lines = project.partitions(), []
    for source in sources:
        own = [partition for partition in partitions if partition.source.name == source["name"]]
        out.print(f"Found {source['kind']} in {source['path']}. Partitions: {len(own):,}.")
        for partition in own[:MAX_PARTITIONS]:
            out.print(f"  {partition.name}: {project.describe(partition)}")
        if len(own) > MAX_PARTITIONS:
            out.print(f"  and {len(own) - MAX_PARTITIONS:,} more, which `tahqiq status` lists")
        lines += [
            f"  - name: {_quoted(source['name'])}",
            f"    kind: {source['kind']}",
            f"    path: {_quoted(_seen_from(parent_of(target), source['path']))}",
            *(f"    # {line}" for line in _OWN_KEYS.get(source["kind"], ())),
        ]
    show_notes(project.notes())
    text = _GENERAL.format(sources="\n".join(lines))
    text += _RECITATION if any(section.is_recitation for section in config.sources) else ""
    text += _SPEECH if any(chain_of(section).is_audio for section in config.sources) else ""
    store.write(target, text.encode())
    is_default = target == str(Path("tahqiq.yaml").absolute())
    out.print(f"Wrote {target}. Next: tahqiq run{'' if is_default else f' {config_path}'}")


def _seen_from(folder: str, path: str) -> str:
    return "." if path == folder else path if is_url(path) else relative_to(path, folder)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)  # JSON's strings are YAML's too
