"""The errors that users are meant to read."""

import difflib
import importlib.util
from collections.abc import Iterable

_MODULES = {"dask": "distributed", "tensorboard": "tensorboardX"}  # of extras


class InputError(ValueError):
    """The input is bad. The message names the file, key, row or column, and how to fix it."""


class RunError(RuntimeError):
    """Training went wrong, so there is no result to trust."""


def needs_extra(extra: str) -> None:
    if not has_extra(extra):
        command = f"pip install '.[{extra}]'"
        raise InputError(f"This needs the `{extra}` extra. In varscape's folder, run: {command}")


def has_extra(extra: str) -> bool:
    return importlib.util.find_spec(_MODULES.get(extra, extra)) is not None


def suggest(name: object, valid: Iterable[object]) -> str:
    """A sentence that names the valid choice nearest to `name`, then the others."""
    choices = {str(choice).casefold(): str(choice) for choice in valid}
    if not choices:
        return "There are none to choose from."
    nearest = difflib.get_close_matches(str(name).casefold(), choices, n=1, cutoff=0)[0]
    listed = ", ".join(list(choices.values())[:20]) + (", ..." if len(choices) > 20 else "")
    return f"Did you mean '{choices[nearest]}'? Valid: {listed}."


def not_ours(path: object, advice: str) -> InputError:
    return InputError(f"{path} was not written by varscape, so it will not be replaced. {advice}")
