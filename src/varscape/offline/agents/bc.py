"""Behaviour cloning: imitate the log, and ignore its rewards.

L = −log π(a|s), or ‖π(s) − a‖² for continuous actions
"""

from numpy.random import Generator

from varscape.deep import actor_critic
from varscape.deep.algorithm import Losses, LossInputs, OfflineLearner
from varscape.deep.networks import Nets
from varscape.deep.settings import Learning

Settings = Learning


def create(rng: Generator, config: Settings) -> Nets:
    return {"actor": actor_critic.create_actor(rng, config)}


def actor_loss(inputs: LossInputs[Settings]) -> Losses:
    return {"imitation": actor_critic.imitation(inputs.nets["actor"], inputs).mean()}


AGENT = OfflineLearner(settings=Settings, create=create, losses={"actor": actor_loss})
