"""Settings that several neural learners share."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from varscape.core.settings import Count, Fraction, Index, Model, Positive, Probability

Hidden = Annotated[
    list[Annotated[Count, Field(le=8_192)]],
    Field(min_length=1, max_length=16),
    BeforeValidator(lambda widths: [widths] * 2 if isinstance(widths, int) else widths),
]
BatchSize = Annotated[Count, Field(le=65_536)]
Members = Annotated[Count, Field(le=100)]
Lookahead = Annotated[Count, Field(le=100)]
Period = Annotated[Count, Field(le=10**9)]


class Learning(Model):
    hidden: Hidden = [64, 64]  # noqa: RUF012
    batch_size: BatchSize = 64
    learning_rate: Positive = 1e-3
    final_rate_share: Probability = 0.02  # the rate falls to this share of itself, by a cosine
    gamma: Probability = 0.99
    n_step: Lookahead = 3
    tau: Fraction = 0.02
    target_update_freq: Period = 1


class Online(Learning):
    buffer_size: Annotated[Count, Field(le=100_000_000)] = 100_000
    learning_starts: Annotated[Index, Field(le=10**9)] = 500
    train_every: Period = 1


class EpsilonSchedule(Model):
    """ε falls in a straight line over `steps`, or over a tenth of a budget that is known."""

    start: Probability = 1.0
    end: Probability = 0.02
    steps: Count | None = None


class EpsilonGreedy(Online):
    epsilon: Probability | EpsilonSchedule = EpsilonSchedule()
    learning_rate: Positive = 2e-3
    tau: Fraction = 1.0
    target_update_freq: Period = 250
    n_step: Lookahead = 8
    train_every: Period = 2
