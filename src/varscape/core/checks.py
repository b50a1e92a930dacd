"""Checks on what comes in from Python, because compiled code checks no bounds."""

import operator
from typing import Any

from varscape.core.errors import InputError

LARGEST_NUMBER = 1e100  # its square, summed over any log or run, is still finite
MAX_INPUTS = 100_000  # of a network, and its actions


def checked_index(value: Any, size: int, what: str, start: int = 0) -> int:
    """`value`'s position in the whole numbers from `start`."""
    try:
        position = operator.index(value) - start
    except TypeError:
        position = -1
    if not 0 <= position < size:
        span = f"from {start} to {start + size - 1}"
        raise InputError(f"The {what} must be a whole number {span}, not {value!r}.")
    return position


def checked_number(value: Any, what: str) -> float:
    try:
        if abs(number := float(value)) <= LARGEST_NUMBER:
            return number
    except TypeError, ValueError:
        pass
    raise InputError(f"The {what} must be a finite number within ±1e100, not {value!r}.")
