"""What a policy is worth, in an environment or by a log."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from varscape.api.bandits import as_log, is_bandit, joined
from varscape.core import consulted
from varscape.core.arrays import Ints
from varscape.core.checks import checked_index, checked_number
from varscape.core.errors import InputError
from varscape.core.flags import LogFlags
from varscape.core.plugins import is_plugin
from varscape.data.dataset import Dataset
from varscape.data.loading import LogSource, load_for_rules, load_like
from varscape.data.log_table import ONE_STEP_NOTE, Known
from varscape.ope.evaluation import USUAL_GAMMA, AsTaught, Evaluation, Relearn
from varscape.ope.rules import PREFIXES, Learning, Predictor, Rule
from varscape.policy.loading import load_policy
from varscape.policy.neural_policy import NeuralPolicy
from varscape.policy.observations import with_own_actions
from varscape.policy.protocol import Policy
from varscape.tables.labels import Positions
from varscape.tables.sources import is_frame

if TYPE_CHECKING:
    from varscape.bandits.live import Bandit

TAUGHT_COLUMNS = "reward", "cost", "obs", "next_obs", "categorical"
MOST_SEEDS, MOST_EPISODES = 2**32, 100_000
type AnyPolicy = Policy | Bandit | Path | Rule


def evaluate(
    policy: AnyPolicy,
    env: str | None = None,
    data: LogSource | None = None,
    *,
    against: AnyPolicy | None = None,
    overlap: bool | None = None,
    gamma: float | None = None,
    episodes: int = 100,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    **columns: Unpack[LogFlags],
) -> Evaluation:
    """Says what a policy is worth: by playing it, or from a log with its gain over a rival.

    Args:
        policy: A policy, or its folder. With `data` it may also be a live bandit, `column:NAME`,
            `action:LABEL`, or a function from a DataFrame to actions or to a DataFrame of their
            chances.
        env: The environment to play in.
        data: The log to estimate from.
        against: The rival, in any form that `policy` takes. By default it is the best single action
            for a one-step log with discrete actions, and otherwise the logged behaviour.
        overlap: Whether the policy learned from any of the log's rows, where that is unclear.
        gamma: The discount of a sequential log. It is the policy's own, or else 0.99.
        episodes: The number of episodes to play in `env`.
        seed: The random seed. By default it is the policy's.
        settings: The environment's settings.
        **columns: How the log is read, as `load_dataset` takes it.
    """
    if (env is None) == (data is None):
        raise InputError("Give either --env or --data.")
    if is_frame(env):
        raise InputError("The second argument is an environment. Give a log as data=.")
    ours, rival = _opened(policy), None if against is None else _opened(against)
    fitted = next((x for x in (ours, rival) if isinstance(x, Policy)), None)
    seed = (fitted.record.seed if fitted else 0) if seed is None else seed
    checked_index(seed, MOST_SEEDS, "seed")
    if data is None:
        if gamma is not None or rival is not None or not isinstance(ours, Policy):
            raise InputError("A rule, a rival or --gamma needs --data.")
        from varscape.envs.task import Task
        from varscape.ope.playing import in_environment

        checked_index(episodes, MOST_EPISODES, "number of episodes", start=1)
        task = Task.named(str(env), settings or {}).for_seed(0)
        return in_environment(ours, task, episodes, seed)
    log = _read_for(fitted, source := as_log(data), columns)
    if gamma is None:
        gamma = fitted.gamma if fitted else USUAL_GAMMA
    elif log.is_one_step:
        raise InputError(f"--gamma is for sequential logs, and {log.title} has one step.")
    elif not 0 <= checked_number(gamma, "gamma") <= 1:
        raise InputError(f"gamma must be from 0 to 1, not {gamma}.")
    with consulted.watching() as asked:
        found = _by_log(ours, rival, log, gamma, seed, overlap, _lessons(fitted, source, columns))
    asked -= {x.bandit for x in (ours, rival) if isinstance(x, Learning)}
    if any(_has_learned(x, source, log, columns, overlap) for x in asked):
        raise InputError(
            "The function asks a policy that learned from this log, whose own rows would flatter "
            "it. Give that policy itself, which is judged out of fold, or give a log of other rows."
        )
    return found


def _by_log(
    policy: Policy | Rule,
    rival: Policy | Rule | None,
    log: Dataset,
    gamma: float,
    seed: int,
    overlap: bool | None,
    as_taught: AsTaught,
) -> Evaluation:
    if log.has_one_choice:
        from varscape.ope import one_step

        found = one_step.evaluate(policy, rival, log, seed, overlap, relearner(None), as_taught)
    elif log.action_space.labels:
        found = by_episodes(policy, rival, log, gamma, seed, overlap, as_taught=as_taught)
    else:
        from varscape.ope import off_policy

        def relearn(own: Policy, part: Dataset) -> NeuralPolicy:
            return relearner(None)(own, as_taught(own, part))

        found = off_policy.evaluate(policy, rival, log, gamma, seed, overlap, relearn)
    return replace(found, notes=[*found.notes, *(x for x in log.notes if x != ONE_STEP_NOTE)])


def _lessons(fitted: Policy | None, source: LogSource, columns: Mapping[str, object]) -> AsTaught:
    """Twins of a policy must learn what it learned, though it is judged by another reward."""
    others = {key: x for key, x in columns.items() if key not in TAUGHT_COLUMNS}
    is_restated = any(columns.get(key) is not None for key in TAUGHT_COLUMNS)

    def as_taught(policy: Policy, rows: Dataset) -> Dataset:
        if not rows.table or (policy is fitted and not is_restated):
            return rows
        try:
            own = _read_for(policy, source, others)
        except InputError:  # its own columns are gone
            return rows
        if (places := own.places_of(rows)).min() < 0:
            return rows
        own, known = own.subset(places), Positions(own.action_space.labels)
        taught = replace(
            rows,
            features=own.features,
            observations=own.observations,
            next_observations=own.next_observations,
            rewards=own.rewards,
            action_costs=tuple(np.r_[own.costs, 0][list(map(known, rows.action_space.labels))]),
        )
        return rows if taught.fingerprint == rows.fingerprint else taught

    return as_taught


def _has_learned(
    asked: object,
    source: LogSource,
    log: Dataset,
    columns: Mapping[str, object],
    stated: bool | None,
) -> bool:
    from varscape.ope.overlap import overlaps

    if not isinstance(asked, Policy):  # a live bandit
        return bool(log.about.get("is_live")) if stated is None else stated
    try:
        own = _read_for(asked, source, columns)
    except InputError:  # its own log had other columns
        return False
    return overlaps(asked, own, stated)


def by_episodes(
    policy: Policy | Rule,
    rival: Policy | Rule | None,
    data: Dataset,
    gamma: float,
    seed: int,
    overlap: bool | None,
    file: str | None = None,
    as_taught: AsTaught = lambda policy, rows: rows,
) -> Evaluation:
    from varscape.ope import sequential
    from varscape.ope.sequential_log import SequentialLog

    def out_of_fold(own: Policy, log: SequentialLog) -> tuple[Ints, float] | None:
        from varscape.offline import choosing

        if (taught := as_taught(own, data)) is not data:
            log = SequentialLog.of(taught, own.gamma, seed)
        return choosing.out_of_fold(own.record, log, _learner_of(own, file))

    log = SequentialLog.of(data, gamma, seed)
    return sequential.evaluate(policy, rival, log, data, overlap, out_of_fold)


def relearner(file: str | None) -> Relearn:
    def relearn(policy: Policy, data: Dataset) -> NeuralPolicy:
        from varscape.offline.fitting import learn_twin

        greedy, encoding, _ = learn_twin(data, _learner_of(policy, file), policy.record)
        return NeuralPolicy(encoding, greedy, {}, {}, policy.support, policy.record)

    return relearn


def _learner_of(policy: Policy, file: str | None) -> str:
    """A policy remembers only the name of a learner that is the user's own `file`."""
    if is_plugin(policy.record.agent) and not file:
        raise InputError(
            f"The policy learned from this log by your own {policy.record.agent}, so it cannot be "
            "judged out of fold here. Its report has that estimate. Otherwise give a log of other "
            "rows."
        )
    return file or policy.record.agent


def _opened(policy: AnyPolicy) -> Policy | Rule:
    if isinstance(policy, str) and policy.startswith(PREFIXES):
        return policy
    if isinstance(policy, str | os.PathLike):
        return Learning(joined(policy)) if is_bandit(policy) else load_policy(policy)
    if isinstance(policy, Predictor):
        return Learning(policy)
    if not callable(policy):
        raise InputError(f"{policy!r:.80} is not a policy, a path, a rule or a function.")
    return policy


def _read_for(policy: Policy | None, data: LogSource, columns: Mapping[str, object]) -> Dataset:
    if policy is None:
        return load_for_rules(data, columns)
    encoding = policy.encoding
    remembered = {"action_type": "continuous" if encoding.continuous else "discrete"}
    known = Known(encoding.features, encoding.actions.labels)
    log = load_like(data, {**remembered, **policy.record.columns}, known, columns)
    logged, own = log.action_space, encoding.actions
    if bool(logged.labels) == encoding.continuous or len(logged.low) != len(own.low):
        raise InputError(f"{log.title}'s actions are {logged}, but the policy's are {own}.")
    return with_own_actions(log, encoding)
