"""One gradient update, shared by all online agents, offline learners and models of a log."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from varscape.core.arrays import Tensor
from varscape.core.errors import InputError, RunError
from varscape.core.plugins import misbehaving
from varscape.deep.algorithm import Algorithm, Batch, Losses, LossInputs
from varscape.deep.networks import Net, Nets
from varscape.deep.runtime import repeat_if
from varscape.deep.settings import Learning

NEVER = np.iinfo(np.int32).max
_ADAM = optax.scale_by_adam()


class Learner(NamedTuple):
    nets: Nets
    targets: Nets
    moments: dict[str, optax.OptState]
    losses: dict[str, Tensor]  # each network's latest
    diverged_at: Tensor


def create_learner[Config: Learning](algorithm: Algorithm[Config], nets: Nets) -> Learner:
    for name in set(nets) - set(algorithm.losses):
        raise InputError(f"The agent creates the network '{name}', but has no loss for it.")
    moments = {name: _first_moments(net) for name, net in nets.items()}
    targets = {name: nets[name] for name in algorithm.targets if name in nets}
    losses: dict[str, Tensor] = {name: np.zeros((), np.float32) for name in nets}
    return Learner(nets, targets, moments, losses, np.array(NEVER, np.int32))


def noise_shape[Config: Learning](
    algorithm: Algorithm[Config], config: Config
) -> tuple[int, int, int]:
    return algorithm.noise_draws(config) * config.continuous, config.batch_size, config.n_actions


def improve[Config: Learning](
    algorithm: Algorithm[Config],
    learner: Learner,
    inputs: LossInputs[Config],
    count: Tensor,
    progress: Tensor,
    t: Tensor,
) -> Learner:
    """Update number `count`, at step `t`. Every loss sees the networks as they were before it."""
    config = inputs.config
    cosine = (1 + jnp.cos(jnp.pi * jnp.minimum(progress, 1))) / 2
    rate = config.learning_rate * (config.final_rate_share + (1 - config.final_rate_share) * cosine)
    nets, moments, losses = {}, {}, {}
    for name, net in learner.nets.items():
        nets[name], moments[name], losses[name] = repeat_if(
            _is_due(count, algorithm.periods(config).get(name, 1)),
            partial(_descend, algorithm.losses[name], name, inputs, rate),
            (net, learner.moments[name], learner.losses[name]),
        )
    followed = {name: nets[name] for name in learner.targets}
    targets = repeat_if(
        _is_due(count, config.target_update_freq),
        lambda old: optax.incremental_update(followed, old, config.tau),
        learner.targets,
    )
    failed_at = jnp.where(jnp.isfinite(sum(losses.values())), NEVER, t)
    return Learner(nets, targets, moments, losses, jnp.minimum(learner.diverged_at, failed_at))


def bellman(values: Tensor, ahead: Tensor, batch: Batch) -> Tensor:
    """(Q − [r + γ·ahead])², averaged. Both are rows, or critics × rows. The target is fixed."""
    if {np.shape(values)[-1:], np.shape(ahead)[-1:]} != {batch.discount.shape}:
        shapes = f"{np.shape(values)} and {np.shape(ahead)}"
        raise InputError(f"bellman needs arrays whose last axis is the batch's rows, not {shapes}.")
    target = batch.n_step_return + batch.discount * ahead
    return ((values - jax.lax.stop_gradient(target)) ** 2).mean()


def check_finite(learner: Learner, step: int) -> None:
    weights = jax.tree.leaves(learner.nets)
    if learner.diverged_at != NEVER or not all(np.isfinite(array).all() for array in weights):
        at = min(int(learner.diverged_at) + 1, step)
        raise RunError(f"The loss was no longer finite at step {at:,}. Try a lower learning_rate.")


def _first_moments(net: Net) -> optax.OptState:
    """In NumPy, so that checking a study's agents opens no device."""
    mean, square = (
        jax.tree.map(lambda x: np.zeros(np.shape(x), np.float32), net) for _ in range(2)
    )
    return optax.ScaleByAdamState(np.zeros((), np.int32), mean, square)


def _is_due(count: Tensor, period: int) -> Tensor | bool:
    return period == 1 or count % period == 0


def _descend[Config: Learning](
    loss: Callable[[LossInputs[Config]], Losses],
    name: str,
    inputs: LossInputs[Config],
    rate: Tensor,
    state: tuple[Net, optax.OptState, Tensor],
) -> tuple[Net, optax.OptState, Tensor]:
    def total(net: Net) -> Tensor | int:
        parts = loss(inputs._replace(nets={**inputs.nets, name: net}))
        if not isinstance(parts, dict) or any(map(np.ndim, parts.values())):
            raise misbehaving(loss, "must return scalars by name, as in {'bellman': error.mean()}")
        return sum(map(jnp.asarray, parts.values()))

    net, moments, _ = state
    value, gradient = jax.value_and_grad(total)(net)
    direction, moments = _ADAM.update(gradient, moments)
    return jax.tree.map(lambda weight, way: weight - rate * way, net, direction), moments, value
