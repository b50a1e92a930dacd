"""A one-step log with discrete actions, and its cross-fitted models of rewards and behaviour."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from varscape.core.arrays import Array, Bools, Floats, Ints
from varscape.core.chunks import in_chunks
from varscape.data.dataset import Dataset
from varscape.ope import live_log, propensities
from varscape.ope.any_column import check_any_column
from varscape.ope.behaviour import Behaviour
from varscape.ope.calendar import check_calendar
from varscape.ope.left_out import check_left_out
from varscape.ope.many_labels import confounding_labels, raked, shares_by
from varscape.ope.overlap import row_hashes
from varscape.policy.encoding import Encoding
from varscape.policy.set_levels import SetLevels
from varscape.policy.tried import Tried, best_of
from varscape.rewards.cross_fitting import CrossFit, plain_noise
from varscape.rewards.examples import Examples
from varscape.rewards.folds import folds_of
from varscape.rewards.model import Means
from varscape.rewards.trees import MOST_ACTIONS
from varscape.runs.streams import Stream, generator

Choices = Array  # each row's action, or −1 for one that the log lacks; or rows × actions of chances
MOST_SWITCHES = 0.01  # of a unit's later rows, if it is said to keep its action
RANKED_ROWS, RANKED_ENTRIES = 5_000, 2_000_000  # over which to find the best single action


class Picks(NamedTuple):
    """A policy's choices, and their mean rewards by the model that never saw each row."""

    choices: Choices
    direct: Floats


@dataclass(frozen=True)
class OneStepLog:
    data: Dataset
    encoding: Encoding
    rewards: CrossFit  # before costs
    behaviour: Behaviour
    tried: Tried
    set_levels: SetLevels | None = None  # which `rewards` are net of
    strata: tuple[Ints, ...] = ()  # labels within which actions are compared, the chief one first
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, data: Dataset, traits: Floats | None, seed: int) -> "OneStepLog":
        """Its `data` are sorted by content, so that no result depends on the rows' order."""
        if has_moved_on := live_log.has_moved_on(data):
            pooled = cls.of(replace(data, propensities=None), traits, seed)
            if not live_log.drifts(pooled.data, pooled.errors, pooled.chances):
                return pooled
        data = data.subset(np.argsort(row_hashes(data.observations, data.rewards, data)))
        encoding, rng = Encoding.of(data, 0.0), generator(seed, Stream.FOLDS)
        rows = in_chunks(encoding.rows, data.observations)
        seen = rows, encoding.sizes, data.actions, data.gross_rewards
        examples = Examples.of(*seen, encoding.n_actions, traits, encoding.reach)
        folds, chances = folds_of(data.unit_numbers, rng), data.propensities
        closely = chances is None or (encoding.n_actions > MOST_ACTIONS and bool(np.ptp(chances)))
        behaviour = Behaviour.of(examples, folds, data.allowed, closely, rng)
        if chances is not None:
            propensities.check(data, chances, behaviour)
        elif not data.about.get("is_live"):
            check_calendar(data, behaviour)
        # A bandit takes to a new action at once, so only the cases from before show the others.
        pooled_sets = replace(behaviour, allowed=None) if data.about.get("is_live") else behaviour
        habits = pooled_sets.chances if behaviour.members else None
        rewards = CrossFit.of(examples, folds, habits, rng)
        log = cls(data, encoding, rewards, behaviour, behaviour.tried(chances, _drawn(data)))
        if levels := data.allowed and SetLevels.of(data.allowed, data.actions, log.errors):
            log = replace(log, set_levels=levels)
            examples = examples._replace(rewards=examples.rewards - log._levels)
            log = replace(log, rewards=CrossFit.of(examples, folds, habits, rng))
        check_left_out(data, behaviour.sample(), behaviour.chances, log.errors)
        if notes := check_any_column(data, behaviour.sample(), behaviour.chances, log.errors):
            log = replace(log, notes=notes)
        if chances is None and not data.about.get("is_live"):
            log = log._within_labels()
        if has_moved_on:  # and rewards drift, so actions are compared within their own times
            return replace(log, rewards=log.rewards.controlling(live_log.times(data)))
        if chances is None or not propensities.know_more(
            chances, data.actions, log.errors, log.noise
        ):
            return log
        return replace(
            log, rewards=replace(log.rewards, is_fair=propensities.thinned(chances, rng))
        )

    def _within_labels(self) -> "OneStepLog":
        data, rewards = self.data, self.rewards
        usual = np.bincount(data.actions).argmax()
        surplus = (data.actions == usual) - in_chunks(
            lambda rows: self.behaviour.chances(rows)[:, usual],
            np.arange(len(data)),
            width=self.width,
        )
        if not (strata := confounding_labels(data, surplus, self.errors)):
            return self
        shares = np.hstack([shares_by(labels, data.actions) for labels in strata])
        return replace(self, rewards=rewards.controlling(shares), strata=tuple(strata))

    @property
    def is_thinned(self) -> bool:
        return self.rewards.is_fair is not None

    @property
    def is_pooled(self) -> bool:
        """Whether a live bandit's shares of its whole run stand in for its propensities."""
        return self.data.propensities is None and bool(self.data.about.get("is_live"))

    def impersonal(self) -> "OneStepLog":
        return replace(self, rewards=replace(self.rewards, is_personal=False))

    @cached_property
    def chances(self) -> Floats:
        """Of the logged actions."""
        if self.data.propensities is not None:
            return self.data.propensities
        found = self.behaviour.logged_chances()
        for labels in reversed(self.strata):
            found = raked(found, labels, self.data)
        return found

    @property
    def fitted(self) -> Floats:
        """Each row's mean reward for its own action, after its cost."""
        return self._out_of_fold[:, 0]

    @property
    def errors(self) -> Floats:
        return self.data.rewards - self.fitted

    @property
    def modelled(self) -> Floats:
        """The same as the reward model has it: before its cost, and less its set's level."""
        return np.asarray(self.fitted + self.data.costs[self.data.actions] - self._levels)

    @cached_property
    def _levels(self) -> Floats:
        if not (self.set_levels and (allowed := self.data.allowed)):
            return np.broadcast_to(0.0, len(self.data))
        return np.asarray(self.set_levels.at(allowed.sets)[allowed.codes])

    def _net(self, means: Floats, rows: Ints) -> Floats:
        return np.asarray(means - self.data.costs + self._levels[rows, None])

    @property
    def learned(self) -> Picks:
        """Of the policy that the other folds teach."""
        return Picks(self._out_of_fold[:, 1].astype(int), self._out_of_fold[:, 2])

    @property
    def single(self) -> Picks:
        """Of the other folds' best single action or, where that is barred, the next best."""
        return Picks(self._out_of_fold[:, 3].astype(int), self._out_of_fold[:, 4])

    @cached_property
    def ranking(self) -> Floats:
        """Each action's mean over all cases, as all the rows teach it."""
        return self._ranking(self.rewards.means)

    @cached_property
    def noise(self) -> Floats:
        """The variance of each row's reward."""
        examples, fitted = self.rewards.examples, self.modelled
        says = self.rewards.says(np.arange(len(fitted)))  # so that it follows the cases' sizes
        examples, fitted = examples._replace(rewards=examples.rewards * says), fitted * says
        noise = plain_noise(examples, fitted)
        found = noise(examples.rows, examples.actions, fitted)
        squares = (examples.rewards - fitted) ** 2
        # An action whose rare, large rewards have not come looks quiet. Its tries must outweigh
        # the errors' kurtosis to show that, unless a bandit left it for just that reason.
        kurtosis = np.mean((squares / (squares.mean() + 1e-300)) ** 2) + 1e-9
        tries = np.bincount(examples.actions)[examples.actions] * (
            not self.data.about.get("is_live")
        )
        return np.maximum(found, squares.mean() * kurtosis / (kurtosis + tries)) / says**2

    @property
    def width(self) -> int:
        return self.rewards.examples.width

    def picks(self, choices: Choices) -> Picks:
        return Picks(
            choices,
            self.rewards.out_of_fold(
                lambda _, means, rows: chosen(self._net(means, rows), choices[rows])
            ),
        )

    def among_open(self, scores: Floats, rows: Ints) -> Ints:
        """The best of the actions that are allowed and tried."""
        return best_of(scores, *self._open(rows))

    def untried_share(self, choices: Choices) -> Floats:
        """Each row's chance of an action that the log never gave in such a case."""

        def barred(rows: Ints) -> Floats:
            is_open = np.ones((len(rows), self.encoding.n_actions))
            for mask in self._open(rows):
                is_open *= True if mask is None else mask
            if self.data.propensities is not None:
                is_open[self.data.propensities[rows] >= 1] = 0
            is_open[np.arange(len(rows)), self.data.actions[rows]] = 1
            return 1 - chosen(is_open, choices[rows])

        return in_chunks(barred, np.arange(len(choices)), width=self.width)

    def _open(self, rows: Ints) -> tuple[Bools | None, Bools | None]:
        examples, allowed = self.rewards.examples, self.data.allowed
        return allowed.at(rows) if allowed else None, self.tried(
            examples.states(examples.rows[rows])
        )

    def _ranking(self, means: Means) -> Floats:
        examples = self.rewards.examples
        count = min(RANKED_ROWS, RANKED_ENTRIES // self.width + 1)
        rows = examples.rows[np.random.default_rng(0).permutation(len(examples.rows))[:count]]
        hurdles = self.data.costs + means.stack.caution
        return np.asarray(means(examples.states(rows)).mean(axis=0) - hurdles)

    @cached_property
    def _out_of_fold(self) -> Floats:
        rankings = list(map(self._ranking, self.rewards.fold_means))

        def columns(fold: int, means: Floats, rows: Ints) -> Floats:
            means, masks = self._net(means, rows), self._open(rows)
            best = best_of(means - self.rewards.fold_means[fold].stack.caution, *masks)
            single = best_of(np.broadcast_to(rankings[fold], means.shape), *masks)
            fitted = chosen(means, self.data.actions[rows])
            return np.column_stack(
                [fitted, best, chosen(means, best), single, chosen(means, single)]
            )

        return self.rewards.out_of_fold(columns)


def chosen(values: Floats, choices: Choices) -> Floats:
    """From rows × actions, each row's value under the choices. An unknown action's is 0."""
    if choices.ndim > 1:
        return np.asarray(np.vecdot(values, choices))
    return np.where(choices < 0, 0, values[np.arange(len(choices)), choices])


def _drawn(data: Dataset) -> Bools | None:
    """Each unit's first row, if units keep their action."""
    firsts = np.unique(units := data.unit_numbers, return_index=True)[1]
    repeats = len(data) - len(firsts)
    if (data.actions != data.actions[firsts][units]).sum() >= MOST_SWITCHES * repeats:
        return None
    return np.bincount(firsts, minlength=len(data)) > 0


def share_of(choices: Choices, actions: Ints) -> Floats:
    """The chance that the choices give each of these actions."""
    return chosen(choices, actions) if choices.ndim > 1 else (choices == actions).astype(float)
