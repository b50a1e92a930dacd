"""Fitting the networks that describe a log, as opposed to choosing actions."""

from types import ModuleType
from typing import Any

import numpy as np

from varscape.core.arrays import Array, Floats
from varscape.data.dataset import Dataset
from varscape.deep.actor_critic import Critics
from varscape.deep.batch_loop import BatchLoop
from varscape.deep.networks import Net
from varscape.deep.runtime import Hyper
from varscape.policy import transition_table
from varscape.policy.encoding import Encoding

MODEL_BATCH, MODEL_UPDATES = 128, 5_000
PASSES, FEWEST_UPDATES = 15, 600
MOST_WEIGHT = 1_000  # times the least, so that a few rare rows cannot fill every batch


def model_hyper(encoding: Encoding, **own: Any) -> Hyper:
    """For the models that describe a policy or a log, as opposed to choosing actions."""
    shared = Critics(batch_size=MODEL_BATCH, learning_rate=2e-3, final_rate_share=0.005, tau=0.1)
    return Hyper(**dict(shared) | encoding.shapes | own)


def fit_model(
    module: ModuleType, data: Dataset, encoding: Encoding, seed: int, **own: Any
) -> tuple[dict[str, Net], Hyper]:
    h, updates = model_hyper(encoding, **own), updates_for(len(data), MODEL_BATCH, MODEL_UPDATES)
    loop = BatchLoop(
        module,
        [(h, seed)],
        transition_table.packed(data, encoding, 0.0, 1),
        transition_table.as_batch,
        updates,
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
