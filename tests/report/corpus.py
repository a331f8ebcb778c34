"""One corpus with a clip of each sort that the page must show, and ways to serve it."""

import shutil
import socket
import threading
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import uvicorn

from tahqiq.config import load_config
from tahqiq.pipeline.derived import DerivedOutputs
from tahqiq.pipeline.manifests import DatasetState
from tahqiq.pipeline.project import Project
from tahqiq.review.app import HOST, make_app
from tahqiq.review.report.page import refresh_report
from tahqiq.review.runner import run_command
from tests.builders import babble, encoded
from tests.containers.tars import write_tar
from tests.end_to_end.harness import TALKS, rows_of, write_config
from tests.labels.builders import (
    SCRIPTED,
    WARSH,
    chatter,
    pause,
    positions,
    recited,
    said,
    whole_sura,
)
from tests.pipeline.builders import prepare

MARKUP = """<img src=x onerror="throw 1">'"&amp;<!--<script>"""
ORDINARY, COPY, REPAIRED = "studio/A/001002", "studio/B/001002", "studio/A/112003"
WRONG, STUMBLED, DAMAGED = "studio/A/114001", "studio/A/110003", "studio/A/114002"
CUT, UNSETTLED, TALK = "studio/A/108/108002", "studio/warsh/W/002002", "talks/talk/0"


def write_corpus(folder):
    words = positions(110, 3)
    first, second, third = whole_sura(108).values()
    waves = {
        ORDINARY: recited(1, 2),
        COPY: recited(1, 2),
        REPAIRED: recited(112, 4),
        WRONG: chatter(2),
        STUMBLED: np.r_[said(words[:2]), said(words[:3]), said(words[4:])],
        "studio/A/108": np.r_[first, pause(0.4), second, chatter(2, 1), third],
        UNSETTLED: recited(2, 2, riwaya=WARSH),
    }
    files = {id_: encoded(wave) for id_, wave in waves.items()} | {DAMAGED: b"<html>"}
    for id_, data in files.items():
        path = folder / f"{id_.replace('studio', 'audio')}.wav"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    (folder / "tars").mkdir()
    (folder / "tars/intro.wav").write_bytes(files[WRONG])
    talk = {
        "talk-0-raw_audio.flac": encoded(babble(4), format="FLAC"),
        "talk-0-transcribe_assembly.txt": f"</script>{MARKUP}".encode(),
    }
    write_tar(folder / "tars/batch_0.tar", talk)


class Workplace:
    """A project on that corpus."""

    def __init__(self, folder, **settings):
        write_corpus(folder)
        sources = [{"name": "studio", "kind": "reciters", "path": "audio"}, TALKS]
        small = {"max_gb": 0, "nodes": 4, "sample_rate": 1000}
        usual = {"sources": sources, "listen": {"aligner": SCRIPTED}, "cspace": small}
        self.folder = folder
        self.config_path = write_config(folder, split={"valid_fraction": 0}, **usual, **settings)
        self.config = load_config(self.config_path)
        self.decisions = Path(self.config.output, "review")
        self.run()

    def run(self):
        """Does what `tahqiq run` does, but for the report. Returns the recitations' rows."""
        project = Project(self.config)
        if not all(state.status == "done" for state in project.survey()):
            prepare(project)
        for dataset in DatasetState.of(project, project.survey()):
            assert not any(outcome.problems for outcome in dataset.publish())
        return rows_of(self.config.output)

    def report(self):
        derived = DerivedOutputs.of(Project(self.config))
        refresh_report(derived)
        return f"file://{derived.report_page}"

    def forget_decisions(self):
        if self.decisions.exists():
            shutil.rmtree(self.decisions)
            self.run()

    def app(self):
        return make_app(
            Project(self.config), run_command(str(self.config_path), self.config.output)
        )

    @contextmanager
    def served(self):
        server = uvicorn.Server(uvicorn.Config(self.app(), log_level="error", ws="none"))
        with socket.create_server((HOST, 0)) as listener:
            thread = threading.Thread(target=server.run, args=[[listener]])
            thread.start()
            try:
                yield f"http://{HOST}:{listener.getsockname()[1]}/"
            finally:
                server.should_exit = True
                thread.join()
