"""Flags that several commands share. Each is a keyword of the Python call."""

import inspect
from collections.abc import Callable
from typing import Annotated

from typer import Option
from typer.models import OptionInfo

Command = Callable[..., None]


def column(about: str, many: bool = False) -> OptionInfo:
    option: OptionInfo = Option(metavar="COL,..." if many else "COL", help=about)
    return option


Propensity = Annotated[str | None, column("The logged action's probability.")]


def reading(
    sheet: Annotated[str | None, Option(metavar="NAME", help="A workbook's sheet.")] = None,
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="Such as cp1252.  [default: UTF-8]")
    ] = None,
    decimal: Annotated[
        str | None, Option(metavar="MARK", help="'.' or ',', where numbers fit both.")
    ] = None,
    date_format: Annotated[
        str | None, Option(metavar="FORMAT", help="Such as %d/%m/%Y, where dates fit several.")
    ] = None,
    drop_invalid: Annotated[
        bool, Option("--drop-invalid", help="Pass over rows with a bad cell, and count them.")
    ] = False,
    exact_labels: Annotated[
        bool, Option("--exact-labels", help="Let labels differ by case alone.")
    ] = False,
) -> None:
    """How a table is written."""


def log_columns(
    obs: Annotated[str | None, column("Observations.  [default: obs*]", many=True)] = None,
    next_obs: Annotated[
        str | None, column("Next observations.  [default: next_obs*]", many=True)
    ] = None,
    categorical: Annotated[
        str | None, column("Observations whose numbers are labels.", many=True)
    ] = None,
    action: Annotated[str | None, column("What was done.  [default: action]", many=True)] = None,
    action_type: Annotated[str | None, Option(help="discrete or continuous.")] = None,
    reward: Annotated[str | None, column("What came of it.  [default: reward]")] = None,
    episode: Annotated[str | None, column("The episode's id.  [default: episode]")] = None,
    step: Annotated[str | None, column("The order within an episode.  [default: step]")] = None,
    terminated: Annotated[str | None, column("The episode ended.  [default: terminated]")] = None,
    truncated: Annotated[str | None, column("It was cut short.  [default: truncated]")] = None,
    episodes_end: Annotated[
        str | None, Option(help="terminated or truncated, where no row says that one ended.")
    ] = None,
    propensity: Propensity = None,
) -> None:
    """Which of a log's columns is which."""


def with_flags(*groups: Command) -> Callable[[Command], Command]:
    """Gives a command each group's parameters, which it receives in its `**flags`."""

    def extended(command: Command) -> Command:
        parameters = [
            parameter
            for function in (command, *groups)
            for parameter in inspect.signature(function).parameters.values()
            if parameter.kind is not parameter.VAR_KEYWORD
        ]
        vars(command)["__signature__"] = inspect.Signature(parameters)
        return command

    return extended
