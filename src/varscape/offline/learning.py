"""Setting an offline learner to work on a dataset, and playing what it learns."""

from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np

from varscape.core.arrays import Array, Floats
from varscape.core.settings import Settings
from varscape.data.dataset import Dataset
from varscape.deep.batch_loop import BatchLoop
from varscape.deep.networks import Net
from varscape.deep.runtime import Hyper
from varscape.offline import table
from varscape.offline.agents import load_learner
from varscape.offline.encoding import Encoding
from varscape.offline.parts import Critics

MODEL_BATCH, MODEL_UPDATES = 128, 5_000
PASSES, FEWEST_UPDATES = 15, 600
MOST_WEIGHT = 1_000  # times the least, so that a few rare rows cannot fill every batch


def start_learning(
    name: str, members: Sequence[tuple[Settings, int]], data: Dataset, updates: int
) -> tuple[BatchLoop, Encoding, list[Any]]:
    """The members share `gamma` and `n_step`."""
    gamma, n_step = members[0][0]["gamma"], members[0][0]["n_step"]
    encoding = Encoding.of(data, gamma)
    hypers = [Hyper(**settings, **encoding.shapes) for settings, _ in members]
    seeded = [(h, seed) for h, (_, seed) in zip(hypers, members, strict=True)]
    rows = table.packed(data, encoding, gamma, n_step)
    loop = BatchLoop(load_learner(name), seeded, rows, table.as_batch, updates, row_weights(data))
    return loop, encoding, hypers


def model_hyper(encoding: Encoding, **own: Any) -> Hyper:
    """For the models that describe a policy or a log, as opposed to choosing actions."""
    shared = Critics(batch_size=MODEL_BATCH, learning_rate=2e-3, final_rate_share=0.005, tau=0.1)
    return Hyper(**dict(shared) | encoding.shapes | own)


def fit_model(
    module: ModuleType, data: Dataset, encoding: Encoding, seed: int, **own: Any
) -> tuple[dict[str, Net], Hyper]:
    h, updates = model_hyper(encoding, **own), updates_for(len(data), MODEL_BATCH, MODEL_UPDATES)
    loop = BatchLoop(
        module, [(h, seed)], table.packed(data, encoding, 0.0, 1), table.as_batch, updates
    )
    return loop.run_to(updates)[0].nets, h


def updates_for(rows: int, batch_size: int, most: int) -> int:
    """Where targets do not move, a few passes suffice, and more would fit the noise."""
    return int(np.clip(PASSES * rows // batch_size, FEWEST_UPDATES, most))


def row_weights(data: Dataset) -> Floats | None:
    """Drawing rows by 1/propensity makes a one-step log look as if actions had been random."""
    if data.propensities is None or not data.is_one_step:
        return None
    weights: Array = np.minimum(data.propensities.max() / data.propensities, MOST_WEIGHT)
    return weights
