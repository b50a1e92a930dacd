"""The keywords of `fit`, for type checkers. Each learner's `Settings` has their rules."""

from collections.abc import Sequence

from varscape.core.flags import LogFlags


class FitKeywords(LogFlags, total=False):
    """A log's flags, and the settings of the built-in learners."""

    hidden: int | Sequence[int]
    batch_size: int
    learning_rate: float
    final_rate_share: float
    gamma: float
    n_step: int
    tau: float
    target_update_freq: int
    n_critics: int
    layer_norm: bool
    actor: bool
    bc_weight: float
    calibration_quantile: float | None
    conservatism: float
    critic_bc_weight: float
    diversity: float
    expectile: float
    inverse_temperature: float
    n_action_samples: int
    pessimism: float
    policy_delay: int
    target_noise: float
    temperature: float
    uncertainty_weight: float
