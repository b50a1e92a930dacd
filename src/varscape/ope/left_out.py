"""Whether a column that is not among the observations swayed both the actions and the rewards."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, cast

import numpy as np
import polars as pl
from scipy import special

from varscape.core.arrays import Bools, Floats, Ints
from varscape.core.errors import InputError
from varscape.data import suspects
from varscape.data.dataset import Dataset
from varscape.data.design import MOST_COLUMNS_SEARCHED
from varscape.ope.calendar import periods_of
from varscape.tables.census import Column
from varscape.tables.conversion import plain_text
from varscape.tables.table import Table

IMBALANCE_LEVEL, BIAS_LEVEL = 1e-3, 0.05
STRETCHES, CHECKED_ACTIONS = 10, 10
TOGETHER, MOST_PAIRS, COMPARED_ROWS = 0.9, 10, 2_000  # the first is a rank correlation
MOST_SETTLED, LEAST_EXPLAINED = 0.1, 0.03  # of the rows; and of who got the usual action
FEWEST_KEPT_OUT, FORESEEN = 15, 0.8  # rows; and the chance that the observations give their action
OR_ESTIMATE = "or give --propensity '' to have the chances estimated from the observations alone"
FEWEST_EXPECTED = 5  # tries of an action, for which a stratum counts
MOST_EXPLAINED = 0.2  # of who got an action: past that, the model hides what a column does


class Tries(NamedTuple):
    """Of one action."""

    surplus: Floats  # in each row, over what its chance there would give
    share: float


def check_left_out(
    data: Dataset, rows: Ints, estimated: Callable[[Ints], Floats], errors: Floats
) -> None:
    """The `estimated` chances are rows × actions, and `errors` are a model's of the rewards."""
    _check_suspects(data, rows, estimated, errors)
    if data.is_one_step and data.about.get("columns", {}).get("propensity") is None:
        _check_any_column(data, rows, estimated, errors)


def _check_suspects(
    data: Dataset, rows: Ints, estimated: Callable[[Ints], Floats], errors: Floats
) -> None:
    if not (found := [*_strata(data, suspected(data), rows), *_comparisons(data, rows)]):
        return
    units = np.unique(data.unit_numbers[rows], return_inverse=True)[1]
    tries = list(_tries(data, estimated, rows))
    for name, strata in found:
        if any(_confounds(strata, units, x, errors[rows], len(tries)) for x in tries):
            raise InputError(
                f"{data.title}: the actions' shares differ by {name}, which could pass for an "
                "effect of theirs. Give it among the observations (--obs, or a bandit's features) "
                "or, if it follows from the action, take it out of the log."
            )


def _check_any_column(
    data: Dataset, rows: Ints, estimated: Callable[[Ints], Floats], errors: Floats
) -> None:
    """Whatever its name, if it says much about who got an action. Outcomes seldom do."""
    for name, cells in _unused(data).items():
        if suspects.names_a_propensity(name):
            raise InputError(
                f"{data.title}: '{name}' may hold the propensities. Give --propensity {name}, "
                f"{OR_ESTIMATE}."
            )
        if suspects.names_an_outcome(name) or suspects.holds_times(cells):
            continue
        if not len(own := rows[data.source_rows[rows] < len(cells)]):
            return
        cells = cells.gather(data.source_rows[own])
        numbers = cast(Table, data.table).times_or_nothing(cells, name).fill_null(0)
        readings = _codes(cells.fill_null("")), _stretches(numbers)  # numbers may be codes
        seen = data.actions[own], estimated(own), errors[own]
        if any(_decides(strata, *seen) for strata in readings):
            raise InputError(
                f"{data.title}: the actions' shares and the rewards differ by '{name}', which "
                f"could pass for an effect of theirs. Give it among the observations (--obs), "
                f"{OR_ESTIMATE} if '{name}' follows from the action."
            )


def check_exclusions(data: Dataset, rows: Ints, estimated: Callable[[Ints], Floats]) -> None:
    """A policy must be able to tell the cases that could get only one action."""
    if data.propensities is None or not (is_forced := data.propensities >= 1).any():
        return
    for name, cells in _unused(data).items():
        own = rows[data.source_rows[rows] < len(cells)]
        strata = _codes(cells.gather(data.source_rows[own]).fill_null(""))
        sizes = np.bincount(strata)
        is_kept_out = (np.bincount(strata, is_forced[own]) == sizes) & (sizes >= FEWEST_KEPT_OUT)
        if len(own := own[is_kept_out[strata]]) and not suspects.holds_times(cells):
            chances = estimated(own)[np.arange(len(own)), data.actions[own]]
            if chances.mean() < FORESEEN:
                raise InputError(
                    f"{data.title}: some values of '{name}' always have the propensity 1, so no "
                    f"other action was tried there. Give '{name}' among the observations (--obs)."
                )


def _decides(strata: Ints, actions: Ints, chances: Floats, errors: Floats) -> bool:
    """A column that settles the action only describes it, as an e-mail's subject does."""
    usual, sizes = np.bincount(actions).argmax(), np.bincount(strata)
    is_taken, is_counted = actions == usual, sizes >= FEWEST_EXPECTED
    surplus, shares = is_taken - chances[:, usual], np.bincount(strata, is_taken) / sizes
    if (sizes * shares * (1 - shares) == 0) @ sizes > MOST_SETTLED * len(strata):
        return False
    explained = np.bincount(strata, surplus - surplus.mean()) ** 2 @ (1 / sizes) / surplus.var()
    if explained - len(sizes) < LEAST_EXPLAINED * len(strata):
        return False
    rows = np.arange(len(strata))
    return all(unevenness(strata, rows, x, is_counted) < IMBALANCE_LEVEL for x in (surplus, errors))


def _tries(data: Dataset, estimated: Callable[[Ints], Floats], rows: Ints) -> Iterator[Tries]:
    """Of the commonest actions."""
    actions, given = data.actions[rows], data.propensities
    chances = estimated(rows) if given is None else given[rows]
    for action in np.argsort(-np.bincount(actions))[
        : min(CHECKED_ACTIONS, len(np.unique(actions)))
    ]:
        is_taken = actions == action
        if given is None:
            surplus = is_taken - chances[:, action]
        else:
            is_open = data.allowed.at(rows)[:, action] if data.allowed else np.ones(len(rows))
            surplus = is_taken / chances - is_open * (is_taken / chances).sum() / is_open.sum()
        yield Tries(surplus, float(is_taken.mean()))


def _strata(data: Dataset, columns: dict[str, bool], rows: Ints) -> Iterator[tuple[str, Ints]]:
    table = cast(Table, data.table)
    for name, is_time in columns.items():
        cells = table.read({"x": Column(name, "text")})["x"].gather(data.source_rows[rows])
        if not is_time:
            codes = _codes(plain_text(cells).fill_null(""))
            pairs = np.unique(codes * len(data.costs) + data.actions[rows])
            # A rule that was always followed is only a copy of the action.
            if len(pairs) > codes.max() + 1 or suspects.names_an_attribute(name):
                yield f"'{name}'", codes
            continue
        times = table.times_or_nothing(cells, name).fill_null(0)
        yield f"'{name}'", _stretches(times)
        for cycle, periods in periods_of(times.to_numpy()).items():
            yield f"the {cycle} of '{name}'", _codes(pl.Series(periods))


def _comparisons(data: Dataset, rows: Ints) -> Iterator[tuple[str, Ints]]:
    """Of numbers that move together, as a price and a rival's do. Models miss so thin a gap."""
    numbers = [i for i, x in enumerate(data.features) if not x.categories][:MOST_COLUMNS_SEARCHED]
    is_estimated = data.propensities is None and not data.about.get("is_live")
    if len(numbers) < 2 or not (is_estimated and data.is_one_step):
        return
    table = np.nan_to_num(data.observations[np.ix_(rows, numbers)])
    sample = slice(None, None, len(rows) // COMPARED_ROWS + 1)
    ranks = _ranks(table[sample])
    for i, j in np.argwhere(np.triu(ranks.T @ ranks, 1) > TOGETHER)[:MOST_PAIRS]:
        first, second = table[:, i], table[:, j]
        names = " and ".join(f"'{data.features[numbers[x]].name}'" for x in (i, j))
        ways = {"ratio": first / np.where(second, second, 1), "difference": first - second}
        for way, values in ways.items():
            if abs(ranks.T @ _ranks(values[sample, None])).max() < TOGETHER:  # or it is a column
                yield f"the {way} of {names}", _stretches(pl.Series(values))


def _ranks(table: Floats) -> Floats:
    """Centred, and of length 1 in each column."""
    ranks = pl.DataFrame(table, orient="row").select(pl.all().rank()).to_numpy()
    ranks = ranks - ranks.mean(axis=0)
    return np.asarray(ranks / (np.linalg.norm(ranks, axis=0) + 1e-12))


def _stretches(values: pl.Series) -> Ints:
    return _codes((values.rank("min") - 1) * STRETCHES // len(values))


def suspected(data: Dataset) -> dict[str, bool]:
    """The unused columns that may have come before the action, and whether each is a time."""
    found = {}
    for name, cells in _unused(data).items():
        if suspects.names_a_weight(name) and cells.n_unique() > 1:
            raise InputError(
                f"{data.title}: '{name}' suggests that some rows stand for several, but "
                "each counts once here. Give the whole log, or else rename the column."
            )
        is_judged = name in map(
            cast(Table, data.table).own_name, data.about.get("rule_columns", ())
        )
        if suspects.holds_times(cells) and not suspects.names_a_later_time(name):
            found[name] = True
        elif is_judged or (_may_have_swayed(name, data) and suspects.may_be_strata(cells)):
            found[name] = False
    return found


def _unused(data: Dataset) -> dict[str, pl.Series]:
    """The first cells of the columns that have no role."""
    if not (table := data.table) or data.about.get("is_live"):
        return {}
    roles = data.about["columns"]
    named = (x for names in roles.values() for x in (names if isinstance(names, list) else [names]))
    taken = {table.own_name(x) for x in named if isinstance(x, str) and x and table.has(x)}
    free = [x for x in table.columns if x and x not in taken and table.columns.count(x) == 1]
    cells = table.head(free[:MOST_COLUMNS_SEARCHED])[0] if free else {}
    return {name: plain_text(x).alias(name) for name, x in cells.items()}


def _may_have_swayed(name: str, data: Dataset) -> bool:
    if suspects.names_a_standing(name):  # which actions may change, so propensities settle it
        return data.propensities is None
    return suspects.names_an_attribute(name) or suspects.names_a_recommendation(name)


def _codes(cells: pl.Series) -> Ints:
    return np.asarray(cells.rank("dense") - 1, int)


def _confounds(strata: Ints, units: Ints, tries: Tries, errors: Floats, n_tests: int) -> bool:
    """Whether an action has more than its share of the strata that may pay more, or less."""
    sizes, surplus = np.bincount(strata), tries.surplus
    is_counted = sizes * tries.share > FEWEST_EXPECTED
    if unevenness(strata, units, surplus, is_counted) * n_tests > IMBALANCE_LEVEL:
        return False
    along = (np.bincount(strata, surplus) / sizes)[strata]
    pulls = np.bincount(units, along * errors)
    biased = special.chdtrc(1, pulls.sum() ** 2 / (pulls @ pulls + 1e-300))
    is_biased = min(biased, unevenness(strata, units, errors, is_counted)) < BIAS_LEVEL
    return bool(is_biased or along.var() > MOST_EXPLAINED * surplus.var())


def unevenness(strata: Ints, units: Ints, values: Floats, is_counted: Bools) -> float:
    """The chance that the strata's sums of these values are so far from 0, unit by unit."""
    cells, which = np.unique(units * len(is_counted) + strata, return_inverse=True)
    own = np.bincount(cells % len(is_counted), np.bincount(which, values) ** 2)
    variances = np.maximum(own, np.bincount(strata) * values.var()) + 1e-300
    statistic = (np.bincount(strata, values) ** 2 / variances) @ is_counted
    return float(special.chdtrc(max(is_counted.sum() - 1, 1), statistic))
