"""Fitted Q evaluation, in cycles until the estimate stops moving."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from varscape.core.arrays import Floats, Ints
from varscape.core.chunks import in_chunks
from varscape.data.dataset import Dataset
from varscape.deep.acting import values_of
from varscape.deep.batch_loop import BatchLoop
from varscape.deep.networks import Net
from varscape.ope import value_model
from varscape.ope.models import MODEL_BATCH, MODEL_SETTINGS, config_for, row_weights, updates_for
from varscape.policy import transition_table
from varscape.policy.encoding import Encoding
from varscape.runs.streams import Stream, generator

CRITICS = 6
LOOKAHEAD = 10
CYCLE_UPDATES = 3_000
MOST_CYCLES = 20
MOST_STARTS = 20_000
BLOCK_ROWS = 20  # overlapping gains are correlated, so neighbouring rows go to the same critics
TOLERANCE = 0.01
SAME_ACTION = 0.05  # nearer than this, a logged continuous action counts as the policy's
CYCLE_REACH = 200  # steps: how much further each cycle looks, roughly
_HALVES = [sum(1 << k for k in half) for half in combinations(range(CRITICS), CRITICS // 2)]


@dataclass(frozen=True)
class Fitted:
    """Values are in the user's units. `at_points` is critics × the points asked about."""

    critics: Net
    at_points: Floats
    history: list[float]
    converged: bool

    @property
    def value(self) -> float:
        return self.history[-1]

    @property
    def drift(self) -> float:
        return abs(self.history[-1] - self.history[-2]) if len(self.history) > 1 else 0.0


def value_bounds(data: Dataset, gamma: float) -> tuple[float, float]:
    """What the logged rewards allow."""
    reach = 1 / (1 - gamma) if gamma < 1 else float(np.diff([*data.starts, len(data)]).max())
    going_on, last = data.rewards[~data.terminated], data.rewards[data.terminated]
    ends = [*(f(going_on) * reach for f in (np.min, np.max) if len(going_on))]
    ends += [f(last) for f in (np.min, np.max) if len(last)]
    if gamma == 1 and len(last):
        ends += [end + f(last) for end in ends[:2] for f in (np.min, np.max) if len(going_on)]
    return float(min(ends)), float(max(ends))


def episode_starts(data: Dataset) -> Ints:
    starts = np.flatnonzero(data.first) if data.first.any() else data.starts
    return starts[:: -(-len(starts) // MOST_STARTS)]


def fit_values(
    data: Dataset,
    encoding: Encoding,
    gamma: float,
    chosen: tuple[Floats, Floats],
    seed: int,
    points: tuple[Floats, Floats] | None = None,
) -> Fitted:
    """`chosen` is the policy's inner action at each observation and each next observation.

    It watches the mean value of `points`, observations and actions that default to the starts.
    """
    starts, rng = episode_starts(data), generator(seed, Stream.CRITICS_HALVES)
    observations, actions = points or (data.observations[starts], chosen[0][starts])
    low, high = value_bounds(data, gamma)
    mean_return = data.returns(gamma).mean()
    lowest, highest, guess = encoding.inner_rewards(np.array([low, high, mean_return]))
    own = {"n_critics": CRITICS, "lowest": lowest, "highest": highest, "first_guess": guess}
    config = config_for(value_model.Settings.model_validate(MODEL_SETTINGS | own), encoding)
    gaps = abs(encoding.inner_actions(data.actions) - chosen[0])
    on_policy = np.asarray((gaps < SAME_ACTION).all(axis=1))
    block = 1 if data.is_one_step else BLOCK_ROWS
    members = rng.choice(_HALVES, len(data) // block + 1).repeat(block)

    def followed(rows: Ints, reached: Ints) -> dict[str, Floats]:
        return {
            "next_action": chosen[1][reached],
            "members": members[rows, None].astype(np.float32),
        }

    weights = row_weights(data)
    table = transition_table.packed(data, encoding, gamma, LOOKAHEAD, weights, on_policy, followed)
    updates = CYCLE_UPDATES
    if data.is_one_step:
        updates = updates_for(len(data), MODEL_BATCH, CYCLE_UPDATES)
    elif not encoding.continuous:  # its level is then set by another estimate
        updates = max(updates_for(len(data), MODEL_BATCH, CYCLE_UPDATES), CYCLE_UPDATES // 3)
    history: list[float] = []
    nets = None
    for cycle in range(MOST_CYCLES):
        member = config, seed * MOST_CYCLES + cycle
        nets = BatchLoop(value_model.MODEL, [member], table, updates, nets).run_to(updates)[0].nets
        values = _values(nets["critic"], encoding, observations, actions).clip(low, high)
        history.append(float(values.mean()))
        if data.is_one_step or _has_settled(history, values, gamma, encoding.reward_scale):
            return Fitted(nets["critic"], values, history, converged=True)
    assert nets
    return Fitted(nets["critic"], values, history, converged=False)


def _values(critics: Net, encoding: Encoding, observations: Floats, actions: Floats) -> Floats:
    def of(rows: Floats, taken: Floats) -> Floats:
        values = values_of(critics, encoding.states(rows), taken, encoding.continuous)
        return np.asarray(values.T, float)

    return encoding.outer_rewards(in_chunks(of, observations, actions).T)


def _has_settled(history: list[float], values: Floats, gamma: float, scale: float) -> bool:
    """With γ near 1 a small change hides much more."""
    if len(history) < 3:
        return False
    noise = float(values.mean(axis=1).std(ddof=1)) / 3
    allowed = TOLERANCE * max(abs(history[-1]), scale / 2) * max(1 - gamma**CYCLE_REACH, 0.1)
    return bool(abs(history[-1] - history[-2]) <= max(allowed, noise))
