"""Which policy to learn from a log with continuous actions: a conservative one, or the clone."""

from varscape.core.settings import Settings
from varscape.data.dataset import Dataset
from varscape.offline import fitting
from varscape.offline.choosing import NEURAL
from varscape.offline.fitting import Fit, Tried
from varscape.ope import off_policy
from varscape.ope.evaluation import Evaluation, Relearn
from varscape.policy.record import CLONE


def choose(
    data: Dataset, given: Settings, seed: int, quiet: bool, relearn: Relearn
) -> tuple[Fit, Evaluation, list[Tried]]:
    """Also returns what was tried, the chosen one first."""

    def judged(agent: str, name: str) -> tuple[Fit, Evaluation, Tried]:
        record = fitting.record_for(data, agent, None, given, seed)
        fit = fitting.fit(data, fitting.learn(data, agent, record, quiet), record)
        found = off_policy.evaluate(
            fit.policy, None, data, fit.policy.gamma, seed, True, relearn, fit.values
        )
        return fit, found, Tried(name, True, found.estimate)

    ranked = [judged(NEURAL, NEURAL)]
    bold = ranked[0][1]
    if (bold.gain_low or 0) <= 0:  # else it has beaten what a clone would copy
        clone = judged(CLONE, "cloning")
        is_ahead = bold.value is not None and (
            clone[1].value is None or bold.value > clone[1].value
        )
        ranked.insert(is_ahead, clone)
    fit, evaluation, tried = ranked[0]
    evaluation.notes.append(f"It was learned by {tried.name}.")
    return fit, evaluation, [tried for *_, tried in ranked]
