"""Exact and sampled moments of a SARSA agent's target, measured along training."""

import functools
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from varscape.core.arrays import Floats, Records
from varscape.core.jit import compiled
from varscape.envs.mdp import Dynamics, FiniteMDP
from varscape.envs.sampling import draw_outcome, draw_reward
from varscape.envs.solver import greedy_policy
from varscape.estimators import cells
from varscape.runs.budget import RunResult
from varscape.runs.streams import TabularStream, generator
from varscape.tabular.on_policy import Sarsa
from varscape.tabular.targets import exact_moments

SAMPLES_PER_PAIR = 400  # which leaves a mean with a twentieth of the target's spread
DRAWN, EXPECTED = range(2)
NOISES = ("reward_noise", "transition_noise", "policy_noise")
MAPPED = ("target_bias", "sampled_bias", "target_variance", "sampled_variance", *NOISES)
GAPS = ("variance_gap", "sampled_variance_gap", "sampled_mean_gap")


class TargetProbe:
    """Each metric is a mean over the pairs where an agent can act, on the tables of the moment."""

    METRICS = (*MAPPED, *GAPS, "sampling_ratio")

    def __init__(self, method: str, mdp: FiniteMDP, seed: int) -> None:
        self._method, self._mdp = method, mdp
        self._rng = generator(seed, TabularStream.TARGET_PROBES)
        self._history: list[list[float]] = []
        self._maps: dict[str, Floats] = {}

    def measure(self, agent: Sarsa) -> None:
        mdp, is_double = self._mdp, self._method.startswith("double")
        tables = list(agent.tables) if is_double else [agent.q]
        policy = greedy_policy(agent.q, agent.epsilon.now[0])
        exact = exact_moments(mdp, tables, policy, agent.gamma)
        own, form = exact[self._method], EXPECTED if "expected" in self._method else DRAWN
        means, variances = sampled_moments(mdp, tables, policy, agent.gamma, self._rng)
        maps = {
            "target_bias": own.bias,
            "sampled_bias": own.bias + own.mean - means[form],
            "target_variance": own.variance,
            "sampled_variance": variances[form],
            "reward_noise": own.reward_noise,
            "transition_noise": own.transition_noise,
            "policy_noise": own.policy_noise,
            "variance_gap": exact["double_sarsa"].policy_noise,
            "sampled_variance_gap": variances[DRAWN] - variances[EXPECTED],
            "sampled_mean_gap": means[DRAWN] - means[EXPECTED],
        }
        found = {
            name: float((abs(table) if "bias" in name else table)[mdp.acting_states].mean())
            for name, table in maps.items()
        }
        total = found["target_variance"]
        found["sampling_ratio"] = found["sampled_variance"] / total if total else 1.0
        self._history.append([found[name] for name in self.METRICS])
        acting = mdp.acting_states[:, None]
        self._maps = {name: np.where(acting, maps[name], np.nan) for name in MAPPED}

    def add_to(self, result: RunResult) -> None:
        result.metrics |= dict(zip(self.METRICS, self._history[-1], strict=True))
        result.curves |= dict(zip(self.METRICS, np.array(self._history).T, strict=True))
        result.tables = result.tables | self._maps


def sampled_moments(
    mdp: FiniteMDP, tables: Sequence[Floats], policy: Floats, gamma: float, rng: Generator
) -> tuple[Floats, Floats]:
    """Means and variances, as DRAWN and EXPECTED × states × actions, averaged over tables."""
    moments = np.zeros((len(tables), 2, mdp.n_states * mdp.n_actions), cells.MOMENTS)
    for table, found in zip(tables, moments, strict=True):
        values, cumulative = (policy * table).sum(axis=1), policy.cumsum(axis=1)
        _sample(mdp.dynamics, table, values, cumulative, gamma, SAMPLES_PER_PAIR, rng, found)
    shaped = moments.reshape(len(tables), 2, mdp.n_states, mdp.n_actions)
    return shaped["mean"].mean(axis=0), cells.live_variances(shaped).mean(axis=0)


@functools.partial(compiled, _nrt=False)
def _sample(
    dynamics: Dynamics,
    q: Floats,
    values: Floats,
    cumulative_policy: Floats,
    gamma: float,
    samples: int,
    rng: Generator,
    moments: Records,
) -> None:
    for pair in range(moments.shape[1]):
        for _ in range(samples):
            outcome = draw_outcome(dynamics, pair, rng)
            reward, state = draw_reward(outcome, rng), outcome["next_state"]
            chance, action = rng.random(), 0
            for candidate in range(dynamics.n_actions - 1):
                action += cumulative_policy[state, candidate] <= chance
            discount = 0.0 if outcome["terminal"] else gamma
            cells.observe(moments[DRAWN, pair], reward + discount * q[state, action])
            cells.observe(moments[EXPECTED, pair], reward + discount * values[state])
