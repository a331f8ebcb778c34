"""An output folder may lie inside its corpus, as after `tahqiq run .`."""

import pytest

from tahqiq.cli.demo.robots import write_release
from tahqiq.config import parse_config
from tahqiq.pipeline.detect import detect_sources
from tahqiq.pipeline.kinds import kind_of
from tahqiq.store import Store
from tests.sources.builders import jsonl, put

ROW = jsonl({"file": "a.wav", "sura": 1, "aya": 1})


def write_reciters(corpus):
    put(corpus, "A/001001.mp3")


def write_crowd(corpus):
    put(corpus, "a.wav")
    put(corpus, "labels.jsonl", data=ROW)


def write_releases(corpus):
    write_release(corpus / "first")


def found_in(corpus):
    sources = detect_sources(Store(), str(corpus))
    (section,) = parse_config({"sources": sources}).sources
    source = kind_of(section).source(section, Store())
    return sources, {name: source.files(name) for name in source.names()}


@pytest.mark.parametrize("write", [write_reciters, write_crowd, write_releases])
@pytest.mark.parametrize("output", ["out", "."])
@pytest.mark.parametrize("sign", ["last-run.yaml", "stages/A/files.json"])
def test_what_a_run_wrote_is_never_its_input(tmp_path, write, output, sign):
    write(tmp_path)
    before = found_in(tmp_path)
    put(tmp_path / output, sign, "report/a.mp3", "exports/default/hf/train/000001.flac")
    put(tmp_path / output, "manifests/default/train.jsonl", "exports/metadata.jsonl", data=ROW)
    assert found_in(tmp_path) == before


def test_a_corpus_may_call_its_own_folder_manifests(tmp_path):
    write_crowd(tmp_path / "manifests")
    assert list(found_in(tmp_path)[1]) == ["manifests/labels.jsonl"]
