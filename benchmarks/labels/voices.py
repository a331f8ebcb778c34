"""The shared recordings by voice, with what each truly holds."""

import json
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness import SHARED
from tahqiq.core.clips import Claim, Numbering, Riwaya
from tahqiq.labels.claims import Excerpt, Formulas
from tahqiq.quran.text import Passage

STUDIO = {
    "held-out": (
        "words/Alafasy",
        "words/Shuraim",
        "reciters/Hudhaify_64kbps",
        "reciters/Unknown_8kHz_8kbps",
        "reciters/warsh/Aboul_Barakat_64kbps",
    ),
    "tuning": ("words/Minshawi", "words/Minshawi_Mujawwad", "reciters/warsh/Abdul_Basit_128kbps"),
}
"""The held-out voices took no part in training. docs/labels.md says how blind they are."""

_SPLIT_AYAH = "Aboul_Barakat_64kbps/110003", "Aboul_Barakat_64kbps/110004"
MISLABELLED = {
    "phone_000.m4a": "It stops half way through the ayah.",
    "tlog_000.wav": "It opens with the basmala, and runs on into the next ayah.",
    "tlog_002.wav": "It starts inside its first word.",
    "tlog_008.wav": "It has 106:4 before its own ayah.",
    "tlog_010.wav": "It opens with the basmala.",
    "tlog_020.wav": "It runs on into the next ayah.",
    "tlog_044.wav": "It holds the ayah before.",
}
"""These phone clips do not say their source's label. This is model-labelled: openai/whisper-small
transcribed all 52, and Tahqiq's aligner hears the same in each of these."""


@dataclass(frozen=True)
class Case:
    path: Path
    claim: Claim
    truth: Excerpt | None
    """It is None where the file holds no whole passage."""
    fault: str = "none"
    extent: tuple[float, float] | None = None
    """Where the file holds more than `truth`, these are the seconds that hold just that."""


def numbering_of(folder: Path) -> Numbering:
    return Numbering.WARSH if "Aboul_Barakat" in folder.name else Numbering.HAFS


def reciter(folder: Path) -> list[Case]:
    riwaya = Riwaya.WARSH if folder.parent.name == "warsh" else Riwaya.HAFS
    cases = []
    for path in sorted(folder.glob("[0-9]*.*")):
        sura, aya = int(path.stem[:3]), int(path.stem[3:])
        opens = "Abdul_Basit" in folder.name and aya == 1
        passage = Passage(numbering_of(folder), sura, aya, aya)
        if aya and f"{folder.name}/{path.stem}" not in _SPLIT_AYAH:
            truth = Excerpt(passage).after(Formulas(opens and sura == 1, opens))
            cases.append(Case(path, Claim(riwaya=riwaya, sura=sura, aya=aya), truth))
    return cases


def phones(voices: str, *, are_mislabelled: bool = False) -> list[Case]:
    """Takes every second phone clip: the first half for tuning, and the other held out."""
    rows = [*map(json.loads, (SHARED / "crowd/labels.jsonl").read_text().splitlines())]
    cases = []
    for row in rows[voices == "held-out" :: 2]:
        sura, aya, aya_end = row["sura"], row["aya"], row.get("aya_end")
        passage = Passage(Numbering.HAFS, sura, aya, aya_end or aya)
        claim = Claim(riwaya=Riwaya.HAFS, sura=sura, aya=aya, aya_end=aya_end)
        if (row["file"] in MISLABELLED) == are_mislabelled:
            cases.append(Case(SHARED / "crowd" / row["file"], claim, Excerpt(passage)))
    return cases
