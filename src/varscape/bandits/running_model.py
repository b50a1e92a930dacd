"""The reward model, refitted as outcomes come.

It needs no folds: each member is judged by what it forecast for outcomes that it had not yet seen.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from varscape.bandits.coding import encoding_of, is_outgrown
from varscape.bandits.contract import Problem
from varscape.bandits.disagreement import Disagreement
from varscape.bandits.history import Outcomes
from varscape.core.arrays import Floats
from varscape.core.groups import means_by
from varscape.policy.encoding import Encoding
from varscape.rewards import folds, linear
from varscape.rewards.cross_fitting import FEWEST_ROWS
from varscape.rewards.examples import Examples, has_two_values
from varscape.rewards.ignorance import Features
from varscape.rewards.members import Member
from varscape.rewards.model import Means
from varscape.rewards.networks import BATCH, Networks
from varscape.rewards.stacking import Stack, are_flat, fit_stack, levels_of, parts_of
from varscape.rewards.trees import Binned, Trees

MEMBERS = 4  # a network that learns closely, one that does not, trees, and lines
CLOSE_WIDTH, CLOSE_PASSES, MOST_STEPS = 128, 200, 150  # passes over the new outcomes, at each refit
LOOSE_WIDTH, LOOSE_PASSES = 32, 4
IDLE_SHARE = 0.3  # of its steps, for a close network that has earned no weight
FRESH_STEPS = 3  # times as many, for a network that starts afresh
TREE_GROWTH, SEARCH_GROWTH, MOST_TREES = 1.3, 3.0, 120
REBUILD_GROWTH = 4  # of the outcomes, after which the inputs are standardised afresh
STAGE_GROWTH = 2  # a log that comes all at once is learned in stages, to judge the members
JUDGED_SHARE, FEWEST_JUDGED = 0.5, 200  # of the outcomes: the latest, by which members are weighed
JUDGED_VARIATION = 0.3  # of all the rewards', which those must hold
LAYER_ENTRIES, MOST_FEATURES = 60_000, 160  # actions × features² bounds the time of a choice
SAMPLED_ROWS = 1_000
FEW_INPUTS = 6  # too few to tell a corner that is untried from the rest, without hidden units
MOST_WEIGHT = 1.0  # of all members together
TELLING_WEIGHT = 0.3  # a close network with less has mostly learned noise by heart


class Base(NamedTuple):
    see: Callable[[Floats], tuple[Floats, Floats]]  # contexts to means and features
    means: Floats  # of the outcomes' contexts
    features: Floats
    departures: float  # the variance of the means that is due to who gets what
    doubts: Callable[[Floats], Floats]  # contexts to the variances of what it may have missed
    varies: Floats  # 0 for an action that pays the same in every case


class RunningModel:
    _encoding: Encoding

    def __init__(self, rng: Generator) -> None:
        self._rng, self._shape = rng, (0, 0)
        self.forget(0)

    def forget(self, start: int) -> None:
        self._seen = self._start = start
        self._members: list[Member | None] = [None] * MEMBERS
        self._parts = np.zeros((0, 2 * MEMBERS), np.float32)  # of the latest outcomes
        self._networks: list[Networks] = []
        self._is_close_useful = True
        self._built = self._grown = self._searched = self._trees = 0

    def refit(self, problem: Problem, outcomes: Outcomes, start: int) -> Base:
        if start > self._seen - len(self._parts) and len(outcomes) < self._seen - self._start:
            self.forget(start)  # the world has changed
        if self._shape != (shape := (len(problem.is_label), problem.n_actions)):
            self.forget(start)
        self._start, self._seen, self._shape = start, max(self._seen, start), shape
        stops = [len(outcomes)]
        while stops[-1] > STAGE_GROWTH * max(self._seen - start, FEWEST_ROWS) and len(stops) < 3:
            stops.append(stops[-1] * 2 // 3)
        for stop in reversed(stops):
            examples = self._learn(problem, outcomes.part(slice(stop)), start + stop - self._seen)
            self._seen = start + stop
        return self._base(examples)

    def _learn(self, problem: Problem, outcomes: Outcomes, new: int) -> Examples:
        count, mix = len(outcomes), np.full(problem.n_actions, 1 / problem.n_actions, np.float32)
        if new and any(self._members):
            states = self._encoding.states(outcomes.contexts[-new:])
            parts = parts_of(self._predictions(states), outcomes.actions[-new:], mix)
            self._parts = np.concatenate([self._parts, parts.astype(np.float32)])[-count:]
        is_stale = not self._networks or count > REBUILD_GROWTH * self._built
        if is_stale or is_outgrown(self._encoding, outcomes.contexts, problem.is_label):
            self._encoding, self._built = encoding_of(outcomes.contexts, problem.is_label), count
            self._networks, self._grown = [], 0
        rows, sizes = self._encoding.rows(outcomes.contexts), self._encoding.sizes
        seen = rows, sizes, outcomes.actions, outcomes.rewards
        examples = Examples(*seen, mix, problem.traits, self._encoding.reach)
        can_learn = (
            count >= FEWEST_ROWS
            and np.ptp(outcomes.rewards)
            and (examples.varies or problem.traits is not None)
        )
        if can_learn:
            self._members = [
                *self._trained(examples, new),
                self._boosted(examples),
                self._lined(examples),
            ]
        else:
            self._members, self._parts = [None] * MEMBERS, self._parts[:0]
        return examples

    def _trained(self, examples: Examples, new: int) -> list[Member]:
        """They go on from where they were."""
        target, rows = examples.target(folds.SQUARE_ROOT), np.arange(len(examples.rewards))
        most = MOST_STEPS
        if not self._networks:
            widths = CLOSE_WIDTH, LOOSE_WIDTH
            self._networks = [Networks(examples, target.start, 1, x, self._rng) for x in widths]
            new, most = len(rows), FRESH_STEPS * MOST_STEPS
        close = min(CLOSE_PASSES * new // BATCH, most) * (
            1 if self._is_close_useful else IDLE_SHARE
        )
        for network, steps in zip(
            self._networks, (close, min(LOOSE_PASSES * new // BATCH, most)), strict=True
        ):
            network.train(examples, target, [rows], int(steps) + 1)
        return [network.member(examples, target) for network in self._networks]

    def _boosted(self, examples: Examples) -> Member | None:
        count = len(examples.rewards)
        if not examples.varies or self._seen < self._grown:
            return self._members[2] if examples.varies else None
        self._grown = self._seen + int((TREE_GROWTH - 1) * count)
        examples = examples.subset(self._rng.permutation(count))
        binned, target = Binned.of(examples), examples.target()
        if count > SEARCH_GROWTH * self._searched:
            held = [np.arange(count) % folds.FOLDS == 0]
            self._searched, self._trees = (
                count,
                folds.boosted(binned, target, held, MOST_TREES, self._rng)[1],
            )
        trees = Trees(binned, target, np.ones(count, bool), self._rng)
        trees.grow(min(self._trees * 3 // 2 + 5, MOST_TREES))
        return trees.member()

    def _lined(self, examples: Examples) -> Member | None:
        if not (examples.varies and linear.is_affordable(examples)):
            return None
        earlier = self._members[3]
        is_alike = earlier and earlier.arrays["w0"].shape[1] == examples.n_inputs
        return linear.fit(
            examples, examples.target(folds.SQUARE_ROOT), earlier if is_alike else None
        )

    def _predictions(self, states: Floats) -> list[Floats]:
        return [x(states) if x else np.zeros((len(states), 1), np.float32) for x in self._members]

    def _base(self, examples: Examples) -> Base:
        encoding, mix, states = self._encoding, examples.mix, examples.states(examples.rows)
        judged = min(len(self._parts), max(_telling(examples.rewards), FEWEST_JUDGED))
        weights, varies = np.zeros((2, MEMBERS)), _varies(examples)
        if judged >= FEWEST_ROWS:
            latest = examples.subset(slice(-judged, None))
            parts = self._parts[-judged:].astype(float)
            weights[:] = fit_stack(
                parts, latest.actions, latest.rewards, mix, examples.traits is not None
            )[1:3]
            weights /= np.maximum(weights.sum(axis=1, keepdims=True) / MOST_WEIGHT, 1)
        self._is_close_useful = judged < FEWEST_JUDGED or weights[1, 0] > 0.1
        used = [i for i, member in enumerate(self._members) if member and weights[:, i].any()]
        members, (common, own) = (
            [x for i, x in enumerate(self._members) if x and i in used],
            weights[:, used],
        )
        predictions = [member(states) for member in members]
        parts = parts_of(predictions, examples.actions, mix)
        explained = parts @ np.append(common, own)
        levels = levels_of(examples.rewards - explained, examples.actions, len(mix))
        levels = np.where(varies, levels, means_by(examples.actions, examples.rewards, len(mix)))
        means = Means(members, Stack(levels, common, own, mix, varies=varies))
        is_close = weights[1, 0] >= TELLING_WEIGHT
        network = self._members[0 if is_close else 1]
        net = network.arrays if network and (is_close or examples.n_inputs <= FEW_INPUTS) else {}
        most = min(int((LAYER_ENTRIES / len(mix)) ** 0.5), MOST_FEATURES)
        sample = states[some := slice(None, None, len(states) // SAMPLED_ROWS + 1)]
        features = Features.with_inputs(net, sample, examples.sizes, most)

        def see(contexts: Floats) -> tuple[Floats, Floats]:
            states = encoding.states(contexts)
            return means(states), features(states)

        departures = parts[:, len(members) :] @ own
        spread = float(departures.var()) if len(departures) else 0.0
        fitted = np.broadcast_to(means.stack.means(predictions), (len(states), len(mix)))
        weighed = [(x, w) for x, w in zip(self._members, weights.mean(axis=0), strict=True) if x]
        doubts = Disagreement(weighed, means, sample.copy(), examples.actions[some])
        return Base(
            see,
            fitted,
            features(states),
            spread,
            lambda x: doubts(encoding.states(x)) * varies,
            varies,
        )


def _varies(examples: Examples) -> Floats:
    """Among yeses and noes, an action that has had only one kind may yet have the other."""
    if has_two_values(examples.rewards):
        return np.ones(examples.n_actions)
    return 1.0 - are_flat(examples.actions, examples.rewards, examples.n_actions)


def _telling(rewards: Floats) -> int:
    """How many of the latest to judge by: more, once every choice is right and they are alike."""
    variation = np.cumsum((rewards[::-1] - rewards.mean()) ** 2) if len(rewards) else np.zeros(1)
    varied = int(variation.searchsorted(JUDGED_VARIATION * variation[-1]))
    return max(int(JUDGED_SHARE * len(rewards)), varied)
