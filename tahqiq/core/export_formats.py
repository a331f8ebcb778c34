"""Names the formats apart from their code, so that `--help` lists them at no cost."""

from typing import Literal

ExportFormat = Literal[
    "nemo",
    "lhotse",
    "kaldi",
    "hf",
    "webdataset",
    "ljspeech",
    "everyayah",
    "timings",
    "quran-com",
    "qul",
    "quran-align",
]
TimelineFormat = Literal["json", "srt", "vtt", "textgrid"]
