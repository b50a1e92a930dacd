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
BARE_TRIES = 20  # that were due in a stratum that has none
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
            codes = codes_of(plain_text(cells).fill_null(""))
            pairs = np.unique(codes * len(data.costs) + data.actions[rows])
            # A rule that was always followed is only a copy of the action.
            if len(pairs) > codes.max() + 1 or suspects.names_an_attribute(name):
                yield f"'{name}'", codes
            continue
        times = table.times_or_nothing(cells, name).fill_null(0)
        yield f"'{name}'", stretches_of(times)
        for cycle, periods in periods_of(times.to_numpy()).items():
            yield f"the {cycle} of '{name}'", codes_of(pl.Series(periods))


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
        if data.features[numbers[i]].spelling.kind == "time":
            del ways["ratio"]
        for way, values in ways.items():
            if abs(ranks.T @ _ranks(values[sample, None])).max() < TOGETHER:  # or it is a column
                yield f"the {way} of {names}", stretches_of(pl.Series(values))


def _ranks(table: Floats) -> Floats:
    """Centred, and of length 1 in each column."""
    ranks = pl.DataFrame(table, orient="row").select(pl.all().rank()).to_numpy()
    ranks = ranks - ranks.mean(axis=0)
    return np.asarray(ranks / (np.linalg.norm(ranks, axis=0) + 1e-12))


def stretches_of(values: pl.Series) -> Ints:
    return codes_of((values.rank("min") - 1) * STRETCHES // len(values))


def suspected(data: Dataset) -> dict[str, bool]:
    """The unused columns that may have come before the action, and whether each is a time."""
    found = {}
    for name, cells in unused_columns(data).items():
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


def unused_columns(data: Dataset) -> dict[str, pl.Series]:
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


def codes_of(cells: pl.Series) -> Ints:
    return np.asarray(cells.rank("dense") - 1, int)


def _confounds(strata: Ints, units: Ints, tries: Tries, errors: Floats, n_tests: int) -> bool:
    """Whether an action has more than its share of the strata that may pay more, or less."""
    sizes, surplus = np.bincount(strata), tries.surplus
    is_counted = sizes * tries.share > FEWEST_EXPECTED
    if unevenness(strata, units, surplus, is_counted) * n_tests > IMBALANCE_LEVEL:
        return False
    if not (np.bincount(strata, surplus > 0) + (sizes * tries.share < BARE_TRIES)).all():
        return True  # it was never tried there, so no reward can show a bias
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
