"""Recitations with real files and real labels, and the report on them."""

import json
from dataclasses import replace
from pathlib import Path

from tahqiq.config import parse_config
from tahqiq.core.clips import Claim, Repair, Riwaya
from tahqiq.core.evidence import Evidence
from tahqiq.labels.compose import label_for
from tahqiq.review.report.page import write_report
from tahqiq.store import Store
from tests.cspace.builders import write_clip
from tests.splits.builders import publish_clips

HAFS = Riwaya.HAFS


def report_config(folder, decisions=None, **settings):
    if decisions is not None:
        write_decisions(Path(folder, "review.json"), *decisions)
        settings["review"] = "review.json"
    sources = [{"name": "studio", "kind": "reciters", "path": "studio"}]
    return parse_config(
        {"sources": sources, "split": {"valid_fraction": 0}, **settings}, str(folder)
    )


def write_decisions(path, *decisions, version=1):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"format_version": version, "decisions": decisions}))


def ayah(folder, sura, aya, riwaya=HAFS):
    return label_for(report_config(folder), riwaya, riwaya, sura, aya, aya, False, False)


def recited(folder, sura, aya, reciter="A", holds=None, seconds=1, **fields):
    """A file named for one ayah, and heard and labelled as the ayah `holds` if that is given."""
    label = ayah(folder, sura, holds or aya)
    if holds:
        label = replace(label, repair=Repair(sura=sura, aya=aya, aya_end=aya, evidence="Heard."))
    found = {
        "claim": Claim(riwaya=HAFS, sura=sura, aya=aya),
        "label": label,
        "evidence": Evidence(model="test", transcript=label.text),
    }
    return write_clip(folder, f"{reciter}/{sura:03}{aya:03}", seconds, **(found | fields))


def report_on(config, clips):
    """Builds the dataset and its report, and returns the page's location."""
    return write_report(config, Store(), [publish_clips(config, clips).dataset])
