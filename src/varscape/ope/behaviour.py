"""How a one-step log chose its actions: their chances, and where it never tried one.

The reward model's members learn to tell logged actions from others drawn by the overall shares. An
action's odds are then its chance in a case, over its share.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.random import Generator

from varscape.core.arrays import Bools, Floats, Ints
from varscape.core.chances import drawn
from varscape.core.chunks import in_chunks
from varscape.data.outliers import REACH
from varscape.data.terms import Allowed
from varscape.ope.corners import corners_of
from varscape.policy.tried import Corners, Tried
from varscape.rewards import folds as fitting
from varscape.rewards.cross_fitting import FEWEST_ROWS
from varscape.rewards.examples import Examples
from varscape.rewards.folds import Folded, out_of_fold
from varscape.rewards.trees import MOST_ACTIONS

MOST_ROWS, MOST_ENTRIES = 100_000, 10_000_000  # that it learns from; and rows × actions to check
RAREST_SHARE = 0.02  # of an action's overall share: no chance is estimated to be less
SET_PRIOR = 5  # rows, for each action: by so many, a set's shares are drawn to the overall ones
LEAST_ERRORS = 2  # by which a model must beat the overall shares
GAP_TRIES, EXCEPTIONS = 10, 0.02  # a stretch with no try is real if this many were due in it
STRAY_SHARE = 0.005  # of the rows of such a stretch; more tries than that are exploration
COVERED = 0.5  # of such a stretch, for which its tries stand if they were exploration
LABEL_TRIES = 7  # the same for one label of a column, or for the numbers other than a usual one
MARGIN = 0.1  # of the tries: those next to such a stretch, whose edge is blurred
USUAL_RANGE = 0.3  # of the log-odds, below their median among the tries: no edge lies in it
SEARCHED_ROWS, SEARCHED_ACTIONS = 25_000, 10  # for corners
LOW_SHARE = 0.2  # of the rows, whose estimated chance is taken to be too low
ROUNDING = 0.05  # of the log-odds, so that the cases of one leaf stay together


@dataclass(frozen=True)
class Behaviour:
    """`members` has the best first, and is empty if actions seem not to depend on the case."""

    examples: Examples
    folds: Ints
    allowed: Allowed | None
    members: list[Folded]

    @classmethod
    def of(
        cls, examples: Examples, folds: Ints, allowed: Allowed | None, closely: bool, rng: Generator
    ) -> "Behaviour":
        """Trees are enough to check propensities. To stand in for them, it learns `closely`."""
        blind = cls(examples, folds, allowed, [])
        if len(folds) < FEWEST_ROWS or not examples.varies or not folds.any():
            return blind
        rows = rng.permutation(len(folds))[
            : min(MOST_ROWS, MOST_ENTRIES // examples.n_actions * 20)
        ]
        others = in_chunks(
            lambda at, uniforms: drawn(blind._chances(None, 0, at), uniforms),
            rows,
            rng.random(len(rows)),
            width=examples.width,
        )
        actions, is_logged = (
            np.append(examples.actions[rows], others),
            np.repeat([1.0, 0.0], len(rows)),
        )
        twice = np.tile(rows, 2)
        contrast = examples.subset(twice)._replace(actions=actions, rewards=is_logged, reach=REACH)
        learners: list[fitting.Learner] = [fitting.trees] * (examples.n_actions <= MOST_ACTIONS)
        learners += [partial(fitting.networks, repeats=2)] * closely
        members = fitting.side_by_side(learners, contrast, folds[twice], rng)
        checked = rows[: MOST_ENTRIES // examples.n_actions]
        base, *logs = (np.log(blind._logged(x, checked)) for x in (None, *members))
        gains = [x - base for x in logs]
        order = sorted(range(len(members)), key=lambda i: -gains[i].mean())
        kept = [i for i in order if gains[i].sum() > LEAST_ERRORS * np.linalg.norm(gains[i])]
        return cls(examples, folds, allowed, [members[i] for i in kept])

    def logged_chances(self) -> Floats:
        """Of each row's own action."""
        return self._logged(next(iter(self.members), None), np.arange(len(self.folds)))

    def favourites(self, rows: Ints) -> Ints:
        """The action that is likeliest in each row, for its overall share."""
        found = self.chances(rows) / self.examples.mix.clip(1e-12)
        return np.asarray(found.argmax(axis=1))

    def chances(self, rows: Ints, rank: int = 0) -> Floats:
        """Rows × actions, out of fold, by the best member or by the next."""
        member = self.members[min(rank, len(self.members) - 1)] if self.members else None
        return self._by_fold(partial(self._chances, member), rows)

    def sample(self) -> Ints:
        count = len(self.folds)
        return np.arange(0, count, count * self.examples.n_actions // MOST_ENTRIES + 1)

    def tried(self, propensities: Floats | None, is_drawn: Bools | None = None) -> Tried:
        """If some rows only repeat an action, those where it `is_drawn` are the evidence."""
        examples, rows = self.examples, self.sample()
        if is_drawn is not None:
            examples, rows = examples.subset(is_drawn), rows[is_drawn[rows]]
        floors = np.full(examples.n_actions, -np.inf, np.float32)
        if self.members:
            odds = self._by_fold(partial(self._log_odds, self.members[0]), rows)
            is_open = self.allowed.at(rows) if self.allowed else np.ones(odds.shape, bool)
            for action, own in enumerate(is_open.T):
                is_taken = self.examples.actions[rows[own]] == action
                floor = _floor(odds[own, action], is_taken)
                if propensities is not None and np.isfinite(floor):
                    weights = is_taken / propensities[rows[own]]
                    floor = -np.inf if _is_explored(odds[own, action], weights, floor) else floor
                floors[action] = floor
        odds_by = self.members[0].whole if np.isfinite(floors).any() else None
        found = Tried(odds_by, floors, *_barred(examples))
        return found._replace(corners=self._corners(found, rows, propensities))

    def _corners(self, tried: Tried, rows: Ints, propensities: Floats | None) -> Corners | None:
        examples = self.examples
        rows = rows[:: len(rows) // min(SEARCHED_ROWS, MOST_ENTRIES // examples.width + 1) + 1]
        if len(rows) < FEWEST_ROWS or not examples.varies:
            return None
        states, actions = examples.states(examples.rows[rows]), examples.actions[rows]
        is_open, is_tried = (
            np.ones((len(rows), examples.n_actions), bool) if mask is None else mask
            for mask in (self.allowed.at(rows) if self.allowed else None, tried(states))
        )
        estimated, least = self.chances(rows if propensities is None else rows[:1]), {}
        for action in np.argsort(-examples.mix)[:SEARCHED_ACTIONS]:
            if (is_try := actions == action)[is_usual := (is_open & is_tried)[:, action]].any():
                least[int(action)] = float(
                    propensities[rows[is_try]].min()
                    if propensities is not None
                    else np.quantile(estimated[is_usual, action], LOW_SHARE)
                )
        columns = zip(examples.firsts, examples.sizes, strict=True)
        labels = [slice(first, first + size) for first, size in columns if size > 2]
        return corners_of(states, labels, actions, is_open, least)

    def _by_fold(self, function: Callable[[int, Ints], Floats], rows: Ints) -> Floats:
        return out_of_fold(
            lambda fold, at: function(fold, rows[at]), self.folds[rows], self.examples.width
        )

    def _logged(self, member: Folded | None, rows: Ints) -> Floats:
        def own(fold: int, at: Ints) -> Floats:
            return self._chances(member, fold, at)[np.arange(len(at)), self.examples.actions[at]]

        return self._by_fold(own, rows).astype(float)

    def _log_odds(self, member: Folded, fold: int, rows: Ints) -> Floats:
        return member.folds[fold].outputs(self.examples.states(self.examples.rows[rows]))

    def _chances(self, member: Folded | None, fold: int, rows: Ints) -> Floats:
        odds = self._shares(rows)
        if member:
            odds *= np.exp(self._log_odds(member, fold, rows).clip(np.log(RAREST_SHARE), 20))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def _shares(self, rows: Ints) -> Floats:
        """Among the other rows with the same allowed actions, up to a factor."""
        if not self.allowed:
            return np.tile(self.examples.mix, (len(rows), 1))
        found = self._tries_by_set[self.allowed.codes[rows]]
        found[np.arange(len(rows)), self.examples.actions[rows]] -= 1
        return found

    @cached_property
    def _tries_by_set(self) -> Floats:
        assert self.allowed
        (codes, sets), count = self.allowed, self.examples.n_actions
        tries = np.zeros(sets.shape, np.float32)
        np.add.at(tries, (codes, self.examples.actions), 1)
        due = (tries.sum(axis=1) / sets.sum(axis=1).clip(1)) @ sets
        usual = sets * (tries.sum(axis=0) / due.clip(1e-9)).astype(np.float32)
        usual *= SET_PRIOR * count / usual.sum(axis=1, keepdims=True).clip(1e-9)
        return np.asarray(tries + usual)


def _floor(odds: Floats, is_taken: Bools) -> float:
    """The log-odds below which the action was hardly ever taken, where that is no chance."""
    order = np.argsort(odds, kind="stable")
    tries = np.append(-1, np.flatnonzero(is_taken[order]))
    for first in reversed(range(1, int(EXCEPTIONS * len(tries)) + 2)):
        if first + GAP_TRIES < len(tries):
            due = tries[first + GAP_TRIES] - tries[first]
            # Tries all along the stretch are exploration. Those at its end are its blurred edge.
            half = tries[first] / 2
            is_bare = tries.searchsorted(half) - 1 <= min(first / 5, 2 + STRAY_SHARE * half)
            if is_bare and tries[first] > due * (1 + first / 2):
                edge = min(first + int(MARGIN * len(tries)), len(tries) - 1)
                usual = np.median(odds[is_taken]) - USUAL_RANGE
                return float(min(odds[order[tries[edge]]] - ROUNDING, usual))
    return -np.inf


def _is_explored(odds: Floats, weights: Floats, floor: float) -> bool:
    """Whether a few tries at a small chance stand for the rows that are well below the floor."""
    below = odds[odds < floor]
    return not len(below) or bool(weights[odds <= np.median(below)].mean() > COVERED)


def _barred(examples: Examples) -> tuple[Floats | None, Floats]:
    """Inputs × actions: 1 where the many rows with an unusual input never had the action.

    And each input's usual value, which for a number is one that most rows have.
    """
    count, usual = examples.n_actions, np.zeros(examples.n_inputs, np.float32)
    if not examples.sizes or examples.n_inputs * count > MOST_ENTRIES:
        return None, usual
    blocks: list[Bools] = []
    for column, size in zip(examples.rows.T, examples.sizes, strict=True):
        if size:
            cells = column.astype(int) * count + examples.actions
        else:
            usual[sum(map(len, blocks))] = middle = np.median(column)
            is_other = column != middle
            cells = examples.actions[is_other & (is_other.mean() < 0.5)]
        tries = np.bincount(cells, minlength=max(size, 1) * count).reshape(-1, count)
        blocks.append((tries == 0) & (np.outer(tries.sum(axis=1), examples.mix) >= LABEL_TRIES))
    found = np.concatenate(blocks)
    return found.astype(np.float32) if found.any() else None, usual
