"""One batch of a column, counted for its census and converted under a spelling.

Cells as programs write them are cast at once. Each other distinct cell goes to `tables.cells`.
"""

import math
from collections.abc import Sequence

import polars as pl

from varscape.core.checks import LARGEST_NUMBER
from varscape.tables import cells, labels
from varscape.tables.cells import Spelling
from varscape.tables.census import CODE, GUESSED, MOST_WHOLE_ACTIONS, Census, Column

NEEDS = {
    "number": "a finite number within ±1e100",
    "flag": "0, 1, true or false",
    "probability": "a probability above 0, and at most 1",
    "time": "a date or time such as 2027-01-31 09:30:00",
    "label": "a value",
}
MOST_KEYS = 2_000_000
GLANCE = 256  # cells that mostly answer a question, and spare a search of them all
_AMBIGUOUS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_ISO_FORMATS = [f"%Y-%m-%d{gap}%H:%M:%S%.f{zone}" for zone in ("", "%#z") for gap in " T"]


def most_distinct(column: Column) -> int:
    """How many distinct cells can still bear on what a column holds."""
    return MOST_KEYS if column.role == "key" else MOST_WHOLE_ACTIONS * 2


def converted(
    batch: pl.Series, column: Column, spelling: Spelling, date_format: str
) -> tuple[pl.Series, Census]:
    """Numbers and times become floats, and labels text. An invalid cell becomes null.

    An empty cell that is allowed becomes NaN, or `labels.MISSING`.
    """
    census = Census()
    if column.role == "text":
        return batch, census
    if column.role == "label":
        return _as_labels(batch, column), census
    is_keyed = column.role in ("key", "action")
    census.texts = batch.count() * (batch.dtype == pl.String)
    if is_keyed and batch.dtype == pl.Float32:  # 0.1, not 0.10000000149
        batch = batch.cast(pl.String).cast(pl.Float64)
    if batch.dtype.is_nested() or (is_keyed and not _is_plain(batch)):
        batch = as_text(batch)
    if batch.dtype == pl.String:
        values = _from_text(batch, column, spelling, date_format, census)
    else:
        values = _from_typed(batch, spelling, census)
    if column.role in GUESSED:
        _list_distinct(batch, most_distinct(column), census)
    if spelling.kind == "label":
        return _as_labels(batch, column), census
    return _checked(values, column), census


def as_text(batch: pl.Series) -> pl.Series:
    if batch.dtype == pl.String or batch.dtype.is_integer() or batch.dtype == pl.Boolean:
        return batch.cast(pl.String)
    if batch.dtype.is_nested() or batch.dtype == pl.Object:
        return pl.Series(list(map(cells.text_of, batch.to_list())), dtype=pl.String)
    distinct = batch.unique()
    items = distinct.to_numpy() if batch.dtype.is_float() else distinct.to_list()
    return _replaced(batch, distinct, list(map(cells.text_of, items)), pl.String())


def _is_plain(batch: pl.Series) -> bool:
    """Whether its cells are their own labels as floats."""
    if batch.dtype.is_integer():
        return _all_within(batch, -(10**15), 10**15)
    return batch.dtype == pl.Float64


def _as_labels(batch: pl.Series, column: Column) -> pl.Series:
    texts = as_text(batch).fill_null("")
    distinct = texts.unique()
    clean = [labels.cleaned(text) or ("" if column.may_be_empty else None) for text in distinct]
    return texts if clean == distinct.to_list() else _replaced(texts, distinct, clean, pl.String())


def _replaced(
    batch: pl.Series, old: pl.Series, new: Sequence[str | float | None], dtype: pl.DataType
) -> pl.Series:
    return batch.replace_strict(old, pl.Series(new, dtype=dtype), default=None, return_dtype=dtype)


def _from_typed(batch: pl.Series, spelling: Spelling, census: Census) -> pl.Series:
    """Columns that a DataFrame, Parquet or JSON has typed."""
    witness = "1"
    if batch.dtype == pl.Duration:
        values = batch.dt.total_microseconds() / 1e6
    elif batch.dtype == pl.Time:
        witness, values = "00:00", batch.cast(pl.Int64) / 1e9
    elif batch.dtype.is_temporal():
        witness = "2000-01-01 00:00" + "Z" * bool(getattr(batch.dtype, "time_zone", None))
        values = batch.dt.epoch("us") / 1e6
    else:
        values = batch.cast(pl.Float64)
    census.count(witness, cells.parse(witness), len(values) - values.null_count())
    values = values.fill_null(math.nan) if values.has_nulls() else values
    if cells.value_of(witness, spelling) is None:
        return values.zip_with(values.is_nan(), values.clear(len(values)))
    return values


def _from_text(
    batch: pl.Series, column: Column, spelling: Spelling, date_format: str, census: Census
) -> pl.Series:
    if spelling.kind == "label" or date_format.replace("%", "").isalpha():  # as in %d%m%Y
        values = pl.repeat(None, len(batch), dtype=pl.Float64, eager=True)
    elif spelling.kind == "time":
        values = _cast_times(batch, spelling, census)
    else:
        values = _cast_numbers(batch, spelling, census)
    if column.role in GUESSED and all(len(form.conventions) > 1 for form in census.counts):
        census.codes = int(batch.str.contains(CODE).sum())
    if not values.has_nulls():
        return values
    places = values.is_null().arg_true()
    rest = batch.gather(places).fill_null("").rename("cell")
    distinct = rest.value_counts(name="times").sort("cell")
    found: list[float | None] = []
    for text, times in distinct.iter_rows():
        cell = cells.parse(text, date_format)
        census.count(text, cell, times)
        if cell.kind == "number" and not cell.unit and not any(cell.values.values()):
            census.zeros += times
        if column.role == "flag" and (letter := text.strip().lower()) in cells.LETTERS:
            found.append(cells.LETTERS[letter])
        else:
            found.append(cells.value_of(text, spelling))
    return values.scatter(places, _replaced(rest, distinct["cell"], found, pl.Float64()))


def _cast_numbers(batch: pl.Series, spelling: Spelling, census: Census) -> pl.Series:
    """Null where a cell is not a bare number with the spelling's decimal mark."""
    mark = spelling.convention or "."
    if any(text and text != text.strip() for text in batch.head(2)):
        batch = batch.str.strip_chars()
    pointed = batch
    if mark == ",":
        pointed = batch.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
    values = pointed.cast(pl.Float64, strict=False)
    if values.has_nulls():
        batch = batch.filter(values.is_not_null())
    is_marked = batch.str.contains(mark, literal=True)
    marked, empty = int(is_marked.sum()), int(values.is_nan().sum())
    census.count("1", cells.parse("1"), len(batch) - marked - empty)
    census.zeros += int((values == 0).sum())
    if marked:
        witness = _witness(batch.filter(is_marked))
        census.count(witness, cells.parse(witness), marked)
    return _bare(values, spelling)


def _bare(values: pl.Series, spelling: Spelling) -> pl.Series:
    """Among amounts with a unit, only 0 and NaN may lack it. The rest become infinite."""
    if not spelling.unit:
        return values
    return (values * math.inf).zip_with(values != 0, values)


def _witness(marked: pl.Series) -> str:
    """What says the most about the decimal mark: 0.5 before 2.100, and that before 2.125."""
    for part in (marked.head(GLANCE), marked):
        if (at := (~part.str.contains(_AMBIGUOUS)).arg_true()).len():
            return "0" + ("." if "." in part[at[0]] else ",") + "5"
    return str(marked[marked.str.ends_with("0").arg_max() or 0])


def _cast_times(batch: pl.Series, spelling: Spelling, census: Census) -> pl.Series:
    """Null where a cell is not in the ISO 8601 form of the first."""
    first = batch.drop_nulls().head(1)
    for form in _ISO_FORMATS:
        is_iso = first.str.contains(r"^\d{4}-").any()
        if is_iso and first.str.to_datetime(form, strict=False).count():
            times = batch.str.to_datetime(form, strict=False, time_unit="us", cache=False)
            values = _from_typed(times, spelling, census).fill_null(math.inf)
            return values.fill_nan(None)
    return batch.clear(len(batch)).cast(pl.Float64)


def _list_distinct(batch: pl.Series, most: int, census: Census) -> None:
    for part in (batch.head(2 * most), batch):
        if len(distinct := part.unique()) > most:
            census.distinct = None
            return
    census.distinct = {cells.text_of(cell) for cell in distinct.drop_nulls()}


def _checked(values: pl.Series, column: Column) -> pl.Series:
    low, high = {"probability": (1e-100, 1), "flag": (0, 1)}.get(
        column.role, (-LARGEST_NUMBER, LARGEST_NUMBER)
    )
    is_whole = column.role != "flag" or values.is_in([0.0, 1.0]).all()
    has_gaps = not column.may_be_empty and values.is_nan().any()
    if is_whole and not has_gaps and _all_within(values, low, high):
        return values
    is_valid = values.is_in([0.0, 1.0]) if column.role == "flag" else values.is_between(low, high)
    is_valid |= values.is_nan() & column.may_be_empty
    return values.zip_with(is_valid.fill_null(False), values.clear(len(values)))


def _all_within(values: pl.Series, low: float, high: float) -> bool:
    """Null and NaN aside."""
    least, most = values.min(), values.max()
    if not isinstance(least, int | float) or not isinstance(most, int | float):
        return True
    return not (least < low or most > high)
