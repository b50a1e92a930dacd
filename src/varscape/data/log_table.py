"""A table of decisions as a dataset."""

from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import BeforeValidator

from varscape.core.arrays import Array
from varscape.core.errors import InputError
from varscape.core.settings import Model
from varscape.data.dataset import MAX_CATEGORIES, Actions, Dataset, Feature
from varscape.data.header import comparable, split_names
from varscape.data.table import Column, Table, TableSource
from varscape.data.transitions import (
    ActionType,
    Rows,
    as_dataset,
    discrete_actions,
    numeric_actions,
)

OPTIONAL = ("episode", "step", "terminated", "truncated", "propensity")
# Left unnamed, these would silently turn a log of episodes into one of single steps.
LOOKALIKES = {
    "episode": ("episode_id", "episodes", "trajectory", "trajectory_id"),
    "terminated": ("done", "dones", "terminal", "terminals", "terminations"),
    "truncated": ("timeout", "timeouts", "truncations"),
}


Names = Annotated[list[str], BeforeValidator(split_names)]


class LogColumns(Model):
    """Which column is which. What is None is found by its usual name."""

    obs: Names | None = None
    next_obs: Names | None = None
    categorical: Names | None = None
    action: Names | None = None
    reward: str | None = None
    episode: str | None = None
    step: str | None = None
    terminated: str | None = None
    truncated: str | None = None
    propensity: str | None = None
    action_type: ActionType | None = None
    drop_invalid: bool = False
    exact_labels: bool = False


def read_log(source: TableSource, given: LogColumns) -> Dataset:
    expected = [*(given.action or ["action"]), given.reward or "reward", *(given.obs or [])]
    table = Table(source, expected, given.drop_invalid, given.exact_labels)
    names = _found(table, given)
    columns = _columns(table, names)
    frame = table.read(columns, keep_holes=True)
    valid = frame.notna().all(axis=1) if table.dropped else pd.Series(True, frame.index)
    notes = table.notes
    frame, last, broken = _in_order(frame.assign(valid=valid), table.title, notes)
    features, seen, following = _observations(frame, columns, table.title)
    space, actions = _actions(frame, columns, names, notes)
    terminated = _flag(frame, "terminated")
    if not {"episode", "terminated", "truncated"} & set(frame):
        terminated = ~terminated
        notes.append(
            "With no episode, terminated or truncated column, each row is a whole episode."
        )
    elif following is None and "terminated" not in frame and last.all():
        terminated = ~_flag(frame, "truncated")
    rows = Rows(
        table.title,
        features,
        space,
        seen,
        actions,
        frame["reward"].to_numpy(float, na_value=0),
        terminated,
        last,
    )
    rows.next_observations, rows.valid, rows.broken = following, frame["valid"].to_numpy(), broken
    rows.propensities = (
        frame["propensity"].to_numpy(float, na_value=1) if names.propensity else None
    )
    is_discrete = bool(space.labels)
    remembered = names.model_dump(exclude={"drop_invalid"}, exclude_none=True)
    remembered["action_type"] = "discrete" if is_discrete else "continuous"
    remembered["categorical"] = [feature.name for feature in features if feature.categories]
    rows.notes, rows.about = notes, {"columns": remembered}
    return as_dataset(rows)


def _found(table: Table, given: LogColumns) -> LogColumns:
    def starting(*prefixes: str) -> list[str]:
        return [name for name in table.columns if comparable(name).startswith(prefixes)]

    found: dict[str, Any] = {key: key for key in OPTIONAL if table.has(key)} | {"reward": "reward"}
    numbered = [name for name in starting("action") if comparable(name)[6:].strip("_").isdigit()]
    found["action"] = ["action"] if table.has("action") or not numbered else numbered
    found |= given.model_dump(exclude_none=True)
    for flag, name in [
        *(("--action", name) for name in found["action"]),
        ("--reward", found["reward"]),
    ]:
        table.position(name, flag)
    others = [*found["action"], found["reward"], *(found[key] for key in OPTIONAL if key in found)]
    used = {table.position(name) for name in [*others, *found.get("next_obs", [])]}
    unused = [name for i, name in enumerate(table.columns) if name and i not in used]
    for key, lookalikes in LOOKALIKES.items():
        for name in (n for n in unused if comparable(n) in lookalikes and key not in found):
            if key != "truncated" or "terminated" not in found or "episode" not in found:
                raise InputError(
                    f"{table.title} has no column '{key}', but has '{name}'. If that is what it "
                    f"means, give --{key} {name}. Otherwise rename it."
                )
    found.setdefault("obs", [name for name in starting("obs") if name in unused])
    if given.obs is None and not found["obs"] and unused:
        raise InputError(
            f"{table.title} has no column that starts with 'obs'. Name the observations with "
            f"--obs, from: {', '.join(unused[:30])}. For none, give --obs ''."
        )
    for name in (name for name in found["obs"] if table.position(name) in used):
        raise InputError(
            f"{table.title}: '{name}' cannot be an observation and also have another role."
        )
    found["obs"] = [table.columns[table.position(name)] for name in found["obs"]]
    following = [f"next_{name}" for name in found["obs"]]
    if following and all(map(table.has, following)):
        found.setdefault("next_obs", following)
    if len(found.get("next_obs", found["obs"])) != len(found["obs"]):
        raise InputError(f"--next-obs needs one column for each of {', '.join(found['obs'])}.")
    return LogColumns(**found)


def _columns(table: Table, names: LogColumns) -> dict[str, Column]:
    columns = {"reward": Column(names.reward or "", "number")}
    categorical = {table.position(name) for name in names.categorical or []}
    for i, name in enumerate(names.obs or []):
        kind = "label" if table.position(name) in categorical else table.kind_of(name)
        if kind == "label" and table.position(name) not in categorical:
            _refuse_vectors(table, name)
        columns[f"o{i}"] = Column(name, kind)
        if names.next_obs:
            columns[f"n{i}"] = Column(names.next_obs[i], kind)
    for i, name in enumerate(names.action or []):
        is_numeric = names.action_type == "continuous" or len(names.action or []) > 1
        is_discrete = names.action_type == "discrete"
        kind = "number" if is_numeric else table.kind_of(name, "label", na_is_label=is_discrete)
        columns[f"a{i}"] = Column(name, kind)
        if kind == "label" and not names.action_type:
            _refuse_vectors(table, name)
    kinds: Any = {"episode": "id", "propensity": "probability"}
    for key in OPTIONAL:
        if name := getattr(names, key):
            is_time = key == "step" and table.kind_of(name) == "label"
            kind = "time" if is_time else "number" if key == "step" else kinds.get(key, "flag")
            columns[key] = Column(name, kind)
    return columns


def _refuse_vectors(table: Table, name: str) -> None:
    if table.holds_vectors(name):
        raise InputError(
            f"{table.title}, column '{name}' holds lists of numbers. Give each number a column of "
            f"its own, such as {name}_0 and {name}_1."
        )


def _in_order(
    frame: pd.DataFrame, title: str, notes: list[str]
) -> tuple[pd.DataFrame, Array, Array]:
    """The rows by episode and step; which end an episode; and after which rows are missing."""
    episode = np.zeros(len(frame), int)
    if "episode" in frame:
        episode = pd.factorize(frame.pop("episode").ffill())[0]
        step = frame["step"].to_numpy(float, na_value=np.nan) if "step" in frame else 0 * episode
        order = np.lexsort((step, episode))
        frame, episode = frame.assign(episode=episode).iloc[order], episode[order]
    last = np.append(np.diff(episode) != 0, True) | _flag(frame, "truncated")
    ends, broken = last | _flag(frame, "terminated"), np.zeros(len(frame), bool)
    if "step" in frame and {"episode", "terminated", "truncated"} & set(frame):
        gaps = np.append(np.diff(frame["step"].to_numpy(float, na_value=np.nan)), 1)
        inside = np.append(np.diff(episode) == 0, False) if "episode" in frame else ~ends
        for at in np.flatnonzero(inside & (gaps <= 0))[:1]:
            first, second = sorted(frame.index[at : at + 2] + 1)
            problem = (
                "have the same episode and step"
                if "episode" in frame
                else "are out of order, and no episode column tells episodes apart"
            )
            raise InputError(f"{title}: rows {first} and {second} {problem}. Mend or remove one.")
        if (gaps[~ends] == 1).sum() > (~ends).sum() / 2 and (broken := ~ends & (gaps > 1)).any():
            notes.append(f"Steps are missing in {broken.sum():,} places. No transition spans them.")
    return frame, last, broken


def _flag(frame: pd.DataFrame, name: str) -> Array:
    return (
        frame[name].to_numpy(bool, na_value=False) if name in frame else np.zeros(len(frame), bool)
    )


def _observations(
    frame: pd.DataFrame, columns: dict[str, Column], title: str
) -> tuple[tuple[Feature, ...], Array, Array | None]:
    count = sum(alias[0] == "o" for alias in columns)
    sides = "on" if "n0" in columns else "o"
    values, features = np.empty((len(sides), len(frame), count)), []
    for i in range(count):
        name, kind = columns[f"o{i}"]
        cells = pd.concat([frame.pop(f"{side}{i}") for side in sides])
        if kind == "label":
            codes, labels = pd.factorize(cells, sort=True)
            if len(labels) > MAX_CATEGORIES:
                raise InputError(
                    f"{title}, column '{name}' has {len(labels):,} distinct labels, past the limit "
                    f"of {MAX_CATEGORIES:,} categories. Leave it out of --obs, or group its values."
                )
        features.append(Feature(name, tuple(labels) if kind == "label" else ()))
        numbers = codes if kind == "label" else cells.to_numpy(float, na_value=0)
        values[:, :, i] = numbers.reshape(len(sides), -1)
    return tuple(features), values[0], values[1] if len(sides) > 1 else None


def _actions(
    frame: pd.DataFrame, columns: dict[str, Column], names: LogColumns, notes: list[str]
) -> tuple[Actions, Array]:
    cells = frame[[alias for alias in columns if alias[0] == "a"]].where(frame["valid"], axis=0)
    if columns["a0"].kind == "label":
        codes, labels = pd.factorize(cells["a0"], sort=True)
        return discrete_actions(list(labels)), codes
    space, actions = numeric_actions(
        cells.to_numpy(float, na_value=np.nan), names.action_type, notes
    )
    return space._replace(names=tuple(names.action or ())) if len(
        space.names
    ) > 1 else space, actions
