"""The moments of the reward in each state and action of a log, in one streaming pass."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from varscape.analysis.estimate import number
from varscape.core.errors import InputError
from varscape.data.table import Column, Table, TableSource

MAX_CELLS = 1_000_000
MAX_BINS = 1_000


@dataclass(frozen=True)
class LogMoments:
    """`sums` has `n`, `mean`, `variance`, `least`, `most`, `others` (rewards that are not 0 or 1),
    and `s<i><j>`, the sum of weightⁱ·(reward − shift)ʲ."""

    title: str
    labels: pd.DataFrame
    sums: pd.DataFrame
    shift: float
    notes: list[str]


def read_moments(
    source: TableSource,
    action: str,
    reward: str,
    states: Sequence[str],
    bins: int | None,
    propensity: str | None,
    drop_invalid: bool,
    exact_labels: bool,
) -> LogMoments:
    names = [*states, action]
    table = Table(source, [*names, reward], drop_invalid, exact_labels)
    flags = [*["--state"] * len(states), "--action", "--reward"]
    if len(set(map(table.position, [*names, reward], flags))) <= len(names):
        raise InputError("The state, action and reward columns must all differ.")
    columns = {
        f"k{i}": Column(name, table.kind_of(name, flags="label")) for i, name in enumerate(names)
    }
    keys = list(columns)
    columns["r"] = Column(reward, "number")
    columns |= {"p": Column(propensity, "probability")} if propensity else {}
    binned = [key for key in keys[:-1] if bins and columns[key].kind == "number"]
    if table.has_more_groups([columns[key].name for key in keys if key not in binned], MAX_CELLS):
        raise _past_the_limit(table)
    edges = {key: _edges(table, columns, key, bins) for key in binned if bins}
    edges = {key: found for key, found in edges.items() if found}
    groups = ", ".join(
        f"{_bin(key, edges[key][1:-1]) if key in edges else key} AS {key}" for key in keys
    )
    shift, weight = table.typical(reward), ", 1 / p AS w" if propensity else ""
    powers = [(1, 1), (1, 2), (1, 3), (1, 4)]
    powers += [(1, 0), (2, 0), (2, 1), (2, 2), (3, 0), (3, 1), (3, 2), (3, 3)] if propensity else []
    terms = ", ".join(
        f"sum({'*'.join(['w'] * i * bool(propensity) + ['x'] * j)}) AS s{i}{j}" for i, j in powers
    )
    frame = table.query(
        columns,
        f"""SELECT {", ".join(keys)}, count(*) AS n, avg(r) AS mean, var_samp(r) AS variance,
        min(r) AS least, max(r) AS most, count_if(r != 0 AND r != 1)::BIGINT AS others, {terms}
        FROM (SELECT {groups}, r, r - {shift!r}::DOUBLE AS x {weight} FROM rows)
        GROUP BY ALL ORDER BY {", ".join(keys)} LIMIT {MAX_CELLS + 1}""",
    )
    if len(frame) > MAX_CELLS:
        raise _past_the_limit(table)
    labels = pd.DataFrame(
        {
            table.columns[table.position(name)]: _labels(frame.pop(key), edges.get(key))
            for key, name in zip(keys, names, strict=True)
        }
    )
    if not propensity:
        frame = frame.assign(
            **{f"s{i}{j}": frame[f"s1{j}" if j else "n"] for i in (1, 2, 3) for j in range(i + 1)}
        )
    idle = ["--bins changed nothing: no --state column is numeric."] * bool(bins and not binned)
    return LogMoments(table.title, labels, frame, shift, table.notes + idle)


def _past_the_limit(table: Table) -> InputError:
    return InputError(
        f"{table.title} is past the limit of {MAX_CELLS:,} states and actions. "
        "Group numeric states with --bins, or use fewer columns."
    )


def _edges(table: Table, columns: dict[str, Column], key: str, bins: int) -> list[float]:
    """None are needed for a column with no more values than bins."""
    shares = np.linspace(0, 1, bins + 1).tolist()
    sql = (
        f"SELECT quantile_cont({key}, {shares}) AS edges, approx_count_distinct({key}) AS n "
        f"FROM rows HAVING count(*) > 0"
    )
    edges, distinct = table.query(columns, sql).iloc[0]
    return [] if distinct <= bins else [float(edges[0]), *sorted(set(map(float, edges[1:])))]


def _bin(key: str, cuts: list[float], first: int = 0) -> str:
    """The number of `cuts` below the value, by binary search."""
    if not cuts:
        return str(first)
    half = len(cuts) // 2
    below, above = _bin(key, cuts[:half], first), _bin(key, cuts[half + 1 :], first + half + 1)
    return f"CASE WHEN {key} > {cuts[half]!r}::DOUBLE THEN {above} ELSE {below} END"


def _labels(values: "pd.Series[float]", edges: list[float] | None) -> object:
    if edges:
        gaps = np.diff(edges)
        shown = [
            number(edge, gaps[gaps > 0].min() / 10).replace("−", "-").replace(",", "")
            for edge in edges
        ]
        shown = [
            re.sub(r"(\.\d*?)0+$", r"\1", text).rstrip(".") if "e" not in text else text
            for text in shown
        ]
        names = [f"{'(' if i else '['}{shown[i]}, {shown[i + 1]}]" for i in range(len(gaps))]
        return np.array(names, object)[np.asarray(values, int)]
    is_whole = values.dtype.kind == "f" and (values % 1 == 0).all() and values.abs().max() < 2**53
    return values.astype(int) if is_whole else values
