"""What a live bandit was set up with, and how it reads the contexts that it is given."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from numbers import Real
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from varscape.core.arrays import Bools
from varscape.core.errors import InputError
from varscape.core.settings import Index, Model, Number, Positive, Probability, Settings
from varscape.data.live_columns import LIVE_COLUMNS
from varscape.data.terms import place_of
from varscape.policy.one_observation import cells_of
from varscape.tables.cells import SEPARATOR, Spelling, number_of, parse, text_of
from varscape.tables.labels import Label, Positions, identity
from varscape.tables.names import comparable

Kind = Literal["number", "time", "label", ""]  # a feature's first value decides it
Cell = float | str | None
USUAL_AGENT = "vlm_context"
MOST_ACTIONS, MOST_FEATURES, MOST_CHARACTERS = 10_000, 2_000, 1_000
USUAL_EXPLORATION = 0.0005  # of the choices are at random, unless `min_probability` is given


class Terms(Model):
    """Stored as JSON under these names. A retired action keeps its number."""

    agent: str
    settings: Settings
    seed: Index
    actions: Annotated[list[Label], Field(min_length=1, max_length=MOST_ACTIONS)]
    retired: list[int] = []  # noqa: RUF012
    features: Annotated[dict[str, Kind], Field(max_length=MOST_FEATURES)]
    action_features: dict[str, list[Any]] | None = None
    wait: Positive | None = None
    default_reward: Number | None = None
    min_probability: Probability | None = None

    def checked(self) -> "Terms":
        names = list(map(comparable, [*self.features, *LIVE_COLUMNS]))
        if len(set(names)) < len(names):
            raise InputError(
                f"The features must differ from each other, and from {', '.join(LIVE_COLUMNS)}."
            )
        labels = list(map(identity, self.actions))
        if len(set(labels)) < len(labels) or any(
            SEPARATOR in label or not label for label in labels
        ):
            raise InputError(
                f"The actions must all differ, and none may be empty or hold a {SEPARATOR}."
            )
        if not self.active.any():
            raise InputError("A bandit needs at least one action that is not retired.")
        if (self.min_probability or 0) * self.active.sum() > 1 + 1e-9:
            raise InputError(
                f"min_probability cannot be above 1/{self.active.sum()} with so many actions."
            )
        if self.default_reward is not None and self.wait is None:
            raise InputError("default_reward needs `wait`: the seconds after which it is given.")
        return self

    @cached_property
    def active(self) -> Bools:
        return ~np.isin(np.arange(len(self.actions)), self.retired)

    @cached_property
    def _positions(self) -> Positions:
        return Positions(self.actions)

    def number(self, action: object) -> int:
        if (place := self._positions(action)) < 0:
            return place_of(action, self.actions, "The bandit")
        return place

    def open_to(self, allowed: object) -> Bools:
        """From labels, or text that separates them. None or empty text allows all."""
        if allowed is None or (isinstance(allowed, str | float) and identity(allowed) == ""):
            return self.active
        labels = allowed.split(SEPARATOR) if isinstance(allowed, str) else allowed
        found = np.zeros(len(self.actions), bool)
        found[[self.number(x) for x in (labels if isinstance(labels, Iterable) else [labels])]] = (
            True
        )
        if not (found := found & self.active).any():
            raise InputError(
                f"`allowed` must have an action that is not retired, not {allowed!r:.200}."
            )
        return found

    def cells(self, context: object, kinds: dict[str, Kind]) -> list[Cell]:
        """`kinds` gains those of features that had none yet."""
        if not self.features:
            if context is not None and not isinstance(context, Mapping):
                raise InputError(
                    f"This bandit has no features, so it takes no context such as {context!r:.60}."
                )
            return []
        given = zip(self.features, cells_of(context, list(self.features)), strict=True)
        return [_cell(name, cell, kinds) for name, cell in given]


def _cell(name: str, cell: object, kinds: dict[str, Kind]) -> Cell:
    if type(cell) in (int, float) and kinds[name] == "number" and abs(cell) < 1e100:  # type: ignore[arg-type]
        return cell  # type: ignore[return-value]
    if isinstance(cell, Mapping | Sequence | set | np.ndarray) and not isinstance(cell, str):
        raise InputError(f"The context's {name} needs one value, not {cell!r:.60}.")
    if len(text := identity(cell)) > MOST_CHARACTERS:
        raise InputError(
            f"The context's {name} is past the limit of {MOST_CHARACTERS:,} characters."
        )
    if not text or kinds[name] == "label":
        return text or None
    if not kinds[name]:
        found = (
            parse(text_of(cell)).kind
            if isinstance(cell, str) or not isinstance(cell, Real)
            else "number"
        )
        is_code = isinstance(cell, bool | np.bool_) or (
            text[0] == "0" and text.isdigit() and len(text) > 1
        )
        if found == "absent":
            return None
        kinds[name] = found if found in ("number", "time") and not is_code else "label"
        if kinds[name] == "label":
            return text
    spelling = Spelling("time") if kinds[name] == "time" else Spelling()
    if (value := number_of(cell, spelling)) is None:
        needs = "a date or time" if kinds[name] == "time" else "a finite number"
        raise InputError(
            f"The context's {name} is {cell!r:.60}, but needs {needs}, as its first value was. "
            "If its values are labels, make the bandit with `categorical`."
        )
    return None if math.isnan(value) else value
