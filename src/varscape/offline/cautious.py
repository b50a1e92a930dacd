"""Policy iteration that leaves the logged behaviour only where a gain outweighs its ignorance.

a = argmax A(s,a) − κ·σ(s,a)

The advantage A is shrunk towards 0 as far as its spread may be noise. Its error σ is least for the
actions that the log took most. It follows each of them for one step only.
"""

from functools import cached_property

import numpy as np

from varscape.core.arrays import Bools, Floats, Ints
from varscape.ope import propensities
from varscape.ope.basis import products, times
from varscape.ope.one_step_log import chosen
from varscape.ope.sequential_log import SequentialLog
from varscape.policy.tried import best_of

SETTLED = 0.02  # it stops early once so few of its choices change
SURE_ERRORS = 2  # an advantage of so many is half believed
PRIORS = np.geomspace(1e-6, 1, 13)  # variances, over the noise's, among which the evidence chooses
CELL_PRIORS = np.geomspace(0.015, 100, 9)  # effects in a few cells may leave no evidence overall


class Improver:
    """It learns from the rewards of the `seen` rows alone, and chooses for all rows."""

    def __init__(self, log: SequentialLog, seen: Bools) -> None:
        self._full, self._log, self._seen = log, log.blind, seen
        self._rows = [
            np.flatnonzero(seen & (log.data.actions == x)) for x in range(log.chances.shape[1])
        ]

    def scores(self, caution: float, rounds: int) -> Floats:
        """Rows × actions. An action that was not tried in such a state is below all that were."""
        log = self._full
        weights = own = log.behaviour_weights(self._seen)
        choices = np.full(len(self._seen), -1)
        for left in reversed(range(rounds)):
            advantages, ignorance = self._advantages(log.errors(weights))
            scores, earlier = advantages - caution * ignorance, choices
            choices = best_of(scores, log.is_open, self._is_tried)
            if not left or np.mean(choices != earlier) < SETTLED:
                break
            # Lucky rows would inflate the values, so the behaviour keeps the doubtful share.
            signal, doubt = (chosen(x, choices) ** 2 for x in (advantages, SURE_ERRORS * ignorance))
            ratios = 1 + signal / (signal + doubt) * (log.ratios(choices) - 1)
            solutions = (
                x.solved(x.equations(ratios * self._seen), own) for x in log.ever_coarser()
            )
            weights = next(filter(log.is_possible, solutions), own)
        return np.asarray(scores - (np.ptp(scores) + 1) * ~self._is_tried)

    def _advantages(self, errors: Floats) -> tuple[Floats, Floats]:
        """And the ignorance of each."""
        log, seen = self._log, self._seen
        here, taken = self._full.basis.here, (np.arange(len(errors)), log.data.actions)
        gaps = (errors - times(here, self._levelling @ times(here.T, errors * seen))) * seen
        gaps *= self._fairness
        liking = self._liking[taken] * seen
        pull, size = float(liking @ gaps), float(liking @ liking) + 1e-9
        slope = (
            pull / size * max(1 - float((liking * gaps) @ (liking * gaps)) / (pull**2 + 1e-300), 0)
        )
        means = slope * self._liking
        smooth, freedom = self._smooth(gaps - means[taken] * seen)
        means += smooth
        gaps = (gaps - means[taken]) * seen
        noise = float(gaps @ gaps) / seen.sum() + 1e-300
        variances = freedom / (seen.sum() * log.chances + freedom)
        variances = variances * self._rarity[:, None]
        if (cells := log.basis.cells) is not None:
            sums, tries = self._by_cell(gaps), self._tries
            evidence = [
                (sums**2 / noise / (tries + 1 / x) - np.log1p(tries * x)).sum() for x in CELL_PRIORS
            ]
            shares = 1 / (tries + 1 / CELL_PRIORS[np.argmax(evidence)])
            means, variances = means + (sums * shares)[cells], variances + shares[cells]
        return means, np.sqrt(noise * variances)

    def _smooth(self, gaps: Floats) -> tuple[Floats, Floats]:
        """A ridge regression for each action, with one prior; and each one's degrees of freedom."""
        features, (sizes, axes) = self._log.basis.smooth, self._spectra
        along = np.vecmat(np.array([gaps[x] @ features[x] for x in self._rows]), axes)
        shares = 1 / (sizes + 1 / PRIORS[:, None, None])
        left = (gaps @ gaps - (shares * along**2).sum(axis=(1, 2))).clip(
            1e-6 * gaps @ gaps + 1e-300
        )
        volumes = np.log1p(sizes * PRIORS[:, None, None]).sum(axis=(1, 2))
        best = shares[(self._seen.sum() * np.log(left) + volumes).argmin()]
        slopes = np.matvec(axes, best * along).astype(np.float32)
        return features @ slopes.T, (best * sizes).sum(axis=1).clip(1)

    @cached_property
    def _fairness(self) -> Floats:
        """Each row's weight, where the propensities know more of what follows than the states."""
        log, seen = self._full, self._seen
        if (given := log.data.propensities) is None:
            return np.ones(len(seen))
        actions, errors = log.data.actions, log.errors(log.behaviour_weights(seen))[seen]
        surprises = given / chosen(log.chances, actions).clip(1e-6)
        noise = np.full(len(errors), errors.var())
        knows = propensities.know_more(surprises[seen], actions[seen], errors, noise)
        return np.asarray(surprises**-1 if knows else np.ones(len(seen)))

    @cached_property
    def _spectra(self) -> tuple[Floats, Floats]:
        features, actions = self._log.basis.smooth, self._log.data.actions
        weights = ((self._seen & (actions == x)).astype(float) for x in range(len(self._rows)))
        sizes, axes = np.linalg.eigh([products(features, x, features) for x in weights])
        return sizes.clip(0), axes

    @cached_property
    def _levelling(self) -> Floats:
        """It gives what a state adds to the errors, whatever the action."""
        here = self._full.basis.here
        if self._full.basis.cells is not None:
            return np.diag(1 / times(here.T, self._seen.astype(float)).clip(1))
        return np.linalg.inv(products(here, self._seen.astype(float), here) + np.eye(here.shape[1]))

    @cached_property
    def _liking(self) -> Floats:
        """Each action's chance over the usual one's. Those who acted may have known something."""
        chances = self._log.chances
        return np.asarray(chances - np.vecdot(chances, chances)[:, None], float)

    @cached_property
    def _rarity(self) -> Floats:
        """How many times more doubtful a fit is in each row's state than in a usual one."""
        features = self._log.basis.smooth
        return np.asarray((np.vecdot(features, features) / features.shape[1]).clip(1))

    @cached_property
    def _tries(self) -> Floats:
        return self._by_cell(self._seen.astype(float))

    @cached_property
    def _is_tried(self) -> Bools:
        cells = self._log.basis.cells
        return self._log.is_tried if cells is None else (self._tries > 0)[cells]

    def _by_cell(self, values: Floats) -> Floats:
        log, count = self._log, len(self._rows)
        assert log.basis.cells is not None
        places: Ints = log.basis.cells * count + log.data.actions
        return np.bincount(places, values, log.basis.here.shape[1] * count).reshape(-1, count)
