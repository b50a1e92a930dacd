"""Behaviour cloning: imitate the log, and ignore its rewards.

L = −log π(a|s), or ‖π(s) − a‖² for continuous actions
"""

from numpy.random import Generator

from varscape.deep.algorithm import ActInputs, Algorithm, Losses, LossInputs, Memory, OfflineLearner, OnlineAgent, Transition
from varscape.deep.learner import bellman
from varscape.deep.networks import Nets
from varscape.deep.exploration import epsilon_greedy
from varscape.deep.settings import Critics, Learning
from varscape.deep import actor_critic
from varscape.deep.networks import Net
from varscape.deep.settings import Learning

Settings = Learning


def create(rng: Generator, config: Settings) -> Nets:
    return {"actor": actor_critic.create_actor(rng, config)}


def actor_loss(inputs: LossInputs[Settings]) -> Losses:
    return {"imitation": actor_critic.imitation(inputs.nets["actor"], inputs).mean()}


AGENT = OfflineLearner(settings=Settings, create=create, losses={"actor": actor_loss})
