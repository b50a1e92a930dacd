"""Judging a learner where there is no simulator: it learns from some episodes, and meets the
rest."""

import time

import numpy as np

from varscape.core.arrays import Floats
from varscape.core.chunks import in_chunks
from varscape.core.errors import RunError
from varscape.data.dataset import Dataset
from varscape.deep.acting import Greedy
from varscape.offline.learning import start_learning
from varscape.ope import doubly_robust, off_policy, sequential
from varscape.ope.evaluation import USUAL_GAMMA, Evaluation
from varscape.ope.one_step_log import OneStepLog
from varscape.ope.sequential_log import SequentialLog, independent_units
from varscape.ope.temporal_differences import Valued
from varscape.policy.encoding import Encoding
from varscape.runs.budget import Member, RunResult
from varscape.runs.streams import Stream, generator


def run(name: str, member: Member, data: Dataset, updates: int) -> RunResult:
    seen, held = halves(data, member.seed)
    loop, encoding, (config,) = start_learning(name, [member], seen, updates)
    started = time.perf_counter()
    greedy = Greedy.of(loop.run_to(updates)[0].nets, config)
    metrics = {"steps": updates, "seconds": time.perf_counter() - started}
    metrics["estimated_value"] = estimated_value(greedy, encoding, held, member.seed)
    return RunResult(metrics, {}, {}, {})


def halves(data: Dataset, seed: int) -> tuple[Dataset, Dataset]:
    """To learn from, and to be judged on. Every learner has the same for a seed."""
    units = independent_units(data)
    is_held = generator(seed, Stream.FOLDS).permutation(int(units.max()) + 1)[units] % 2 == 1
    return data.excerpt(~is_held), data.excerpt(is_held)


def estimated_value(greedy: Greedy, encoding: Encoding, held: Dataset, seed: int) -> float:
    """With one discount for all learners, so that they can be compared."""

    def act(observations: Floats) -> Floats:
        return in_chunks(lambda rows: np.asarray(greedy(encoding.states(rows))), observations)

    if encoding.continuous:
        here, there = (
            encoding.outer_actions(act(x)) for x in (held.observations, held.next_observations)
        )
        found = off_policy.of_actions((here, there), held, USUAL_GAMMA, seed)
    elif held.is_one_step:
        one_step = OneStepLog.of(held, None, seed)
        picks = one_step.picks(act(one_step.data.observations)[:, 0].astype(int))
        judged = doubly_robust.Judged(one_step, "the policy", picks)
        found = doubly_robust.evaluation(judged, judged)
    else:
        log = SequentialLog.of(held, USUAL_GAMMA, seed)
        behaviour, actions = Valued.of_behaviour(log), act(log.data.observations)[:, 0].astype(int)
        found = sequential.evaluation(log, Valued.of(log, actions, behaviour), behaviour)
    return _value_of(found)


def _value_of(found: Evaluation) -> float:
    if found.value is None:
        raise RunError(f"The log cannot value this policy: {found.reason}")
    return found.value
