"""Fitting the networks that describe a log, as opposed to choosing actions."""

import numpy as np

from varscape.core.arrays import Floats
from varscape.data.dataset import Dataset
from varscape.deep.algorithm import Algorithm
from varscape.deep.batch_loop import BatchLoop
from varscape.deep.networks import Nets
from varscape.deep.runtime import configured
from varscape.deep.settings import Learning
from varscape.policy import transition_table
from varscape.policy.encoding import Encoding

MODEL_BATCH, MODEL_UPDATES = 128, 5_000
MODEL_SETTINGS = {
    "batch_size": MODEL_BATCH,
    "learning_rate": 2e-3,
    "final_rate_share": 0.005,
    "tau": 0.1,
}
PASSES, FEWEST_UPDATES = 15, 600  # where targets do not move, more passes would fit the noise
MOST_WEIGHT = 1_000  # times the least, so that a few rare rows cannot fill every batch


def config_for[Config: Learning](settings: Config, encoding: Encoding) -> Config:
    sizes = {"n_inputs": encoding.n_inputs, "n_actions": encoding.n_actions}
    return configured(settings, **sizes, continuous=encoding.continuous)


def fit_model[Config: Learning](
    model: Algorithm[Config], data: Dataset, encoding: Encoding, seed: int, **own: float
) -> Nets:
    config = config_for(model.settings.model_validate(MODEL_SETTINGS | own), encoding)
    table = transition_table.packed(data, encoding, gamma=0.0, n_step=1)
    updates = updates_for(len(data), MODEL_BATCH, MODEL_UPDATES)
    return BatchLoop(model, [(config, seed)], table, updates).run_to(updates)[0].nets


def updates_for(rows: int, batch_size: int, most: int) -> int:
    return min(max(PASSES * rows // batch_size, FEWEST_UPDATES), most)


def row_weights(data: Dataset) -> Floats | None:
    """Drawing rows by 1/propensity makes a one-step log look as if actions had been random."""
    if data.propensities is None or not data.is_one_step:
        return None
    return np.asarray(np.minimum(data.propensities.max() / data.propensities, MOST_WEIGHT))
