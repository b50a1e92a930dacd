"""A claim that a study can test."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import model_validator

from varscape.core.settings import Model, Number, Positive

# Both hold whatever a study file or a run put there: names, settings, numbers and lists.
Row = Mapping[str, Any]  # one run
Selection = dict[str, Any]


class Claim(Model):
    """The `metric` of the runs in `of` is higher than, lower than or equal to `against`.

    A selection matches columns of the runs, on top of `where`; a list matches any of its values.
    It may also hold `metric`, `less` (a selection to subtract, seed by seed), and `best` as the
    value of a swept setting.
    """

    text: str
    metric: str
    where: Selection = {}  # noqa: RUF012
    of: Selection = {}  # noqa: RUF012
    expect: Literal["higher", "lower", "equal"]
    against: Selection | Number = 0.0
    margin: Positive | None = None

    @model_validator(mode="after")
    def _equality_has_margin(self) -> "Claim":
        if (self.expect == "equal") != (self.margin is not None):
            raise ValueError("a margin goes with `expect: equal`, which needs one")
        return self

    @property
    def metrics(self) -> list[str]:
        return [self.metric, *(side["metric"] for side in self.selections if "metric" in side)]

    @property
    def selections(self) -> list[Selection]:
        sides = [self.where, self.of, self.against]
        found = [side for side in sides if isinstance(side, dict)]
        for side in found:  # grows as it goes
            found += [side["less"]] if isinstance(side.get("less"), dict) else []
        return found
