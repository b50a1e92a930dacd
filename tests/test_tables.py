import gzip

import duckdb
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from varscape import InputError
from varscape.data.export import rows_as_csv
from varscape.data.table import Column, Table
from varscape.data.thorough_pass import MARKS_COUNTED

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


FILLER = 300  # rows, so that what follows is past those that the header search samples


@pytest.mark.parametrize(
    ("first", "late", "expected"),
    [
        ("a,1.5", " a ,2", ["a", 2]),
        ("a,true", "a,0.5", ["a", 0.5]),
        ("a,1", "a,TRUE", ["a", 1]),
        ("a;1,5", "a;1.234", ["a", 1234]),
        ("a;1,5", "a;1,234", ["a", 1.234]),
        ("a;1", "a;2,5", ["a", 2.5]),
        ("a;1,5", "a;2.5", "column 'score' holds '2.5'"),
        ("a,1", "NaN,1", "column 'agent' holds 'NaN'"),
        ("a,1", "a,1,5", "more cells than the header"),
    ],
)
def test_a_late_cell_unlike_the_first_ones(file, first, late, expected):
    header = "agent;score" if ";" in first else "agent,score"
    path = file("\n".join([header, *[first] * FILLER, late, ""]))
    if isinstance(expected, str):
        with pytest.raises(InputError, match=f"row {FILLER + 1} .*{expected}"):
            read(path)
    else:
        assert [column[-1] for column in read(path).values()] == expected


def test_a_decimal_mark_that_only_the_last_row_settles(file):
    rows = "a;1,234\n" * (MARKS_COUNTED + 1)
    assert read(file(f"agent;score\n{rows}a;0,5\n"))["score"][-2:] == [1.234, 0.5]


def test_a_shifted_row_is_refused_even_when_dropping(file):
    path = file("agent,note,score\na,x,1\nb,1,500,2\n")
    with pytest.raises(InputError, match="row 2 has more cells"):
        read(path, drop_invalid=True)


def test_json_lines_with_a_late_fraction_and_a_late_key(file):
    lines = '{"score": 1, "agent": "a"}\n' * 30_000 + '{"score": 1.5, "agent": "b", "note": 0}\n'
    path = file(lines, "t.jsonl")
    assert Table(path, []).columns == ["score", "agent", "note"]
    assert read(path)["score"][-2:] == [1, 1.5]


@pytest.mark.parametrize("dtype", ["float32", "Float64", "object"])
def test_a_frames_numbers_are_checked_whatever_their_type(dtype):
    def numbers(*cells):
        frame = pd.DataFrame({"score": pd.Series(cells, dtype=dtype, index=[7, 3])})
        return Table(frame, []).read({"x": Column("score", "number")})

    assert numbers(1, 0.5).equals(pd.DataFrame({"x": [1, 0.5]}))
    for bad in (None, float("inf")):
        with pytest.raises(InputError, match="row 2, column 'score'"):
            numbers(1, bad)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.floats(-1e99, 1e99), min_size=1), st.booleans(), st.booleans())
def test_both_passes_read_every_number_exactly(tmp_path_factory, scores, commas, blank_row):
    rows = ["agent;score", *(f"a;{score!r}" for score in [0.5, *scores]), *[";"] * blank_row]
    path = tmp_path_factory.mktemp("table") / "t.csv"
    path.write_text("\n".join(rows).replace(".", "," if commas else "."))
    assert read(path)["score"] == [0.5, *scores]


@pytest.mark.parametrize("last", ["", ",,\n"])
def test_quoted_line_breaks_across_the_parts_of_a_large_file(file, last):
    rows = 45_000  # 17 MB: DuckDB starts a part every 8
    note = "b,7,x\n" * 63
    path = file("agent,score,note\n" + f'a,1,"{note}"\n' * rows + last)
    assert read(path) == {"agent": ["a"] * rows, "score": [1] * rows}


@pytest.mark.parametrize("note", ['"rush', ' "rush', '"5" x" y', r'"5\" x"', '"rush\nb,2,"now'])
def test_a_stray_quote_swallows_no_rows(file, note):
    path = file(f"agent,score,note\na,1,x\nb,2,{note}\nc,3,y\nd,4,z\n")
    with pytest.raises(InputError, match="line 3 has a quote"):
        read(path, drop_invalid=True)


def test_quotes_that_swallow_nothing_are_read(file):
    assert read(file('agent,score,note\nleft,1234.5,"big" one\nright,-0.25,5" pipe\n')) == EXPECTED


def test_a_late_point_beside_semicolons_is_as_unclear_as_an_early_one(file):
    with pytest.raises(InputError, match="decimal mark or a thousands separator"):
        read(file("agent;score\n" + "a;950\n" * FILLER + "a;1.250\n"))


def test_times_count_their_offsets(file):
    times = ["2026-10-25T02:40:00+02:00", "2026-10-25 02:20:00+01:00", "2026-10-25 01:21"]
    found = Table(file("\n".join(["t", *times])), ["t"]).read({"t": Column("t", "time")})
    assert found["t"].diff().tolist()[1:] == [40 * 60, 60]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ("0 1 2 NA", "number"),
        ("0.5 NULL NULL NULL", "number"),
        ("yes no N/A", "label"),
        ("EU NA", "label"),
        ("NA", "label"),
        ("10 20 none", "label"),
    ],
)
def test_words_for_a_missing_number_do_not_make_labels(file, cells, kind):
    assert Table(file("\n".join(["x", *cells.split()])), ["x"]).kind_of("x") == kind


def test_intervals_and_periods_in_a_frame_are_labels():
    frame = pd.DataFrame({"agent": pd.cut([1, 7], [0, 5, 10]), "score": [1, 2]})
    frame["month"] = pd.period_range("2027-01", periods=2, freq="M")
    assert read(frame)["agent"] == ["(0, 5]", "(5, 10]"]


def test_an_afternoon_is_not_taken_for_a_morning(file):
    table = Table(file("t\n2027-01-04 10:00:00 CEST\n2027-01-04 01:00:00 PM\n"), ["t"])
    with pytest.raises(InputError, match=r"row 2 .* needs a number, or a date and time"):
        table.read({"t": Column("t", "time")})


def test_odd_quotes_beside_a_sound_cell_of_two_lines(file):
    rows = 'left,1234.5,"two\nlines"\n,,\nright,-0.25,"a \\"b\\" c"\n'
    assert read(file(f"agent,score,note\n{rows}")) == EXPECTED


def test_a_very_long_cell_near_the_top(file):
    assert (
        read(file(f'agent,score,note\nleft,1234.5,"{"x" * 200_000}"\nright,-0.25,\n')) == EXPECTED
    )


def test_flags_as_databases_write_them(file):
    table = Table(file("end\nt\nf\nY\nN\n"), ["end"])
    assert table.read({"end": Column("end", "flag")})["end"].tolist() == [True, False] * 2
