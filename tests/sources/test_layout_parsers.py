"""Seeded properties of the layouts' parsers, on files that other libraries write."""

import csv
import io
import random
import time

import pytest
import webvtt
from praatio import textgrid

from tahqiq.core.errors import BadInputError
from tahqiq.sources.tables.layouts import ljspeech
from tahqiq.sources.tables.layouts.cues import subtitle_cues, textgrid_cues
from tahqiq.sources.text_tables import csv_rows
from tests.sources.builders import Run, jsonl, put
from tests.sources.test_speech_layouts import seen

WORDS = ["one", "Two,", '"three"', "ça", "قل", "42", "!", "a=b", "x's", "3.5", "#", "[1]", "100%"]
SAVED_AS = [
    lambda text: text.encode(),
    lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    lambda text: text.replace("\n", "\r").encode(),
    lambda text: f"{text}\n\n".replace("\n", "\r\n").encode("utf-16"),
    lambda text: text.rstrip().replace("\n", " \n").encode(),
]


def turns(rng):
    """Returns a start, an end and a text for each of a few turns, in milliseconds."""
    edges = sorted(rng.sample(range(1, 7_300_000), 2 * rng.randint(1, 6)))
    return [
        (start, end, " ".join(["So", *rng.choices(WORDS, k=rng.randint(0, 8))]))
        for start, end in zip(edges[::2], edges[1::2], strict=True)
    ]


def clock(ms):
    return f"{ms // 3_600_000:02}:{ms // 60_000 % 60:02}:{ms // 1000 % 60:02}.{ms % 1000:03}"


def write_sidecar(folder, form, said):
    if form in ("srt", "vtt"):
        captions = [webvtt.Caption(clock(a), clock(b), text.split(" ", 1)) for a, b, text in said]
        with (path := folder / f"a.{form}").open("w") as stream:
            webvtt.WebVTT(captions=captions).write(stream, format=form)
        return path
    grid = textgrid.Textgrid()
    intervals = [(a / 1000, b / 1000, text) for a, b, text in said]
    grid.addTier(textgrid.IntervalTier("Ann", intervals, 0, 7300))
    grid.addTier(textgrid.PointTier("bell", [(1.0, "ding")], 0, 7300))
    grid.save(str(path := folder / "a.TextGrid"), form, includeBlankSpaces=True)
    return path


@pytest.mark.parametrize("form", ["srt", "vtt", "long_textgrid", "short_textgrid"])
def test_timed_text_is_read_as_it_was_written_however_it_is_saved(tmp_path, form):
    put(tmp_path, "corpus/a.wav")
    speaker = "Ann" if "textgrid" in form else None
    for seed in range(20):
        path = write_sidecar(tmp_path / "corpus", form, said := turns(random.Random(seed)))
        path.write_bytes(SAVED_AS[seed % len(SAVED_AS)](path.read_text()))
        expected = {("a.wav", a / 1000, b / 1000, text, speaker, None) for a, b, text in said}
        assert seen(Run(tmp_path, "speech").clips()) == expected, seed


def keyed_files(form, said):
    rows = [(f"7-1-{n}", a / 1000, b / 1000, text) for n, (a, b, text) in enumerate(said)]
    if form == "kaldi":
        return {
            "wav.scp": "".join(f"{key} wavs/{key}.wav\n" for key, *_ in rows),
            "segments": "".join(f"u{key} {key} {a} {b}\n" for key, a, b, _ in rows),
            "text": "".join(f"u{key}\t{text}\n" for key, _, _, text in reversed(rows)),
        }
    if form == "lhotse":
        source = {"type": "file", "channels": [0]}
        listed = ({"id": k, "sources": [source | {"source": f"wavs/{k}.wav"}]} for k, *_ in rows)
        spans = (
            {"recording_id": k, "start": a, "duration": b - a, "text": t} for k, a, b, t in rows
        )
        return {"recordings.jsonl": jsonl(*listed), "supervisions.jsonl": jsonl(*spans)}
    if form == "ljspeech":
        return {"metadata.csv": "".join(f"{key}|{text}|{text}\n" for key, _, _, text in rows)}
    return {"7-1.trans.txt": "".join(f"wavs/{key} {text}\n" for key, _, _, text in rows)}


@pytest.mark.parametrize("form", ["kaldi", "lhotse", "ljspeech", "librispeech"])
def test_lines_are_read_however_they_are_saved_and_damage_crashes_nothing(tmp_path, form):
    for seed in range(20):
        rng, top = random.Random(seed), tmp_path / str(seed)
        files = keyed_files(form, said := turns(rng))
        put(top / "corpus/wavs", *(f"7-1-{n}.wav" for n in range(len(said))))
        for name, text in files.items():
            put(top / "corpus", name, data=SAVED_AS[seed % len(SAVED_AS)](text))
        is_timed = form in ("kaldi", "lhotse")
        assert {row[:4] for row in seen(Run(top, "speech").clips())} == {
            (f"7-1-{n}.wav", *((a / 1000, b / 1000) if is_timed else (None, None)), text)
            for n, (a, b, text) in enumerate(said)
        }, seed

        name, text = rng.choice(sorted(files.items()))
        put(top / "corpus", name, data=damaged(rng, text))
        try:
            clips = Run(top, "speech").clips()
        except BadInputError:
            continue
        assert len({clip.blob.path for clip in clips if clip.sha256}) == len(said), seed


def damaged(rng, text):
    for _ in range(3):
        at = rng.randrange(len(text) + 1)
        junk = rng.choice(['"', "|", "\n", "\0", "-->", "<", "{", "-1", "1e999", " "])
        text = text[:at] + junk + text[at + rng.randrange(9) :]
    return text


@pytest.mark.parametrize("form", ["srt", "vtt", "long_textgrid"])
def test_damaged_timed_text_loses_no_recording(tmp_path, form):
    put(tmp_path, "corpus/a.wav")
    for seed in range(30):
        path = write_sidecar(tmp_path / "corpus", form, turns(rng := random.Random(seed)))
        path.write_text(damaged(rng, path.read_text()))
        clips = Run(tmp_path, "speech").clips()
        assert clips
        assert all(clip.rejection or clip.claim.text for clip in clips)


def test_subtitles_lose_their_markup_their_descriptions_and_their_repeats():
    def read(text):
        return [(cue.text, cue.speaker) for cue in subtitle_cues(text)]

    cues = "00:01.000 --> 00:02.000 line:0\n<v Ann>Fish &amp; <b>chips</b> 1 < 2\n\n"
    cues += "NOTE x\n\nid\n00:02.000 --> 00:03.000\n[Music]\n\n00:03.000 --> 00:04.000\n♪"
    assert read(f"WEBVTT\n\n{cues}") == [("Fish & chips 1 < 2", "Ann")]
    rolling = [" \nwe<00:00:01.500><c> went</c>", "we went\n ", "we went\nhome"]
    timed = (f"00:0{n}.000 --> 00:0{n + 1}.000\n{lines}\n\n" for n, lines in enumerate(rolling))
    assert read("".join(timed)) == [("we went", None), ("home", None)]


def test_an_aligners_textgrid_gives_its_words_as_one_text(tmp_path):
    grid = textgrid.Textgrid()
    grid.addTier(textgrid.IntervalTier("words", [(0.1, 0.4, "we"), (0.5, 0.9, "went")], 0, 1))
    grid.addTier(textgrid.IntervalTier("phones", [(0.1, 0.2, "W")], 0, 1))
    grid.save(str(path := tmp_path / "a.TextGrid"), "long_textgrid", includeBlankSpaces=True)
    ((_, text, start, *_),) = textgrid_cues(path.read_text())
    assert (text, start) == ("we went", None)
    assert "not a whole TextGrid" in textgrid_cues(path.read_text()[:-90])[0].fault


@pytest.mark.parametrize("junk", ["<", "<v ", '"', "{\\", "(", "1", "-->\n", "<1:"])
def test_time_grows_no_faster_than_the_file(junk):
    def seconds(count):
        text, start = "00:01.000 --> 00:02.000\n" + junk * count, time.process_time()
        list(subtitle_cues(text)), textgrid_cues(text)
        return time.process_time() - start

    assert seconds(80_000) < 0.2 + 40 * seconds(8_000)


@pytest.mark.parametrize("separator", ["|", ",", ";", "\t"])
def test_a_text_with_a_line_break_is_read_whole(separator):
    texts = ["First line,\nsecond, and\nthird line.", "Plain one.", 'He said\n"no" twice.']
    texts += [f"Plain number {number}." for number in range(5)]
    table = io.StringIO()
    rows = [(f"LJ-{number}", text, text) for number, text in enumerate(texts)]
    csv.writer(table, delimiter=separator).writerows(rows)
    found = ljspeech._rows(None, separator, lambda _: table.getvalue())
    assert [row.text.split() for row in found] == [text.split() for text in texts]


def test_common_voice_joins_a_quoted_line_break_but_no_row_after_an_unclosed_quote():
    table = 'client_id\tsentence\tsplit\na\t"One\ntwo"\ttest\nb\t"Open\tdev\nc\tShut."\tdev\n'
    rows = csv_rows("a.tsv", table, lambda headings: "client_id" in headings)
    assert [(row.number, *row.cells.values()) for row in rows] == [
        (2, "a", "One\ntwo", "test"),
        (4, "b", '"Open', "dev"),
        (5, "c", 'Shut."', "dev"),
    ]
