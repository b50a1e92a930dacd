"""From a one-step log to a policy, with what it is worth and who gets what."""

from dataclasses import dataclass, replace

import numpy as np

from varscape.bandits import explaining
from varscape.core.arrays import Floats
from varscape.data.dataset import Dataset
from varscape.deep.acting import Greedy
from varscape.ope import overlap, propensities
from varscape.ope.doubly_robust import MOST_UNTRIED, Judged
from varscape.ope.evaluation import Evaluation, Relearn
from varscape.ope.one_step import Bench
from varscape.ope.one_step_log import OneStepLog
from varscape.policy.one_step_policy import OneStepPolicy
from varscape.policy.record import FitRecord
from varscape.policy.support import Support
from varscape.runs.streams import Stream, generator


@dataclass(frozen=True)
class OneStepFit:
    policy: OneStepPolicy
    evaluation: Evaluation
    importances: dict[str, float]


def fit(
    data: Dataset, record: FitRecord, traits: Floats | None, greedy: Greedy | None, relearn: Relearn
) -> OneStepFit:
    """`greedy` is what a neural learner made of the log, where one was named."""
    log = OneStepLog.of(data, traits, seed := record.seed)
    data, rng = log.data, generator(seed, Stream.REWARD_MODEL)
    if not greedy and log.rewards.means.stack.is_personal:
        ours, single = Judged(log, "", log.learned), Judged(log, "", log.single)
        # The model's forecast of the gain is steadier than the rows' verdict, so both have a say.
        if np.mean(ours.scores - single.scores + ours.picks.direct - single.picks.direct) <= 0:
            log = log.impersonal()
    propensities.check_exclusions(data, log.learned.choices, MOST_UNTRIED)
    model = log.rewards.model(log.modelled, data.unit_numbers, rng)
    support, _ = Support.of_log(data, log.encoding, generator(seed, Stream.SUPPORT))
    bounds = float(data.gross_rewards.min()), float(data.gross_rewards.max())
    counts = overlap.counts_of(data, log.encoding, record.reward_std)
    record = replace(record, value_bounds=bounds, counts=counts)
    policy = OneStepPolicy(
        log.encoding, model, data.costs, traits, log.tried, support, record, greedy, log.set_levels
    )
    bench = Bench(log, [policy], relearn)
    pair = bench.pair(policy, None)
    policy.record = replace(record, segments=explaining.segments(policy, *pair, rng))
    importances = explaining.importances(policy, data.observations, rng)
    return OneStepFit(policy, bench.compared(policy, *pair), importances)
