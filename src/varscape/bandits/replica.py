"""One process's copy of a live bandit's model, which it keeps up with the store."""

import json
import os
import threading
import time
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from varscape.bandits.arrivals import Arrivals
from varscape.bandits.coding import MOST_LABELS
from varscape.bandits.contract import Problem
from varscape.bandits.family import load_agent
from varscape.bandits.history import WINDOW
from varscape.bandits.learner import Learner, View
from varscape.bandits.sets import packed
from varscape.bandits.store import Store
from varscape.bandits.terms import USUAL_AGENT, Cell, Terms
from varscape.bandits.traits import traits_of
from varscape.core.arrays import Bools, Floats, Ints
from varscape.core.errors import InputError
from varscape.runs.streams import Stream, generator

MOST_AT_ONCE = 16  # outcomes that a choice waits for; a longer backlog goes to the background
BITS = {"true": "1", "false": "0"}
ROWS_AT_ONCE = 200  # that the background absorbs while it holds the lock


class Replica:
    """Callers hold `lock`. With a file, refits run on another thread, and otherwise in step."""

    def __init__(self, store: Store) -> None:
        self.store, self.marks = store, store.marks()
        self.terms = Terms(**store.about())
        self._codes: list[dict[str, int]] = [{} for _ in self.terms.features]
        agent, rng = load_agent(self.terms.agent), generator(self.terms.seed, Stream.AGENT)
        learner = agent.create(self._problem(), rng, agent.settings(**self.terms.settings))
        if not isinstance(learner, Learner):
            raise InputError("A live bandit needs one of the built-in contextual agents.")
        self.learner, self._arrivals = learner, Arrivals(store)
        self._lock, self._process = threading.RLock(), os.getpid()
        self._helper: threading.Thread | None = None
        self._failure: Exception | None = None
        self.catch_up(at_once=bool(store.file))

    @property
    def lock(self) -> threading.RLock:
        if self._process != os.getpid():  # a fork copies a held lock, and not its holder
            self._lock, self._process, self._helper = threading.RLock(), os.getpid(), None
        return self._lock

    def read_terms(self) -> None:
        before, self.marks = self.marks, self.store.marks()
        if self.marks.edition != before.edition:
            self.terms = Terms(**self.store.about())
            self.learner.change(self._problem())

    def sync(self) -> None:
        """Takes in what any process has stored since, without waiting for a refit."""
        if failure := self._failure:
            self._failure = None
            raise failure
        self.read_terms()
        if not self.store.file:
            self._take(self.learner.learn)
            return
        if self._unlearned <= MOST_AT_ONCE:
            self._take(self.learner.absorb, MOST_AT_ONCE)
        if not self._helper and (self.learner.is_due or self._unlearned):
            self._helper = threading.Thread(target=self._help, daemon=True)
            self._helper.start()

    def catch_up(self, at_once: bool) -> None:
        """As `sync`, but it waits until all is learned. The caller must not hold the lock.

        To learn `at_once` is quicker than to refit on the way, as if the outcomes came one by one.
        """
        if helper := self._helper:
            helper.join()
        with self.lock:
            self.read_terms()
            self._take(self.learner.absorb if at_once else self.learner.learn)
            if not self._helper:
                self.learner.refit_if_due()

    def await_units(self) -> None:
        """Until its first refit, a model has no scale. The caller must not hold the lock."""
        with self.lock:
            self.sync()
        if not self.learner.view.count and (helper := self._helper):
            helper.join()

    def coded(
        self, contexts: Sequence[Sequence[Cell]], allowed: Bools, adds_labels: bool = False
    ) -> Floats:
        """A label is numbered when its first outcome comes. Until then it has no input."""
        rows = np.zeros((len(contexts), len(self.learner.problem.is_label)))
        for i, (kind, codes) in enumerate(
            zip(self.terms.features.values(), self._codes, strict=True)
        ):
            cells = [context[i] for context in contexts]
            if kind != "label":
                rows[:, i] = [np.nan if cell is None else cell for cell in cells]
                continue
            for label in dict.fromkeys(cells) if adds_labels else ():
                if len(codes) < MOST_LABELS:
                    codes.setdefault(_key(label), len(codes))
            rows[:, i] = [codes.get(_key(cell), MOST_LABELS) for cell in cells]
        if self.learner.problem.has_sets:
            rows[:, -1] = packed(self.terms.active & ~allowed)  # so retiring one makes no new set
        return rows

    @property
    def _unlearned(self) -> int:
        return self.marks.outcomes - self._arrivals.read + self._arrivals.due

    def _take(self, learn: Callable[[Floats, Ints, Floats], None], most: int = 2 * WINDOW) -> None:
        if self._arrivals.fetch(self.marks.outcomes):
            self.learner.start_over()
        if found := self._arrivals.take(most):
            _, contexts, sets, actions, rewards = zip(*found, strict=True)
            allowed = np.zeros((len(sets), len(self.terms.actions)), bool)
            members = {text: json.loads(text) or slice(None) for text in set(sets)}
            for row, text in zip(allowed, sets, strict=True):
                row[members[text]] = True
            rows = self.coded(list(map(json.loads, contexts)), allowed, True)
            learn(rows, np.array(actions), np.array(rewards))

    def _help(self) -> None:
        try:
            while self._unlearned:
                with self.lock:
                    self._take(self.learner.absorb, ROWS_AT_ONCE)
                time.sleep(1e-4)  # lets a waiting choice have the lock
            with self.lock:
                work = self.learner.refitting() if self.learner.is_due else None
            if work:
                self._adopt(work())
        except Exception as error:  # the next call reports it
            self._failure = error
        finally:
            self._helper = None

    def _adopt(self, view: View) -> None:
        """Most of what came during the refit is caught up with outside the lock."""
        with self.lock:
            late, count = self.learner.history.since(view.count), self.learner.history.count
            view = view.widened(self.learner.problem.n_actions)
        if len(late):
            view.update(late.contexts, late.actions, late.rewards)
        with self.lock:
            self.learner.adopt(view, count)

    def _problem(self) -> Problem:
        terms = self.terms
        is_label = np.array([kind == "label" for kind in terms.features.values()], bool)
        table = terms.action_features and pd.DataFrame(terms.action_features)
        traits = traits_of(table, terms.actions) if isinstance(table, pd.DataFrame) else None
        if terms.agent == USUAL_AGENT:  # whatever decides `allowed` may sway the rewards too
            return Problem(np.append(is_label, False), len(terms.actions), traits, has_sets=True)
        return Problem(is_label, len(terms.actions), traits)


def _key(label: Cell) -> str:
    """Databases return true and false as 1 and 0."""
    return BITS.get(str(label).lower(), str(label or ""))
