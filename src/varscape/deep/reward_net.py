"""A network that predicts each reward's mean and its noise."""

import numpy as np
from numpy.typing import ArrayLike

from varscape.core.arrays import Floats
from varscape.core.checks import MAX_INPUTS, checked_index
from varscape.core.errors import InputError
from varscape.core.settings import Count, Index, validate
from varscape.deep import networks, noise_model
from varscape.deep.algorithm import Batch
from varscape.deep.batch_loop import BatchLoop, TransitionTable
from varscape.deep.runtime import configured
from varscape.runs.streams import Stream, generator


class _Settings(noise_model.Settings):
    state_dim: Count
    seed: Index


class HeteroskedasticRewardNet:
    """A network that gives a state and action the mean of its reward, and its log-variance.

    Args:
        state_dim: The length of a state's vector.
        n_actions: The number of actions.
        hidden: The width of each hidden layer.
        min_std: The least standard deviation that the network can predict.
        learning_rate: The learning rate of the Adam optimiser.
        batch_size: The number of rows in each update.
        seed: The random seed.
    """

    def __init__(
        self,
        state_dim: int,
        n_actions: int,
        hidden: int | list[int] = 64,
        *,
        min_std: float = 0.01,
        learning_rate: float = 3e-3,
        batch_size: int = 128,
        seed: int = 0,
    ) -> None:
        given = {key: x for key, x in locals().items() if key not in ("self", "n_actions")}
        self.n_actions = checked_index(n_actions, MAX_INPUTS, "n_actions", start=1) + 1
        self.settings = validate(_Settings, given, "HeteroskedasticRewardNet")
        self._rng = generator(seed, Stream.ALONE)
        self.net = networks.create_net(self._rng, [state_dim + n_actions, *self.settings.hidden, 2])

    def forward(self, states: ArrayLike, actions: ArrayLike) -> tuple[Floats, Floats]:
        """Predicts the reward's μ and log σ², for one state and action or for rows of them."""
        inputs = self._inputs(states, actions)
        min_std = self.settings.min_std
        mean, log_variance = networks.mean_and_log_variance(self.net, *inputs, min_std)
        shape = np.shape(actions)
        return np.asarray(mean).reshape(shape), np.asarray(log_variance).reshape(shape)

    __call__ = forward

    def std(self, states: ArrayLike, actions: ArrayLike) -> Floats:
        """Predicts the reward's standard deviation σ."""
        std: Floats = np.exp(self.forward(states, actions)[1] / 2)
        return std

    @staticmethod
    def gaussian_nll_loss(mean: ArrayLike, log_variance: ArrayLike, rewards: ArrayLike) -> float:
        """The loss that `fit` lowers: the mean of ½·[log σ² + (r − μ)²/σ²]."""
        return float(networks.gaussian_nll(*map(np.asarray, (mean, log_variance, rewards))))

    def fit(
        self, states: ArrayLike, actions: ArrayLike, rewards: ArrayLike, steps: int = 3_000
    ) -> "HeteroskedasticRewardNet":
        """Trains for `steps` more updates on these rows, and returns the network."""
        inputs, paid = self._inputs(states, actions), np.asarray(rewards, np.float32).ravel()
        if len(paid) != len(inputs[0]) or not np.isfinite(paid).all():
            raise InputError("Give one finite reward for each state and action.")
        checked_index(steps, 10**7, "number of steps", start=1)
        (state, action), width = inputs, self.settings.state_dim
        # The actions are one-hot already, so they pass as continuous.
        shapes = {"n_inputs": width, "n_actions": self.n_actions, "continuous": True}
        member = configured(self.settings, **shapes), int(self._rng.integers(2**31))
        layout = Batch.layout(width, action.shape[1])
        rows = layout.pack(
            state=state,
            action=action,
            reward=paid,
            n_step_return=paid,
            discount=0 * paid,
            next_state=state,
        )
        table = TransitionTable(np.asarray(rows), layout, (0,) * width)
        loop = BatchLoop(noise_model.MODEL, [member], table, steps, {"noise": self.net})
        self.net = loop.run_to(steps)[0].nets["noise"]
        return self

    def _inputs(self, states: ArrayLike, actions: ArrayLike) -> tuple[Floats, Floats]:
        rows, column = np.asarray(states, np.float32), np.reshape(actions, (-1, 1))
        chosen, width = networks.one_hot(column, self.n_actions), self.settings.state_dim
        fits = rows.size == len(column) * width
        if not (fits and np.isfinite(rows).all() and chosen.any(1).all()):
            action = f"one action from 0 to {self.n_actions - 1}"
            raise InputError(f"Give {width} finite numbers for each state, and for each {action}.")
        return rows.reshape(-1, width), np.asarray(chosen)
