"""The reader of tables: files as people save them, and what is refused."""

import gzip

import duckdb
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xopen import xopen

import varscape
from varscape import InputError
from varscape.data.export import rows_as_csv
from varscape.tables import streams
from varscape.tables.census import Column
from varscape.tables.options import Reading
from varscape.tables.table import Table

CLEAN = "agent,score\nleft,1234.5\nright,-0.25\n"
EXPECTED = {"agent": ["left", "right"], "score": [1234.5, -0.25]}
COLUMNS = {"agent": Column("agent", "label"), "score": Column("score", "number")}


def read(source, columns=COLUMNS, **options):
    table = Table(source, [column.name for column in columns.values()], Reading(**options))
    return table.read(columns).filter("valid").select(*columns).to_dict(as_series=False)


def cells(source, role, **options):
    return read(source, {"x": Column("x", role, role == "observation")}, **options)["x"]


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
        "\ufeffagent,score\nleft,1234.5\n\ufeffagent,score\nright,-0.25\n",
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r\r\n"),
        "# agent score\nleft 1.2345e+03\nright  -2.5e-01\n",
        "agent,score\nleft,1234.5,\nright,-0.25,\n",
        "agent,score\nleft,1234.5\nagent,score\nright,-0.25\n",
        'agent, score\nleft, "1,234.5"\nright, "-0.25"\n',
        "agent|score\nleft|€ 1'234.50\nright|-€ 0.25\n",
        "agent;score\nleft;1 234,5 kg\nright;-0,25 kg\n",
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
def test_a_bad_cell_is_named_or_dropped(file, cell):
    path = file(f"{CLEAN}up,{cell}\n")
    with pytest.raises(InputError, match=r"row 3 below the header, column 'score'"):
        read(path)
    assert read(path, drop_invalid=True) == EXPECTED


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
        (CLEAN.encode("utf-16"), "not UTF-8.*--encoding"),
        (CLEAN.encode("utf-16-le"), "not UTF-8.*--encoding"),
        (CLEAN.encode() + b"a,1\n" * 100_000 + "é,1".encode("cp1252"), "--encoding"),
        ("agent,score,note\na,1,\nb,1,500,\n", "row 2 below the header has more cells"),
        ("agent,score\na,1\nb,2\nTotal,3\n", "row 3 .* seems to sum the others"),
        ("agent,score\na,1.200 €\nb,950 €\n", "--decimal"),
        ("agent;score\na;1,5\nb;2.5\n", "'2.5'"),
        ("agent,score\na,1\nb\n", "row 2 below the header has fewer cells"),
        ("agent,score,note\na,1,x\n,,y\n", "row 2 .* is empty"),
        ("agent,score\na,1 kg\nb,2 kg\nc,500 g\n", "row 3 .* needs a number with kg"),
        ("agent,score\na,$1\nb,$2\nc,€3\n", r"row 3 .* needs a number with \$"),
        ("agent,score\na,7%\nb,9%\nc,0.08\n", "row 3 .* needs a number with %"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_what_is_ambiguous_names_its_cause(file, content, message):
    with pytest.raises(InputError, match=message):
        read(file(content))


def test_users_text_stays_text(file):
    name = "x'); DROP VIEW rows; --"
    table = Table(file(f"{name}\n=1+1\n"), [name])
    rows = table.read({"label": Column(name, "label")}).select("label").to_dicts()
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
    rows = "a;1,234\n" * (20_000)
    assert read(file(f"agent;score\n{rows}a;0,5\n"))["score"][-2:] == [1.234, 0.5]


def test_a_shifted_row_is_refused_even_when_dropping(file):
    path = file("agent,note,score\na,x,1\nb,1,500,2\n")
    with pytest.raises(InputError, match="row 2 below the header has more cells"):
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
        return read(frame, {"x": Column("score", "number")})["x"]

    assert numbers(1, 0.5) == [1, 0.5]
    for bad in (None, float("inf")):
        with pytest.raises(InputError, match="row 2, column 'score'"):
            numbers(1, bad)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.floats(-1e99, 1e99), min_size=1), st.booleans(), st.booleans())
def test_every_number_is_read_exactly(tmp_path_factory, scores, commas, blank_row):
    rows = ["agent;score", *(f"a;{score!r}" for score in [0.5, *scores]), *[";"] * blank_row]
    path = tmp_path_factory.mktemp("table") / "t.csv"
    path.write_text("\n".join(rows).replace(".", "," if commas else "."))
    assert read(path)["score"] == [0.5, *scores]


@pytest.mark.parametrize("last", ["", ",,\n"])
def test_quoted_line_breaks_across_the_parts_of_a_large_file(file, last):
    rows = 45_000  # 17 MB, which is three blocks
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


@pytest.mark.parametrize(
    ("written", "kind"),
    [
        ("0 1 2 NA", "number"),
        ("0.5 NULL NULL NULL", "number"),
        ("yes no N/A", "number"),
        ("EU NA", "label"),
        ("10 20 none", "label"),
        ("007 010 112", "label"),
        ("1.1 1.10 1.2", "label"),
        ("1.2.10 1.3.11", "label"),
        ("1st 2nd 3rd", "label"),
        ("A1 A2 A3", "label"),
        ("$5 $7.50 0", "number"),
        ("2027-01-04 2027-02-01 NA", "time"),
        ("09:30 17:00", "time"),
    ],
)
def test_what_an_observation_holds(file, written, kind):
    table = Table(file("\n".join(["x", *written.split()])), ["x"])
    table.read({"x": Column("x", "observation", True)})
    assert table.verdicts["x"].spelling.kind == kind


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 100_000)


@pytest.mark.parametrize(
    ("first", "late", "expected"),
    [
        ("a;950;x", "a;1.250;x", "--decimal"),
        ("a;950;x", "a;1,5;x", 1.5),
        ("a;0,5;x", "a;1.250;x", 1250),
        ("a;0,5;x", "a;1.25;x", "holds '1.25'"),
        ("a;0.5;x", "a;1,25;x", "holds '1,25'"),
        ("a;0.5;x", "a;TRUE;x", 1),
        ("a;0.5;x", "a;inf;x", "holds 'inf'"),
        ("a;0;x", "a;€ 5;x", 5),
        ("a;1;x", "a;2\nb;3;4;x", "has more cells"),
        ("a;1;", "a;3;4;", "has more cells"),
        ("a;1;x", 'a;2;"x\nb;3;"y', "line 50002 has a quote"),
    ],
)
def test_a_cell_deep_in_a_large_file(file, small_blocks, first, late, expected):
    path = file("\n".join(["agent;score;note", *[first] * 50_000, late, *[first] * 50_000]))
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            read(path)
    else:
        assert read(path)["score"][50_000] == expected


@pytest.mark.parametrize(
    ("first", "late", "expected"),
    [
        ("1.250", "0,5", [1250, 0.5]),
        ("1.250", "0.5", [1.25, 0.5]),
        ("", "7%", [None, 0.07]),
        ("01/02/2027", "13/02/2027", [1801440000, 1802476800]),
        ("01/02/2027", "02/13/2027", [1798848000, 1802476800]),
        ("1.1", "1.10", ["1.1", "1.10"]),
    ],
)
def test_the_last_block_can_settle_what_the_first_holds(file, small_blocks, first, late, expected):
    found = cells(file("id;x\n" + f"0;{first}\n" * 50_000 + f"1;{late}\n"), "observation")
    assert [None if x != x else x for x in (found[0], found[-1])] == expected
    assert len(found) == 50_001


@pytest.mark.parametrize(
    "written",
    [
        "2027-03-04 13:05:09",
        "2027-03-04T13:05:09.000Z",
        "2027-03-04 14:05:09+01",
        "2027-03-04 15:05:09 +02:00",
        "2027-03-04 07:35:09 -0530",
        "2027-03-04 15:05:09 CEST",
        "2027-03-04T14:05:09+01:00[Europe/Paris]",
        "2027/3/4 1:05:09 PM",
        "4 Mar 2027 13:05:09",
        "04-MAR-27 13:05:09",
        "March 4th, 2027 1:05:09 p.m.",
        "Thu, 04 Mar 2027 13:05:09 GMT",
        "Thu Mar  4 08:05:09 EST 2027",
    ],
)
def test_times_as_people_write_them(written):
    expected = pd.Timestamp("2027-03-04 13:05:09").timestamp()
    assert cells(pd.DataFrame({"x": [written]}), "observation") == [expected]


def test_what_fits_two_readings_is_settled_by_a_flag(file):
    day = pd.Timestamp("2027-02-01").timestamp()
    with pytest.raises(InputError, match=r"'01/02/27' may have the day first .* %d/%m/%y"):
        cells(file("x\n01/02/27\n"), "observation")
    assert cells(file("x\n01/02/27\n"), "observation", date_format="%d/%m/%y") == [day]
    assert cells(file("x\n2/1/27 0:00\n"), "observation", date_format="%m/%d/%y") == [day]
    assert cells(file("x\n01022027\n"), "observation", date_format="%d%m%Y") == [day]
    path = file("agent\tscore\na\t2.100\n")
    assert [read(path, decimal=mark)["score"] for mark in ".,"] == [[2.1], [2100]]
    for flag in ({"encoding": "klingon"}, {"date_format": "dd/mm/yyyy"}, {"date_format": "%Q"}):
        with pytest.raises(InputError, match="needs a"):
            Reading(**flag)


@pytest.mark.parametrize("suffix", ["gz", "zst", "bz2", "xz"])
def test_compressed_files_are_read_whole_or_called_damaged(file, tmp_path, suffix):
    with xopen(path := tmp_path / f"t.csv.{suffix}", "wt", threads=0) as out:
        out.write("agent,score\n" + "".join(f"a,{i}\n" for i in range(100_000)))
    assert read(path)["score"] == [*range(100_000)]
    whole = path.read_bytes()
    for damaged in (whole[:-30], whole[:20], b"plain,text"):
        with pytest.raises(InputError, match="damaged or cut short"):
            read(file(damaged, path.name))


@pytest.mark.parametrize("name", ["t.parquet", "t.xlsx", "t.json", "t.arrow"])
def test_other_damaged_files_say_so(file, name):
    with pytest.raises(InputError, match="cannot be read"):
        read(file(b"[{PAR1 garbage", name))


def test_a_folder_is_read_in_order_and_names_the_file_at_fault(file, tmp_path):
    file("score,Agent\n-0.25,right\n", "day10.csv")
    file(gzip.compress(b"agent;score\nleft;1234.5\n"), "day2.csv.gz")
    file("agent,score\n", "day3.csv")
    file("About these files", "README.md")
    assert read(tmp_path) == read(tmp_path / "day*") == EXPECTED
    file("agent,score\nup,1\ndown,x\n", "day11.csv")
    with pytest.raises(InputError, match=r"day11\.csv, row 2 below"):
        read(tmp_path)
    file("agent,profit\nup,1\n", "day11.csv")
    with pytest.raises(InputError, match=r"day11\.csv and .* same columns"):
        read(tmp_path)


def test_a_workbooks_sheet_is_found_or_asked_for(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "t.xlsx") as book:
        pd.DataFrame({"About": ["scores"]}).to_excel(book, sheet_name="Notes")
        pd.DataFrame(EXPECTED).to_excel(book, sheet_name="June", startrow=3, startcol=2)
    assert read(path) == EXPECTED
    with pd.ExcelWriter(path, mode="a") as book:
        pd.DataFrame({"agent": ["up"], "score": [1]}).to_excel(book, sheet_name="July")
    with pytest.raises(InputError, match=r"June, July. Choose one with --sheet"):
        read(path)
    assert read(path, sheet="July")["agent"] == ["up"]
    with pytest.raises(InputError, match="Did you mean 'July'"):
        read(path, sheet="july")


def test_merged_cells_hold_what_they_show(tmp_path):
    rows = pd.DataFrame({"agent": ["a", "a", "b"], "seed": [1, 2, 1], "score": 0})
    rows.set_index(["agent", "seed"]).to_excel(tmp_path / "t.xlsx", startrow=2, startcol=1)
    assert read(tmp_path / "t.xlsx")["agent"] == ["a", "a", "b"]


@given(
    st.lists(
        st.tuples(st.text('ab ,"\n', min_size=1).filter(str.strip), st.integers(0, 9)), min_size=1
    ),
    st.integers(1, 40),
    st.sampled_from(["\n", "\r\n"]),
)
def test_blocks_may_end_anywhere(tmp_path_factory, rows, size, line_end):
    path = tmp_path_factory.mktemp("table") / "t.csv"
    pd.DataFrame(rows, columns=list(COLUMNS)).to_csv(path, index=False, lineterminator=line_end)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streams, "BLOCK_BYTES", size)
        patch.setattr("varscape.tables.delimited.BYTES_A_COLUMN", 0)
        assert list(zip(*read(path).values(), strict=True)) == [(a.strip(), b) for a, b in rows]


def test_intervals_and_periods_in_a_frame_are_labels():
    frame = pd.DataFrame({"agent": pd.cut([1, 7], [0, 5, 10]), "score": [1, 2]})
    frame["month"] = pd.period_range("2027-01", periods=2, freq="M")
    assert read(frame)["agent"] == ["(0, 5]", "(5, 10]"]


def test_times_with_and_without_a_zone_are_not_compared(file):
    with pytest.raises(InputError, match=r"row 3 .* needs a time with a time zone"):
        cells(file("x\n2027-01-04 10:00 CET\n2027-01-04 11:00Z\n2027-01-04 01:00 PM\n"), "step")


def test_odd_quotes_beside_a_sound_cell_of_two_lines(file):
    rows = 'left,1234.5,"two\nlines"\n,,\nright,-0.25,"a \\"b\\" c"\n'
    assert read(file(f"agent,score,note\n{rows}")) == EXPECTED


def test_a_very_long_cell_near_the_top(file):
    assert (
        read(file(f'agent,score,note\nleft,1234.5,"{"x" * 200_000}"\nright,-0.25,\n')) == EXPECTED
    )


def test_flags_as_databases_write_them(file):
    assert cells(file("x\nt\nf\nY\nN\n"), "flag") == [1, 0] * 2


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (["12,-", "1.299,–", "13,50-"], [12, 1299, -13.5]),
        (["CHF 12.–", "CHF 0.50"], [12, 0.5]),
        ([" $ 10.00 ", " $ -   ", " $   (2.50)"], [10, 0, -2.5]),
        (["5 kr.", "7 kr"], [5, 7]),
        (["t", "f"], [1, 0]),
    ],
)
def test_amounts_as_shops_and_accounts_write_them(written, expected):
    assert cells(pd.DataFrame({"x": written}), "number") == expected


def test_no_file_of_a_folder_is_passed_over(file, tmp_path):
    file("agent,score\nleft,1234.5\n", "log.csv.1")
    file(gzip.compress(b"agent,score\nright,-0.25\n"), "log.csv.2.gz")
    file("", "log.csv")
    for _ in range(2):
        varscape.landscape(tmp_path, "agent", "score", out=tmp_path / "map")
    assert read(tmp_path) == EXPECTED
    file("agent;score\nup;1.200\nup;950\n", "other")
    with pytest.raises(InputError, match="--decimal"):
        read(tmp_path)


def test_folders_as_spark_writes_them(file, tmp_path):
    pd.DataFrame(EXPECTED).to_parquet(tmp_path / "parts", partition_cols=["agent"])
    assert read(tmp_path / "parts") == EXPECTED
    file('{"agent": "left", "score": 1234.5, "note": 1}\n', "a.json")
    file('{"agent": "right", "score": -0.25}\n{"agent": "up", "sco', "b.json")
    with pytest.raises(InputError, match=r"b\.json, row 2 is not a whole JSON object"):
        read(tmp_path / "*.json")
    assert read(tmp_path / "*.json", drop_invalid=True) == EXPECTED


def test_a_workbooks_total_is_refused(tmp_path):
    rows = pd.DataFrame({"agent": ["a", "b", "Total"], "score": [1, 2, 3]})
    rows.to_excel(tmp_path / "t.xlsx", index=False)
    with pytest.raises(InputError, match="row 3 starts with 'Total'"):
        varscape.landscape(tmp_path / "t.xlsx", "agent", "score")
