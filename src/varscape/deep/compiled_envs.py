"""Finite and classic-control environments inside a compiled JAX loop."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np

from varscape.core.arrays import Tensor
from varscape.deep.settings import RewardRange
from varscape.envs.control import Control, Move
from varscape.envs.jax_env import JaxEnv
from varscape.envs.mdp import BERNOULLI, GAUSSIAN, FiniteMDP
from varscape.envs.sampling import LOGNORMAL_MEAN, LOGNORMAL_STD
from varscape.envs.task import Task
from varscape.runs.streams import Stream, generator

START_DRAWS = 4  # the widest state of a classic-control task
Tables = Mapping[str, jax.Array]
type Seen = tuple[object, Tensor]  # a state, and its observation


class EnvDraws(NamedTuple):
    start: Tensor
    outcome: Tensor
    click: Tensor
    normal: Tensor


def draw_for_env(seed: int, block: int, steps: int) -> EnvDraws:
    rng = generator(seed, Stream.ENVIRONMENT, block)
    start = rng.random((steps, START_DRAWS), np.float32)
    outcome, click = rng.random((2, steps), np.float32)
    return EnvDraws(start, outcome, click, rng.standard_normal(steps, np.float32))


class FiniteDynamics(NamedTuple):
    """Its tables are arguments of the loop, so that same-sized environments share one program."""

    branches: int

    def start(self, tables: Tables, uniform: Tensor) -> Tensor:
        chances = tables["start_cumulative"]
        which = jnp.minimum((chances <= uniform[0]).sum(), len(chances) - 1)
        return tables["start_states"][which][None].astype(np.float32)

    def observe(self, state: Tensor) -> Tensor:
        return state

    def move(self, tables: Tables, state: Tensor, action: Tensor, draws: EnvDraws) -> Move:
        pair = state[0].astype(int) * tables["n_actions"] + action
        first, last = tables["first"][pair], tables["first"][pair + 1] - 1
        chances = jax.lax.dynamic_slice(tables["cumulative"], (first,), (self.branches,))
        is_own = first + jnp.arange(self.branches) < last
        row = first + ((chances <= draws.outcome) & is_own).sum()
        mean, std, next_state, noise, terminal = tables["outcomes"][row]
        skewed = (jnp.exp(draws.normal) - LOGNORMAL_MEAN) / LOGNORMAL_STD
        spread = mean + std * jnp.where(noise == GAUSSIAN, draws.normal, skewed)
        reward = jnp.where(noise == BERNOULLI, draws.click < mean, spread)
        return next_state[None], reward, terminal > 0


class ControlDynamics(NamedTuple):
    control: Control

    def start(self, tables: Tables, uniform: Tensor) -> Tensor:
        return self.control.start(uniform)

    def observe(self, state: Tensor) -> Tensor:
        return self.control.observe(state)

    def move(self, tables: Tables, state: Tensor, action: Tensor, draws: EnvDraws) -> Move:
        std = self.control.noise_std(self.observe(state), tables["reward_noise"])
        state, reward, terminated = self.control.move(state, action)
        return state, reward + std * draws.normal, terminated


class FunctionDynamics(NamedTuple):
    """A `JaxEnv`. What was observed is kept with its state, so that it is drawn only once."""

    env: JaxEnv[object]

    def start(self, tables: Tables, uniform: Tensor) -> Seen:
        own, seeing = _keys(uniform[:2])
        return self._seen(self.env.start(own), seeing)

    def observe(self, state: Seen) -> Tensor:
        return state[1]

    def move(
        self, tables: Tables, state: Seen, action: Tensor, draws: EnvDraws
    ) -> tuple[Seen, Tensor, Tensor]:
        own, seeing = _keys(jnp.stack([draws.outcome, draws.click]))
        moved, reward, ended = self.env.step(state[0], action, own)
        return self._seen(moved, seeing), jnp.asarray(reward, np.float32), jnp.asarray(ended, bool)

    def _seen(self, state: object, key: jax.Array) -> Seen:
        return state, jnp.asarray(self.env.observe(state, key), np.float32)


def _keys(uniforms: Tensor) -> jax.Array:
    return jax.random.split(jax.random.wrap_key_data(jnp.asarray(uniforms).view(np.uint32)))


class CompiledEnv[State](Hashable, Protocol):
    """A state is any tree of arrays."""

    def start(self, tables: Tables, uniform: Tensor) -> State: ...

    def observe(self, state: State) -> Tensor: ...

    def move(
        self, tables: Tables, state: State, action: Tensor, draws: EnvDraws
    ) -> tuple[State, Tensor, Tensor]: ...


def compiled_env(
    task: Task,
) -> tuple[CompiledEnv[Tensor] | CompiledEnv[Seen], Mapping[str, object]]:
    if env := task.jax_env:
        return FunctionDynamics(env), {"horizon": env.horizon}
    if task.control:
        tables = {"reward_noise": float(task.reward_noise), "horizon": task.horizon}
        return ControlDynamics(task.control), tables
    mdp = task.mdp()
    branches = int(np.diff(mdp.first).max())
    columns = ("reward_mean", "reward_std", "next_state", "noise", "terminal")
    return FiniteDynamics(branches), mdp.dynamics._asdict() | {
        "cumulative": np.pad(mdp.outcomes["cumulative"], (0, branches)),
        "outcomes": np.stack([mdp.outcomes[name] for name in columns], 1),
    }


def known_rewards(task: Task) -> RewardRange | None:
    if task.control:
        (low, high), (first, last), std = task.control.rewards, (0.0, 0.0), task.reward_noise
    elif task.is_finite:
        low, high, first, last, std = _finite_rewards(task.mdp())
    else:
        return None
    low, high, first, last, std = map(float, (low, high, first, last, std))
    return RewardRange(low=low, high=high, last_low=first, last_high=last, std=std)


def _finite_rewards(mdp: FiniteMDP) -> tuple[float, float, float, float, float]:
    means, ends = mdp.outcomes["reward_mean"], mdp.outcomes["terminal"]
    low, high = means[~ends].min(initial=0), means[~ends].max(initial=0)
    first, last = means[ends].min(initial=0), means[ends].max(initial=0)
    return low, high, first, last, mdp.outcomes["reward_std"].max()
