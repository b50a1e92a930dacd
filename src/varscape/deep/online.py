"""What an online agent does at each step, in the compiled loop and in a Python one alike.

Besides a learner's parts, an agent's module has `values(nets, memory, states, h)` for discrete
actions or `policy(nets, states, noise)` for continuous ones. It may have `create_memory(rng, h)`,
`remember(memory, step, h)` and `bonus(nets, memory, observation, h)`.
"""

from types import ModuleType
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from varscape.core.arrays import Tensor
from varscape.core.settings import Settings
from varscape.deep import replay
from varscape.deep.learner import Learner, LossInputs, create_learner, improve, noise_shape
from varscape.deep.replay import Transition
from varscape.deep.runtime import Hyper, repeat_if
from varscape.envs.interface import Interface

BLOCK = 500  # steps whose random numbers are drawn at once
EPSILON_STEPS = 10_000
EPSILON_SHARE = 0.1


class State(NamedTuple):
    learner: Learner
    memory: dict[str, Tensor]
    replay: replay.Replay
    episodes: Tensor


class Draws(NamedTuple):
    explore: Tensor
    wander: Tensor  # uniform, for a random action
    jitter: Tensor  # normal, for a sampled action
    picks: Tensor
    noise: Tensor


def hyper(
    settings: Settings, interface: Interface, n_steps: int, n_episodes: int, rewards: Any = None
) -> Hyper:
    """A budget that is not known is 0. `rewards` is what the task is known to pay."""
    told = {"per_step": n_steps and 1 / n_steps, "per_episode": n_episodes and 1 / n_episodes}
    known: Settings = {name: float(share) for name, share in told.items()}
    known["buffer_size"] = min(settings["buffer_size"], n_steps or settings["buffer_size"])
    if (epsilon := settings.get("epsilon")) is not None:
        schedule = epsilon if isinstance(epsilon, dict) else {"start": epsilon, "end": epsilon}
        steps = schedule.get("steps") or EPSILON_SHARE * n_steps or EPSILON_STEPS
        known["epsilon"] = {**schedule, "steps": float(steps)}
    shapes = {name: getattr(interface, name) for name in ("n_inputs", "n_actions", "continuous")}
    return Hyper(**settings | known | shapes, interface=interface, rewards=rewards)


def create_state(module: ModuleType, h: Hyper, seed: int) -> State:
    rng = np.random.default_rng([seed, 0])
    learner = create_learner(module, module.create(rng, h))
    memory = module.create_memory(rng, h) if hasattr(module, "create_memory") else {}
    return State(learner, memory, replay.create_replay(h), np.int32(0))


def draw(module: ModuleType, h: Hyper, seed: int, block: int) -> Draws:
    rng, width = np.random.default_rng([seed, 1, block]), h.interface.action_width
    return Draws(
        rng.random(BLOCK, np.float32),
        rng.random((BLOCK, width), np.float32),
        rng.standard_normal((BLOCK, width), np.float32),
        rng.integers(2**31, size=(BLOCK, h.batch_size), dtype=np.int32),
        rng.standard_normal((BLOCK, *noise_shape(module, h)), np.float32),
    )


def greedy(module: ModuleType, nets: Any, memory: Any, rows: Tensor, h: Hyper) -> Tensor:
    states = h.interface.features(rows)
    if h.continuous:
        return module.policy(nets, states, 0.0)
    return module.values(nets, memory, states, h).argmax(-1)[:, None].astype(np.float32)


def choose(
    module: ModuleType, state: State, observation: Tensor, draws: Draws, t: Tensor, h: Hyper
) -> Tensor:
    nets, states = state.learner.nets, h.interface.features(observation[None])
    if h.continuous:
        sampled = module.policy(nets, states, draws.jitter)[0]
        return jnp.where(t < h.learning_starts, 2 * draws.wander - 1, sampled)
    scores = module.values(nets, state.memory, states, h)[0]
    if hasattr(module, "bonus"):
        scores += module.bonus(nets, state.memory, observation, h)
    fallen = jnp.minimum(t / h.epsilon["steps"], 1)
    epsilon = h.epsilon["start"] + fallen * (h.epsilon["end"] - h.epsilon["start"])
    return jnp.where(draws.explore < epsilon, draws.wander * h.n_actions // 1, scores.argmax())


def absorb(
    module: ModuleType, state: State, step: Transition, draws: Draws, t: Tensor, h: Hyper
) -> State:
    """Stores step `t`, counted from when the replay memory was empty, and learns if it is time."""
    on_policy: Any = True
    if h.n_step > 1 and not h.continuous:
        best = greedy(module, state.learner.nets, state.memory, step.observation[None], h)
        on_policy = best[0, 0] == step.action[0]
    memory = module.remember(state.memory, step, h) if state.memory else {}
    stored = replay.add(state.replay, step, on_policy, t, h)
    progress = t * h.per_step + state.episodes * h.per_episode

    def learn(learner: Learner) -> Learner:
        batch = replay.sample(stored, draws.picks, t, h)
        inputs = LossInputs(learner.nets, learner.targets, batch, draws.noise, h, memory)
        return improve(module, learner, inputs, t // h.train_every, progress, t)

    is_due = (t + 1 >= max(h.learning_starts, h.n_step)) & (t % h.train_every == 0)
    episodes = state.episodes + (step.terminated | step.truncated)
    return State(repeat_if(is_due, learn, state.learner), memory, stored, episodes)
