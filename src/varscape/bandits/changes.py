"""Whether the world has changed: whether the latest rewards have left their forecasts."""

import numpy as np

from varscape.bandits.coding import MOST_LABELS
from varscape.bandits.history import Outcomes
from varscape.core.arrays import Floats, Ints

# Of the latest outcomes, in which a drop is looked for.
SPANS = (40 * 1.5 ** np.arange(14)).astype(int)
EARLIER_SPANS, DROP_ERRORS = 4, 4.5  # what each is compared with, and by how much it must differ
REWARD_ERRORS = 2.5  # the same for the rewards themselves
SCREENED_ROWS, SCREENED_COLUMNS, SCREEN_ERRORS = 600, 16, 3.0
GROUP_ERRORS = 5.0  # as DROP_ERRORS, for one group among many


def since_a_drop(rewards: Floats, errors: Floats, sign: int, least: float = DROP_ERRORS) -> int:
    """How many of the latest rewards are below earlier ones, and further short of forecasts.

    With a `sign` of −1, the same for a rise.
    """
    errors, spans = errors[::-1], SPANS[len(errors) >= 2 * SPANS]
    if not len(spans):
        return 0
    ends = np.minimum((1 + EARLIER_SPANS) * spans, len(errors))
    # A refit may shift all forecasts a little, where nothing else has changed.
    is_drop = sign * _drops(errors, spans, ends) > least
    if is_drop.any():
        is_drop &= sign * _drops(rewards[::-1] - rewards.mean(), spans, ends) > REWARD_ERRORS
    if not is_drop.any():
        return 0
    end = int(ends[is_drop.argmax()])
    steps, sums = np.arange(1, end), sign * np.cumsum(errors[:end])
    shortfalls = (steps * sums[-1] / end - sums[:-1]) / np.sqrt(steps * (end - steps))
    return int(steps[shortfalls.argmax()])


def since_a_drop_in_a_group(outcomes: Outcomes) -> int:
    """The same among the cases of the label, or small whole number, that has lately done worst."""
    cells = outcomes.contexts[-SCREENED_ROWS:, :SCREENED_COLUMNS]
    columns = np.flatnonzero(
        ((cells >= 0) & (cells <= MOST_LABELS) & (cells == cells.round())).all(axis=0)
    )
    if not len(columns):
        return 0
    groups = (cells[:, columns].astype(int) * len(columns) + np.arange(len(columns))).ravel()
    errors = outcomes.errors[-SCREENED_ROWS:].repeat(len(columns))
    scores = np.bincount(groups, errors) / np.sqrt(np.bincount(groups, errors**2) + 1e-300)
    if scores.min() > -SCREEN_ERRORS:
        return 0
    label, place = divmod(scores.argmin(), len(columns))
    rows = np.flatnonzero(outcomes.contexts[:, columns[place]] == label)
    late = since_a_drop(outcomes.rewards[rows], outcomes.errors[rows], 1, GROUP_ERRORS)
    # A group whose rewards are rare and large seems quiet between them.
    shortfall = -outcomes.errors[rows[len(rows) - late :]].sum()
    late *= bool(shortfall > GROUP_ERRORS * outcomes.errors.std() * late**0.5)
    return late and len(outcomes) - int(rows[-late])


def _drops(values: Floats, spans: Ints, ends: Ints) -> Floats:
    """By how many standard errors the first values are below the rest, up to each end."""
    stops, places = np.unique([spans, ends], return_inverse=True)
    (first, whole), (first_squares, squares) = (
        np.add.reduceat(x[: stops[-1]], np.append(0, stops[:-1])).cumsum()[places]
        for x in (values, values**2)
    )
    drops, usual = (whole - first) / (ends - spans) - first / spans, squares / ends
    variances = np.maximum(first_squares / spans, usual) / spans + usual / (ends - spans)
    return np.asarray(drops / (np.sqrt(variances) + 1e-300))
