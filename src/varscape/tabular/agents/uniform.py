"""Acts uniformly at random and learns nothing: the control."""

from typing import NamedTuple

from numpy.random import Generator

from varscape.core.arrays import Floats
from varscape.core.jit import jitable
from varscape.tabular.parts import Problem, Step, below


class Uniform(NamedTuple):
    q: Floats
    rng: Generator


def create(problem: Problem, rng: Generator) -> Uniform:
    return Uniform(problem.table(), rng)


@jitable
def act(agent: Uniform, state: int) -> int:
    return below(agent.q.shape[1], agent.rng)


@jitable
def update(agent: Uniform, step: Step) -> None:
    pass
