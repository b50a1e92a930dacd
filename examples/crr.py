"""An offline learner of your own: critic-regularised regression (Wang et al. 2020).

L_Q = (Q_k(s,a) − [r + γ·min Q̄(s′,π(s′))])²
L_π = sigmoid(β·[Q̄(s,a) − Q̄(s,π(s))]) · the imitation loss, a smooth form of the paper's filter
"""

import jax
from numpy.random import Generator

from varscape import neural
from varscape.neural import actor_critic as parts


class Settings(neural.Critics):
    sharpness: neural.Positive = 100.0  # β


def create(rng: Generator, config: Settings) -> neural.Nets:
    return {"critic": parts.create_critics(rng, config), "actor": parts.create_actor(rng, config)}


def own_values(inputs: neural.LossInputs[Settings], states: neural.Tensor) -> neural.Tensor:
    pi = parts.policy(inputs.nets["actor"], states, inputs.config)
    return parts.policy_values(inputs.targets["critic"], states, pi, inputs.config).min(0)


def critic_loss(inputs: neural.LossInputs[Settings]) -> neural.Losses:
    logged, batch = parts.logged_values(inputs.nets["critic"], inputs), inputs.batch
    return {"bellman": neural.bellman(logged, own_values(inputs, batch.next_state), batch)}


def actor_loss(inputs: neural.LossInputs[Settings]) -> neural.Losses:
    logged = parts.logged_values(inputs.targets["critic"], inputs).min(0)
    advantage = jax.lax.stop_gradient(logged - own_values(inputs, inputs.batch.state))
    weights = jax.nn.sigmoid(inputs.config.sharpness * advantage)
    return {"imitation": (weights * parts.imitation(inputs.nets["actor"], inputs)).mean()}


AGENT = neural.OfflineLearner(
    settings=Settings,
    create=create,
    losses={"critic": critic_loss, "actor": actor_loss},
    targets=("critic",),
)
