"""A dataset as the one packed array that the compiled loop samples."""

from collections.abc import Callable

import numpy as np

from varscape.core.arrays import Bools, Floats, Ints
from varscape.data.dataset import Dataset
from varscape.deep.algorithm import Batch
from varscape.deep.batch_loop import TransitionTable
from varscape.policy.encoding import Encoding

ROWS_AT_ONCE = 2**18  # so that float64 copies stay small


def packed(
    data: Dataset,
    encoding: Encoding,
    gamma: float,
    n_step: int,
    weights: Floats | None = None,
    on_policy: Bools | None = None,
    extra: Callable[[Ints, Ints], dict[str, Floats]] = lambda *_: {},
) -> TransitionTable:
    """n-step transitions. A return stops at its episode's end, and before a step not `on_policy`.

    `extra` gives more fields, as rows × columns, from the rows and the last that each one reaches.
    """
    rewards = encoding.inner_rewards(data.rewards)
    goes_on = ~data.last if on_policy is None else ~data.last & np.roll(on_policy, -1)
    widths = {name: cells.shape[1] for name, cells in extra(*np.zeros((2, 1), int)).items()}
    layout = Batch.layout(len(encoding.sizes), len(encoding.actions.low) or 1).plus(**widths)
    table = np.empty((len(data), layout.width), np.float32)
    for start in range(0, len(data), ROWS_AT_ONCE):
        rows = np.arange(start, min(start + ROWS_AT_ONCE, len(data)))
        reached, returns, discount = rows.copy(), rewards[rows], np.full(len(rows), gamma)
        for _ in range(n_step - 1):
            if not (growing := goes_on[reached]).any():
                break
            reached += growing
            returns += growing * discount * rewards[reached]
            discount *= np.where(growing, gamma, 1)
        table[rows] = layout.pack(
            state=encoding.rows(data.observations[rows]),
            action=encoding.inner_actions(data.actions[rows]),
            reward=rewards[rows],
            n_step_return=returns,
            discount=discount * ~data.terminated[reached],
            next_state=encoding.rows(data.next_observations[reached]),
            **extra(rows, reached),
        )
    return TransitionTable(table, layout, encoding.sizes, weights)
