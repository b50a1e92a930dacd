"""A fitted policy: what to do, what that is worth, and how far to trust it. It needs no JAX."""

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Unpack, runtime_checkable

import numpy as np

from varscape.core import weights
from varscape.core.arrays import Array, Floats, Records
from varscape.core.chunks import in_chunks
from varscape.core.errors import InputError
from varscape.core.flags import TableFlags
from varscape.policy.encoding import Encoding
from varscape.policy.one_observation import cells_of
from varscape.policy.record import FitRecord
from varscape.tables.names import split_names
from varscape.tables.options import Reading

if TYPE_CHECKING:
    import pandas as pd

FILE_NAME = "policy.safetensors"
Action = Any  # the user's own: a label of any type, or an array of numbers


class Decision(NamedTuple):
    action: Action
    value: float
    aleatoric_std: float
    epistemic_std: float
    supported: bool


@runtime_checkable
class Policy(Protocol):
    """Each kind of policy implements the abstract methods, on coded rows × observation columns.

    Its inner actions are rows × 1 action numbers, or rows × dimensions within ±1.
    """

    encoding: Encoding
    record: FitRecord

    @abstractmethod
    def inner_actions(self, observations: Floats) -> Floats: ...

    @abstractmethod
    def assess(self, observations: Floats) -> Records:
        """A record for each row, as `assessment` makes them."""

    @abstractmethod
    def values_at(self, observations: Floats, actions: Floats) -> Floats:
        """Rows × 2: the value of each inner action, and the ignorance of it."""

    @abstractmethod
    def packed(self) -> bytes:
        """The content of its file."""

    @property
    def gamma(self) -> float:
        return float(self.record.settings["gamma"])

    @property
    def columns(self) -> list[str]:
        """The observations, in the order that arrays must have."""
        return [feature.name for feature in self.encoding.features]

    def act(self, observation: object) -> Action:
        """The action for one observation: a sequence, or a mapping by column name."""
        return self._plain(self.inner_actions(self._row(observation)))

    def __call__(self, observation: object) -> Action:
        return self.act(observation)

    def decide(self, observation: object) -> Decision:
        """The action for one observation, with its value and uncertainty."""
        found = self.assess(self._row(observation))
        return Decision(self._plain(found["action"]), *found.item()[1:])

    def predict(
        self,
        table: object,
        keep: str | Sequence[str] = (),
        all_actions: bool = False,
        **reading: Unpack[TableFlags],
    ) -> "pd.DataFrame":
        """One row for each of a file's, a DataFrame's or an array's.

        With `drop_invalid`, an invalid row's output is left empty.
        """
        import pandas as pd

        from varscape.policy.observations import read_observations

        copied, how = split_names(keep), Reading.of(reading)
        observations, is_valid, kept = read_observations(table, self.encoding, copied, how)
        rows = in_chunks(self.assess, observations)
        actions = self.encoding.outer_actions(rows["action"]).reshape(len(rows), -1)
        columns = dict(zip(self.encoding.actions.names, actions.T, strict=True))
        columns |= {name: rows[name] for name in Decision._fields[1:]}
        columns |= self._every_action(observations) if all_actions else {}
        kept = kept.rename(columns={name: f"{name}_input" for name in columns})
        found = pd.DataFrame(columns, index=kept.index)
        if not is_valid.all():  # whole numbers and flags need types that can be empty
            nullable = {"i": "Int64", "b": "boolean"}
            found = found.astype({k: nullable.get(x.kind, x) for k, x in found.dtypes.items()})
            found.iloc[~is_valid] = None
        return pd.concat([kept, found], axis=1)

    def save(self, path: str | Path) -> Path:
        return weights.write(path, self.packed())

    def _every_action(self, observations: Floats) -> dict[str, Array]:
        if self.encoding.continuous:
            raise InputError("--all-actions needs discrete actions, and these are continuous.")
        columns: dict[str, Array] = {}
        for code, label in enumerate(self.encoding.actions.labels):
            found = in_chunks(self.values_at, observations, np.full((len(observations), 1), code))
            columns |= {f"value_{label}": found[:, 0], f"epistemic_std_{label}": found[:, 1]}
        return columns

    def _row(self, observation: object) -> Floats:
        return np.array([self.encoding.coded_row(cells_of(observation, self.columns))], float)

    def _plain(self, inner: Floats) -> Action:
        if self.encoding.continuous:
            return self.encoding.outer_actions(inner)[0]
        return self.encoding.actions.labels[int(inner[0, 0])]


def assessment(**fields: Array) -> Records:
    """From each field of a `Decision`, with inner actions."""
    kinds = [(name, fields[name].dtype, fields[name].shape[1:]) for name in Decision._fields]
    rows = np.empty(len(fields["action"]), kinds)
    for name, values in fields.items():
        rows[name] = values
    return rows
