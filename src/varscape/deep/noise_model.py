"""The learner of a reward's mean and noise, by Gaussian likelihood."""

from numpy.random import Generator

from varscape.deep.learner import Losses, LossInputs
from varscape.deep.networks import Net, create_net, gaussian_nll, mean_and_log_variance, one_hot
from varscape.deep.runtime import Hyper


def create(rng: Generator, h: Hyper) -> dict[str, Net]:
    return {"noise": create_net(rng, [h.n_inputs + h.n_actions, *h.hidden, 2])}


def noise_loss(inputs: LossInputs) -> Losses:
    batch, h = inputs.batch, inputs.h
    actions = batch.action if h.continuous else one_hot(batch.action, h.n_actions)
    mean, log_variance = mean_and_log_variance(
        inputs.nets["noise"], batch.state, actions, h.min_std
    )
    return {"likelihood": gaussian_nll(mean, log_variance, batch.reward)}


LOSSES = {"noise": noise_loss}
TARGETS = ()
