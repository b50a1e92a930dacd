"""Settings that several neural learners share.

In training, an instance is a `config`: it also has the class variables, which describe the task.
"""

from typing import TYPE_CHECKING, Annotated, ClassVar, TypedDict

from pydantic import BeforeValidator, Field

from varscape.core.settings import Count, Fraction, Index, Model, Positive, Probability

if TYPE_CHECKING:
    from varscape.envs.interface import Interface

EPSILON_SHARE, EPSILON_STEPS = 0.1, 10_000  # ε's fall, of a known budget and without one
Hidden = Annotated[
    list[Annotated[Count, Field(le=8_192)]],
    Field(min_length=1, max_length=16),
    BeforeValidator(lambda widths: [widths] * 2 if isinstance(widths, int) else widths),
]
BatchSize = Annotated[Count, Field(le=65_536)]
Members = Annotated[Count, Field(le=100)]
Lookahead = Annotated[Count, Field(le=100)]
Period = Annotated[Count, Field(le=10**9)]


class RewardRange(TypedDict):
    """Of mean rewards that go on and that end an episode, and the largest noise."""

    low: float
    high: float
    last_low: float
    last_high: float
    std: float


class Learning(Model):
    n_inputs: ClassVar[int]
    n_actions: ClassVar[int]  # choices, or dimensions
    continuous: ClassVar[bool]

    hidden: Hidden = [64, 64]  # noqa: RUF012
    batch_size: BatchSize = 64
    learning_rate: Positive = 1e-3
    final_rate_share: Probability = 0.02  # the rate falls to this share of itself, by a cosine
    gamma: Probability = 0.99
    n_step: Lookahead = 1  # in a log, more would follow its later mistakes
    tau: Fraction = 0.02
    target_update_freq: Period = 1


class Critics(Learning):
    n_critics: Members = 2
    layer_norm: bool = True


class Online(Learning):
    interface: ClassVar["Interface"]
    rewards: ClassVar[RewardRange | None]  # where the task is known
    per_step: ClassVar[float]  # the share of the budget, or 0 if it is not counted so
    per_episode: ClassVar[float]

    buffer_size: Annotated[Count, Field(le=100_000_000)] = 100_000
    learning_starts: Annotated[Index, Field(le=10**9)] = 500
    train_every: Period = 1

    def for_budget(self, n_steps: int) -> dict[str, object]:
        """What follows from the number of steps, which is 0 if it is not known."""
        return {"buffer_size": min(self.buffer_size, n_steps or self.buffer_size)}


class EpsilonSchedule(Model):
    """ε falls in a straight line over `steps`, or over a tenth of a budget that is known."""

    start: Probability = 1.0
    end: Probability = 0.02
    steps: Count | None = None


class EpsilonGreedy(Online):
    schedule: ClassVar[tuple[float, float, float]]  # ε's start, its end, and the steps between

    epsilon: Probability | EpsilonSchedule = EpsilonSchedule()
    learning_rate: Positive = 2e-3
    tau: Fraction = 1.0
    target_update_freq: Period = 250
    n_step: Lookahead = 8
    train_every: Period = 2

    def for_budget(self, n_steps: int) -> dict[str, object]:
        given = self.epsilon
        own = EpsilonSchedule(start=given, end=given) if isinstance(given, float) else given
        steps = float(own.steps or EPSILON_SHARE * n_steps or EPSILON_STEPS)
        return super().for_budget(n_steps) | {"schedule": (own.start, own.end, steps)}
