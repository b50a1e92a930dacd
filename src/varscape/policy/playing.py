"""A learned policy in an environment."""

from collections.abc import Sequence

import numpy as np

from varscape.analysis.vocabulary import listing
from varscape.core.arrays import Array
from varscape.core.errors import InputError
from varscape.data.dataset import Actions, Feature, numbered
from varscape.data.observation_space import ObservationColumns
from varscape.envs.interface import action_interface, spaces_of
from varscape.envs.rollout import Act
from varscape.envs.task import Task
from varscape.policy.encoding import Encoding


def environment_policy(inner_actions: Act, encoding: Encoding, task: Task) -> Act:
    """It acts on `task`'s rows of observations. `inner_actions` takes coded ones."""
    order = _column_order(encoding.features, task)

    def act(observations: Array) -> Array:
        actions = encoding.outer_actions(inner_actions(encoding.coded(observations[:, order])))
        return actions.astype(np.float32) if encoding.continuous else actions

    return act


def check_fit(features: Sequence[Feature], actions: Actions, task: Task) -> None:
    """Refuses observations or actions that are not the environment's."""
    _column_order(features, task)
    interface = action_interface(task)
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
        raise InputError(f"the data's actions are {actions}, but {task.name}'s are {wanted}.")


def _column_order(features: Sequence[Feature], task: Task) -> list[int] | slice:
    """Where each feature is in the environment's rows: by name, or by position if that is safe."""
    layout, names = ObservationColumns(spaces_of(task)[0]), [feature.name for feature in features]
    if len(names) != len(layout.names):
        ours = f"{task.name}'s have {len(layout.names)}"
        raise InputError(f"the data's observations have {len(names)} columns, but {ours}.")
    if names != layout.names and set(names) == set(layout.names):
        positions = {name: position for position, name in enumerate(layout.names)}
        return [positions[name] for name in names]
    # Numbered columns may follow a Dict's own order or its keys', so the two must agree.
    is_numbered = tuple(names) == numbered("obs", len(names))
    is_flattened = is_numbered and layout.names == layout.names_by_key
    if names == layout.names or not layout.has_keys or is_flattened:
        return slice(None)
    raise InputError(
        f"the data's observations are {listing(names)}, but {task.name}'s are "
        f"{listing(layout.names)}. Give the data's parts those names."
    )
