"""VLM with context: the reward model, learning as it goes. It explores by ignorance alone.

u(a) = μ(a) + σ(a)·√(β² + λ·ln⁺(σ(a)²/σ(best)²)),    p(a) ∝ exp((u(a) − max u) / (τ·σ))

σ is the ignorance of the mean μ, so noise that is well measured earns no bonus. The logarithm
grows as an action falls behind in tries, so that a few unlucky ones never close it for good.
"""

import math
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np
from numpy.random import Generator

from varscape.bandits import no_context, noise, retries, sets
from varscape.bandits.changes import since_a_drop, since_a_drop_in_a_group
from varscape.bandits.contract import ContextualAgent, Problem
from varscape.bandits.drift import OWN_DRIFT, drift_of, layer_for, was_its_own, with_level
from varscape.bandits.history import WINDOW, Outcomes
from varscape.bandits.layer import Sight, beliefs
from varscape.bandits.learner import CHECKED_EVERY, Learner, View
from varscape.bandits.rare_rewards import (
    Sizes,
    are_rare,
    may_have_jackpots,
    sizes_follow_the_case,
    unseen_worth,
)
from varscape.bandits.running_model import Base, RunningModel
from varscape.bandits.stakes import Stakes, stakes_of
from varscape.core.arrays import Bools, Floats, Ints
from varscape.core.groups import centred_by, means_by
from varscape.core.jit import jitable
from varscape.core.settings import Model
from varscape.rewards.examples import has_two_values

# These are heuristics, tuned on other seeds than those reported. The study `contextual` measures
# them.
OPTIMISM, CATCH_UP = 0.9, 0.5  # β and λ
# τ; and more of it, times the share of outcomes not yet known.
SOFTNESS, WAITING_SOFTNESS = 0.1, 0.5
DRIFT_SOFTNESS, DRIFT_BONUS = 0.4, 0.3  # τ, and the share of β and λ, where rewards drift
EARLY_GROWTH, LATE_GROWTH, LATE = 0.12, 0.3, 5_000  # of the outcomes, between refits
UNKNOWN_SHARE, EARLY_TRIES = 0.012, 5  # what the base may miss: for good, and until so many tries
SEARCH_BUDGET = 0.3  # tries to look for whom a trailing action suits, over the outcomes' root
MOST_LEVEL = 4
SAMPLED_CASES = 100


class Settings(Model):
    noise: Literal["own", "pooled"] = "own"
    bonus: bool = True


@jitable
def optimistic(means: Floats, variances: Floats, settings: Floats, chances: Floats) -> None:
    optimism, catch_up, softness = settings[0], settings[1], settings[2]
    known, top = variances[means.argmax()], 0
    for a in range(len(means)):
        behind = max(math.log(variances[a] / known), 0.0)
        chances[a] = means[a] + math.sqrt(variances[a] * (optimism**2 + catch_up * behind))
        top = a if chances[a] > chances[top] else top
    best = chances[top]
    for a in range(len(means)):
        gap = (best - chances[a]) / (softness * math.sqrt(variances[a] + variances[top]))
        chances[a] = math.exp(-min(gap, 50.0))


class VLMContext(Learner):
    rule = optimistic

    def __init__(self, problem: Problem, rng: Generator, settings: Settings) -> None:
        self.settings, self._model = settings, RunningModel(rng)
        self._has_traits = problem.traits is not None
        self._is_featureless = problem.has_sets and len(problem.is_label) == 1
        self._is_plain = self._is_featureless and not self._has_traits
        self._tries = sets.SetTries()
        self._stakes: Stakes | None = None
        self._retries: Floats = np.zeros(0)
        super().__init__(problem)

    def absorb(self, contexts: Floats, actions: Ints, rewards: Floats) -> None:
        if self.problem.has_sets:
            self._tries.add(contexts, actions)
        super().absorb(contexts, actions, rewards)

    def change(self, problem: Problem) -> None:
        added, history = range(self.problem.n_actions, problem.n_actions), self.history
        if added and history.count and problem.has_sets and not self._has_traits:
            history.recode(lambda contexts: sets.before_adding(contexts, added))
            self._tries, earlier = sets.SetTries(), history.since(0)
            self._tries.add(earlier.contexts, earlier.actions)
        super().change(problem)

    def has_changed(self) -> bool:
        history, outcomes = self.history, self.history.since(0)
        paid = outcomes.rewards, outcomes.errors
        late = since_a_drop(*paid, 1) or since_a_drop_in_a_group(outcomes)
        if not late and (late := since_a_drop(*paid, -1)) and self._is_plain:
            late *= not no_context.was_led(outcomes, late)
        if not late and was_its_own(self.view.layer, outcomes.actions, CHECKED_EVERY):
            late = CHECKED_EVERY
        if self.problem.has_sets and not self._has_traits:  # where `chances` adds the retries
            self._retries, mended = retries.reviewed(outcomes, self.problem.n_actions)
            late = late or mended
        if late:
            history.restart(late)
        return bool(late)

    def chances(self, contexts: Floats, allowed: Bools | None = None, pending: int = 0) -> Floats:
        found = super().chances(contexts, allowed, pending)
        if allowed is None or self._has_traits:
            return found
        found[:, : len(self._retries)] += allowed[:, : len(self._retries)] * self._retries
        if len(self._tries.bits):
            due = allowed & self._tries.due(contexts, allowed.shape[1])
            found += due / due.sum(axis=1, keepdims=True).clip(1)
        return np.asarray(found / found.sum(axis=1, keepdims=True))

    def interval(self, remembered: int) -> int:
        if remembered >= WINDOW:
            return WINDOW
        if self._is_plain:  # refits cost little
            return max(remembered // 20, 1)
        return max(int(remembered * (EARLY_GROWTH if remembered < LATE else LATE_GROWTH)), 1)

    def rule_settings(self, pending: int) -> Floats:
        waiting = pending / (pending + self.history.count - self.history.start + 1)
        explores = self.settings.bonus
        softness = (SOFTNESS + WAITING_SOFTNESS * waiting) if explores else 1e-9
        bonus = float(explores and not self._is_plain)  # there, the layer has it
        # Only tries at like times can be compared. Features would spread them out by themselves.
        if explores and self.view.layer.drift[1] and self._is_featureless:
            softness, bonus = max(softness, DRIFT_SOFTNESS), DRIFT_BONUS
        return np.array([OPTIMISM * bonus, CATCH_UP * bonus, softness])

    def fit(self, outcomes: Outcomes, start: int) -> View:
        problem = self.problem  # another thread may add an action meanwhile
        count = problem.n_actions
        self._is_plain = self._is_plain and not (
            len(self._tries.bits) or drift_of(outcomes.rewards, outcomes.actions, count)
        )
        if self._is_plain:
            view = no_context.view_of(outcomes, count, self.settings.noise == "pooled")
            view.layer.optimism[:] *= self.settings.bonus
            return view
        earlier, is_label = self._stakes, problem.is_label[: -1 if problem.has_sets else None]
        self._stakes = stakes = stakes_of(outcomes, is_label, earlier)
        if (stakes and stakes.column) != (earlier and earlier.column):
            self._model.forget(start)
        if not stakes:
            return self._layered(problem, outcomes, start)
        return replace(self._layered(problem, outcomes.over(stakes.of), start), stakes=stakes.of)

    def _layered(self, problem: Problem, outcomes: Outcomes, start: int) -> View:
        count = problem.n_actions
        unseen: Floats = np.zeros(count)
        uses = no_context.uses_after(len(outcomes))
        paid = outcomes.rewards, outcomes.actions
        if len(outcomes) and not self._has_traits and may_have_jackpots(*paid):
            unseen = unseen_worth(*paid, count, uses)
        sizes = Sizes.of(outcomes.rewards, outcomes.actions, count)
        if sizes.own_share < 1 and sizes_follow_the_case(outcomes):
            sizes = replace(sizes, own_share=1.0)
        outcomes = replace(outcomes, rewards=sizes(outcomes.rewards, outcomes.actions))
        rewards = outcomes.rewards if len(outcomes) else np.zeros(1)
        centre, scale = float(rewards.mean()), float(rewards.std()) or abs(float(rewards[0])) or 1.0
        base, pools = self._base(problem, outcomes, start), self.settings.noise == "pooled"
        errors, is_binary = outcomes.errors / scale, has_two_values(rewards)
        multiplies = are_rare(outcomes.rewards)
        by_case = None if pools or multiplies or is_binary else noise.by_case(outcomes, base, scale)
        sight = partial(_sight, centre, scale, by_case, multiplies)
        unknown = UNKNOWN_SHARE + EARLY_TRIES / (EARLY_TRIES + len(outcomes) / count)
        # A group with stakes of its own is another kind of case, which the rest say little of.
        unknown += bool(self._stakes and problem.is_label[self._stakes.column])
        spread = min(unknown + base.departures / scale**2, 1.0)
        errors = errors / np.sqrt(by_case(base.means, base.features)) if by_case else errors
        variances = noise.of_actions(
            errors, outcomes.rewards / scale, outcomes.actions, count, pools
        )
        prior = np.append(variances.max(initial=1.0), np.full(base.features.shape[1] - 1, spread))
        seen = (
            sight(base.means, base.features),
            outcomes.actions,
            (outcomes.rewards - centre) / scale,
        )
        costs = variances * len(problem.is_label) / (SEARCH_BUDGET * len(rewards) ** 0.5)
        priors = _widened(prior, base.means / scale, costs, 1 if is_binary else np.inf)
        layer = layer_for(*seen, priors, variances)
        prior = np.append(prior, OWN_DRIFT) if layer.drift[1] else prior

        def see(means: Floats, features: Floats) -> Sight:
            found = sight(means, features)
            return with_level(found, 0) if layer.drift[1] else found

        if self.settings.bonus and unseen.any():
            layer.covariances[:, 0, 0] += (unseen / scale / np.log(uses)) ** 2
            sample = see(base.means[-SAMPLED_CASES:], base.features[-SAMPLED_CASES:])
            layer.optimism[:] = unseen / scale / np.sqrt(beliefs(layer, sample)[1]).mean(axis=0)
        own = means_by(
            outcomes.actions, centred_by(outcomes.actions, outcomes.rewards / scale) ** 2, count
        )
        return View(
            lambda contexts: see(*base.see(contexts)),
            layer,
            prior,
            centre,
            scale,
            sizes,
            base.doubts,
            np.where(base.varies, 1, own / variances),
        )

    def _base(self, problem: Problem, outcomes: Outcomes, start: int) -> Base:
        if not problem.has_sets:
            return self._model.refit(problem, outcomes, start)
        bits = self._tries.bits if len(self._tries.bits) else np.zeros(1, int)
        is_label = np.append(problem.is_label[:-1], np.zeros(len(bits), bool))
        outcomes = replace(outcomes, contexts=sets.unpacked(outcomes.contexts, bits))
        base = self._model.refit(problem._replace(is_label=is_label), outcomes, start)
        unpacked = partial(sets.unpacked, bits=bits)
        return base._replace(
            see=lambda x: base.see(unpacked(x)), doubts=lambda x: base.doubts(unpacked(x))
        )


def _sight(
    centre: float,
    scale: float,
    by_case: noise.ByCase | None,
    multiplies: bool,
    means: Floats,
    features: Floats,
) -> Sight:
    if by_case:  # in double precision, since the variances lie far apart
        return Sight((means - centre) / scale, features.astype(float), by_case(means, features))
    level = np.ones(len(means), np.float32)
    if multiplies:  # where a case is likelier to pay, its noise and its actions' gaps are larger
        level[:] = (means.mean(axis=1) / centre).clip(1 / MOST_LEVEL, MOST_LEVEL)
        features = features * level[:, None]
    return Sight(((means - centre) / scale).astype(np.float32), features, level)


def _widened(prior: Floats, means: Floats, costs: Floats, most: float) -> Floats:
    """For each action. One that trails by much on average may differ as much from case to case.

    Finding out takes too many tries if its squared gap is below its entry in `costs`.
    """
    levels, found = means.sum(axis=0) / max(len(means), 1), np.tile(prior, (means.shape[1], 1))
    gaps = (levels.max() - levels) ** 2
    found[:, 1:] = (gaps**3 / (gaps**2 + costs**2))[:, None].clip(prior[1:], most)
    return found


AGENT = ContextualAgent(settings=Settings, create=VLMContext)
