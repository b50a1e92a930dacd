"""Gymnasium's toy-text environments as tables, from the transitions that they expose."""

from collections.abc import Mapping
from typing import Protocol, cast

import numpy as np

from varscape.core.arrays import Floats
from varscape.envs.finite_env import horizon_of
from varscape.envs.mdp import FiniteMDP, Outcome
from varscape.envs.spaces import Env


class _Exposed(Protocol):
    P: Mapping[int, Mapping[int, list[tuple[float, int, float, bool]]]]
    initial_state_distrib: Floats


def table_of(env: Env) -> FiniteMDP:
    exposed = cast(_Exposed, env.unwrapped)
    rows = [
        (state, action, following, chance, reward, 0.0, bool(ends))
        for state, actions in exposed.P.items()
        for action, outcomes in actions.items()
        for chance, following, reward, ends in outcomes
    ]
    outcomes = Outcome(*map(np.array, zip(*rows, strict=True)))
    sizes = len(exposed.P), len(exposed.P[0])
    return FiniteMDP(*sizes, [outcomes], exposed.initial_state_distrib, horizon_of(env))
