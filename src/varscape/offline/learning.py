"""Setting an offline learner to work on a dataset."""

from collections.abc import Sequence
from typing import Any

from varscape.core.settings import Settings
from varscape.data.dataset import Dataset
from varscape.deep.batch_loop import BatchLoop
from varscape.deep.runtime import Hyper
from varscape.offline.agents import load_learner
from varscape.ope.models import row_weights
from varscape.policy import transition_table
from varscape.policy.encoding import Encoding


def start_learning(
    name: str, members: Sequence[tuple[Settings, int]], data: Dataset, updates: int
) -> tuple[BatchLoop, Encoding, list[Any]]:
    """The members share `gamma` and `n_step`."""
    gamma, n_step = members[0][0]["gamma"], members[0][0]["n_step"]
    encoding = Encoding.of(data, gamma)
    hypers = [Hyper(**settings, **encoding.shapes) for settings, _ in members]
    seeded = [(h, seed) for h, (_, seed) in zip(hypers, members, strict=True)]
    rows = transition_table.packed(data, encoding, gamma, n_step)
    loop = BatchLoop(
        load_learner(name), seeded, rows, transition_table.as_batch, updates, row_weights(data)
    )
    return loop, encoding, hypers
