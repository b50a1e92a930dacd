"""Behaviour cloning: imitate the log, and ignore its rewards.

L = −log π(a|s), or ‖π(s) − a‖² for continuous actions
"""

from numpy.random import Generator

from varscape.deep import actor_critic as parts
from varscape.deep.learner import Losses, LossInputs
from varscape.deep.networks import Net
from varscape.deep.runtime import Hyper
from varscape.deep.settings import Learning

Settings = Learning


def create(rng: Generator, h: Hyper) -> dict[str, Net]:
    return {"actor": parts.create_actor(rng, h)}


def actor_loss(inputs: LossInputs) -> Losses:
    return {"imitation": parts.imitation(inputs.nets["actor"], inputs).mean()}


LOSSES = {"actor": actor_loss}
TARGETS = ()
