"""How to read a table or a log: keywords of the Python calls, and flags of the commands.

Each annotation ends with the flag's help, after its metavar if it has one. The values are checked
by `tables.options.Reading` and `data.log_columns.LogColumns`.
"""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, TypedDict

ActionType = Literal["discrete", "continuous"]
Ending = Literal["terminated", "truncated"]
Column = Annotated[str | None, "COL"]
Columns = Annotated[str | Iterable[str] | None, "COL,..."]
Costs = Annotated[Mapping[Any, float] | Iterable[str] | None, "LABEL=AMOUNT"]


class TableFlags(TypedDict, total=False):
    """How a table is written."""

    sheet: Annotated[str | None, "NAME", "A workbook's sheet."]
    encoding: Annotated[str | None, "NAME", "Such as cp1252.  [default: UTF-8]"]
    decimal: Annotated[Literal[".", ","] | None, "MARK", "'.' or ',', where numbers fit both."]
    date_format: Annotated[str | None, "FORMAT", "Such as %d/%m/%Y, where dates fit several."]
    drop_invalid: Annotated[bool, "Pass over rows with a bad cell, and count them."]
    exact_labels: Annotated[bool, "Let labels differ by case alone."]


class ColumnFlags(TypedDict, total=False):
    """Which of a log's columns is which."""

    obs: Annotated[Columns, "Observations.  [default: obs*]"]
    next_obs: Annotated[Columns, "Next observations.  [default: next_obs*]"]
    categorical: Annotated[Columns, "Observations whose numbers are labels."]
    action: Annotated[Columns, "What was done.  [default: action]"]
    action_type: Annotated[ActionType | None, "discrete or continuous."]
    reward: Annotated[Column, "What came of it.  [default: reward]"]
    episode: Annotated[Column, "The episode's id.  [default: episode]"]
    step: Annotated[Column, "The order within an episode.  [default: step]"]
    terminated: Annotated[Column, "The episode ended.  [default: terminated]"]
    truncated: Annotated[Column, "It was cut short.  [default: truncated]"]
    episodes_end: Annotated[
        Ending | None, "terminated or truncated, where no row says that one ended."
    ]
    propensity: Annotated[Column, "The logged action's probability."]
    unit: Annotated[Column, "Who was given the action, if they repeat."]
    allowed: Annotated[Column, "The actions that the row may get, separated by |."]
    cost: Annotated[Costs, "Taken off that action's reward. Repeat it for others."]


class LogFlags(ColumnFlags, TableFlags):
    """All that can be said about a log."""
