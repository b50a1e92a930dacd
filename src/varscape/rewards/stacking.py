"""How far to believe each member, from its predictions of rows that it had not seen.

A member's prediction has two parts: what the case is worth under the log's mix of actions, and how
each action departs from that. Only the second moves a policy, so it must earn its own weight.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from varscape.core.arrays import Bools, Floats, Ints
from varscape.core.groups import centred_by, means_by, rows_by
from varscape.core.jit import compiled

LEAST_EVIDENCE = 2.0  # t² at which the departures start to count
TAMED_SHARE = 0.001  # of the rewards are clipped at each end, for the weights alone
CONTROLLED_ACTIONS, CONTROLS_PRIOR = 8, 0.002
LIKE_DOUBT = 1.5  # times the least standard error, up to which an action needs no caution
SWEEPS = 2_000
FLAT_SHARE, TELLING_ROWS = 0.01, 20  # of all rewards' variance; and tries that would have shown it


class Stack(NamedTuple):
    """mean = level + Σ common·(a member's mix) + Σ own·(its prediction − its mix)."""

    levels: Floats  # for each action
    common: Floats  # for each member
    own: Floats
    mix: Floats  # the actions' shares
    caution: Floats | float = 0.0  # by which an action with few tries must lead, to be chosen
    varies: Floats | float = 1.0  # 0 for an action that pays its level in every case

    @property
    def is_personal(self) -> bool:
        return bool(self.own.any() or (self.common.any() and not np.all(self.varies)))

    def means(self, predictions: list[Floats]) -> Floats:
        if not predictions:
            return self.levels
        total = np.empty((len(predictions[0]), len(self.levels)))
        total[:] = self.levels
        for i, values in enumerate(predictions):
            _add(total, values, mixed(values, self.mix), self.common[i], self.own[i])
        if np.ndim(self.varies):
            np.copyto(total, self.levels, where=self.varies == 0)
        return total


@compiled
def _add(total: Floats, values: Floats, mixes: Floats, common: float, own: float) -> None:
    step = values.shape[1] > 1
    for row in range(len(total)):
        for action in range(total.shape[1]):
            total[row, action] += own * values[row, action * step] + (common - own) * mixes[row]


def mixed(values: Floats, mix: Floats) -> Floats:
    return values @ mix if values.shape[1] > 1 else values[:, 0]


def parts_of(predictions: list[Floats], actions: Ints, mix: Floats) -> Floats:
    """Rows × the members' common parts, then the departures of the rows' own actions."""
    common = [mixed(values, mix) for values in predictions]
    own = [values[np.arange(len(actions)), actions % values.shape[1]] for values in predictions]
    return np.column_stack([np.zeros((len(actions), 0)), *common, *np.subtract(own, common)])


def controls_of(predictions: list[Floats], chances: Floats, mix: Floats) -> Floats:
    """What the log's `chances` lead one to expect of a row's action: which it is, if it is a
    common one, and its departure by each member."""
    departures = [np.vecdot(values, chances - mix) for values in predictions if values.shape[1] > 1]
    return np.column_stack([*departures, chances[:, np.argsort(-mix)[:CONTROLLED_ACTIONS]]])


def fit_stack(
    parts: Floats,
    actions: Ints,
    rewards: Floats,
    mix: Floats,
    by_traits: bool,
    personal: bool = True,
    controls: Floats | None = None,
    says: Floats | None = None,
) -> Stack:
    """Unless actions are known `by_traits`, members get no credit for knowing their levels.

    Nor do actions get any for what the `controls` explain, which is the worth of the cases that
    tend to get them (Robinson 1988). Each row's errors count in proportion to its say in `says`,
    though not for the levels, which must be right on average.
    """
    members, groups = parts.shape[1] // 2, actions * (not by_traits)
    says = np.ones(len(rewards)) if says is None else says
    table = _centred([*parts.T, rewards], groups, says)
    if controls is not None:
        slopes = _slopes(centred := _centred(controls.T, groups, says), controls, table)
        table -= centred @ slopes
    errors = table @ np.append(-_weights(table.T @ table, 2 * members, len(table)), 1)
    table[:, -1] -= (excess := _excess(rewards * says, errors))
    products = table.T @ table
    weights = _weights(products, 2 * members, len(table))
    departures, errors = table[:, members:-1] @ weights[members:], table @ np.append(-weights, 1)
    trust = _trust(departures, errors) * personal
    weights = trust * weights + (1 - trust) * _weights(products, members, len(table))
    left = rewards - parts @ weights
    if controls is not None:
        left -= (controls - controls.mean(axis=0)) @ (slopes @ np.append(-weights, 1))
    tries, noise = _telling_tries(left, actions, len(mix))
    doubts = np.sqrt(noise / tries.clip(1)) * (not by_traits)
    caution = (doubts - LIKE_DOUBT * doubts.min()).clip(0)
    levels, (common, own) = levels_of(left, actions, len(mix)), weights.reshape(2, members)
    if controls is not None:  # forecasts have none, so the cases' worth goes back to the members
        worth = rewards - levels[actions] - parts[:, members:] @ own
        table = _centred([*parts.T[:members], worth - excess / says], 0 * groups, says)
        common = _weights(table.T @ table, members, len(table))
        levels += np.mean(worth - parts[:, :members] @ common)
    return Stack(levels, common, own, mix, caution)


def _trust(forecasts: Floats, errors: Floats) -> float:
    evidence = (forecasts @ forecasts) ** 2 / (((forecasts * errors) ** 2).sum() + 1e-300)
    return max(1 - LEAST_EVIDENCE / float(evidence + 1e-300), 0)


def against_flat(
    stack: Stack,
    parts: Floats,
    actions: Ints,
    rewards: Floats,
    says: Floats,
    usual: Floats,
    personal: bool,
) -> Stack:
    """Beside a flat action, what a case is worth moves the policy too, so it must earn its weight.

    It is drawn towards the `usual` case's, since the log may have given an action the best ones.
    No reward is clipped here, since the largest losses may outweigh all the small gains.
    """
    forecasts = parts @ np.append(stack.common, stack.own)
    own, paid = _centred([forecasts, rewards], actions, says).T
    slope = float(np.clip(own @ paid / (own @ own + 1e-300), 0, 1))
    kept = slope * _trust(slope * own, paid - slope * own) * personal
    departures = means_by(actions, parts[:, len(usual) :] @ stack.own, len(stack.levels))
    levels = stack.levels + (1 - kept) * (usual @ stack.common + departures)
    return stack._replace(levels=levels, common=kept * stack.common, own=kept * stack.own)


def are_flat(actions: Ints, rewards: Floats, n_actions: int) -> Bools:
    """The actions whose rewards hardly vary, as with a loan that is declined.

    Rewards that are too rare to have shown in an action's tries are no evidence of that.
    """
    groups = rows_by(actions, n_actions)
    medians = np.array([np.median(rewards[x]) if len(x) else 0 for x in groups])
    squares, tries = (rewards - medians[actions]) ** 2, np.bincount(actions, minlength=n_actions)
    own = means_by(actions, squares, n_actions)
    squares.sort()
    last = ((len(squares) - 1) * (1 - TELLING_ROWS / tries.clip(TELLING_ROWS))).astype(int)
    tamed = (squares.cumsum()[last] + (len(squares) - 1 - last) * squares[last]) / len(squares)
    return np.asarray((own < FLAT_SHARE * tamed) & (tries > TELLING_ROWS))


def _excess(rewards: Floats, errors: Floats) -> Floats:
    """How far each reward is out, both in itself and from its forecast."""
    shares = [TAMED_SHARE, 1 - TAMED_SHARE]
    own, unforeseen = (x - x.clip(*np.quantile(x, shares)) for x in (rewards, errors))
    is_rare = not np.ptp(rewards - own)  # so that nothing would be left
    return np.asarray(unforeseen.clip(np.minimum(own, 0), np.maximum(own, 0)) * (not is_rare))


def _slopes(centred: Floats, controls: Floats, table: Floats) -> Floats:
    """Shrunk, since a log that follows a fixed rule cannot tell its controls from its actions."""
    prior = np.diag(CONTROLS_PRIOR * len(controls) * controls.var(axis=0) + 1e-12)
    return np.asarray(np.linalg.solve(centred.T @ centred + prior, centred.T @ table))


def _centred(columns: Iterable[Floats], groups: Ints, says: Floats) -> Floats:
    """As a table for weighted least squares, with a level for each group."""
    weights = says**2 / means_by(groups, says**2)[groups]
    return np.column_stack([says * (x - means_by(groups, weights * x)[groups]) for x in columns])


@compiled
def _weights(products: Floats, count: int, rows: int) -> Floats:
    """Least squares on the first `count` columns, with no weight below 0 and a prior of ±1."""
    weights, prior = np.zeros(len(products) - 1), products[-1, -1] / rows + 1e-300
    for _ in range(SWEEPS):
        for i in range(count):
            left, weights[i] = products[i, -1], 0
            for j in range(count):
                left -= products[i, j] * weights[j]
            weights[i] = max(left / (products[i, i] + prior), 0)
    return weights


def levels_of(residuals: Floats, actions: Ints, n_actions: int) -> Floats:
    """Each action's mean, shrunk towards all actions' as far as their spread is chance."""
    if not len(actions):
        return np.zeros(n_actions)
    (tries, noise), centre = _telling_tries(residuals, actions, n_actions), residuals.mean()
    gaps, tried = means_by(actions, residuals - centre, n_actions), int((tries > 0).sum())
    # DerSimonian and Laird's estimate, with a floor that keeps the actions in their order.
    excess = float(tries @ (gaps - tries @ gaps / tries.sum()) ** 2) - (tried - 1) * noise
    size = max(float(tries.sum() - tries @ tries / tries.sum()), 1)
    spread = max(excess / size, noise / len(actions))
    return np.asarray(centre + gaps * tries * spread / (tries * spread + noise))


def _telling_tries(residuals: Floats, actions: Ints, n_actions: int) -> tuple[Floats, float]:
    """Each action's tries at the pooled noise, and that. One huge reward makes them few."""
    counts, squares = np.bincount(actions, minlength=n_actions), centred_by(actions, residuals) ** 2
    noise = float(squares.sum()) / max(len(actions) - len(counts.nonzero()[0]), 1) + 1e-300
    own = means_by(actions, squares, n_actions)
    return counts / np.maximum(own / noise, 1), noise
