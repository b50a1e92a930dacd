"""The live bandit: it chooses now, and learns when outcomes come."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Unpack, overload

import numpy as np
import pandas as pd

from varscape.bandits import live_tables
from varscape.bandits.history import unsorted
from varscape.bandits.repeats import unlearned
from varscape.bandits.replica import Replica
from varscape.bandits.store import Store
from varscape.bandits.terms import USUAL_EXPLORATION, Cell, Terms
from varscape.core import consulted, weights
from varscape.core.arrays import Bools, Floats
from varscape.core.chances import drawn, uniforms_of
from varscape.core.checks import checked_number
from varscape.core.chunks import in_chunks
from varscape.core.errors import InputError
from varscape.core.flags import LogFlags, TableFlags
from varscape.core.settings import validate
from varscape.data.loading import LogSource
from varscape.policy.protocol import Action
from varscape.tables.labels import Positions, identity
from varscape.tables.options import Reading
from varscape.tables.sources import TableSource, is_frame

KIND = "bandit"


class Choice(NamedTuple):
    """What a live bandit chose.

    Attributes:
        id: To give to `reward` when the outcome is known.
        action: One of your labels.
        probability: The chance that this action had.
    """

    id: int
    action: Action
    probability: float


class Bandit:
    """Build one with `make_bandit`. Any number of threads may share it."""

    def __init__(self, store: Store) -> None:
        self._store, self._replica = store, Replica(store)
        self._answered: dict[int, int] = {}  # by action, the id up to which `record` has looked

    def __repr__(self) -> str:
        return f"Bandit({self._terms.agent}, actions {self.actions}, features {self.features})"

    @property
    def actions(self) -> list[Action]:
        """Those that are not retired."""
        with self._current():
            return [
                x
                for x, is_active in zip(self._terms.actions, self._terms.active, strict=True)
                if is_active
            ]

    @property
    def features(self) -> list[str]:
        return list(self._terms.features)

    @overload
    def choose(  # type: ignore[overload-overlap]
        self, context: pd.DataFrame, allowed: Iterable[Action] | None = None
    ) -> pd.DataFrame: ...

    @overload
    def choose(self, context: object = None, allowed: Iterable[Action] | None = None) -> Choice: ...

    def choose(
        self, context: Any = None, allowed: Iterable[Action] | None = None
    ) -> Choice | pd.DataFrame:
        """An action for a context (a mapping by feature, or a sequence) or each row of a table.

        `allowed` has the actions that may be given. A context may hold them too, under that name.
        """
        allowed = allowed if allowed is None or isinstance(allowed, str) else list(allowed)
        if not is_frame(context) or isinstance(context, pd.Series):
            own = context.get("allowed") if isinstance(context, Mapping | pd.Series) else None
            return self._choose([context], [own], allowed)[0]
        if isinstance(context, pd.DataFrame) and context.index.empty:  # as a quiet batch may be
            return pd.DataFrame([], context.index, Choice._fields)
        cases = live_tables.read_cases(context, self._terms, (), Reading())
        return pd.DataFrame(
            self._choose(cases.contexts, cases.allowed, allowed), cases.kept.index, Choice._fields
        )

    def reward(self, id: int | Iterable[int], reward: float | Iterable[float]) -> int:
        """The outcome of a choice, or of many. One bad entry records none.

        Only a choice's first outcome counts. It returns how many were new.
        """
        ids, rewards = _paired(id, reward, "id")
        with self._current(learns=False), self._store.writing():
            known = self._store.marks().choices
            numbers = [_checked_id(x, known) for x in ids]
            return sum(map(self._answer, numbers, rewards, strict=True))

    def act(self, context: object = None, greedy: bool = False) -> Action:
        """The action alone, for use with `record`. With `greedy`, the one that looks best."""
        context = context if self._terms.features else None
        if not greedy:
            return self._choose([context], [None], None)[0].action
        found = self.beliefs(context)
        return found["action"].tolist()[int(found["value"].fillna(-np.inf).argmax())]

    def record(self, actions: Any, rewards: float | Iterable[float]) -> None:
        """Outcomes by their actions, where there are no features. One bad entry records none."""
        if self._terms.features:
            raise InputError(
                "With features, an outcome needs its choice: use reward(choice.id, ...)."
            )
        labels, paid = _paired(actions, rewards, "action")
        with self._current(learns=False), self._store.writing():
            numbers = list(map(self._terms.number, labels))
            for action, amount in ((numbers[at], paid[at]) for at in unsorted(paid)):
                choice = self._store.pending(action, self._answered.get(action, 0))
                choice = self._answered[action] = choice or self._store.add_choice(
                    time.time(), [], [], action, None
                )
                self._answer(choice, amount)

    def learn(self, log: LogSource, **columns: Unpack[LogFlags]) -> None:
        """Starts from a one-step log, with the column keywords of `fit`.

        Its rows stay out of `log()`. Rows that it has learned before are passed over.
        """
        with self._current():
            found = live_tables.read_outcomes(log, self._terms, columns)
            with self._store.writing():
                self._replica.read_terms()
                cells, number = self._cells(found.contexts, True), self._terms.number
                rows = list(zip(cells, map(number, found.actions), found.rewards, strict=True))
                new = [x for x in unlearned(rows, self._store) if found.is_fair[x]]
                for at in (new[x] for x in unsorted([found.rewards[x] for x in new])):
                    (context, action, reward), allowed = rows[at], map(number, found.allowed[at])
                    choice = self._store.add_choice(
                        time.time(), context, sorted(allowed), action, None
                    )
                    self._store.add_outcome(choice, reward)
        self._replica.catch_up(at_once=True)

    def add_action(self, label: Action, features: Mapping[str, object] | None = None) -> None:
        """Adds an action, or brings a retired one back.

        `features` are its own, unless `action_features` had them.
        """
        label = label.item() if isinstance(label, np.generic) else label
        with self._changing() as about:
            if (place := Positions(about["actions"])(label)) < 0:
                about["actions"].append(label)
            about["retired"] = [x for x in about["retired"] if x != place]
            about["action_features"] = live_tables.with_traits(
                about["action_features"], label, features
            )

    def retire_action(self, label: Action) -> None:
        """It is no longer chosen. Outcomes of its earlier choices still count."""
        with self._changing() as about:
            about["retired"] = sorted({*about["retired"], self._terms.number(label)})

    def log(self) -> pd.DataFrame:
        """Its choices that have outcomes. `attrs` counts those that are `pending` or `left_out`."""
        with self._current():
            return live_tables.log_of(self._store, self._terms)

    def beliefs(self, context: object = None) -> pd.DataFrame:
        """Each action's value, noise and ignorance in this context.

        Its outcomes, `n`, and its `pending` choices are counted over all contexts.
        """
        consulted.note(self)
        self._replica.await_units()
        with self._current():
            terms, learner = self._terms, self._replica.learner
            rows = self._replica.coded(self._cells([context]), terms.active[None])
            counts = np.zeros((len(terms.actions), 3), int)
            for action, *own in self._store.counts():
                counts[action] = own
            value, noise, ignorance = np.where(counts[:, 0] > 0, learner.beliefs(rows)[0].T, np.nan)
        ignorance = np.nan_to_num(ignorance, nan=np.inf)
        columns = {
            "action": terms.actions,
            "n": counts[:, 0],
            "pending": counts[:, 1],
            "value": value,
        }
        columns |= {"aleatoric_std": noise, "epistemic_std": ignorance, "bonus": ignorance}
        return pd.DataFrame(columns)[terms.active].reset_index(drop=True)

    def predict(
        self,
        table: TableSource,
        keep: str | Sequence[str] = (),
        all_actions: bool = False,
        **reading: Unpack[TableFlags],
    ) -> pd.DataFrame:
        """Each row's best-looking action, as a policy's `predict` gives it.

        No choice is recorded.
        """
        consulted.note(self)
        cases = live_tables.read_cases(table, self._terms, keep, Reading.of(reading))
        self._replica.await_units()
        with self._current():
            terms, allowed = self._terms, self._open(cases.allowed, None)
            rows = self._replica.coded(self._cells(cases.contexts), allowed)
            believed = in_chunks(self._replica.learner.beliefs, rows, width=3 * len(terms.actions))
            known = in_chunks(self._replica.learner.is_known, rows, width=len(terms.actions))
            remembered = self._replica.learner.history.since(0).actions
        tried = np.bincount(remembered, minlength=len(terms.actions))[None] > 0
        return live_tables.predictions(
            believed, known, tried, allowed, terms, cases.kept, all_actions
        )

    def save(self, path: str | Path) -> Path:
        """A copy of all that it has chosen and been told, which `load_agent` opens in memory."""
        with self._current():
            content = np.frombuffer(self._store.content(), np.uint8)
        return weights.write(path, weights.pack(KIND, {}, {"store": content}))

    @property
    def _terms(self) -> Terms:
        return self._replica.terms

    @contextmanager
    def _current(self, learns: bool = True) -> Iterator[None]:
        """Outcomes that are reported in a row are learned together, when they are next needed."""
        with self._replica.lock:
            if (wait := self._terms.wait) and self._store.is_overdue(before := time.time() - wait):
                with self._store.writing():
                    self._store.expire(before, self._terms.default_reward)
            if learns:
                self._replica.sync()
            else:
                self._replica.read_terms()
            yield

    @contextmanager
    def _changing(self) -> Iterator[dict[str, Any]]:
        with self._current(), self._store.writing():
            self._replica.read_terms()
            yield (about := self._store.about())
            self._store.change(validate(Terms, about, "The bandit").checked().model_dump())

    def _answer(self, choice: int, reward: float) -> bool:
        """Where silence is an outcome too, those that come early are no fair sample."""
        if self._terms.default_reward is None:
            return self._store.add_outcome(choice, reward)
        return self._store.hold_outcome(choice, reward)

    def _cells(self, contexts: Sequence[object], is_stored: bool = False) -> list[list[Cell]]:
        """In a transaction, if the kinds of features that had none yet are to be stored."""
        kinds = dict(self._terms.features)
        cells = [self._terms.cells(context, kinds) for context in contexts]
        if kinds == self._terms.features:
            return cells
        if is_stored:
            self._store.change(self._store.about() | {"features": kinds})
            return cells
        is_new = [not kind for kind in self._terms.features.values()]
        return [
            [None if new else cell for cell, new in zip(row, is_new, strict=True)] for row in cells
        ]

    def _open(self, own: Sequence[object], common: object) -> Bools:
        shared, known = self._terms.open_to(common), {None: self._terms.active}
        rows = [known[None] if x is None else self._terms.open_to(x) for x in own]
        found = np.array(rows, bool).reshape(len(own), len(shared)) & shared
        if not found.any(axis=1).all():
            raise InputError("A context's own allowed actions are not among those of `allowed`.")
        return np.asarray(found)

    def _choose(
        self, contexts: Sequence[object], own: Sequence[object], common: object
    ) -> list[Choice]:
        with self._current():
            terms, replica, allowed = self._terms, self._replica, self._open(own, common)
            cells = self._cells(contexts)
            pending = replica.marks.choices - replica.marks.outcomes + len(contexts) - 1
            rows = replica.coded(cells, allowed)
            chances = _with_floor(replica.learner.chances(rows, allowed, pending), allowed, terms)
            with self._store.writing():
                if not all(terms.features.values()):
                    replica.read_terms()
                    cells = self._cells(contexts, is_stored=True)
                first, now = self._store.marks().choices + 1, time.time()
                actions = drawn(chances, uniforms_of(terms.seed, first, len(cells))).tolist()
                choices = []
                for row, is_open, action, odds in zip(
                    cells, allowed, actions, chances, strict=True
                ):
                    number = self._store.add_choice(
                        now, row, np.flatnonzero(is_open).tolist(), action, odds[action]
                    )
                    choices.append(Choice(number, terms.actions[action], float(odds[action])))
        return choices


def _with_floor(chances: Floats, allowed: Bools, terms: Terms) -> Floats:
    counts = allowed.sum(axis=1, keepdims=True)
    least = USUAL_EXPLORATION / counts if terms.min_probability is None else terms.min_probability
    return np.asarray(np.minimum((1 - least * counts) * chances + least * allowed, 1))


def _paired(keys: Any, rewards: Any, what: str) -> tuple[list[object], list[float]]:
    if np.ndim(rewards) == 0 and np.ndim(keys) == 0:
        keys, rewards = [keys], [rewards]
    if np.ndim(keys) == 0 or np.ndim(rewards) == 0 or len(keys) != len(rewards):
        raise InputError(f"Give one {what} for each reward.")
    if isinstance(keys, pd.Series) and isinstance(rewards, pd.Series):
        ours, theirs = keys.index, rewards.index
        if not ours.equals(theirs) and ours.isin(theirs).all():
            raise InputError(
                f"The {what}s and the rewards have one index, but in different orders."
            )
    return list(keys), [checked_number(x, "reward") for x in rewards]


def _checked_id(given: object, known: int) -> int:
    """It may have come back as text, or as a float."""
    text = identity(given)
    if not (text.isascii() and text.isdigit() and len(text) < 20 and 1 <= int(text) <= known):
        raise InputError(f"This bandit has made no choice with the id {given!r:.60}.")
    return int(text)
