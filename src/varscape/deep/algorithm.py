"""What a neural agent's file defines, and what its functions are given."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.random import Generator

from varscape.core.arrays import Tensor
from varscape.core.errors import InputError
from varscape.core.rows import SCALAR, RowLayout
from varscape.core.settings import Settings
from varscape.deep.networks import Net, Nets
from varscape.deep.settings import Learning, Online

# Declared, because mypy infers that a named tuple is invariant.
Config_co = TypeVar("Config_co", bound=Learning, covariant=True)
Losses = dict[str, Tensor | np.floating]  # named parts, each a scalar; their sum is minimised
Memory = Net  # arrays that an agent keeps besides its networks


class Transition(NamedTuple):
    """One step, or rows of them. An action is as in `Batch`."""

    observation: Tensor
    action: Tensor
    reward: Tensor
    terminated: Tensor
    truncated: Tensor
    next_observation: Tensor


class Batch(NamedTuple):
    """The target of a value is `n_step_return + discount·V(next_state)`."""

    state: Tensor  # rows × inputs
    action: Tensor  # rows × 1 action numbers, or rows × dimensions within ±1
    reward: Tensor  # rows; the first step's
    n_step_return: Tensor  # rows; the discounted rewards of up to `n_step` steps
    discount: Tensor  # rows; γ to the power of those steps, or 0 if the episode ended
    next_state: Tensor  # rows × inputs, after those steps
    extra: Mapping[str, Tensor] = {}  # any further fields of the rows

    @staticmethod
    def layout(state: int, action: int) -> RowLayout:
        scalars = dict.fromkeys(("reward", "n_step_return", "discount"), SCALAR)
        return RowLayout().plus(state=state, action=action, **scalars, next_state=state)

    @classmethod
    def of(cls, fields: dict[str, Tensor], encode: Callable[[Tensor], Tensor]) -> "Batch":
        """From unpacked rows, whose observations `encode` turns into a network's inputs."""
        fields = fields | {name: encode(fields[name]) for name in ("state", "next_state")}
        return cls._make([*map(fields.pop, cls._fields[:-1]), fields])


class LossInputs(NamedTuple, Generic[Config_co]):  # noqa: UP046
    """A loss is differentiated by its own network alone."""

    nets: Nets
    targets: Nets  # the slow copies
    batch: Batch
    noise: Tensor  # standard normal: draws × rows × action dimensions
    config: Config_co
    memory: Memory


class ActInputs(NamedTuple, Generic[Config_co]):  # noqa: UP046
    """One step's. Its random numbers are drawn beforehand, so that a seed decides a run."""

    nets: Nets
    memory: Memory
    observation: Tensor  # as the environment gave it
    state: Tensor  # 1 × inputs
    step: Tensor
    coin: Tensor  # a uniform scalar
    uniform: Tensor  # as wide as an action
    normal: Tensor  # as wide as an action
    config: Config_co


@dataclass(frozen=True, eq=False, kw_only=True)
class Algorithm[Config: Learning]:
    """Networks, and the losses that train them.

    `create` makes the networks by name, and `losses` has a function for each. `targets` names those
    that have a slow copy. `periods` says which are updated only every so many times.
    `noise_draws` is how many random continuous actions the losses need for each row.
    """

    settings: type[Config]
    create: Callable[[Generator, Config], Nets]
    losses: Mapping[str, Callable[[LossInputs[Config]], Losses]]
    targets: tuple[str, ...] = ()
    periods: Callable[[Config], Mapping[str, int]] = lambda _: {}
    noise_draws: Callable[[Config], int] = lambda _: 0

    def __post_init__(self) -> None:
        if isinstance(self.targets, str) or set(self.targets) - set(self.losses):
            raise InputError(
                f"targets must be a tuple of networks with losses, not {self.targets!r}."
            )


@dataclass(frozen=True, eq=False, kw_only=True)
class OnlineAgent[OnlineConfig: Online](Algorithm[OnlineConfig]):
    """`explore` gives the action to try, as one row of `Batch.action`.

    For discrete actions, `values` gives states × actions, whose best is the greedy action. For
    continuous ones, `policy` gives actions from states and normal noise, and is greedy at 0.
    `remember` updates the memory after each step. `reward_std` is shaped as `values` is.
    """

    family: ClassVar[str] = "deep"
    explore: Callable[[ActInputs[OnlineConfig]], Tensor]
    values: Callable[[Nets, Memory, Tensor, OnlineConfig], Tensor] | None = None
    policy: Callable[[Nets, Tensor, Tensor | float], Tensor] | None = None
    create_memory: Callable[[Generator, OnlineConfig], Memory] = lambda *_: {}
    remember: Callable[[Memory, Transition, OnlineConfig], Memory] = lambda memory, *_: memory
    reward_std: Callable[[Nets, Memory, Tensor, OnlineConfig], Tensor] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not issubclass(self.settings, Online) or not (self.values or self.policy):
            raise InputError("An OnlineAgent needs Online settings, and either values or policy.")


@dataclass(frozen=True, eq=False, kw_only=True)
class OfflineLearner[Config: Learning](Algorithm[Config]):
    """Its policy is its `actor` network or, without one, is greedy on its `critic`.

    Defaults may differ where actions are continuous.
    """

    family: ClassVar[str] = "offline"
    continuous_defaults: Settings = field(default_factory=dict)
    sees_next_action: bool = False  # the log's, as `batch.extra["next_action"]`
    advantage_weights: Callable[[LossInputs[Config]], Tensor] | None = None  # to report on
