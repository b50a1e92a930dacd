"""What random environments are drawn with."""

import numpy as np

from varscape.core.arrays import Floats


def instance_rng(instance: int | None) -> np.random.Generator:
    """The stream that builds an environment. It is not a run's, so agents share instances."""
    return np.random.default_rng(instance or 0)


def log_uniform(rng: np.random.Generator, low: float, high: float, *shape: int) -> Floats:
    return np.exp(rng.uniform(np.log(low), np.log(high), shape))
