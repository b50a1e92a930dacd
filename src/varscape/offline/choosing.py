"""Which policy to learn from a sequential log with discrete actions, judged by the log alone."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple, TypedDict

import numpy as np
from scipy import special

from varscape.core.arrays import Floats, Ints
from varscape.core.chances import drawn
from varscape.core.chunks import in_chunks
from varscape.core.settings import Settings
from varscape.data.dataset import Dataset
from varscape.offline.cautious import Improver
from varscape.offline.fitting import Learned, Tried, learn, learn_twin, record_for
from varscape.ope import sequential
from varscape.ope.evaluation import Evaluation
from varscape.ope.sequential_log import SequentialLog
from varscape.ope.temporal_differences import Valued
from varscape.policy.record import CAUTIOUS, CLONE, FitRecord
from varscape.policy.tried import best_of
from varscape.rewards.folds import FOLDS
from varscape.runs.streams import Stream, generator


class Plan(TypedDict):
    caution: float
    rounds: int


PLANS = {
    "one cautious step": Plan(caution=1.0, rounds=1),
    "cautious policy iteration": Plan(caution=0.3, rounds=5),
}
NEURAL = "cql_u"
# The second suits policies that avoid the endings that would correct them.
CONSERVATISMS = 0.01, 0.1
EVIDENCE, STRONG_EVIDENCE = 1.3, 3.0  # standard errors by which a candidate must lead
AS_SURE = 2.5  # times the clone's error
PUPIL = {"hidden": [128, 128], "batch_size": 128, "learning_rate": 3e-3}  # of the cautious policy
RANK_FALL = 2.5  # in the log-odds with which the pupil is shown each next best action


class Candidate(NamedTuple):
    name: str
    valued: Valued
    fit: Callable[[], tuple[FitRecord, Learned]]
    twins: Valued | None = None  # None if it was judged on its own episodes

    @property
    def shown(self) -> Tried:
        value = self.valued.estimate if self.valued.is_known else None
        return Tried(self.name, self.twins is not None, value)


@dataclass(frozen=True)
class Choice:
    record: FitRecord
    learned: Learned
    evaluation: Evaluation
    candidates: list[Tried]  # the chosen one first


def choose(data: Dataset, gamma: float, seed: int, quiet: bool) -> Choice:
    trial = _Trial(data, SequentialLog.of(data, gamma, seed), seed, quiet)
    best = clone = trial.clone()
    tried = [clone, *trial.cautious()]
    for candidate in tried[1:]:
        # It is built to be safe, so unless it is hard to measure it need only not be behind.
        errors = -EVIDENCE if _is_as_sure(candidate, clone) else EVIDENCE
        best = candidate if _margin(candidate, best, errors) >= 0 else best
    if best is not clone:
        best = _replaced(tried, trial.taught(best))
        best = best if _margin(best, clone, -EVIDENCE) >= 0 else clone
    is_settled = best.name == tried[-1].name and _is_as_sure(best, clone)
    if trial.log.basis.cells is None and not is_settled:  # networks may fit what features do not
        tried += trial.neural()
        top = max(tried[-len(CONSERVATISMS) :], key=lambda x: _margin(x, clone, EVIDENCE))
        if _margin(top, clone, EVIDENCE) > 0:  # even flattered, it often does not lead
            top = _replaced(tried, trial.held_out(top))
            if _margin(top, clone, EVIDENCE) > 0 > _margin(best, top, STRONG_EVIDENCE):
                best = top
    others = [x for x in tried if x is not best]
    result = sequential.evaluation(trial.log, best.valued, trial.behaviour)
    names = "; ".join(x.name for x in others)
    result.notes.append(f"It was learned by {best.name}, which was chosen over: {names}.")
    result.notes.extend([sequential.OUT_OF_FOLD] * (best is not clone))
    shown = [x.shown for x in (best, *others)]
    return Choice(*best.fit(), replace(result, episodes=data.n_episodes), shown)


class _Trial:
    """`log` may be a sample of the whole `data`."""

    def __init__(self, data: Dataset, log: SequentialLog, seed: int, quiet: bool) -> None:
        self.log, self.behaviour = log, Valued.of_behaviour(log)
        self._data, self._seed, self._quiet = data, seed, quiet

    def clone(self) -> Candidate:
        found = self._trained("cloning", CLONE, {})
        return found._replace(twins=found.valued)  # it saw no reward

    def neural(self) -> list[Candidate]:
        return [
            self._trained(f"{NEURAL}, conservatism {x}", NEURAL, {"conservatism": x})
            for x in CONSERVATISMS
        ]

    def held_out(self, neural: Candidate) -> Candidate:
        record, _ = neural.fit()
        twins = self._valued(_neural_twins(self.log, record.agent, record))
        return neural._replace(
            valued=sequential.standing_for(twins, neural.valued, 1 / 2), twins=twins
        )

    def cautious(self) -> Iterator[Candidate]:
        log = self.log
        improver = Improver(log, np.ones(len(log.data), bool))
        for name, actions in zip(PLANS, _cautious_twins(log, list(PLANS.values())), strict=True):
            scores, twins = improver.scores(**PLANS[name]), self._valued(actions)
            own = self._valued(best_of(scores, log.is_open, None))
            fit = cache(partial(self._pupil, scores, PLANS[name]))
            yield Candidate(name, sequential.standing_for(twins, own, 1 / FOLDS), fit, twins)

    def taught(self, cautious: Candidate) -> Candidate:
        """As its pupil acts, which may differ where the log has few rows."""
        own = self._valued(_actions(cautious.fit()[1], self.log))
        return cautious._replace(
            valued=sequential.standing_for(cautious.twins or own, own, 1 / FOLDS)
        )

    def _pupil(self, scores: Floats, plan: Plan) -> tuple[FitRecord, Learned]:
        """A network learns the cautious policy's actions, so that no row of the log is kept."""
        actions: Ints = scores.argmax(axis=1)
        if self.log.data.allowed:  # it must know the next best too
            chances = special.softmax(
                -RANK_FALL * (-scores).argsort(axis=1).argsort(axis=1), axis=1
            )
            actions = drawn(chances, generator(self._seed, Stream.AGENT).random(len(scores)))
        record = self._record(CLONE, PUPIL)
        learned = learn(replace(self.log.data, actions=actions), CLONE, record, self._quiet)
        return replace(record, agent=CAUTIOUS, settings=record.settings | plan), learned

    def _trained(self, name: str, agent: str, settings: Settings) -> Candidate:
        record = self._record(agent, settings)
        learned = learn(self._data, agent, record, self._quiet)
        return Candidate(name, self._valued(_actions(learned, self.log)), lambda: (record, learned))

    def _record(self, agent: str, settings: Settings) -> FitRecord:
        return record_for(self._data, agent, None, settings | {"gamma": self.log.gamma}, self._seed)

    def _valued(self, choices: Ints) -> Valued:
        return Valued.of(self.log, choices, self.behaviour)


def out_of_fold(record: FitRecord, log: SequentialLog, agent: str) -> tuple[Ints, float] | None:
    """A clone never saw a reward, so it needs no twins."""
    if record.agent == CAUTIOUS:
        plan = Plan(caution=record.settings["caution"], rounds=record.settings["rounds"])
        return _cautious_twins(log, [plan])[0], 1 / FOLDS
    return None if record.agent == CLONE else (_neural_twins(log, agent, record), 1 / 2)


def _neural_twins(log: SequentialLog, agent: str, record: FitRecord) -> Ints:
    """Each half of the log is acted on by a learner of the other half."""
    is_first, actions = log.units % 2 == 0, np.zeros(len(log.data), int)
    for half in (is_first, ~is_first):
        part = log.data.excerpt(~half if (~half).any() else half)
        twin = learn_twin(part, agent, record)
        actions[half] = _actions(twin, log)[half]
    return actions


def _cautious_twins(log: SequentialLog, plans: list[Plan]) -> list[Ints]:
    actions = np.zeros((len(plans), len(log.data)), int)
    for fold in np.unique(log.folds):
        held = log.folds == fold
        improver = Improver(log, ~held if (~held).any() else held)
        for own, plan in zip(actions, plans, strict=True):
            own[held] = best_of(improver.scores(**plan)[held], log.is_open[held], None)
    return list(actions)


def _actions(learned: Learned, log: SequentialLog) -> Ints:
    def scores(rows: Floats) -> Floats:
        return np.asarray(learned.greedy.scores(learned.encoding.states(rows)))

    return best_of(in_chunks(scores, log.data.observations), log.is_open, None)


def _margin(one: Candidate, other: Candidate, errors: float) -> float:
    """By how much it leads, less so many standard errors and less its own doubts."""
    if not one.valued.is_known or not other.valued.is_known:
        return np.inf if one.valued.is_known else -np.inf
    gain = one.valued.over(other.valued)
    return gain.value - errors * gain.error - one.valued.below * (errors > 0)


def _is_as_sure(one: Candidate, clone: Candidate) -> bool:
    return one.valued.error <= AS_SURE * clone.valued.error


def _replaced(tried: list[Candidate], newer: Candidate) -> Candidate:
    tried[[x.name for x in tried].index(newer.name)] = newer
    return newer
