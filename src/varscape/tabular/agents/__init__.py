"""One module per tabular agent, each with the functions of `TabularAgentModule`."""

from collections.abc import Callable
from typing import Protocol, runtime_checkable

from varscape.core.arrays import Floats
from varscape.core.errors import InputError
from varscape.runs import registry
from varscape.tabular.parts import Step


class AgentState(Protocol):
    """A NamedTuple of arrays and numbers."""

    @property
    def q(self) -> Floats:
        """States × actions."""


@runtime_checkable
class TabularAgentModule(Protocol):
    """`act` and `update` are `@jitable`, and change only the contents of the agent's arrays."""

    __name__: str
    create: Callable[..., AgentState]  # (problem, rng, *, settings...)
    act: Callable[[AgentState, int], int]
    update: Callable[[AgentState, Step], None]

    def __hash__(self) -> int: ...


def load_agent(name: str) -> TabularAgentModule:
    if not isinstance(module := registry.load(name, "tabular"), TabularAgentModule):
        raise InputError(
            f"{name} must define create, act and update, or for a neural agent, AGENT."
        )
    return module
