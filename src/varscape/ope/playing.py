"""A policy's mean return in an environment."""

from varscape.analysis.intervals import mean_interval
from varscape.core.errors import InputError
from varscape.envs.finite_env import horizon_of
from varscape.envs.registered import DEFAULT_STEP_CAP
from varscape.envs.rollout import episode_returns
from varscape.envs.task import Task
from varscape.ope.evaluation import Evaluation
from varscape.policy.playing import check_fit, environment_policy
from varscape.policy.protocol import Policy
from varscape.runs.streams import Stream, generator


def in_environment(policy: Policy, task: Task, episodes: int, seed: int) -> Evaluation:
    try:
        check_fit(policy.encoding.features, policy.encoding.actions, task)
    except InputError as error:
        raise InputError(f"The policy does not fit: {error}") from None
    act = environment_policy(policy.inner_actions, policy.encoding, task)
    returns = episode_returns(task, act, episodes, generator(seed, Stream.ALONE))
    with task.make() as env:
        cap = horizon_of(env)
    most_steps = cap or DEFAULT_STEP_CAP
    notes = [f"Returns are not discounted, and an episode stops after {most_steps:,} steps."]
    method = f"the mean return of {episodes:,} episodes in {task.name}"
    result = Evaluation(method, episodes=episodes, notes=notes)
    return result.estimated(mean_interval(returns))
