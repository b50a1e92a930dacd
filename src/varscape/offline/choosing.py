"""Which policy to learn from a sequential log with discrete actions, judged by the log alone."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, TypedDict

import numpy as np
from scipy import special

from varscape.analysis.estimate import Estimate
from varscape.core.arrays import Floats, Ints
from varscape.core.chances import drawn
from varscape.core.chunks import in_chunks
from varscape.core.settings import Settings
from varscape.data.dataset import Dataset
from varscape.offline.cautious import Improver
from varscape.offline.fitting import Learned, learn, record_for
from varscape.ope import sequential
from varscape.ope.evaluation import Evaluation
from varscape.ope.sequential_log import SequentialLog
from varscape.ope.temporal_differences import Valued
from varscape.policy.neural_policy import NeuralPolicy
from varscape.policy.record import CAUTIOUS, CLONE, FitRecord
from varscape.policy.tried import best_of
from varscape.rewards.folds import FOLDS
from varscape.runs.streams import Stream, generator

type Acting = Learned | NeuralPolicy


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
EVIDENCE = 1.3  # standard errors by which a candidate must lead
AS_SURE = 3  # times its rival's error, up to which a cautious policy need only not be behind
PUPIL = {"hidden": [128, 128], "batch_size": 128, "learning_rate": 3e-3}  # of the cautious policy
RANK_FALL = 2.5  # in the log-odds with which the pupil is shown each next best action


class Candidate(NamedTuple):
    name: str
    value: Estimate | None
    is_held_out: bool


@dataclass(frozen=True)
class Choice:
    record: FitRecord
    learned: Learned
    evaluation: Evaluation
    candidates: list[Candidate]  # the chosen one first


def choose(data: Dataset, gamma: float, seed: int, quiet: bool) -> Choice:
    log = SequentialLog.of(data, gamma, seed)
    behaviour = Valued.of_behaviour(log)

    def valued(choices: Ints) -> Valued:
        return Valued.of(log, choices, behaviour)

    def trained(agent: str, settings: Settings) -> tuple[FitRecord, Learned]:
        record = record_for(data, agent, None, {"gamma": gamma} | settings, seed)
        return record, learn(data, agent, record, quiet)

    kept = trained(CLONE, {})
    held = valued(_actions(kept[1], log))
    found, best = [_shown("cloning", held)], 0
    improver, plans = Improver(log, np.ones(len(log.data), bool)), list(PLANS.values())
    twins_of = list(map(valued, _cautious_twins(log, plans)))
    for i, (name, plan) in enumerate(PLANS.items()):
        own = valued(best_of(improver.scores(**plan), log.is_open, None))
        judged = sequential.standing_for(twins_of[i], own, 1 / FOLDS)
        found.append(_shown(name, twins_of[i]))
        is_as_sure = judged.is_known and max(judged.error, own.error) <= AS_SURE * held.error
        if _leads(judged, held) or (is_as_sure and _margin(judged, held, -EVIDENCE) >= 0):
            best, held = i + 1, judged
    if log.basis.cells is None and best < len(PLANS):  # its features do not serve, so networks may
        fits = [trained(NEURAL, {"conservatism": x}) for x in CONSERVATISMS]
        owns = [valued(_actions(learned, log)) for _, learned in fits]
        names = [f"{NEURAL}, conservatism {x}" for x in CONSERVATISMS]
        found += [_shown(*pair, is_held_out=False) for pair in zip(names, owns, strict=True)]
        top = int(np.argmax([_margin(own, held) for own in owns]))
        if _leads(owns[top], held):  # even flattered, it often does not
            twins = valued(neural_twins(log, lambda part: _twin(part, fits[top][0])))
            found[1 + len(PLANS) + top] = _shown(names[top], twins)
            if _leads(twins, held):
                best, kept = 1 + len(PLANS) + top, fits[top]
                held = sequential.standing_for(twins, owns[top], 1 / 2)
    if 0 < best <= len(PLANS):
        kept = _pupil(improver.scores(**plans[best - 1]), log, data, seed, quiet)
        kept = replace(kept[0], settings=kept[0].settings | plans[best - 1]), kept[1]
        held = sequential.standing_for(
            twins_of[best - 1], valued(_actions(kept[1], log)), 1 / FOLDS
        )
    result = replace(sequential.evaluation(log, held, behaviour), episodes=data.n_episodes)
    others = "; ".join(x.name for i, x in enumerate(found) if i != best)
    result.notes.append(f"It was learned by {found[best].name}, which was chosen over: {others}.")
    result.notes.extend([sequential.OUT_OF_FOLD] * (best > 0))
    return Choice(*kept, result, [found.pop(best), *found])


def out_of_fold(
    record: FitRecord, log: SequentialLog, relearn: Callable[[Dataset], Acting]
) -> tuple[Ints, float] | None:
    """A clone never saw a reward, so it needs no twins."""
    if record.agent == CAUTIOUS:
        plan = Plan(caution=record.settings["caution"], rounds=record.settings["rounds"])
        return _cautious_twins(log, [plan])[0], 1 / FOLDS
    return None if record.agent == CLONE else (neural_twins(log, relearn), 1 / 2)


def neural_twins(log: SequentialLog, relearn: Callable[[Dataset], Acting]) -> Ints:
    """Each half of the log is acted on by a learner of the other half."""
    is_first, actions = log.units % 2 == 0, np.zeros(len(log.data), int)
    for half in (is_first, ~is_first):
        actions[half] = _actions(relearn(log.data.excerpt(~half if (~half).any() else half)), log)[
            half
        ]
    return actions


def _twin(part: Dataset, record: FitRecord) -> Learned:
    return learn(part, record.agent, replace(record, updates=record.updates // 2), quiet=True)


def _cautious_twins(log: SequentialLog, plans: list[Plan]) -> list[Ints]:
    actions = np.zeros((len(plans), len(log.data)), int)
    for fold in np.unique(log.folds):
        held = log.folds == fold
        improver = Improver(log, ~held if (~held).any() else held)
        for own, plan in zip(actions, plans, strict=True):
            own[held] = best_of(improver.scores(**plan)[held], log.is_open[held], None)
    return list(actions)


def _pupil(
    scores: Floats, log: SequentialLog, whole: Dataset, seed: int, quiet: bool
) -> tuple[FitRecord, Learned]:
    """A network learns the cautious policy's actions, so that no row of the log is kept."""
    actions: Ints = scores.argmax(axis=1)
    if log.data.allowed:  # it must know the next best too
        chances = special.softmax(-RANK_FALL * (-scores).argsort(axis=1).argsort(axis=1), axis=1)
        actions = drawn(chances, generator(seed, Stream.AGENT).random(len(scores)))
    record = record_for(whole, CLONE, None, PUPIL | {"gamma": log.gamma}, seed)
    taught = replace(log.data, actions=actions)
    return replace(record, agent=CAUTIOUS), learn(taught, CLONE, record, quiet)


def _actions(learned: Acting, log: SequentialLog) -> Ints:
    def scores(rows: Floats) -> Floats:
        return np.asarray(learned.greedy.scores(learned.encoding.states(rows)))

    return best_of(in_chunks(scores, log.data.observations), log.is_open, None)


def _margin(one: Valued, other: Valued, errors: float = EVIDENCE) -> float:
    gain = one.over(other)
    return gain.value - errors * gain.error - one.below if one.is_known else -np.inf


def _leads(one: Valued, other: Valued) -> bool:
    return _margin(one, other) > 0


def _shown(name: str, valued: Valued, is_held_out: bool = True) -> Candidate:
    return Candidate(name, valued.estimate if valued.is_known else None, is_held_out)
