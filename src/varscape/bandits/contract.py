"""What a contextual agent's file defines."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol

from numpy.random import Generator

from varscape.core.arrays import Bools, Floats, Ints
from varscape.core.settings import Model


class Problem(NamedTuple):
    """A context is a row of numbers, with NaN for a missing one. A label is its position."""

    is_label: Bools  # for each column
    n_actions: int
    traits: Floats | None = None  # actions × their own standardised features
    has_sets: bool = False  # its last column has the barred actions, as `sets` packs them


class AgentSettings(Model):
    """Declare each setting as a field with a type and a default."""


class Chooser(Protocol):
    def chances(self, contexts: Floats) -> Floats:
        """Rows × actions: the probability of giving each."""

    def learn(self, contexts: Floats, actions: Ints, rewards: Floats) -> None:
        """From the outcomes of earlier choices."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ContextualAgent[Settings: Model]:
    """A contextual agent of your own, which its file defines as `AGENT`.

    Attributes:
        settings: A subclass of `AgentSettings`.
        create: From the problem, a random generator and the settings, makes an object that has
            `chances` and `learn`.
    """

    family: ClassVar[str] = "bandits"
    settings: type[Settings]
    create: Callable[[Problem, Generator, Settings], Chooser]
