"""A sequential log's observations, made into states on which what comes next can depend alone."""

from dataclasses import replace

import numpy as np
from scipy import special

from varscape.core.arrays import Array, Bools, Floats
from varscape.core.groups import rows_by
from varscape.core.jit import compiled
from varscape.data.dataset import Dataset, Feature
from varscape.ope.basis import Basis, products, times

MOST_LABELS, LABEL_PRIOR = 32, 2  # a column with more is described by its labels' averages
FOLLOWED_ACTIONS = 3  # the most frequent ones
RATES = 1.0, 0.4, 0.12  # at which running averages forget
HORIZON_SHARE, HORIZON_LEVEL = 0.1, 0.01  # of the episodes end at the very last step; or by chance
SURE_SHARE = 0.15  # of a change's variance, at the most, is left unexplained
LEVEL, LEAST_SHARE = 1e-4, 0.002  # a test's, and the share of variance, from which the past counts
WEAR_LEVEL, WEAR_SHARE = 0.02, 0.0003  # the same for how often an action has been taken
MOST_LAG, LAG_SHARE = 3, 0.02  # steps; and the share of variance from which an action counts
STEP_SHARE = 0.05  # of the variance of a rule's actions
FRAILTY_ERRORS, CLOCK_JITTER = 3.0, 0.1
GOAL_SHARE = 0.25  # of the endings' variance, that the state explains
RUNNING_SHARE = 0.9  # of the rows, after which a clock stops
CUT_SHARE = 0.3  # of the episodes that end in the other rows, which are then cut short
BLURRED_SHARE, MOST_READINGS = 0.02, 4  # the same for a next observation; and of how many


def with_few_labels(data: Dataset) -> Dataset:
    """Smooth features have no room for each of many labels."""
    large = [i for i, x in enumerate(data.features) if len(x.categories) > MOST_LABELS]
    if not large:
        return data
    facts = np.column_stack([data.rewards, data.terminated, _taken(data)])
    facts, sides = facts - facts.mean(axis=0), (data.observations, data.next_observations)
    added: tuple[list[Floats], list[Floats]] = [], []
    for i in large:
        labels, size = data.observations[:, i].astype(int), len(data.features[i].categories)
        sums = np.column_stack([np.bincount(labels, fact, size) for fact in facts.T])
        means = sums / (np.bincount(labels, minlength=size) + LABEL_PRIOR)[:, None]
        for own, side in zip(added, sides, strict=True):
            own.append(means[side[:, i].astype(int)])
    here, there = (np.delete(side, large, axis=1) for side in sides)
    features = tuple(x for i, x in enumerate(data.features) if i not in large)
    rest = replace(data, features=features, observations=here, next_observations=there)
    return _widened(rest, np.hstack(added[0]), np.hstack(added[1]))


def without_lone_endings(data: Dataset) -> Dataset:
    """The last row that was watched has an outcome only if it is terminal.

    Endings would then seem likelier than they are, so as large a share of them is left out.
    """
    if data.censored is None:
        return data
    endings = np.flatnonzero(data.terminated)
    endings = endings[np.argsort(data.censored[endings], kind="stable")]
    due = np.floor(data.censored[endings].cumsum(dtype=float) + 0.5)
    is_kept = np.ones(len(data), bool)
    is_kept[endings[np.diff(due, prepend=0) > 0]] = False
    return data.excerpt(is_kept)


def with_allowed(data: Dataset) -> Dataset:
    """What may be done is part of the state: a voucher that is spent stays spent."""
    if not data.allowed or not len(varying := data.allowed.varying[:MOST_LABELS]):
        return data
    here = data.allowed.sets[:, varying][data.allowed.codes].astype(float)
    return _widened(data, here, here[np.arange(len(data)) + ~data.last])


def follows_step(choices: Array, data: Dataset, basis: Basis) -> bool:
    """Whether a rule's actions depend on the step, beyond what the state says."""
    taken = choices[:, None] == np.unique(choices) if choices.ndim == 1 else choices
    # Each is measured from the state alone, since the logged action has no part in a rule.
    alike = replace(data, actions=np.zeros(len(data), int))
    steps = np.column_stack([data.steps, np.log1p(data.steps)])
    return bool(_foretells(steps, taken[:, :MOST_LABELS] + 0.0, STEP_SHARE, alike, basis).any())


def with_step(data: Dataset) -> Dataset:
    """Where episodes end at a fixed step, what is left to earn depends on it."""
    steps = data.steps
    is_final = steps == steps.max()
    ended = np.count_nonzero(data.terminated & is_final)
    if ended < max(0.9 * is_final.sum(), 3):
        return data
    hazard = data.terminated[~is_final].sum() / max(np.count_nonzero(~is_final), 1)
    if ended < HORIZON_SHARE * data.n_episodes and hazard ** (ended - 1) > HORIZON_LEVEL:
        return data
    return _widened(data, steps[:, None] + 0.0, steps[:, None] + 1.0)


def action_tells(data: Dataset, basis: Basis, lag: int) -> bool:
    """Whether the one so many steps back clearly does, as with a late delivery or a switch."""
    outcomes = np.column_stack([data.rewards, data.terminated, _readings(data)[1]])
    past = _by_action(_earlier(data, lag)[:, 1:], data)
    return bool(_foretells(past, outcomes, LAG_SHARE, data, basis).any())


def _by_action(table: Floats, data: Dataset) -> Floats:
    """Its columns, and their products with whether the row took each action."""
    return np.asarray(table[:, :, None] * _earlier(data, 0)[:, None]).reshape(len(data), -1)


def with_last_actions(data: Dataset, count: int) -> Dataset:
    lagged = [_earlier(data, lag) for lag in range(count + 1)]
    return _widened(data, np.hstack(lagged[1:]), np.hstack(lagged[:-1]))


def _earlier(data: Dataset, lag: int) -> Floats:
    """Whether the episode had a step so far back, and which action it took."""
    facts = np.column_stack([np.ones(len(data)), _taken(data)])
    return np.asarray(np.roll(facts, lag, axis=0) * (data.steps >= lag)[:, None])


def with_past(data: Dataset, basis: Basis, is_frail: bool) -> Dataset:
    """With running averages of the episode so far, if they foretell what the state does not."""
    rewards = _standard(data.rewards[:, None])
    facts = np.column_stack([np.ones(len(data)), rewards, _taken(data)])
    past, outcomes = _averages(facts, data), np.column_stack([data.rewards, data.terminated])
    is_telling = _foretells(past[0], outcomes, LEAST_SHARE, data, basis).any()
    is_telling |= _wears_out(outcomes, data, basis, is_frail)
    here, later = _readings(data)
    if here.size:  # an observation that is a noisy reading is improved on by the earlier ones
        readings = _averages(here, data, RATES[1:])
        is_blurred = _foretells(readings[0], later, BLURRED_SHARE, data, basis)
        if is_blurred.any():
            kept = np.flatnonzero(is_blurred)[:MOST_READINGS]
            readings = readings.reshape(2, len(data), -1, here.shape[1])[..., kept]
            past = np.concatenate([past, readings.reshape(2, len(data), -1)], axis=2)
            is_telling = np.True_
    return _widened(data, *past) if is_telling else data


def _wears_out(outcomes: Floats, data: Dataset, basis: Basis, is_frail: bool) -> bool:
    """Whether an action does with use, which shows only where it is taken again."""
    if basis.cells is None and moves_surely(data, basis):
        return False  # so fine a test would only find the features' misfit
    wear = [_by_action(_running(_taken(data), data.last, RATES[-1])[0], data)]
    wear += [] if is_frail else [_novelty(data)]  # there, any count tells who has stayed
    level = LEVEL if basis.cells is None else WEAR_LEVEL
    return any(_foretells(x, outcomes, WEAR_SHARE, data, basis, level).any() for x in wear)


def _novelty(data: Dataset) -> Floats:
    """Rows × actions: for the one that was taken, 1 over its uses in the episode so far."""
    taken = np.column_stack([followed := _taken(data), 1 - followed.sum(axis=1)])
    before = taken.cumsum(axis=0) - taken
    return np.asarray(taken / (1 + before - before[data.starts][data.episode]))


def _readings(data: Dataset) -> tuple[Floats, Floats]:
    """The observations that are numbers, standardised: before each step, and after it."""
    numbers = [i for i, x in enumerate(data.features) if not x.categories][:MOST_LABELS]
    here, there = (x[:, numbers] for x in (data.observations, data.next_observations))
    return _standard(here), _standard(np.where(data.terminated[:, None], here, there))


def _standard(table: Floats) -> Floats:
    known = np.ma.masked_invalid(table)
    return np.asarray(((known - known.mean(axis=0)) / known.std(axis=0)).filled(0).clip(-4, 4))


def _averages(facts: Floats, data: Dataset, rates: tuple[float, ...] = RATES) -> Floats:
    return np.concatenate([_running(facts.astype(float), data.last, x) for x in rates], axis=2)


def moves_surely(data: Dataset, basis: Basis) -> bool:
    """Whether the state and the action all but settle how the observations change."""
    changes = np.nan_to_num(data.next_observations - data.observations)[:, :MOST_LABELS]
    changes = changes * ~data.terminated[:, None]
    varies = changes.var(axis=0) > 0
    shares = _unexplained(changes, data, basis).var(axis=0)[varies] / changes.var(axis=0)[varies]
    return bool(varies.any() and np.median(shares) < SURE_SHARE)


def without_clocks(data: Dataset) -> Dataset:
    """With 0 for each observation that only counts the steps, as a tenure does."""
    if not (is_clock := _ticks(data) != 0).any():
        return data
    here, there = (np.where(is_clock, 0, x) for x in (data.observations, data.next_observations))
    return replace(data, observations=here, next_observations=there)


def with_stopped_clocks(data: Dataset) -> Dataset:
    """A tenure runs past the log's end, where any values would fit. So its late states are one."""
    limits = np.full(data.observations.shape[1], np.inf)
    for i in np.flatnonzero(_ticks(data) > 0):
        limit = np.quantile(data.observations[:, i], RUNNING_SHARE)
        is_late = data.observations[:, i] >= limit
        if data.truncated[is_late].sum() > CUT_SHARE * data.last[is_late].sum():
            limits[i] = limit
    if np.isinf(limits).all():
        return data
    here, there = (np.minimum(x, limits) for x in (data.observations, data.next_observations))
    return replace(data, observations=here, next_observations=there)


def _ticks(data: Dataset) -> Floats:
    """For each observation: 1 if it counts the steps up, −1 if down, or else 0."""
    changes = (data.next_observations - data.observations)[~data.terminated]
    is_steady = changes.std(axis=0) < CLOCK_JITTER * abs(changes.mean(axis=0))
    return np.asarray(is_steady * (1.0 * (changes > 0).all(axis=0) - (changes < 0).all(axis=0)))


def has_frailty(data: Dataset, basis: Basis) -> bool:
    """Whether endings grow rarer with the steps, beyond what the state explains.

    So they do where episodes differ unseen, and the frail ones end first (Vaupel et al. 1979).
    """
    is_free = data.steps < data.steps.max()  # a fixed horizon ends them all
    endings = np.where(is_free, data.terminated, data.terminated[is_free].mean())
    left = _unexplained(np.column_stack([endings, np.log1p(data.steps)]), data, basis)
    if left[:, 0].var() < (1 - GOAL_SHARE) * endings.var() and moves_surely(data, basis):
        return False  # they end at a goal or a wall, which the features only blur
    pulls = left.prod(axis=1)[is_free]
    return bool(pulls.sum() < -FRAILTY_ERRORS * np.linalg.norm(pulls))


def _unexplained(table: Floats, data: Dataset, basis: Basis) -> Floats:
    """What is left of each column, given the state and the action."""
    table, here = table.astype(float), basis.here
    for action, rows in enumerate(rows_by(data.actions, len(data.action_space.labels))):
        is_own = (data.actions == action).astype(float)
        sums = np.column_stack([times(here.T, is_own * column) for column in table.T])
        if basis.cells is None:
            gram = products(here, is_own, here) + 1e-3 * np.eye(here.shape[1])
            table[rows] -= here[rows] @ np.linalg.solve(gram, sums)
        else:
            table[rows] -= (sums / times(here.T, is_own).clip(1)[:, None])[basis.cells[rows]]
    return table


def _foretells(
    past: Floats, outcomes: Floats, share: float, data: Dataset, basis: Basis, level: float = LEVEL
) -> Bools:
    """For each outcome: whether the past clearly explains that share of its variance."""
    count, table = outcomes.shape[1], _unexplained(np.hstack([outcomes, past]), data, basis)
    left, (axes, sizes, _) = table[:, :count], np.linalg.svd(table[:, count:], full_matrices=False)
    axes = axes[:, sizes > 1e-2 * len(data) ** 0.5]
    explained, variances = (left.T @ axes) ** 2, (left**2).T @ axes**2 + 1e-300
    is_clear = special.chdtrc(max(axes.shape[1], 1), (explained / variances).sum(axis=1)) < level
    least = share * outcomes.var(axis=0) * len(data)
    return np.asarray(is_clear & (explained.sum(axis=1) > least) & (least > 0))


def _taken(data: Dataset) -> Floats:
    order = np.argsort(-np.bincount(data.actions), kind="stable")
    return np.asarray(
        data.actions[:, None] == order[: min(FOLLOWED_ACTIONS, len(order) - 1)], float
    )


def _widened(data: Dataset, here: Floats, there: Floats) -> Dataset:
    return replace(
        data,
        features=data.features + (Feature(""),) * here.shape[1],
        observations=np.hstack([data.observations, here]),
        next_observations=np.hstack([data.next_observations, there]),
    )


@compiled
def _running(facts: Floats, last: Bools, rate: float) -> Floats:
    """2 × rows × facts: their averages before each row, and after it."""
    found = np.zeros((2, len(facts), facts.shape[1]))
    for row in range(len(facts)):
        for j in range(facts.shape[1]):
            if row and not last[row - 1]:
                found[0, row, j] = found[1, row - 1, j]
            found[1, row, j] = (1 - rate) * found[0, row, j] + rate * facts[row, j]
    return found
