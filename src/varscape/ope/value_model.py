"""The learner of a fixed policy's values: fitted Q evaluation (Le, Voloshin and Yue 2019).

L = w_k·(Q_k(s,a) − [r + γ·Q̄_k(s′,π(s′))])²

Each critic sees its own half of the log, so their spread is the estimate's standard error.
"""

import jax.numpy as jnp
from numpy.random import Generator

from varscape.deep import actor_critic
from varscape.deep.acting import values_of
from varscape.deep.algorithm import Algorithm, Losses, LossInputs
from varscape.deep.networks import Nets
from varscape.deep.settings import Critics

LEAST_WEIGHT = 0.02  # of a row outside a critic's half, so that no critic is blind to a state


class Settings(Critics):
    """The values that the rewards allow, and where the critics start."""

    lowest: float
    highest: float
    first_guess: float


def create(rng: Generator, config: Settings) -> Nets:
    critics = actor_critic.create_critics(rng, config)
    critics[f"b{len(config.hidden)}"] += config.first_guess
    return {"critic": critics}


def critic_loss(inputs: LossInputs[Settings]) -> Losses:
    batch, config = inputs.batch, inputs.config
    next_action, members = batch.extra["next_action"], batch.extra["members"][:, 0]
    ahead = values_of(inputs.targets["critic"], batch.next_state, next_action, config.continuous)
    target = batch.n_step_return + batch.discount * jnp.clip(ahead, config.lowest, config.highest)
    error = values_of(inputs.nets["critic"], batch.state, batch.action, config.continuous) - target
    # Bit k says whether critic k sees the row.
    seen = members.astype(int) >> jnp.arange(config.n_critics)[:, None] & 1
    return {"bellman": ((seen + LEAST_WEIGHT) * error**2).mean()}


MODEL = Algorithm(
    settings=Settings, create=create, losses={"critic": critic_loss}, targets=("critic",)
)
