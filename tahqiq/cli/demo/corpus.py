"""The demo's folder: one source of each kind, and a config."""

from pathlib import Path

from tahqiq.cli.demo import robots, speech
from tahqiq.cli.demo.voice import MachineVoice
from tahqiq.config.find import CONFIG_NAME
from tahqiq.core.errors import ConfigError

_PLANTED = "planted.txt"
_CONFIG = """\
# The demo. Its speech is a machine voice: it shows the pipeline, and is not for training.
version: 1
name: demo
output: out
sources:
  - {name: studio, kind: reciters, path: corpus/reciters}
  - {name: phones, kind: crowd, path: corpus/crowd}
  - {name: talks, kind: sample_tars, path: corpus/tars, language: en, check_transcripts: false}
  - {name: dojo, kind: release, path: corpus/release}
  - {name: arms, kind: multiview, path: corpus/multiview/wdinfo.json}
listen:
  large_aligner: none  # A machine voice is clear enough for the fast model.
split:
  valid_fraction: 0.15
  test_fraction: 0.15
  test_reciters: [Machine_High]
"""


def write_demo(folder: Path) -> list[str]:
    """Returns the planted faults. A demo that is already there is left as its user changed it."""
    planted, corpus = folder / _PLANTED, folder / "corpus"
    if not planted.exists():
        if folder.exists() and any(folder.iterdir()):
            raise ConfigError(f"{folder} holds other files. Name a new folder for the demo.")
        folder.mkdir(parents=True, exist_ok=True)
        planted.touch()
    if not planted.read_text():
        voice = MachineVoice()
        faults = {
            "reciters": speech.write_reciters(corpus / "reciters", voice),
            "crowd": speech.write_crowd(corpus / "crowd", voice),
            "tars": speech.write_sample_tars(corpus / "tars", voice),
            "release": robots.write_release(corpus / "release"),
            "multiview": robots.write_multiview(corpus / "multiview"),
        }
        (folder / CONFIG_NAME).write_text(_CONFIG)
        planted.write_text("".join(f"{at}: {f}\n" for at, found in faults.items() for f in found))
    return planted.read_text().splitlines()
