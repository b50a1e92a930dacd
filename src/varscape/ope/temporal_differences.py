"""A policy's value, and its gain over a rival, from the rows in which the log acted as it would.

The states' values are solved for on those rows. To first order, the estimate is then a weighted sum
of their errors, so whole episodes' shares of that sum give its interval, also for a paired gain.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from varscape.analysis.estimate import Estimate
from varscape.core.arrays import Floats, Ints
from varscape.ope.basis import times
from varscape.ope.one_step_log import Choices, chosen
from varscape.ope.sequential_log import Equations, SequentialLog

MOST_RISK = 0.25  # the discounted chance of reaching an action that the log has not tried
BEHAVIOURS_ROWS = 0.5  # as so many, the behaviour counts beside the policy's own rows in a state
SHORT_MEMORY = 0.7
JACKKNIFE_DOUBT = SURVIVOR_DOUBT = PROGNOSIS_DOUBT = 0.3  # of their corrections
FITTED_SHARE = 0.25  # of the variance: what smooth features absorb of their own rows' errors


@dataclass(frozen=True)
class Valued:
    """`below` and `above` are what it may be off by, besides chance."""

    value: float
    pulls: Floats  # of each unit on the value
    hidden: float  # the variance that the rows' own errors do not show
    weights: Floats  # of the states' values
    risk: float = 0.0
    below: float = 0.0
    above: float = 0.0

    @classmethod
    def of_behaviour(cls, log: SequentialLog) -> "Valued":
        weights = log.behaviour_weights(np.ones(len(log.data), bool))
        return cls._of(log, np.ones(len(log.data)), np.zeros(len(log.data)), weights)

    @classmethod
    def of(cls, log: SequentialLog, choices: Choices, behaviour: "Valued") -> "Valued":
        found = cls._by_states(log, choices, behaviour)
        if log.rough:  # the prognosis takes out only most of the bias that it shows
            shift = (
                found.value - cls._by_states(log.rough, choices, cls.of_behaviour(log.rough)).value
            )
            below, above = (PROGNOSIS_DOUBT * max(x, 0) for x in (-shift, shift))
            found = replace(found, below=found.below + below, above=found.above + above)
        return found._with_survivors(log, choices, behaviour) if log.has_frailty else found

    def _with_survivors(
        self, log: SequentialLog, choices: Choices, behaviour: "Valued"
    ) -> "Valued":
        """An action changes who stays, which no state shows, but their later errors do.

        That is right to first order in how far the policy departs from the behaviour.
        """
        later = log.later_errors(behaviour.weights) * log.gamma**log.data.steps / len(log.starts)
        pulls = np.bincount(log.units, (log.ratios(choices) - 1) * later)
        shift, doubt = float(pulls.sum()), SURVIVOR_DOUBT * abs(float(pulls.sum()))
        return replace(
            self,
            value=self.value + shift,
            pulls=self.pulls + pulls - pulls.mean(),
            below=self.below + doubt,
            above=self.above + doubt,
        )

    @classmethod
    def _by_states(cls, log: SequentialLog, choices: Choices, behaviour: "Valued") -> "Valued":
        untried = 1 - chosen((log.is_tried & log.is_open).astype(np.float32), choices)
        ratios = log.ratios(choices)
        untried *= ratios == 0 if choices.ndim == 1 else 1
        if (cells := log.basis.cells) is None:
            for view in log.ever_coarser():
                found = cls._of(view, ratios, untried, behaviour.weights)
                if log.is_possible(found.weights):
                    return found
            return replace(found, risk=1.0)
        found = cls._of(
            log, _tempered(ratios, cells, np.ones(len(cells))), untried, behaviour.weights
        )
        # Few rows in a state bias its value, and half as many bias it twice as much (Quenouille).
        halves = (_tempered(ratios, cells, 1.0 * (log.units % 2 == half)) for half in (0, 1))
        weights = np.mean([log.solved(log.equations(x), behaviour.weights) for x in halves], axis=0)
        bias = float(weights[cells[log.starts]].mean()) - found.value
        return replace(found, below=found.below + max(bias, 0), above=found.above + max(-bias, 0))

    @classmethod
    def _of(cls, log: SequentialLog, ratios: Floats, untried: Floats, prior: Floats) -> "Valued":
        data, here, starts, equations = log.data, log.basis.here, log.starts, log.equations(ratios)
        weights, at_start = log.solved(equations, prior), np.zeros(len(data))
        at_start[starts] = 1 / len(starts)
        # How often the policy would make each row's transition, discounted.
        visits = ratios * times(
            equations.traces, np.linalg.solve(equations.matrix.T, times(here.T, at_start))
        )
        values, errors = times(here, weights), log.errors(weights)
        value = float(at_start @ values)
        pulls = np.bincount(log.units, visits * errors + at_start * (values - value))
        usual = log.errors(prior)
        if (cells := log.basis.cells) is None:
            # If the features fitted exactly, the traces would change nothing but by chance.
            forgetful = log.solved(log.equations(ratios, SHORT_MEMORY), prior)
            hidden = float(at_start @ times(here, weights - forgetful)) ** 2
            hidden += FITTED_SHARE * float(pulls @ pulls)
        else:
            leverage = abs(ratios) / np.bincount(cells, abs(ratios))[cells].clip(1e-12)
            hidden = float((visits * usual) ** 2 @ leverage)
        hidden += (
            float(at_start @ times(here, log.solved(equations, weights) - weights)) ** 2
        )  # the ridge's
        strays = np.append(untried[1:], 0) * ~data.last + log.is_beyond
        risk = float(np.clip(at_start @ untried + log.gamma * abs(visits) @ strays, 0, 1))
        doubt = risk * float(np.hypot(values.std(), usual.std()))
        if cells is None:
            # True visits are not negative, and end once. What these lack, no rows stand for.
            missing = abs(1 - float(visits @ (1 - log.gamma * ~data.terminated)))
            negative = float(-visits.clip(max=0).sum() / (abs(visits).sum() + 1e-300))
            risk = min(max(risk + missing, negative), 1)
            doubt += missing * float(np.ptp(values))
        found = cls(value, pulls, hidden, weights, risk, doubt, doubt)
        return found._jackknifed(log, equations, prior) if cells is None else found

    def _jackknifed(self, log: SequentialLog, equations: Equations, prior: Floats) -> "Valued":
        """Features that can tell episodes apart fit each one's luck, and twice as much with half.

        The correction counts as far as the two halves agree on it.
        """
        halves = [log.solved(log.among(equations, log.units % 2 == x), prior) for x in (0, 1)]
        at_start = log.basis.here[log.starts].mean(axis=0)
        shift = np.mean(halves, axis=0) - self.weights
        bias, discord = float(at_start @ shift), float(at_start @ (halves[0] - halves[1])) / 2
        share = bias**2 / (bias**2 + discord**2 + self.error**2 + 1e-300)
        doubt = JACKKNIFE_DOUBT * share * abs(bias)
        return replace(
            self,
            value=self.value - share * bias,
            weights=self.weights - share * shift,
            below=self.below + doubt,
            above=self.above + doubt,
        )

    @property
    def is_known(self) -> bool:
        return self.risk <= MOST_RISK

    @property
    def error(self) -> float:
        return float(np.sqrt(self.pulls @ self.pulls + self.hidden))

    @property
    def estimate(self) -> Estimate:
        squares = self.pulls**2  # Satterthwaite's freedom: a few episodes may carry the estimate
        freedom = max(3 * squares.sum() ** 2 / (squares @ squares + 1e-300), 3)
        reach = float(special.stdtrit(min(freedom, max(len(squares) - 1, 1)), 0.975)) * self.error
        return Estimate(
            self.value, self.value - reach - self.below, self.value + reach + self.above
        )

    def over(self, rival: "Valued") -> "Valued":
        """The gain."""
        return replace(
            self,
            value=self.value - rival.value,
            pulls=self.pulls - rival.pulls,
            hidden=self.hidden + rival.hidden,
            risk=max(self.risk, rival.risk),
            below=self.below + rival.above,
            above=self.above + rival.below,
        )


def _tempered(ratios: Floats, cells: Ints, used: Floats) -> Floats:
    """A state's few rows only correct what the behaviour does there.

    Else one whose only row led back to it would seem never to be left.
    """
    sums = np.bincount(cells, used * ratios)
    tries = sums**2 / (np.bincount(cells, used * ratios**2) + 1e-300)
    usual, trust = sums / np.bincount(cells, used).clip(1), tries / (tries + BEHAVIOURS_ROWS)
    return np.asarray(used * (1 + trust[cells] * (ratios - usual[cells])))
