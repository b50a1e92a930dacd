"""Any policy against a rival, or against the logged behaviour, on a log with discrete actions."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from varscape.analysis.estimate import Estimate
from varscape.core.arrays import Ints
from varscape.core.errors import InputError
from varscape.data.dataset import Dataset
from varscape.ope import fqe, overlap, rules, states
from varscape.ope.evaluation import BEHAVIOUR, UNCONFOUNDED, Evaluation
from varscape.ope.sequential_log import SequentialLog
from varscape.ope.temporal_differences import Valued
from varscape.policy.observations import logged_choices
from varscape.policy.protocol import Policy

type Contender = Policy | rules.Rule
# Each row's action by twins that never saw it, and the share of the log that each of them missed.
type OutOfFold = Callable[[Policy, SequentialLog], tuple[Ints, float] | None]

FEWEST_TRANSITIONS = 20
MISFIT = 0.4  # of a gain over the behaviour
DEPENDENCE = 0.4  # of the variance, added because each fold also teaches the others' twins
WITH_PAST = (
    "What comes next depends on the step, on earlier steps or on what is allowed too, so the "
    "estimate uses them."
)
OUT_OF_FOLD = (
    "The policy learned from this log, so it is judged on episodes that it was not taught."
)


def evaluate(
    policy: Contender,
    rival: Contender | None,
    log: SequentialLog,
    whole: Dataset,
    overlaps: bool | None,
    out_of_fold: OutOfFold,
) -> Evaluation:
    """`log` may be a sample of the `whole` one."""
    behaviour = Valued.of_behaviour(log)
    notes: list[str] = []

    def valued(contender: Contender) -> Valued:
        if not isinstance(contender, Policy):
            choices = rules.choices_of(contender, log.data)
            if states.follows_step(choices, log.data, log.basis):
                raise InputError(
                    f"The actions of {rules.name_of(contender)} depend on the step or on the "
                    "episode's past. Give whatever the rule reads among the observations."
                )
            return Valued.of(log, choices, behaviour)
        own = Valued.of(log, logged_choices(contender, log.data), behaviour)
        if overlap.overlaps(contender, whole, overlaps) and (twins := out_of_fold(contender, log)):
            notes[:] = [OUT_OF_FOLD]
            return standing_for(Valued.of(log, twins[0], behaviour), own, twins[1])
        return own

    found = evaluation(log, valued(policy), behaviour, None if rival is None else valued(rival))
    if rival is not None:
        name = "the other policy" if isinstance(rival, Policy) else rules.name_of(rival)
        found = replace(found, against=name)
    return replace(found, episodes=whole.n_episodes, notes=[*found.notes, *notes])


def standing_for(twins: Valued, own: Valued, missed: float) -> Valued:
    """A policy flatters itself on its own rows, so its `own` value only bounds what it is worth.

    All of its seeming lead may be real if the twins `missed` half of the log, and less if less.
    """
    lead = own.value - twins.value
    return replace(
        twins,
        risk=max(twins.risk, own.risk),
        hidden=twins.hidden + max(DEPENDENCE * twins.error**2, own.error**2 - twins.error**2),
        value=min(twins.value, own.value),
        above=twins.above + max(lead * (2 * missed) ** 2, -lead),
    )


def evaluation(
    log: SequentialLog, policy: Valued, behaviour: Valued, rival: Valued | None = None
) -> Evaluation:
    data, method = log.data, f"temporal differences with γ = {log.gamma:g}"
    result = Evaluation(
        method,
        behaviour_value=log.mean_return(behaviour.weights) if behaviour.is_known else None,
        gamma=log.gamma,
        against=BEHAVIOUR,
    )
    result = replace(
        result,
        episodes=data.n_episodes,
        notes=[UNCONFOUNDED, *[WITH_PAST] * (log.blind is not log), *log.notes],
    )
    if len(data) < FEWEST_TRANSITIONS:
        reason = f"it needs {FEWEST_TRANSITIONS} usable transitions, and has {len(data)}."
        return replace(result, reason=reason)
    if not policy.is_known:
        return replace(result, reason=_straying(policy, "the policy", data))
    if log.basis.cells is None and states.moves_surely(data, log.basis):
        policy, rival = _misfitted(policy, behaviour), rival and _misfitted(rival, behaviour)
    low, high = fqe.value_bounds(data, log.gamma)
    found = policy.estimate
    if (found.low or 0) < low and high < (found.high or 0) and low < high:
        return replace(result, reason="too few of its episodes acted as the policy would.")
    result = result.estimated(_within(found, low, high))
    if not (rival := rival or behaviour).is_known:
        return result.without_gain(_straying(rival, "the rival", data))
    return result.gaining(_within(policy.over(rival).estimate, low - high, high - low))


def _misfitted(policy: Valued, behaviour: Valued) -> Valued:
    """Without noise, the errors are the features' own, and more rows do not average them out."""
    doubt = MISFIT * abs(policy.value - behaviour.value)
    return replace(policy, below=policy.below + doubt, above=policy.above + doubt)


def _within(found: Estimate, low: float, high: float) -> Estimate:
    return Estimate(
        *(float(np.clip(x or 0, low, high)) for x in (found.value, found.low, found.high))
    )


def _straying(policy: Valued, name: str, data: Dataset) -> str:
    strays = "comes to a state, or to an action in one, that the log has not tried"
    strays += " or that is not allowed" * bool(data.allowed)
    if policy.risk >= 1:  # as it also is where the solution has diverged
        return f"{name} {strays}, or to states that it has too seldom to settle their values."
    return f"with a chance of {policy.risk:.0%}, {name} {strays}."
