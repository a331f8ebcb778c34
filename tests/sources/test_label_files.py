import csv
import io
import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tahqiq.core.errors import BadInputError
from tahqiq.sources.tables.label_files import MAX_ROW_CHARACTERS, LabelRow, parse_labels

CLEAN = [
    LabelRow(place="", file="a.wav", sura=2, aya=255, text="x, é"),
    LabelRow(place="", file="b.wav", sura=1, aya=2, aya_end=3),
]
GOOD = '{"file": "a.wav", "sura": 2, "aya": 255, "text": "x, é"}'


def rows(name, text):
    return [replace(row, place="") for row in parse_labels(name, text).rows]


@pytest.mark.parametrize(
    "text",
    [
        'file,sura,aya,aya_end,text\na.wav,2,255,,"x, é"\nb.wav,1,2,3,',
        "sep=;\r\nFile;Surah;Ayah;Aya End;Text\r\na.wav;2;255;;x, é\r\n;;;;\r\nb.wav;1,00;2;3;\r\n",
        "file\tsura\taya\taya_end\ttext\ra.wav\t002\t255\tNA\tx,\xa0e\u0301\rb.wav\t١\t٢\t٣\r",
        'Labels, May\n\n,file,sura,aya,aya_end,text,\n0,a.wav,2.0,2.55E+02,nan,"x, é",\n'
        ",file,sura,aya,aya_end,text,\n# second batch\n1,b.wav,1,2,3.0,,\n",
        '"\ufefffile",sura\u200f,aya,aya-end,text\na.wav,2,255,,"x, é"\nb.wav,1,2,3,',
        '```\ntext , aya, sura, file, aya_end\n"x, é", 255, 2, a.wav\n, 2, 1, b.wav , 3\n```\n',
    ],
)
def test_a_table_as_spreadsheets_save_it(text):
    assert rows("labels.csv", text) == CLEAN


def test_json_lines_as_people_join_and_edit_them():
    second = (
        '\ufeff{"File": "b.wav", "sura": "1", "aya": 2.0, "aya_end": 3, "text": NaN, "x": [1]},'
    )
    assert rows("labels.jsonl", f"# mine\r\n{GOOD}\r\n\r\n{second}") == CLEAN


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ('{"file": "b.wav", "su', "JSON object"),
        ("[1, 2]", "JSON object"),
        ('{"file": "\\ud800"}', "JSON object"),
        pytest.param("[" * 5000 + "]" * 5000, "JSON object", id="deep"),
        pytest.param("x" * (MAX_ROW_CHARACTERS + 1), "limit", id="long"),
        ('{"aya": 2.5}', "`aya` is not a whole number"),
        ('{"aya": true}', "`aya` is not a whole number"),
        ('{"aya": 99999999999999999999}', "`aya` is not a whole number"),
        ('{"shard": "1.000"}', "`shard` is not a whole number"),
        ('{"file": ["b.wav"]}', "`file` is not text"),
        ('{"sura": 1, "surah": 2}', "given twice"),
    ],
)
def test_a_bad_line_is_a_bad_row(line, said):
    bad, good = parse_labels("labels.jsonl", f"{line}\n{GOOD}").rows
    assert (bad.place, good.fault) == ("line 1", None)
    assert said in bad.fault


def test_a_bad_csv_row_names_its_line():
    text = 'Title\nfile,text\na.wav,"two\nlines"\nb.wav,x, y\nc.wav,"x"y\nd.wav,z\n'
    found = [(row.place, bool(row.fault)) for row in parse_labels("labels.csv", text).rows]
    assert found == [("line 3", False), ("line 5", True), ("line 6", True), ("line 7", False)]


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("l.jsonl", "", "no row"),
        ("l.jsonl", "<html>", "line 1"),
        ("l.jsonl", f"[{GOOD}]", "line 1: it opens an array"),
        ("l.csv", "a.wav,1,2\n", "no header"),
        ("l.csv", "file,sura,surah\n", "two columns `sura`"),
        ("l.csv", 'file,text\na.wav,"x\nb.wav,y\n', "line 2: a quote is not closed"),
    ],
)
def test_a_file_that_is_no_table_of_labels(name, text, said):
    with pytest.raises(BadInputError, match=f"{name}.*{said}"):
        parse_labels(name, text)


@given(
    st.lists(st.tuples(st.integers(1, 114), st.text('ab,;"\t\n|é ')), min_size=1, max_size=5),
    st.sampled_from(",;\t|"),
)
def test_csv_and_json_lines_agree(labels, separator):
    table = [{"file": f"{n}.wav", "sura": s, "text": t} for n, (s, t) in enumerate(labels)]
    stream = io.StringIO()
    writer = csv.DictWriter(stream, table[0], delimiter=separator)
    writer.writeheader()
    writer.writerows(table)
    from_csv = rows("l.csv", stream.getvalue())
    assert from_csv == rows("l.jsonl", "\n".join(map(json.dumps, table)))
    assert [(row.sura, row.text or "") for row in from_csv] == [
        (sura, " ".join(text.split())) for sura, text in labels
    ]


@pytest.mark.parametrize(
    ("table", "text"),
    [
        ('client_id\tpath\tsentence\ns\ta.mp3\t"Never closed\ns\tb.mp3\tx"\n', '"Never closed'),
        ('client_id\tpath\tsentence\ns\ta.mp3\t"""Hi,"" she said."\n', '"Hi," she said.'),
        ('"client_id"\t"path"\t"sentence"\n"s"\t"a.mp3"\t"null"\n', "null"),
        ('file\ttext\na.mp3\t"Hi," she said.\n', '"Hi," she said.'),
    ],
)
def test_a_sentence_keeps_its_quotes_between_tabs(table, text):
    first = parse_labels("train.tsv", table).rows[0]
    assert (first.file, first.text, first.fault) == ("a.mp3", text, None)


def test_a_comma_in_a_time_is_decimal_unless_it_may_mark_thousands():
    def offsets(*cells):
        text = "file;offset\n" + "".join(f"a.wav;{cell}\n" for cell in cells)
        return [row.offset for row in parse_labels("a.csv", text).rows]

    assert offsets("850", "1,203", "2,5") == [850, 1.203, 2.5]
    assert offsets("0", "1,203", "12,345") == [0, 1.203, 12.345]
    for plain in "850", "850.5":
        with pytest.raises(BadInputError, match="1,203, whose comma may be"):
            offsets(plain, "1,203")
