"""A value with its interval, and how numbers are shown. It loads no SciPy, which is slow."""

import math
from dataclasses import dataclass

LEVEL = 0.05  # of every test; an interval covers the rest
TINY = 1e-300  # stands in for 0 in a divisor or a logarithm
DIGITS, MOST_DIGITS = 4, 10  # that are shown: as a rule, and however narrow the interval
PLAIN_SIZES = range(-4, 10)  # the powers of ten that are written without an exponent


@dataclass(frozen=True)
class Estimate:
    """`low` and `high` are None where the data allow no interval."""

    value: float
    low: float | None = None
    high: float | None = None

    def __str__(self) -> str:
        if self.low is None or self.high is None:
            return number(self.value)
        width = self.high - self.low
        value, low, high = (number(x, width) for x in (self.value, self.low, self.high))
        return f"{value} [{low}, {high}]"


def number(value: float, precision: float = 0.0) -> str:
    """`value` to four digits, or to two digits of `precision` where that is given."""
    if value == 0 or not math.isfinite(value):
        return f"{abs(value):g}"
    size = math.floor(math.log10(abs(value)))
    last = math.floor(math.log10(precision)) - 1 if 0 < precision < math.inf else size + 1 - DIGITS
    last = max(last, size + 1 - MOST_DIGITS)
    if max(size, last + 1) in PLAIN_SIZES:
        text = f"{value:,.{max(0, -last)}f}"
        text = text.rstrip("0").rstrip(".") if "." in text and not precision else text
    else:
        text = f"{value:.{max(1, size - last)}e}"
    return text.replace("-", "−" if text.strip("-0.") else "")
