"""The reward model of a log, with copies that each never saw one fold, to judge on that fold."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.random import Generator

from varscape.core.arrays import Bools, Floats, Ints
from varscape.core.chunks import in_chunks
from varscape.core.groups import means_by, rows_by
from varscape.rewards import folds as fitting
from varscape.rewards import ignorance, linear
from varscape.rewards.examples import Examples, has_two_values
from varscape.rewards.folds import Folded, out_of_fold
from varscape.rewards.model import Means, Noise, RewardModel
from varscape.rewards.proportion import rate_learners, says_of
from varscape.rewards.stacking import (
    Stack,
    against_flat,
    are_flat,
    controls_of,
    fit_stack,
    parts_of,
)

FEWEST_ROWS = 20  # with fewer, only the actions' means are learned
MOST_STACKED_ROWS = 1_000_000
MOST_FEATURES = 31
PRIOR_ROWS = 4  # each action's noise is shrunk towards all actions', as if by so many rows
UNKNOWN_SHARE = 0.05  # of the noise's variance: what the members may have missed, at the least

Chances = Callable[[Ints], Floats]  # for these rows, the log's chance of each action


@dataclass(frozen=True)
class CrossFit:
    examples: Examples
    folds: Ints
    members: list[Folded]
    parts: Floats  # of each row's out-of-fold predictions, as `parts_of` has them
    controls: Floats | None  # as `controls_of` has them, if the actions depend on the case
    is_personal: bool = True  # or else every case ranks the actions alike
    is_fair: Bools | None = None  # the rows that weigh the members and set the levels, if not all

    @classmethod
    def of(
        cls, examples: Examples, folds: Ints, chances: Chances | None, rng: Generator
    ) -> "CrossFit":
        members, mix = _members(examples, folds, rng), examples.mix

        def columns(fold: int, rows: Ints) -> Floats:
            states = examples.states(examples.rows[rows])
            predictions = [member.folds[fold](states) for member in members]
            found = [parts_of(predictions, examples.actions[rows], mix)]
            found += [controls_of(predictions, chances(rows), mix)] if chances else []
            return np.hstack(found, dtype=np.float32)

        found = out_of_fold(columns, folds, examples.width)
        parts, controls = np.hsplit(found, [2 * len(members)])
        return cls(examples, folds, members, parts, controls if chances else None)

    def says(self, rows: Ints) -> Floats:
        return says_of(self.members, self.examples, rows, self.parts)

    def controlling(self, more: Floats) -> "CrossFit":
        controls = more if self.controls is None else np.hstack([self.controls, more])
        return replace(self, controls=controls)

    @cached_property
    def means(self) -> Means:
        """For new cases."""
        stack = self._stack(np.arange(len(self.folds)))
        return Means.pruned([member.whole for member in self.members], stack)

    @cached_property
    def fold_means(self) -> list[Means]:
        found = []
        for fold in range(int(self.folds.max()) + 1):
            stack = self._stack(np.flatnonzero((self.folds != fold) | (len(self.folds) == 1)))
            found.append(Means.pruned([member.folds[fold] for member in self.members], stack))
        return found

    @cached_property
    def unlearned(self) -> float:
        """The share of the cases' worth that it may have missed: what its best two dispute."""
        rows = self.parts[:: len(self.parts) // MOST_STACKED_ROWS + 1, : len(self.members)]
        worths = rows - rows.mean(axis=0, dtype=float)
        worths /= np.linalg.norm(worths, axis=0) + 1e-300
        likeness = np.triu(worths.T @ worths, 1)
        return float(1 - likeness.max(initial=0) ** 2)

    def out_of_fold(self, function: Callable[[int, Floats, Ints], Floats]) -> Floats:
        """Joins `function(fold, means, rows)`, where the means have never seen those rows."""
        examples, means = self.examples, self.fold_means

        def judged(fold: int, rows: Ints) -> Floats:
            return function(fold, means[fold](examples.states(examples.rows[rows])), rows)

        return out_of_fold(judged, self.folds, examples.width)

    def model(self, fitted: Floats, units: Ints, rng: Generator) -> RewardModel:
        """With noise and ignorance. `fitted` is each row's out-of-fold mean."""
        repeats = _design_effect(self.examples, fitted, units)
        rows = rng.permutation(len(fitted))[:MOST_STACKED_ROWS]
        examples, fitted = self.examples.subset(rows), fitted[rows]
        noise, squares = plain_noise(examples, fitted), (examples.rewards - fitted) ** 2
        if self.members and examples.varies and squares.any() and not noise.two_values:
            relative = examples._replace(rewards=squares / noise.variances[examples.actions])
            noise = replace(
                noise, scaling=fitting.trees(relative, self.folds[rows], rng, True).whole
            )
        nets = (x.whole.copy(0).arrays for x in self.members if "w2" in x.whole.arrays)
        net = {k: x[..., :1] if k[1] == "2" else x for k, x in next(nets, {}).items()}
        sample = examples.rows[: min(ignorance.SAMPLED_ROWS, 2**24 // examples.n_inputs)]
        features = ignorance.Features.of(
            net, examples.states(sample), MOST_FEATURES, examples.n_actions
        )
        scale, worth = float(examples.rewards.std()) or 1.0, len(self.folds) / len(rows) / repeats
        covariances = _covariances(examples, fitted, noise, features, scale, worth)
        own_noise = means_by(examples.actions, squares, examples.n_actions)
        noise = replace(
            noise, variances=np.where(self.means.stack.varies, noise.variances, own_noise)
        )
        return RewardModel(self.means, noise, features, covariances, scale)

    def _stack(self, rows: Ints) -> Stack:
        rows = rows if self.is_fair is None else rows[self.is_fair[rows]]
        data, rows = self.examples, rows[:: len(rows) // MOST_STACKED_ROWS + 1]
        actions, rewards = data.actions[rows], data.rewards[rows]
        is_flat = are_flat(actions, rewards, data.n_actions)
        usual = self.parts[rows, : len(self.members)].mean(axis=0, dtype=float)
        # What other actions say of a case would only blur these, and theirs the others.
        rows = rows[~is_flat[actions]]
        seen = self.parts[rows].astype(float), data.actions[rows], data.rewards[rows]
        controls = None if self.controls is None else self.controls[rows].astype(float)
        says, by_traits = self.says(rows), data.traits is not None
        found = fit_stack(*seen, data.mix, by_traits, self.is_personal, controls, says)
        if not is_flat.any():
            return found
        found = against_flat(found, *seen, says, usual, self.is_personal)
        return found._replace(
            levels=np.where(is_flat, means_by(actions, rewards, data.n_actions), found.levels),
            caution=found.caution * ~is_flat,
            varies=1.0 - is_flat,
        )


def _members(examples: Examples, folds: Ints, rng: Generator) -> list[Folded]:
    if len(folds) < FEWEST_ROWS or not folds.any() or not np.ptp(examples.rewards):
        return []
    learners: list[fitting.Learner] = []
    if examples.varies:
        learners = [
            *rate_learners(fitting.networks, examples),
            fitting.networks,
            fitting.trees,
            *[fitting.lines] * linear.is_affordable(examples),
        ]
    elif examples.traits is not None:
        learners = [fitting.networks]
    return fitting.side_by_side(learners, examples, folds, rng)


def _covariances(
    examples: Examples,
    fitted: Floats,
    noise: Noise,
    features: ignorance.Features,
    scale: float,
    worth: float,
) -> Floats:
    """Of each action's weights on the features. Each row is `worth` so many independent ones."""
    prior = (fitted.var() + UNKNOWN_SHARE * noise.variances.mean()) / scale**2 + 1e-12
    vague = np.eye(features.directions.shape[1] + 1) / prior
    found = np.empty((examples.n_actions, *vague.shape), np.float32)

    def described(at: Ints) -> Floats:
        states, actions = examples.states(examples.rows[at]), examples.actions[at]
        louder = noise(states, actions, fitted[at]) / (noise.variances[actions] + 1e-300)
        return np.column_stack([features(states), (louder - 1).clip(0) ** 0.5])

    for action, own in enumerate(rows_by(examples.actions, examples.n_actions)):
        seen, excess = np.hsplit(in_chunks(described, own, width=examples.n_inputs), [-1])
        weight = worth / (noise.variances[action] / scale**2 + 1e-9)
        usual = np.linalg.inv(vague + weight * (seen.T @ seen))
        # Cases that are noisier than their action's usual ones teach less (White 1980).
        loud = (seen * excess) @ usual
        # What the errors show the members to have missed is not corrected, so it is doubt too.
        missed = weight * usual @ ((examples.rewards[own] - fitted[own]) @ seen) / scale
        found[action] = usual + weight * (loud.T @ loud) + np.outer(missed, missed)
    return found


def _design_effect(examples: Examples, fitted: Floats, units: Ints) -> float:
    """How many rows count as one, since a unit's errors under an action go together."""
    if units.max() + 1 == len(units):
        return 1.0
    errors = examples.rewards - fitted
    cells = np.unique(units * examples.n_actions + examples.actions, return_inverse=True)[1]
    sums = np.bincount(cells, errors)
    return max(float(sums @ sums / (errors @ errors + 1e-300)), 1.0)


def plain_noise(examples: Examples, fitted: Floats) -> Noise:
    """By the action and the mean alone."""
    rewards, actions, count = examples.rewards, examples.actions, examples.n_actions
    squares, ends = (rewards - fitted) ** 2, (float(rewards.min()), float(rewards.max()))
    sums = np.bincount(actions, squares, count) + PRIOR_ROWS * squares.mean()
    variances = sums / (np.bincount(actions, minlength=count) + PRIOR_ROWS)
    is_binary = ends[0] < ends[1] and has_two_values(rewards)
    return Noise(variances, None, ends if is_binary else None)
