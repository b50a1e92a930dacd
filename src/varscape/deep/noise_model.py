"""The learner of a reward's mean and noise, by Gaussian likelihood."""

from numpy.random import Generator

from varscape.core.settings import Positive
from varscape.deep.algorithm import Algorithm, Losses, LossInputs
from varscape.deep.networks import Nets, create_net, gaussian_nll, mean_and_log_variance, one_hot
from varscape.deep.settings import Learning


class Settings(Learning):
    min_std: Positive = 0.01


def create(rng: Generator, config: Settings) -> Nets:
    return {"noise": create_net(rng, [config.n_inputs + config.n_actions, *config.hidden, 2])}


def noise_loss(inputs: LossInputs[Settings]) -> Losses:
    batch, config = inputs.batch, inputs.config
    actions = batch.action if config.continuous else one_hot(batch.action, config.n_actions)
    net = inputs.nets["noise"]
    mean, log_variance = mean_and_log_variance(net, batch.state, actions, config.min_std)
    return {"likelihood": gaussian_nll(mean, log_variance, batch.reward)}


MODEL = Algorithm(settings=Settings, create=create, losses={"noise": noise_loss})
