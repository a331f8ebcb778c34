"""`tahqiq score` prints the error rates of a model's hypotheses."""

import json
from collections.abc import Sequence

import pandas as pd

from tahqiq.cli.terminal import out, show, table
from tahqiq.core.names import comma_separated, counted, shortened
from tahqiq.datasets.published import Dataset
from tahqiq.datasets.selection import select
from tahqiq.training.scoring import results

_MOST_GROUPS = 12
_WORST_SHOWN = 3


def score(
    file: str, dataset: Dataset, rows: str | None, split: str, *, as_json: bool, diacritics: bool
) -> None:
    found = results.score(
        file, select(rows or dataset, split, dataset=dataset), diacritics=diacritics
    )
    if as_json:
        out.print(json.dumps(found.to_dict(), ensure_ascii=False, indent=2))
        return
    clips = found.clips
    out.print(
        f"WER {found.wer:.2%}, CER {found.cer:.2%}: {len(clips):,} clips, "
        f"{clips.words.sum():,} words, version {found.version}",
        style="bold",
    )
    if found.der is not None:
        out.print(f"DER {found.der:.2%}: {clips.diacritics.sum():,} diacritics", style="bold")
    if found.missing:
        answered = found.by("is_missing").wer[False]
        out.print(
            f"Missing, and so counted as wrong: {counted(len(found.missing), 'clip')}, "
            f"{_some(found.missing)}. Without them, WER is {answered:.2%}.",
            style="yellow",
        )
    if found.unknown:
        out.print(
            f"Unknown, and so ignored: {counted(len(found.unknown), 'id')}, "
            f"{_some(found.unknown)}.",
            style="yellow",
        )
    if (share := found.share_in_train) is not None:
        unseen = (
            f" On the rest, WER is {found.by('is_in_train').wer[False]:.2%}."
            if 0 < share < 1
            else ""
        )
        out.print(f"{share:.0%} of this text also occurs in train.{unseen}")
    for name in found.groups:
        _show_groups(name, found.by(name))
    for clip in found.worst(_WORST_SHOWN).itertuples():
        out.print(f"\n{clip.id}: {clip.word_errors} errors in {clip.words} words")
        out.print(f"  label: {clip.text}\n  heard: {' '.join(clip.hypothesis.split())}")


def _some(ids: Sequence[str]) -> str:
    return shortened(comma_separated(ids), "the output of --json")


def _show_groups(name: str, rates: pd.DataFrame) -> None:
    shown = table(name, "clips", "words", "WER", "CER", *(["DER"] if "der" in rates else []))
    worst_first = rates.sort_values("wer", ascending=False, kind="stable")
    for group in worst_first.head(_MOST_GROUPS).itertuples():
        title = "-" if pd.isna(group.Index) else str(group.Index)
        counts = f"{group.clips:,}", f"{group.words:,}"
        own = (getattr(group, rate) for rate in ("wer", "cer", "der") if rate in rates)
        shown.add_row(title, *counts, *(f"{rate:.1%}" for rate in own))
    out.print()
    show(shown)
    if len(rates) > _MOST_GROUPS:
        out.print(f"These are the worst {_MOST_GROUPS} of {len(rates):,}. --json has them all.")
