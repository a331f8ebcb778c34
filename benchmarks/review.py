"""How soon the review page opens and a search answers, in Chromium, with 600,000 rows.

The rows are 100 reciters' ayat. One in twenty says a word twice, so that its text is its own, and
one in a hundred is rejected. They have no audio. pandas searches the same rows beside it.
"""

import hashlib
import itertools
import random
import shutil
import socket
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import uvicorn
from playwright.sync_api import sync_playwright

from benchmarks.harness import best_of, show
from tahqiq.config import Config, parse_config
from tahqiq.core.clips import Numbering, Riwaya
from tahqiq.core.rows import RecitationRow, RejectedRow, Row
from tahqiq.datasets.published import LISTS, Card
from tahqiq.datasets.settings import dataset_settings
from tahqiq.datasets.versions import CARD
from tahqiq.labels.compose import label_for
from tahqiq.pipeline.project import Project
from tahqiq.quran.text import SURAS, ayah_count
from tahqiq.review.app import HOST, make_app
from tests.browser import OFFLINE

AYAT_EACH = 6000
QUERIES = "العالمين", "Reciter_7/002255.mp3", "2:255", "يا أيها الذين آمنوا"
ROUNDS = 3


def made_up_rows(config: Config, count: int) -> Iterator[Row]:
    hafs, draw = (Riwaya.HAFS, Numbering.HAFS), random.Random(0)
    ayat = [(s, a + 1) for s in range(1, SURAS + 1) for a in range(ayah_count(s, Numbering.HAFS))]
    labels = [label_for(config, *hafs, *ayah) for ayah in ayat[:AYAT_EACH]]
    for number in range(count):
        reciter, label = f"Reciter_{number // AYAT_EACH}", labels[number % AYAT_EACH]
        name = f"{reciter}/{label.sura:03}{label.aya:03}"
        shared = {
            "id": f"studio/{name}",
            "source": "studio",
            "path": f"{config.sources[0].path}/{name}.mp3",
            "member": None,
            "sha256": hashlib.sha256(name.encode()).hexdigest(),
            "partition": f"studio/{reciter}",
            "duration": draw.uniform(2, 40),
            "reciter": reciter,
            "sura": label.sura,
            "aya": label.aya,
        }
        if draw.random() < 0.01:
            yield RejectedRow(**shared, reason="wrong_label", detail=f"{name} fits no ayah.")
            continue
        printed = label.text_diacritized or ""
        again = f"{draw.choice(printed.split())} " * (draw.random() < 0.05)
        yield RecitationRow(
            **shared,
            samples=16_000,
            sample_rate=16_000,
            text=label.text,
            text_diacritized=again + printed,
            heard=None,
            flags=("repeats",) * bool(again),
            is_listened=True,
            fit=draw.random(),
            riwaya="hafs",
            numbering="hafs",
            aya_end=label.aya,
            has_basmala=False,
            has_istiadha=False,
            repair=None,
        )


def publish(config: Config, count: int) -> pd.DataFrame:
    """Writes a dataset as a run would, and returns what pandas is to search."""
    folder, lines = Path(config.output, "manifests/default"), {name: [] for name in LISTS}
    searched = []
    for row in made_up_rows(config, count):
        lines["rejected" if isinstance(row, RejectedRow) else "train"].append(row.to_line())
        searched.append((row.path, getattr(row, "text", "")))
    (folder / "versions/1").mkdir(parents=True)
    files = {f"{name}.jsonl": b"".join(own) for name, own in lines.items()}
    for name, data in files.items():
        (folder / "versions/1" / name).write_bytes(data)
    card = Card(
        name="default",
        kind="recitation",
        version="1",
        settings=dataset_settings(config, "default"),
        models=[],
        counts={"found": count} | {name: len(own) for name, own in lines.items()},
        hours={},
        speaker_hours={},
        rejections=Counter(wrong_label=len(lines["rejected"])),
        missing_partitions=[],
        warnings=[],
        files={name: hashlib.sha256(data).hexdigest() for name, data in files.items()},
    )
    (folder / CARD).write_text(card.model_dump_json())
    return pd.DataFrame(searched, columns=["path", "text"])


@contextmanager
def served(config: Config) -> Iterator[str]:
    started = time.process_time()
    server = uvicorn.Server(uvicorn.Config(make_app(Project(config), []), log_level="error"))
    show(
        "The server reads the rows, once, before it gives its address",
        time.process_time() - started,
        "CPU s",
    )
    with socket.create_server((HOST, 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield f"http://{HOST}:{listener.getsockname()[1]}/"
        finally:
            server.should_exit = True
            thread.join()


def timed(
    name: str, action: Callable[[], object], peer: Callable[[], object] | None = None
) -> None:
    started = time.process_time()
    (seconds,) = best_of(ROUNDS, action)
    spent = (time.process_time() - started) / ROUNDS
    show(name, seconds, "s", at_most=1)
    show("  of the server's time", spent, "CPU s")
    if peer:
        started = time.process_time()
        peer()
        show(
            "  as a share of pandas' str.contains, in one spelling",
            spent / (time.process_time() - started),
            "x",
        )


def main(count: int) -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        sources = [{"name": "studio", "kind": "reciters", "path": "audio"}]
        config = parse_config({"sources": sources}, folder)
        frame = publish(config, count)
        print(f"{count:,} rows; the best of {ROUNDS}")
        with served(config) as url:
            browser = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=OFFLINE
            )
            page, spaces = browser.new_page(), itertools.count()  # Each round is a new query.

            def opened(view: str, shown: str) -> None:
                page.goto("about:blank")
                page.goto(url + view, wait_until="commit")
                page.wait_for_function("shown => document.querySelector(shown)", arg=shown)

            def search(query: str) -> None:
                page.evaluate(_SEARCH, query + " " * next(spaces))

            timed("The overview opens", lambda: opened("", "[data-view][aria-current]"))
            timed("The list opens, with its first clip", lambda: opened("#clips", "article"))
            for query in QUERIES:
                timed(
                    f"A search for {query} answers",
                    lambda query=query: search(query),
                    lambda query=query: [
                        frame[c].str.contains(term, regex=False)
                        for c in frame
                        for term in query.split()
                    ],
                )
                print(f"  {page.locator('#count').text_content()}")


_SEARCH = """query => new Promise((resolve) => {
  new MutationObserver(resolve).observe(document.getElementById("list"), {childList: true});
  const box = document.querySelector("[name=q]");
  box.value = query;
  box.dispatchEvent(new Event("input", {bubbles: true}));
}).then(() => true)"""

if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 600_000)
