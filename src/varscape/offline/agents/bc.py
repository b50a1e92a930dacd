"""Behaviour cloning: imitate the log, and ignore its rewards.

L = −log π(a|s), or ‖π(s) − a‖² for continuous actions
"""

from numpy.random import Generator

from varscape.deep.learner import Lesson, Losses
from varscape.deep.networks import Net
from varscape.deep.runtime import Hyper
from varscape.deep.settings import Learning
from varscape.offline import parts

Settings = Learning


def create(rng: Generator, h: Hyper) -> dict[str, Net]:
    return {"actor": parts.create_actor(rng, h)}


def actor_loss(lesson: Lesson) -> Losses:
    return {"imitation": parts.imitation(lesson.nets["actor"], lesson).mean()}


LOSSES = {"actor": actor_loss}
TARGETS = ()
