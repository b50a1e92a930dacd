"""The learner of how a log's continuous actions were chosen: a Gaussian."""

import numpy as np
from numpy.random import Generator

from varscape.core.arrays import Bools, Floats
from varscape.deep import actor_critic
from varscape.deep.actors import gaussian
from varscape.deep.algorithm import Algorithm, Losses, LossInputs
from varscape.deep.networks import Net, Nets, gaussian_nll
from varscape.deep.settings import Learning

FARTHEST_DEVIATIONS = 3.0
LEAST_DEVIATION = 0.02  # else beside a log with no noise, every action would be untried


def create(rng: Generator, config: Learning) -> Nets:
    return {"actor": actor_critic.create_actor(rng, config, gaussian=True)}


def actor_loss(inputs: LossInputs[Learning]) -> Losses:
    mean, log_std = gaussian(inputs.nets["actor"], inputs.batch.state)
    return {"likelihood": gaussian_nll(mean, 2 * log_std, inputs.batch.action)}


def is_untried(actor: Net, states: Floats, actions: Floats) -> Bools:
    """Whether the log hardly ever takes such an action in such a state."""
    mean, log_std = gaussian(actor, states)
    deviations = (actions - mean) / np.hypot(np.exp(log_std), LEAST_DEVIATION)
    return np.asarray((deviations**2).mean(-1) > FARTHEST_DEVIATIONS**2)


MODEL = Algorithm(settings=Learning, create=create, losses={"actor": actor_loss})
