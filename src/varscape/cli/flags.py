"""Flags that several commands share. Each is a keyword of the Python call."""

from collections.abc import Callable
from inspect import Parameter, Signature, signature
from typing import Annotated, get_args

from typer import Option
from typer.models import OptionInfo

Command = Callable[..., None]


def column(about: str, many: bool = False) -> OptionInfo:
    option: OptionInfo = Option(metavar="COL,..." if many else "COL", help=about)
    return option


Propensity = Annotated[str | None, column("The logged action's probability.")]


def with_flags(flags: type) -> Callable[[Command], Command]:
    """Gives a command the flags of a class in `core.flags`, which it receives in its `**flags`."""

    def extended(command: Command) -> Command:
        *own, _ = signature(command).parameters.values()
        added = [_parameter(name, *get_args(hint)) for name, hint in flags.__annotations__.items()]
        vars(command)["__signature__"] = Signature([*own, *added])
        return command

    return extended


def _parameter(name: str, kind: object, *words: str) -> Parameter:
    """Anything but a switch arrives as text, for the Python call to check."""
    metavar = words[0] if len(words) > 1 else None
    parsed: object
    default, parsed = (False, bool) if kind is bool else (None, str | None)
    parsed = list[str] | None if metavar and "=" in metavar else parsed
    option = Option(default, f"--{name.replace('_', '-')}", metavar=metavar, help=words[-1])
    return Parameter(name, Parameter.KEYWORD_ONLY, default=option, annotation=parsed)
