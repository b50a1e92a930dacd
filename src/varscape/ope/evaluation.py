"""What a policy is worth: in an environment, or from a log alone."""

from dataclasses import dataclass, field, replace

from varscape.analysis.estimate import Estimate, number
from varscape.analysis.intervals import mean_interval
from varscape.core.errors import InputError
from varscape.envs.finite_env import horizon_of
from varscape.envs.registered import DEFAULT_STEP_CAP
from varscape.envs.rollout import episode_returns
from varscape.envs.task import Task
from varscape.policy.playing import check_fit, environment_policy
from varscape.policy.protocol import Policy
from varscape.runs.streams import Stream, generator


@dataclass(frozen=True)
class Evaluation:
    """Where the log cannot support an estimate, `value` is None and `reason` says why."""

    method: str
    value: float | None = None
    low: float | None = None
    high: float | None = None
    behaviour_value: float | None = None
    gamma: float | None = None
    episodes: int = 0
    effective_sample_size: float | None = None
    self_normalised: Estimate | None = None
    doubly_robust: Estimate | None = None
    reason: str | None = None
    notes: list[str] = field(default_factory=list)

    def estimated(self, estimate: Estimate) -> "Evaluation":
        return replace(self, value=estimate.value, low=estimate.low, high=estimate.high)

    @property
    def finding(self) -> str:
        behaviour = self.behaviour_value
        own = "" if behaviour is None else f" The log's own is {number(behaviour)}"
        if self.value is None:
            why = f"{self.reason}{own and own + '.'}"
            return f"The log cannot support an estimate of this policy's value: {why}"
        estimate = Estimate(self.value, self.low, self.high)
        found = f"The policy's value is {estimate}, by {self.method}."
        if self.behaviour_value is None or self.low is None or self.high is None:
            return found
        if self.low <= self.behaviour_value <= self.high:
            return f"{found}{own}, which cannot be told apart from it."
        return f"{found}{own}, which is {'lower' if self.behaviour_value < self.low else 'higher'}."

    def __str__(self) -> str:
        size = self.effective_sample_size
        details = {
            "Effective sample size": size and number(size),
            "Self-normalised, on the whole log": self.self_normalised,
            "Doubly robust, on the whole log": self.doubly_robust,
        }
        lines = [f"{name}: {shown}" for name, shown in details.items() if shown]
        return "\n".join([self.finding, *lines, *self.notes])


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
