"""Whether a log's actions follow the calendar, which to the models is a smooth line of time."""

import numpy as np
import polars as pl
from scipy import ndimage, special

from varscape.core.arrays import Floats, Ints
from varscape.core.errors import InputError
from varscape.core.groups import centred_by, means_by
from varscape.data.dataset import Dataset, Feature
from varscape.ope.behaviour import Behaviour

LEVEL, FEWEST_EXPECTED = 1e-3, 5
NEIGHBOURS = 9
EPOCH, DATE_KEYS = (1e9, 2.2e9), (19_700_000, 21_000_000)
HOUR, DAY = 3_600, 86_400


def check_calendar(data: Dataset, behaviour: Behaviour) -> None:
    columns = zip(data.features, data.observations.T, strict=True)
    if not (times := {x.name: y for x, z in columns if (y := _seconds(x, z)) is not None}):
        return
    rows = behaviour.sample()
    chances, actions = behaviour.chances(rows), data.actions[rows]
    rewards = centred_by(actions, data.rewards[rows])
    for column, seconds in times.items():
        for name, periods in periods_of(np.nan_to_num(seconds[rows])).items():
            if (
                _chance(np.unique(periods, return_inverse=True)[1], actions, chances, rewards)
                < LEVEL
            ):
                raise InputError(
                    f"{data.title}: the actions depend on the {name} of "
                    f"'{column}'. Give the {name}, or what happened then, a "
                    "column of its own among the observations, or give propensities."
                )


def _seconds(feature: Feature, values: Floats) -> Floats | None:
    """Of a time, also one that is written as 20250131 or in seconds since 1970."""
    if feature.spelling.kind == "time" or _are_within(values, *EPOCH):
        return values
    if not _are_within(values, *DATE_KEYS):
        return None
    keys = pl.Series(values).fill_nan(None).cast(pl.Int64).cast(pl.String)
    return keys.str.to_date("%Y%m%d", strict=False).dt.epoch("s").cast(float).to_numpy()


def _are_within(values: Floats, low: float, high: float) -> bool:
    return bool(low < np.fmin.reduce(values) and np.fmax.reduce(values) < high)


def periods_of(seconds: Floats) -> dict[str, Ints]:
    days = (seconds // DAY).astype(int)
    dates = days.astype("datetime64[D]")
    return {
        "weekday": days % 7,
        "hour": (seconds // HOUR % 24).astype(int),
        "day of the month": (dates - dates.astype("datetime64[M]")).astype(int),
        "week": (days + 3) // 7,  # 1970 began on a Thursday
        "day": days,
    }


def _chance(periods: Ints, actions: Ints, chances: Floats, rewards: Floats) -> float:
    """That each period's actions stray so far from their estimated chances: in any way, or along
    with how far its `rewards` stand out from those of the periods around it."""
    expected, counts = np.zeros((2, periods.max() + 1, chances.shape[1]))
    np.add.at(expected, periods, chances)
    np.add.at(counts, (periods, actions), 1)
    is_used = expected > FEWEST_EXPECTED
    freedom = is_used.sum() - is_used.all(axis=1).sum()
    statistic = ((counts - expected)[is_used] ** 2 / expected[is_used]).sum()
    levels = means_by(periods, rewards)
    levels -= ndimage.median_filter(levels, NEIGHBOURS)
    levels *= np.bincount(periods) > 2 * FEWEST_EXPECTED  # else a row's own reward sets it
    pulls = levels @ (counts - expected)
    variances = levels[periods] ** 2 @ (chances * (1 - chances)) + 1e-300
    along = special.chdtrc(1, (pulls**2 / variances).max()) * (len(pulls) - 1 or 1)
    return float(min(special.chdtrc(max(freedom, 1), statistic), along))
