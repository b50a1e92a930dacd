"""A table of decisions as a dataset."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from varscape.core.arrays import Array, Floats, Ints
from varscape.core.errors import InputError
from varscape.data.dataset import MAX_CATEGORIES, Actions, Dataset, Feature
from varscape.data.live_columns import is_live
from varscape.data.log_columns import (
    OF_ONE_FILE,
    OPTIONAL,
    LogColumns,
    found_in,
    with_live_defaults,
)
from varscape.data.ordering import flag, in_order
from varscape.data.terms import Allowed, costs_of
from varscape.data.transitions import Rows, as_dataset, discrete_actions, numeric_actions
from varscape.data.units import read_units, with_repeated_cases
from varscape.tables import labels
from varscape.tables.cells import LETTERS, SEPARATOR, YES_OR_NO
from varscape.tables.census import Column, Role
from varscape.tables.conversion import as_rows, plain_text
from varscape.tables.names import comparable
from varscape.tables.scanning import VALID
from varscape.tables.table import Table, dropped_note

ROLES: dict[str, Role] = {"episode": "label", "step": "step", "propensity": "probability"}
MOST_SEARCHED, FEWEST_ENDINGS, FEWEST_EPISODES = 100, 5, 30
TRUE = ["1", "1.0", *(word for word, flag in (YES_OR_NO | LETTERS).items() if flag)]
FEW_LABELS = 20  # these are categories, however few rows each has
ROWS_A_LABEL = 10  # with fewer, many labels are likelier ids or free text
VECTOR_SHARE = 0.9  # of distinct cells; a few odd ones do not hide a column of lists
_VECTOR = r"^[\[(][-+\d.,eE\s]*\d\.\d[-+\d.,eE\s]*[\])]$"
_JOINED = r"^[-\d.e+]+(\|[-\d.e+]+)+$"  # as the reader gives a DataFrame's lists
ONE_STEP_NOTE = "With no episode, terminated or truncated column, each row is a whole episode."


class Known(NamedTuple):
    """How a policy read its own log, so that another log is read to mean the same."""

    features: Sequence[Feature] = ()
    actions: Sequence[labels.Label] = ()


def read_log(table: Table, given: LogColumns, known: Known) -> Dataset:
    names = found_in(table, with_live_defaults(table, given) if is_live(table) else given)
    columns = _columns(table, names, known)
    frame = _read(table, columns)
    if not (n_valid := int(frame[VALID].sum())):
        raise InputError(f"{table.title} has no valid rows.")
    notes = dropped_note(len(frame) - n_valid)
    order = in_order(table, frame, columns.get("step"), notes)
    frame = frame if (np.diff(order.rows) == 1).all() else frame[order.rows]
    space, actions = _actions(table, frame, names, notes)
    terminated = flag(frame, "terminated")
    if not (names.episode or names.terminated or names.truncated):
        terminated = ~terminated
        notes.append(ONE_STEP_NOTE)
    elif not (names.next_obs or names.terminated) and order.last.all():
        terminated = ~flag(frame, "truncated")
    if names.episode and not (names.terminated or names.truncated or names.episodes_end):
        _refuse_unnamed_ending(table, columns, order.rows[order.last])
        _refuse_uneven_episodes(table, np.diff(np.flatnonzero(order.last), prepend=-1))
    features, seen, following = _observations(table, frame, columns)
    rewards = frame["reward"].fill_null(0).to_numpy()
    rows = Rows(table.title, features, space, seen, actions, rewards, terminated, order.last)
    rows.next_observations, rows.broken = following, order.broken
    rows.valid, rows.episodes_end = frame[VALID].to_numpy(), names.episodes_end
    rows.propensities = frame["propensity"].fill_null(1).to_numpy() if names.propensity else None
    remembered = names.model_dump(exclude=OF_ONE_FILE, exclude_none=True)
    remembered["action_type"] = "discrete" if space.labels else "continuous"
    remembered["categorical"] = [feature.name for feature in features if feature.categories]
    rows.notes, rows.about = notes, {"columns": remembered, "is_live": is_live(table)}
    data = as_dataset(rows)
    data = replace(data, table=table, source_rows=order.rows[data.source_rows])
    return _with_terms(data, table, names, known)


def _refuse_unnamed_ending(table: Table, used: dict[str, Column], last_rows: Ints) -> None:
    """A column that is set on last rows alone says which episodes ended."""
    taken = {table.position(column.name) for column in used.values()}
    others = [
        x
        for i, x in enumerate(table.columns)
        if table.columns.count(x) == 1 and x and i not in taken
    ]
    for name, cells in table.head(others[:MOST_SEARCHED])[0].items() if others else ():
        is_set = plain_text(cells).str.to_lowercase().is_in(TRUE).fill_null(False).to_numpy()
        rows = np.flatnonzero(is_set)
        if len(rows) >= FEWEST_ENDINGS and np.isin(rows, last_rows).all() and cells.n_unique() <= 3:
            raise InputError(
                f"{table.title}: '{name}' is set only on the last rows of episodes. If they end "
                f"there, give --terminated {name}. If they would go on, --episodes-end truncated."
            )


def _refuse_uneven_episodes(table: Table, lengths: Ints) -> None:
    """Their lengths may be what the actions changed."""
    if (
        len(lengths) >= FEWEST_EPISODES
        and np.bincount(lengths).max() < len(lengths) / 2
        and lengths.std() > lengths.mean() / 3
    ):
        raise InputError(
            f"{table.title}: its episodes differ in length, and no column says which ended. Give "
            "--terminated COLUMN, or else --episodes-end terminated or --episodes-end truncated."
        )


def _with_terms(data: Dataset, table: Table, names: LogColumns, known: Known) -> Dataset:
    labels, rows = data.action_space.labels, data.source_rows
    if (names.allowed or names.cost) and not labels:
        raise InputError("--allowed and --cost need discrete actions, and these are continuous.")
    if names.cost:
        costs = costs_of(names.cost, labels, bool(known.actions))
        data = replace(data, rewards=data.rewards - costs[data.actions], action_costs=tuple(costs))
    if names.allowed:
        cells = table.read({"x": Column(names.allowed, "text")})["x"].gather(rows)
        data = replace(data, allowed=(allowed := Allowed.of(cells, labels)))
        for at in np.flatnonzero(~allowed.sets[allowed.codes, data.actions])[:1]:
            raise InputError(
                f"{table.place(int(rows[at]))} has the action '{labels[data.actions[at]]}', which "
                f"is not among those in its '{names.allowed}'. Separate them with {SEPARATOR}."
            )
    if names.unit or (names.unit is None and data.is_one_step):
        roles = [names.reward, names.propensity, names.episode, names.step, names.allowed]
        taken = [*filter(None, roles), *(names.action or ()), *(names.obs or ())]
        name, units = read_units(table, (names.action or [""])[0], taken, names.unit)
        if units is not None:
            data.notes.append(f"Rows repeat by '{name}', so each counts as one unit. See --unit.")
            return replace(data, units=units[rows])
    return data if names.unit == "" else with_repeated_cases(data)


def read_cases(path: str, target: str) -> tuple[tuple[Feature, ...], Floats, Ints]:
    """A table's other columns as observations, and each row's position among `target`'s labels."""
    table = Table(path, [target])
    at = table.position(target, "target")
    names = (name for i, name in enumerate(table.columns) if name and i != at)
    columns = {f"o{i}": Column(name, "observation", True) for i, name in enumerate(names)}
    frame = table.read(columns | {"right": Column(target, "label")})
    features, seen, _ = _observations(table, frame, columns)
    return (
        features,
        seen,
        table.distinct_labels(frame["right"], target, MAX_CATEGORIES)[0].to_numpy(),
    )


def _columns(table: Table, names: LogColumns, known: Known) -> dict[str, Column]:
    columns = {"reward": Column(names.reward or "", "number")}
    earlier = {comparable(feature.name): feature for feature in known.features}
    categorical = set(names.categorical or [])
    for i, name in enumerate(names.obs or []):
        column = Column(name, "observation", True, mend=f"--categorical {name}")
        if name in categorical:
            column = column._replace(role="label")
        elif feature := earlier.get(comparable(name)):
            column = feature.column._replace(name=name)
        columns[f"o{i}"] = column
        if names.next_obs:
            columns[f"n{i}"] = column._replace(name=names.next_obs[i])
    roles: dict[str | None, Role] = {"continuous": "number", "discrete": "key", None: "action"}
    for i, name in enumerate(actions := names.action or []):
        role = roles[names.action_type] if len(actions) == 1 else "number"
        role = "label" if any(isinstance(x, str) for x in known.actions) else role
        mend = "" if names.action_type else "--action-type discrete"
        columns[f"a{i}"] = Column(name, role, mend=mend, na_is_label=role == "key")
    for key in OPTIONAL:
        if name := getattr(names, key):
            columns[key] = Column(name, ROLES.get(key, "flag"))
    return columns


def _read(table: Table, columns: dict[str, Column]) -> pl.DataFrame:
    """An observation and the next one are one thing, so both are labels if either is."""
    frame = table.read(columns)
    kinds = {alias: verdict.spelling.kind for alias, verdict in table.verdicts.items()}
    pairs = [(f"o{a[1:]}", a) for a in columns if a[0] == "n" and kinds[a] != kinds[f"o{a[1:]}"]]
    mixed = [pair for pair in pairs if "label" in map(kinds.get, pair)]
    again = {alias: columns[alias]._replace(role="label") for pair in mixed for alias in pair}
    return table.read(columns | again) if again else frame


def _observations(
    table: Table, frame: pl.DataFrame, columns: dict[str, Column]
) -> tuple[tuple[Feature, ...], Floats, Floats | None]:
    count = sum(alias[0] == "o" for alias in columns)
    sides = "on" if "n0" in columns else "o"
    values: list[list[pl.Series]] = [[] for _ in sides]
    features = []
    for i in range(count):
        column, spelling = columns[f"o{i}"], table.verdicts[f"o{i}"].spelling
        cells, feature = [frame[f"{side}{i}"] for side in sides], Feature(column.name, (), spelling)
        if spelling.kind == "label":
            both = pl.concat([side.zip_with(frame[VALID], side.clear(len(side))) for side in cells])
            if column.role == "observation" and not is_live(table):
                _refuse_ids(table, column.name, both[: len(frame)].drop_nulls())
            codes, categories = table.distinct_labels(both, column.name, MAX_CATEGORIES)
            cells = [codes.slice(side * len(frame), len(frame)) for side in range(len(sides))]
            feature = Feature(column.name, tuple(categories))
        elif len(sides) > 1 and (abs(cells[1].to_numpy()) > 0).any():
            following_spelling = table.verdicts[f"n{i}"].spelling
            if (spelling.kind, spelling.unit) != (following_spelling.kind, following_spelling.unit):
                other = Feature(columns[f"n{i}"].name, (), following_spelling)
                raise InputError(f"{table.title}: {feature} and {other} need the same unit.")
        features.append(feature)
        for side, side_cells in zip(values, cells, strict=True):
            side.append(side_cells)
    seen, *following = (as_rows(side, len(frame)) for side in values)
    return tuple(features), seen, following[0] if following else None


def _refuse_ids(table: Table, name: str, cells: pl.Series) -> None:
    distinct = cells.unique()
    _refuse_vectors(table, name, distinct)
    is_id = len(cells) < len(distinct) * min(ROWS_A_LABEL, len(distinct) / FEW_LABELS)
    if is_id and len(distinct) <= MAX_CATEGORIES:
        raise InputError(
            f"{table.title}, column '{name}' has {len(distinct):,} different labels in "
            f"{len(cells):,} rows, such as '{cells[0]:.40}', so it looks like an id or free text. "
            f"Leave it out of --obs or, if they are categories, give --categorical {name}."
        )


def _refuse_vectors(table: Table, name: str, distinct: pl.Series) -> None:
    count = len(distinct)
    if (
        count > FEW_LABELS
        and distinct.str.contains(f"{_VECTOR}|{_JOINED}").sum() > VECTOR_SHARE * count
    ):
        raise InputError(
            f"{table.title}, column '{name}' holds lists of numbers. Give each number a column of "
            f"its own, such as {name}_0 and {name}_1."
        )


def _actions(
    table: Table, frame: pl.DataFrame, names: LogColumns, notes: list[str]
) -> tuple[Actions, Array]:
    aliases = [f"a{i}" for i in range(len(names.action or []))]
    cells = frame.select(aliases if frame[VALID].all() else pl.when(VALID).then(pl.col(aliases)))
    name, is_text = (names.action or [""])[0], "a0" in table.held_text
    if table.verdicts["a0"].spelling.kind == "label":
        if not names.action_type:
            _refuse_vectors(table, name, cells["a0"].unique().drop_nulls())
        codes, found = table.distinct_labels(cells["a0"], name, MAX_CATEGORIES)
        return discrete_actions(found if is_text else labels.typed(found)), codes.to_numpy()
    space, actions = numeric_actions(cells.to_numpy(), names.action_type, notes)
    if is_text and all(isinstance(label, int) for label in space.labels):
        space = space._replace(labels=tuple(map(str, space.labels)))
    return space._replace(names=tuple(names.action or ())) if len(aliases) > 1 else space, actions
