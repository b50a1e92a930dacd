"""The learner of how a log's actions were chosen: a Gaussian, or a softmax over discrete ones."""

from numpy.random import Generator

from varscape.deep import actor_critic
from varscape.deep.actors import gaussian
from varscape.deep.algorithm import Algorithm, Losses, LossInputs
from varscape.deep.networks import Nets, gaussian_nll
from varscape.deep.settings import Learning


def create(rng: Generator, config: Learning) -> Nets:
    return {"actor": actor_critic.create_actor(rng, config, gaussian=True)}


def actor_loss(inputs: LossInputs[Learning]) -> Losses:
    if not inputs.config.continuous:
        return {"likelihood": actor_critic.imitation(inputs.nets["actor"], inputs).mean()}
    mean, log_std = gaussian(inputs.nets["actor"], inputs.batch.state)
    return {"likelihood": gaussian_nll(mean, 2 * log_std, inputs.batch.action)}


MODEL = Algorithm(settings=Learning, create=create, losses={"actor": actor_loss})
