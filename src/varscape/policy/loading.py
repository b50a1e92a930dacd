"""Opening a saved policy of either kind."""

from pathlib import Path

from varscape.core import weights
from varscape.policy.neural_policy import KIND, NeuralPolicy
from varscape.policy.protocol import FILE_NAME, ONE_STEP_KIND, Policy


def load_policy(path: str | Path) -> Policy:
    """Loads a saved policy, which acts without JAX.

    Args:
        path: The folder that `fit` wrote, or the file in it.
    """
    path = Path(path).expanduser()
    kind, about, arrays = weights.unpack(
        path / FILE_NAME if path.is_dir() else path, KIND, ONE_STEP_KIND
    )
    if kind == KIND:
        return NeuralPolicy.restored(about, arrays)
    from varscape.policy.one_step_policy import OneStepPolicy  # numba loads slowly

    return OneStepPolicy.restored(about, arrays)
