"""Sequential logs from finite processes, in which any policy's true value can be solved for.

ICU-Sepsis is by Choudhary, Gupta and Thomas (2024), and is read from their package.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from environments import interpreter
from scipy import stats

BLURRED_COPIES = 100  # of each state, over which a policy's choices are averaged


class Process(NamedTuple):
    """What `moves` lack of 1 is the chance of an ending, which pays `last`."""

    moves: np.ndarray  # states × actions × states
    rewards: np.ndarray  # states × actions
    last: np.ndarray  # states × actions
    start: np.ndarray
    features: np.ndarray  # states × columns
    blur: np.ndarray | float = 0.0  # the noise with which each column is seen
    noise: float = 0.0  # of the rewards; without any, `last` is the chance of a 1
    gamma: float = 0.99
    horizon: int = 500  # at which the log's episodes are cut short

    def seen(self, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self.features[states] + self.blur * rng.normal(size=self.features[states].shape)

    def q(self, policy: np.ndarray) -> np.ndarray:
        means = self.rewards + self.last * (1 - self.moves.sum(axis=2))
        system = np.eye(len(means)) - self.gamma * np.einsum("sa,sat->st", policy, self.moves)
        return means + self.gamma * self.moves @ np.linalg.solve(system, np.vecdot(policy, means))

    def value(self, policy: np.ndarray) -> float:
        return float(self.start @ np.vecdot(policy, self.q(policy)))

    def greedy(self, scores: np.ndarray) -> np.ndarray:
        return np.eye(self.rewards.shape[1])[scores.argmax(axis=1)]

    @property
    def uniform(self) -> np.ndarray:
        return np.full(self.rewards.shape, 1 / self.rewards.shape[1])

    @property
    def best(self) -> np.ndarray:
        policy = self.uniform
        for _ in range(12):
            policy = self.greedy(self.q(policy))
        return policy

    def value_of(self, act: Callable[[np.ndarray], np.ndarray]) -> float:
        """Of a function from rows of observations to actions."""
        count = len(self.start)
        states = np.tile(np.arange(count), copies := BLURRED_COPIES if np.any(self.blur) else 1)
        policy = np.zeros(self.rewards.shape)
        actions = np.asarray(act(self.seen(states, np.random.default_rng(0))), int)
        np.add.at(policy, (states, actions), 1 / copies)
        return self.value(policy)

    def log(
        self, policies: list[np.ndarray], episodes: int, rng: np.random.Generator
    ) -> pd.DataFrame:
        """The episodes take the policies in turn."""

        def drawn(chances: np.ndarray) -> np.ndarray:
            return (chances.cumsum(axis=1) < rng.random((len(chances), 1))).sum(axis=1)

        which, parts, count = np.arange(episodes), [], len(self.start)
        states = rng.choice(count, episodes, p=self.start)
        for step in range(self.horizon):
            actions = drawn(np.array(policies)[which % len(policies), states])
            following = drawn(self.moves[states, actions])
            ends, last = following == count, self.last[states, actions]
            rewards = self.rewards[states, actions] + self.noise * rng.normal(size=len(which))
            rewards += ends * (last if self.noise else rng.random(len(which)) < last)
            part = pd.DataFrame(self.seen(states, rng)).add_prefix("obs_")
            own = {"episode": which, "step": step, "action": actions, "reward": rewards}
            parts.append(part.assign(**own, terminated=ends))
            if not len(which := which[~ends]):
                break
            states = following[~ends]
        return pd.concat(parts).sort_values(["episode", "step"], ignore_index=True)


def random_process(rng, blur=0.0, pays_at_end=False, matters=True, states=30, actions=4) -> Process:
    moves, shape = np.zeros((states, actions, states)), (states, actions)
    for s, a in np.ndindex(shape):
        moves[s, a, rng.choice(states, 3, replace=False)] = 0.9 * rng.dirichlet(np.ones(3))
    rewards, last = (
        rng.normal(0, 0.3, shape) * (not pays_at_end),
        rng.beta(2, 2, shape) * pays_at_end,
    )
    tables = [x if matters else x[:, [0] * actions] for x in (moves, rewards, last)]
    start, features = np.full(states, 1 / states), rng.normal(size=(states, 6))
    return Process(*tables, start, features, blur, noise=float(not pays_at_end))


def inventory(rng) -> Process:
    """Orders of 0 to 9 meet a Poisson demand. The second column means nothing."""
    size, orders = 21, np.arange(0, 10, 3)
    demand = stats.poisson.pmf(np.arange(40), rng.uniform(3, 5))
    moves, rewards = np.zeros((size, len(orders), size)), np.zeros((size, len(orders)))
    for s, a, asked in np.ndindex(size, len(orders), len(demand)):
        sold = min(stock := min(s + orders[a], size - 1), asked)
        moves[s, a, stock - sold] += demand[asked]
        rewards[s, a] += demand[asked] * (4 * sold - 2 * orders[a] - 3 * (a > 0) - 0.3 * stock)
    features, start = np.outer(range(size), [1, 0]), np.full(size, 1 / size)
    return Process(moves, rewards, 0 * rewards, start, features, np.array([0, 1]), 6, 0.95, 50)


def maintenance(rng) -> Process:
    """Run a machine that wears out and may break, or service it."""
    size = 100
    wear, moves = np.arange(size) / size, np.zeros((size, 2, size))
    breaks = rng.uniform(0.3, 0.6) * wear**3
    for s, step in np.ndindex(size, 15):
        moves[s, 0, min(s + step, size - 1)] += (1 - breaks[s]) / 15
        moves[s, 1, step] += 1 / 15
    rewards = np.column_stack([10 * (1 - wear / 2), np.full(size, -8)])
    start, features = (wear < 0.2) / 20, np.outer(wear, [1, 0])
    return Process(
        moves, rewards, 0 * rewards - 30, start, features, np.array([0.003, 1]), 4, 0.97, 60
    )


@cache
def sepsis() -> tuple[Process, np.ndarray]:
    """And the clinicians' policy."""
    (file,) = interpreter("sepsis").parents[1].glob("lib/*/*/icu_sepsis/envs/assets/dynamics.npz")
    with np.load(file) as arrays:
        moves, start, features, clinicians = (
            arrays[x][:713] for x in ("tx_mat", "d_0", "state_cluster_centers", "expert_policy")
        )
    survives = moves[..., 714] / moves[..., 713:].sum(axis=2).clip(1e-300)
    return Process(moves[..., :713], 0 * survives, survives, start, features), clinicians


PROCESSES: dict[str, tuple[Callable[[np.random.Generator], Process], int]] = {
    "random": (random_process, 1_500),
    "random, blurred": (lambda rng: random_process(rng, 0.1), 1_500),
    "paid at the end": (lambda rng: random_process(rng, 0.1, pays_at_end=True), 1_500),
    "no effect": (lambda rng: random_process(rng, rng.choice([0, 0.1]), matters=False), 1_000),
    "inventory": (inventory, 200),
    "maintenance": (maintenance, 300),
}
BEHAVIOURS = "uniform", "narrow", "expert", "mixed"


def behaviour(name: str, process: Process, rng: np.random.Generator) -> list[np.ndarray]:
    best, uniform = process.best, process.uniform
    q = process.q(best)
    wrong = rng.normal(size=q.shape[1]) + process.features @ rng.normal(
        size=(process.features.shape[1], q.shape[1])
    ) / (process.features.std() * process.features.shape[1] ** 0.5)
    fair = process.greedy(q + (q.std(axis=1).mean() + 1e-6) * wrong)
    return {
        "uniform": [uniform],
        "narrow": [0.9 * fair + 0.1 * uniform],
        "expert": [0.97 * best + 0.03 * uniform],
        "mixed": [best, fair, uniform],
    }[name]


def draw(name: str, acting: str, seed: int) -> tuple[Process, pd.DataFrame, float]:
    """With the behaviour's true value. For ICU-Sepsis, `acting` is the number of episodes."""
    rng = np.random.default_rng(seed)
    if name == "ICU-Sepsis":
        process, episodes, policies = sepsis()[0], int(acting), [sepsis()[1]]
    else:
        process, episodes = PROCESSES[name][0](rng), PROCESSES[name][1]
        policies = behaviour(acting, process, rng)
    return (
        process,
        process.log(policies, episodes, rng),
        np.mean(list(map(process.value, policies))),
    )
