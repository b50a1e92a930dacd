import gzip

import duckdb
import pandas as pd
import pytest

from varscape import InputError
from varscape.data.export import rows_as_csv
from varscape.data.table import Column, Table

CLEAN = "agent,score\nleft,1234.5\nright,-0.25\n"
EXPECTED = {"agent": ["left", "right"], "score": [1234.5, -0.25]}
COLUMNS = {"agent": Column("agent", "label"), "score": Column("score", "number")}


def read(source, **options):
    return Table(source, ["agent", "score"], **options).read(COLUMNS).to_dict("list")


@pytest.fixture
def file(tmp_path):
    def write(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("-0.25", "(0.25)"),
        CLEAN.replace(",", "\t"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "agent;score\nleft;1234,5\nright;-0,25\n",
        "sep=;\nagent;score\nleft;1.234,5\nright;−0,25\n",
        'agent,score\nleft,"1,234.50"\nright,-0.25\n',
        "My results, 2027\n\n Agent , SCORE \n left , 1234.5 \n\n,\n  \nright,-0.25",
        "\n\nagent,score,\r\nleft,1234.5,\nright,-0.25\r\n",
        'score,note,agent\n1234.5,"two\nlines, ""quoted""",left\n-0.25,,right\n,,\n',
    ],
)
def test_files_as_people_save_them(file, content):
    assert read(file(content)) == EXPECTED


def test_other_formats(file, tmp_path):
    frame = pd.DataFrame(EXPECTED)
    duckdb.from_df(frame).write_parquet(str(tmp_path / "t.parquet"))
    lines = file(frame.to_json(orient="records", lines=True), "t.jsonl")
    zipped = file(gzip.compress(CLEAN.encode()), "it's [1]*.csv.gz")
    for source in (frame, tmp_path / "t.parquet", lines, zipped):
        assert read(source) == EXPECTED


def test_true_and_false_are_one_and_zero(file):
    assert read(file("agent,score\na,TRUE\nb,FALSE\n"))["score"] == [1, 0]


@pytest.mark.parametrize("cell", ["NaN", "", "inf", "1e300", "12 kg"])
def test_a_bad_cell_is_named_or_dropped_and_counted(file, cell):
    path = file(f"{CLEAN}up,{cell}\n")
    with pytest.raises(InputError, match=r"row 3 below the header, column 'score'"):
        read(path)
    table = Table(path, ["agent"], drop_invalid=True)
    assert (table.read(COLUMNS).to_dict("list"), table.dropped) == (EXPECTED, 1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('agent,score\na,"1,234"\n', "decimal mark or a thousands separator"),
        ("agent;score\na;1.234\nb;950\n", "decimal mark or a thousands separator"),
        ("agent,score\na,1,5\n", "more cells than the header"),
        ("agent,scores\na,1\n", "Did you mean 'scores'"),
        ("agent,score,score\na,1,2\n", "2 columns named 'score'"),
        ("agent,score\n", "no rows"),
        ("", "is empty"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_what_is_ambiguous_names_its_cause(file, content, message):
    with pytest.raises(InputError, match=message):
        read(file(content))


def test_users_text_stays_text(file):
    name = "x'); DROP VIEW rows; --"
    table = Table(file(f"{name}\n=1+1\n"), [name])
    rows = table.read({"label": Column(name, "label")}).to_dict("records")
    assert rows_as_csv([*rows, {"label": "-1"}]).split() == [b"label", b"'=1+1", b"-1"]
