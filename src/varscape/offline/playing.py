"""A learned policy in an environment, whose observations are numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from varscape.core.arrays import Array
from varscape.core.errors import InputError
from varscape.data.dataset import Actions, Feature
from varscape.deep.networks import Net
from varscape.envs.interface import Interface
from varscape.envs.rollout import Act
from varscape.offline.acting import best_action
from varscape.offline.encoding import Encoding


def environment_policy(nets: dict[str, Net], encoding: Encoding, h: Any) -> Act:
    def act(observations: Array) -> Array:
        inner = best_action(nets, encoding.states(encoding.coded(observations)), h)
        actions = encoding.outer_actions(inner)
        return actions.astype(np.float32) if h.continuous else actions

    return act


def check_fit(
    features: Sequence[Feature], actions: Actions, interface: Interface, environment: str
) -> None:
    """Refuses observations or actions that are not the environment's."""
    if len(features) != len(interface.centre):
        raise InputError(
            f"the data's observations have {len(features)} columns, "
            f"but {environment}'s have {len(interface.centre)}."
        )
    if interface.continuous:
        low, high = np.array([interface.action_low, interface.action_high])
        wanted = f"{len(low)} continuous, from {low.min():g} to {high.max():g}"
        slack = 1e-3 * (high - low)
        fits = len(actions.low) == len(low) and all(
            (actions.low >= low - slack) & (actions.high <= high + slack)
        )
    else:
        valid = range(interface.first_action, interface.first_action + interface.n_actions)
        wanted = f"discrete, from {valid[0]} to {valid[-1]}"
        fits = bool(actions.labels) and all(label in valid for label in actions.labels)
    if not fits:
        raise InputError(f"the data's actions are {actions}, but {environment}'s are {wanted}.")
