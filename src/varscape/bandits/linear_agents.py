"""The model of the linear baselines: ridge regression for each action, on standardised inputs."""

import numpy as np

from varscape.bandits.coding import encoding_of
from varscape.bandits.contract import Problem
from varscape.bandits.history import WINDOW, Outcomes
from varscape.bandits.layer import Layer, Sight
from varscape.bandits.learner import Learner, View
from varscape.core.arrays import Floats
from varscape.core.settings import Model, Positive
from varscape.data.outliers import REACH


class Ridge(Model):
    ridge: Positive = 1.0


class LinearLearner[Settings: Ridge](Learner):
    """It is refitted only to standardise afresh. Rewards are in units of their own spread."""

    def __init__(self, problem: Problem, rng: object, settings: Settings) -> None:
        self.settings = settings
        super().__init__(problem)

    def interval(self, remembered: int) -> int:
        return max(remembered // 2, 1) if 2 * remembered < WINDOW else 2**62

    def fit(self, outcomes: Outcomes, start: int) -> View:
        encoding, count = (
            encoding_of(outcomes.contexts, self.problem.is_label),
            self.problem.n_actions,
        )

        def see(contexts: Floats) -> Sight:
            features = np.ones((len(contexts), encoding.n_inputs + 1))
            features[:, 1:] = encoding.states(contexts).clip(-REACH, REACH)
            return Sight(np.zeros((len(contexts), count)), features, np.ones(len(contexts)))

        rewards = outcomes.rewards if len(outcomes) else np.zeros(1)
        centre, scale = float(rewards.mean()), float(rewards.std()) or 1.0
        # The constant is hardly shrunk, so that a strong ridge leaves a good bandit without
        # context.
        prior = np.append(1, np.full(encoding.n_inputs, 1 / self.settings.ridge))
        seen = see(outcomes.contexts), outcomes.actions, (outcomes.rewards - centre) / scale
        return View(see, Layer.of(*seen, prior, np.ones(count)), prior, centre, scale)
