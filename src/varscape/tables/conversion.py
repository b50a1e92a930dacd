"""One batch of a column, counted for its census and converted under a spelling.

Cells as programs write them are cast at once. Each other distinct cell goes to `tables.cells`.
On the way, an empty cell is NaN, and an invalid one is infinite.
"""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from varscape.core.arrays import Floats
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
GLANCE = 64  # cells that mostly answer a question, and spare a search of them all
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
    return _checked(values, column, spelling), census


def as_rows(columns: Sequence[pl.Series], length: int) -> Floats:
    """Numbers side by side, with NaN for null."""
    named = {str(i): column.cast(pl.Float64) for i, column in enumerate(columns)}
    return pl.DataFrame(named).to_numpy(order="c") if named else np.empty((length, 0))


def as_text(batch: pl.Series) -> pl.Series:
    if batch.dtype == pl.String or batch.dtype.is_integer() or batch.dtype == pl.Boolean:
        return batch.cast(pl.String)
    if batch.dtype.is_nested() or batch.dtype == pl.Object:
        return pl.Series(list(map(cells.text_of, batch.to_list())), dtype=pl.String)
    distinct = batch.unique()
    items = distinct.to_numpy() if batch.dtype.is_float() else distinct.to_list()
    return _replaced(batch, distinct, list(map(cells.text_of, items)), pl.String())


def plain_text(batch: pl.Series) -> pl.Series:
    """Where only equality matters. To spell numbers and times as labels takes far longer."""
    if batch.dtype.is_float():
        return batch.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return batch.cast(pl.String) if batch.dtype in (pl.Date, pl.Datetime) else as_text(batch)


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


def _from_typed(batch: pl.Series, spelling: Spelling, census: Census) -> Floats:
    """Columns that a DataFrame, Parquet or JSON has typed."""
    witness = "1"
    if batch.dtype == pl.Duration:
        values = batch.dt.total_microseconds().to_numpy() / 1e6
    elif batch.dtype == pl.Time:
        witness, values = "00:00", batch.cast(pl.Int64).to_numpy() / 1e9
    elif batch.dtype.is_temporal():
        witness = "2000-01-01 00:00" + "Z" * bool(getattr(batch.dtype, "time_zone", None))
        values = batch.dt.epoch("us").to_numpy() / 1e6
    else:
        values = (batch if batch.dtype == pl.Float64 else batch.cast(pl.Float64)).to_numpy()
    census.count(witness, cells.parse(witness), batch.count())
    census.zeros += int(np.count_nonzero(values == 0))
    is_unreadable = cells.value_of(witness, spelling) is None
    fitting: Floats = abs(values) + math.inf if is_unreadable else values
    return fitting


def _from_text(
    batch: pl.Series, column: Column, spelling: Spelling, date_format: str, census: Census
) -> Floats:
    if spelling.kind == "label" or date_format.replace("%", "").isalpha():  # as in %d%m%Y
        values = np.full(len(batch), math.nan)
    elif spelling.kind == "time":
        values = _cast_times(batch, spelling, census)
    else:
        values = _cast_numbers(batch, spelling, census)
    if column.role in GUESSED and all(len(form.conventions) > 1 for form in census.counts):
        census.codes = int(batch.str.contains(CODE).sum())
    if not len(places := np.flatnonzero(np.isnan(values))):
        return values
    rest = (batch.gather(places) if len(places) < len(batch) else batch).fill_null("")
    distinct, found = rest.rename("cell").value_counts(name="times").sort("cell"), []
    letters = {text.strip().lower() for text in distinct["cell"].head(GLANCE)} - {""}
    is_all_text = len(rest) == len(batch)
    is_lettered = column.role == "number" and is_all_text and letters <= {*cells.LETTERS}
    for text, times in distinct.iter_rows():
        cell, value = cells.parse(text, date_format), cells.value_of(text, spelling)
        census.count(text, cell, times)
        if cell.kind == "number" and not cell.unit and not any(cell.values.values()):
            census.zeros += times
        if column.role == "flag" or is_lettered:
            value = cells.LETTERS.get(text.strip().lower(), value)
        found.append(math.inf if value is None else value)
    values = values.copy()
    values[places] = _replaced(rest, distinct["cell"], found, pl.Float64()).to_numpy()
    return values


def _cast_numbers(batch: pl.Series, spelling: Spelling, census: Census) -> Floats:
    """NaN where a cell is not a bare number with the spelling's decimal mark."""
    mark = spelling.convention or "."
    if any(text and text != text.strip() for text in batch.head(2).to_list()):
        batch = batch.str.strip_chars()
    pointed = batch if mark == "." else batch.str.replace_all(",", ".", literal=True)
    values = pointed.cast(pl.Float64, strict=False).to_numpy()
    if mark == "," and (has_point := batch.str.contains(".", literal=True)).any():
        values = np.where(has_point.fill_null(False).to_numpy(), math.nan, values)
    numbers = batch.filter(~is_left) if (is_left := np.isnan(values)).any() else batch
    marked, witness = _marks(numbers, mark)
    census.count("1", cells.parse("1"), len(numbers) - marked)
    census.count(witness, cells.parse(witness), marked)
    census.zeros += int(np.count_nonzero(values == 0))
    return np.where(abs(values) > 0, math.inf, values) if spelling.unit else values


def _marks(numbers: pl.Series, mark: str) -> tuple[int, str]:
    """How many cells speak for the mark, and the most telling: 0.5, else 2.100, else 2.125."""
    for text in numbers.head(GLANCE).to_list():
        if tuple(cells.parse(text).values) == (mark,):
            return len(numbers), text
    if _all_within(numbers.str.len_bytes(), 0, len("10")):
        return 0, ""
    marked = numbers.filter(numbers.str.contains(mark, literal=True))
    if marked.is_empty() or not marked.str.contains(_AMBIGUOUS).all():
        return len(marked), f"0{mark}5"
    return len(marked), marked[marked.str.ends_with("0").arg_max() or 0]


def _cast_times(batch: pl.Series, spelling: Spelling, census: Census) -> Floats:
    """NaN where a cell is not in the ISO 8601 form of the first."""
    first = batch.drop_nulls().head(1)
    for form in _ISO_FORMATS if first.str.contains(r"^\d{4}-").any() else ():
        if first.str.to_datetime(form, strict=False).count():
            times = batch.str.to_datetime(form, strict=False, time_unit="us", cache=False)
            return _from_typed(times, spelling, census)
    return np.full(len(batch), math.nan)


def _list_distinct(batch: pl.Series, most: int, census: Census) -> None:
    for part in (batch.head(2 * most), batch):
        if len(distinct := part.unique()) > most:
            census.distinct = None
            return
    census.distinct = {cells.text_of(cell) for cell in distinct.drop_nulls()}


def _checked(values: Floats, column: Column, spelling: Spelling) -> pl.Series:
    if column.role == "flag":
        is_valid = (values == 0) | (values == 1)
    elif column.role == "probability":
        is_valid = (values >= 1 / LARGEST_NUMBER) & (values <= 1)
    else:
        low, high = cells.plain_range(column.known if spelling.kind == "number" else None)
        is_valid = (values >= low) & (values <= high)
    if column.may_be_empty:
        is_valid |= np.isnan(values)
    numbers = pl.Series(values)
    return numbers if is_valid.all() else numbers.scatter(np.flatnonzero(~is_valid), None)


def _all_within(values: pl.Series, low: float, high: float) -> bool:
    least, most = values.min(), values.max()
    if not isinstance(least, int | float) or not isinstance(most, int | float):
        return True
    return not (least < low or most > high)
