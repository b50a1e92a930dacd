"""A dataset as the one packed array that the compiled loop samples."""

from collections.abc import Callable

import numpy as np

from varscape.core.arrays import Array, Tensor
from varscape.data.dataset import Dataset
from varscape.deep.learner import Batch
from varscape.deep.replay import unpacked
from varscape.deep.runtime import Hyper
from varscape.policy.encoding import Encoding, expanded

ROWS_AT_ONCE = 2**18


def packed(
    data: Dataset,
    encoding: Encoding,
    gamma: float,
    n_step: int,
    on_policy: Array | None = None,
    extra: Callable[[Array, Array], Array] = lambda rows, _: np.empty((len(rows), 0)),
) -> Array:
    """n-step transitions. A gain stops at its episode's end, and before a step not `on_policy`.

    `extra` gives more columns, from the rows and the last row that each one's gain reaches.
    """
    rewards = encoding.inner_rewards(data.rewards)
    goes_on = ~data.last if on_policy is None else ~data.last & np.roll(on_policy, -1)
    width = (
        2 * len(encoding.shapes["sizes"]) + encoding.inner_actions(data.actions[:1]).shape[1] + 3
    )
    table = np.empty((len(data), width + extra(*np.zeros((2, 1), int)).shape[1]), np.float32)
    for start in range(0, len(data), ROWS_AT_ONCE):
        rows = np.arange(start, min(start + ROWS_AT_ONCE, len(data)))
        reached, gain, discount = rows.copy(), rewards[rows], np.full(len(rows), gamma)
        for _ in range(n_step - 1):
            if not (growing := goes_on[reached]).any():
                break
            reached += growing
            gain += growing * discount * rewards[reached]
            discount *= np.where(growing, gamma, 1)
        table[rows] = np.column_stack(
            [
                encoding.rows(data.observations[rows]),
                encoding.inner_actions(data.actions[rows]),
                *(rewards[rows], gain, discount * ~data.terminated[reached]),
                encoding.rows(data.next_observations[reached]),
                extra(rows, reached),
            ]
        )
    return table


def as_batch(rows: Tensor, h: Hyper) -> Batch:
    batch = unpacked(rows, len(h.sizes), h.n_actions if h.continuous else 1)
    return batch._replace(
        state=expanded(batch.state, h.sizes), next_state=expanded(batch.next_state, h.sizes)
    )
