"""One gradient update, shared by all online and offline learners.

A learner is a module with:

- `Settings`, and `create(rng, h)`, which returns its networks by name.
- `LOSSES`: for each network, a function of a `LossInputs` that returns named parts of its loss.
- `TARGETS`: the networks that have a slow copy.
- Optionally `PERIODS`, which names the setting that spaces out a network's updates, and
  `noise_draws(h)`, the number of random actions that its losses need for each transition.
"""

from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from varscape.core.arrays import Tensor
from varscape.core.errors import RunError
from varscape.deep.networks import Net
from varscape.deep.runtime import Hyper, in_32_bits, repeat_if

Losses = dict[str, Tensor]
NEVER = np.iinfo(np.int32).max
_ADAM = optax.scale_by_adam()


class Batch(NamedTuple):
    """The target of a value is `gain + discount·V(next_state)`, up to `n_step` steps on."""

    state: Tensor
    action: Tensor  # a column of action numbers, or continuous actions within ±1
    reward: Tensor
    gain: Tensor
    discount: Tensor
    next_state: Tensor


class LossInputs(NamedTuple):
    nets: dict[str, Net]
    targets: dict[str, Net]
    batch: Batch
    noise: Tensor  # standard normal: draws × transitions × action dimensions
    h: Hyper
    memory: Any = None


class Learner(NamedTuple):
    nets: dict[str, Net]
    targets: dict[str, Net]
    moments: dict[str, Any]
    losses: dict[str, Tensor]  # each network's latest
    diverged_at: Tensor


@in_32_bits()
def create_learner(module: ModuleType, nets: dict[str, Net]) -> Learner:
    def blank(shape: Any) -> Any:
        return np.zeros(shape.shape, shape.dtype)

    moments = {
        name: jax.tree.map(blank, jax.eval_shape(_ADAM.init, net)) for name, net in nets.items()
    }
    targets = {name: nets[name] for name in module.TARGETS if name in nets}
    return Learner(nets, targets, moments, dict.fromkeys(nets, np.float32(0)), np.int32(NEVER))


def noise_shape(module: ModuleType, h: Hyper) -> tuple[int, int, int]:
    draws = module.noise_draws(h) if h.continuous and hasattr(module, "noise_draws") else 0
    return draws, h.batch_size, h.n_actions


def improve(
    module: ModuleType,
    learner: Learner,
    inputs: LossInputs,
    count: Tensor,
    progress: Tensor,
    t: Tensor,
) -> Learner:
    """Update number `count`, at step `t`. Every loss sees the networks as they were before it."""
    h = inputs.h
    cosine = (1 + jnp.cos(jnp.pi * jnp.minimum(progress, 1))) / 2
    rate = h.learning_rate * (h.final_rate_share + (1 - h.final_rate_share) * cosine)
    periods = {name: getattr(h, key) for name, key in getattr(module, "PERIODS", {}).items()}
    nets, moments, losses = {}, {}, {}
    for name, net in learner.nets.items():
        nets[name], moments[name], losses[name] = repeat_if(
            _is_due(count, periods.get(name, 1)),
            partial(_descend, module.LOSSES[name], name, inputs, rate),
            (net, learner.moments[name], learner.losses[name]),
        )
    followed = {name: nets[name] for name in learner.targets}
    targets = repeat_if(
        _is_due(count, h.target_update_freq),
        lambda old: optax.incremental_update(followed, old, h.tau),
        learner.targets,
    )
    failed_at = jnp.where(jnp.isfinite(sum(losses.values())), NEVER, t)
    return Learner(nets, targets, moments, losses, jnp.minimum(learner.diverged_at, failed_at))


def bellman(values: Tensor, ahead: Tensor, inputs: LossInputs) -> Tensor:
    """(Q − [r + γ·ahead])², averaged. No gradient flows through the target."""
    target = inputs.batch.gain + inputs.batch.discount * ahead
    return ((values - jax.lax.stop_gradient(target)) ** 2).mean()


def check_finite(learner: Learner, step: int) -> None:
    weights = jax.tree.leaves(learner.nets)
    if learner.diverged_at != NEVER or not all(np.isfinite(array).all() for array in weights):
        raise RunError(
            f"The loss was no longer finite at step {min(int(learner.diverged_at) + 1, step):,}. "
            "Try a lower learning_rate."
        )


def _is_due(count: Tensor, period: int) -> Any:
    return period == 1 or count % period == 0


def _descend(loss: Any, name: str, inputs: LossInputs, rate: Tensor, state: Any) -> Any:
    def total(net: Net) -> Tensor:
        return sum(loss(inputs._replace(nets={**inputs.nets, name: net})).values())

    net, moments, _ = state
    value, gradient = jax.value_and_grad(total)(net)
    direction, moments = _ADAM.update(gradient, moments)
    return jax.tree.map(lambda weight, way: weight - rate * way, net, direction), moments, value
