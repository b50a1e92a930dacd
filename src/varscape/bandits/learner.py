"""What the built-in contextual agents share: a base model that is refitted now and then, a layer
over it that learns from every outcome, and a rule that turns their beliefs into chances."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from varscape.bandits import layer as layers
from varscape.bandits.coding import MOST_LABELS
from varscape.bandits.contract import Problem
from varscape.bandits.history import History, Outcomes
from varscape.bandits.layer import Layer, Rule, Sight
from varscape.core.arrays import Bools, Floats, Ints
from varscape.core.blas import one_blas_thread
from varscape.core.chunks import in_chunks

KNOWN_SHARE = 0.5  # of the rewards' spread; a mean that is less sure is not supported
CHECKED_EVERY = 50  # outcomes, for a change in the world


@dataclass
class View:
    """A model of the first `count` outcomes.

    Its rewards are over their cases' `stakes`, less `centre`, over `scale`.
    """

    see: Callable[[Floats], Sight]
    layer: Layer
    prior: Floats  # each feature's variance
    centre: float
    scale: float
    tamed: Callable[[Floats, Ints], Floats] = lambda rewards, actions: rewards
    # The variances of what the base model may have missed, before `scale`.
    doubts: Callable[[Floats], Floats] = lambda contexts: np.zeros((len(contexts), 1))
    real_noise: Floats | float = 1.0  # of the layer's, which has a floor even for a flat action
    stakes: Callable[[Floats], Floats] = lambda contexts: np.ones(len(contexts))
    count: int = 0

    def inner(self, rewards: Floats, actions: Ints) -> Floats:
        return (self.tamed(rewards, actions) - self.centre) / self.scale

    def update(self, contexts: Floats, actions: Ints, rewards: Floats) -> Floats:
        """Returns how far each reward was from its mean."""
        inner = self.inner(rewards / (stakes := self.stakes(contexts)), actions)
        return layers.learn(self.layer, self.see(contexts), actions, inner) * self.scale * stakes

    def widened(self, n_actions: int) -> "View":
        """New actions start from the others' average, and from the prior."""
        (weights, covariances, noise, optimism, drift), see = self.layer, self.see
        if not (new := n_actions - len(noise)):
            return self
        fresh = np.tile(np.diag(self.prior), (new, 1, 1)).astype(covariances.dtype)
        layer = Layer(
            np.pad(weights, ((0, new), (0, 0))),
            np.concatenate([covariances, fresh]),
            np.pad(noise, (0, new), "maximum"),
            np.pad(optimism, (0, new), "maximum"),
            drift,
        )

        def wider(contexts: Floats) -> Sight:
            sight = see(contexts)
            return sight._replace(means=np.pad(sight.means, ((0, 0), (0, new)), "mean"))

        real = np.append(np.broadcast_to(self.real_noise, len(noise)), np.ones(new))
        return replace(self, see=wider, layer=layer, real_noise=real)


class Learner(ABC):
    rule: ClassVar[Rule]

    def __init__(self, problem: Problem) -> None:
        self.problem, self.history = problem, History(len(problem.is_label))
        self.view = self.fit(self.history.since(0), 0)
        self._due = self._checked = 0
        self.adopt(self.view)

    @abstractmethod
    def fit(self, outcomes: Outcomes, start: int) -> View:
        """From the outcomes since number `start`. It may run on another thread, one at a time."""

    @abstractmethod
    def interval(self, remembered: int) -> int:
        """The outcomes until the next refit."""

    @abstractmethod
    def rule_settings(self, pending: int) -> Floats:
        """What `rule` needs, when so many choices wait for their outcomes."""

    def has_changed(self) -> bool:
        """Whether the world has, in which case it has just forgotten what came before."""
        return False

    def beliefs(self, contexts: Floats) -> Floats:
        """Rows × actions × the mean, its noise and its ignorance, the last two as deviations."""
        view, sight = self.view, self.view.see(contexts)
        means, variances = layers.beliefs(view.layer, sight)
        noise = np.outer(sight.noise, view.layer.noise)
        # A level that is followed with this gain is as unsure, alike for all actions.
        variances += view.layer.drift[1] * noise
        doubts = view.doubts(contexts) / view.scale**2
        variances += np.pad(doubts, ((0, 0), (0, means.shape[1] - doubts.shape[1])), "maximum")
        spreads = view.scale * np.sqrt([noise * view.real_noise, variances])
        found = np.stack([view.centre + view.scale * means, *spreads], axis=2)
        return np.asarray(found * view.stakes(contexts)[:, None, None])

    def is_known(self, contexts: Floats) -> Bools:
        """Rows × actions: whether outcomes of such cases have removed most of the ignorance."""
        has_new_label = (contexts[:, self.problem.is_label] >= MOST_LABELS).any(axis=1)
        variances = layers.beliefs(self.view.layer, self.view.see(contexts))[1]
        return np.asarray((variances < KNOWN_SHARE**2) & ~has_new_label[:, None])

    def chances(self, contexts: Floats, allowed: Bools | None = None, pending: int = 0) -> Floats:
        allowed = (
            np.ones((len(contexts), self.problem.n_actions), bool) if allowed is None else allowed
        )
        if not self.history.count:  # nor is anything compiled yet
            return np.asarray(allowed / allowed.sum(axis=1, keepdims=True))
        rule, settings = layers.chances_for(type(self).rule), self.rule_settings(pending)

        def of(rows: Floats, is_open: Bools) -> Floats:
            believed = layers.beliefs(self.view.layer, self.view.see(rows))
            believed[0] += self.view.layer.optimism * np.sqrt(believed[1])
            return rule(believed, is_open, settings)

        return in_chunks(of, contexts, allowed, width=self.problem.n_actions)

    def learn(self, contexts: Floats, actions: Ints, rewards: Floats) -> None:
        """As `absorb`, and refits in step: alike, however the outcomes are grouped."""
        done = 0
        while done < len(actions):
            self.refit_if_due()
            room = min(self._due, self._checked + CHECKED_EVERY) - self.history.count
            rows = slice(done, done := done + max(room, 1))
            self.absorb(contexts[rows], actions[rows], rewards[rows])
        self.refit_if_due()

    def absorb(self, contexts: Floats, actions: Ints, rewards: Floats) -> None:
        self._remember(
            Outcomes(contexts, actions, rewards, self.view.update(contexts, actions, rewards))
        )

    def start_over(self) -> None:
        self.history.clear()
        self._due = 0

    def change(self, problem: Problem) -> None:
        """It has gained actions, or learned which features are labels."""
        self.problem, self.view = problem, self.view.widened(problem.n_actions)

    def play(
        self, contexts: Floats, rewards: Floats, uniforms: Floats, actions: Ints, delay: int
    ) -> None:
        """Fills in `actions` as one choice after another would. `rewards` is rows × actions."""
        done = 0
        while done < len(actions):
            room = min(self._due - self.history.count, max(CHECKED_EVERY, done // 20), 2_000)
            stop, first = min(done + max(room, 1), len(actions)), max(done - delay, 0)
            view, rows = self.view, slice(first, stop)
            stakes = view.stakes(contexts[rows])
            inner = view.inner(rewards[rows] / stakes[:, None], np.arange(rewards.shape[1]))
            settings = self.rule_settings(min(done, delay))
            loop = layers.loop_for(type(self).rule)
            errors = loop(
                view.layer,
                view.see(contexts[rows]),
                inner,
                uniforms[done:stop],
                actions[rows],
                delay,
                settings,
            )
            known = np.arange(first, first + len(errors))
            self._remember(
                Outcomes(
                    contexts[known],
                    actions[known],
                    rewards[known, actions[known]],
                    errors * view.scale * stakes[: len(errors)],
                )
            )
            self.refit_if_due()
            done = stop

    @property
    def is_due(self) -> bool:
        return self.history.count >= self._due

    def refit_if_due(self) -> None:
        if self.is_due:
            self.adopt(self.refitting()())

    def refitting(self) -> Callable[[], View]:
        """The work of a refit, which needs no lock."""
        start, outcomes = self.history.start, self.history.since(0)

        def work() -> View:
            with one_blas_thread():
                view = self.fit(outcomes, start)
            view.count = start + len(outcomes)
            return view

        return work

    def adopt(self, view: View, absorbed: int = 0) -> None:
        """And catches up with the outcomes since it was fitted, past any that it has `absorbed`."""
        self.view, late = (
            view.widened(self.problem.n_actions),
            self.history.since(max(view.count, absorbed)),
        )
        self._due = view.count + self.interval(max(view.count - self.history.start, 0))
        if len(late):
            self.view.update(late.contexts, late.actions, late.rewards)

    def _remember(self, outcomes: Outcomes) -> None:
        history = self.history
        history.add(outcomes)
        if history.count >= self._checked + CHECKED_EVERY:
            self._checked = history.count
            self._due = 0 if self.has_changed() else self._due
