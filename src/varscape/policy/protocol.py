"""A fitted policy: what to do, what that is worth, and how far to trust it. It needs no JAX."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Unpack, runtime_checkable

import numpy as np

from varscape.core import consulted, weights
from varscape.core.arrays import Array, Bools, Floats, Records
from varscape.core.chunks import in_chunks
from varscape.core.errors import InputError
from varscape.core.flags import TableFlags
from varscape.policy.encoding import Encoding
from varscape.policy.one_observation import cells_of, named_cell
from varscape.policy.record import FitRecord
from varscape.policy.support import Support
from varscape.tables.names import split_names
from varscape.tables.options import Reading

if TYPE_CHECKING:
    import pandas as pd

    from varscape.data.terms import Allowed

FILE_NAME = "policy.safetensors"
ONE_STEP_KIND = "one-step policy"
Action = Any  # the user's own: a label of any type, or an array of numbers


class Decision(NamedTuple):
    action: Action
    value: float
    aleatoric_std: float
    epistemic_std: float
    supported: bool


@runtime_checkable
class Policy(Protocol):
    """A fitted policy, from `fit` or `load_policy`.

    Each kind of policy implements the abstract methods, on coded rows × observation columns. Its
    inner actions are rows × 1 action numbers, or rows × dimensions within ±1.
    """

    encoding: Encoding
    record: FitRecord
    support: Support

    @abstractmethod
    def inner_actions(self, observations: Floats, allowed: Bools | None = None) -> Floats:
        """Chooses each row's inner action, among those `allowed`, which is rows × actions."""

    @abstractmethod
    def assess(self, observations: Floats, allowed: Bools | None = None) -> Records:
        """Returns a record for each row, with its inner action, value and uncertainty."""

    @abstractmethod
    def values_at(self, observations: Floats, actions: Floats) -> Floats:
        """Returns the value of each inner action and the ignorance of it, as rows × 2."""

    @abstractmethod
    def packed(self) -> bytes:
        """Returns the content of the policy's file."""

    def every_value(self, observations: Floats, allowed: Bools | None = None) -> Floats:
        """Returns each action's value and the ignorance of it, as rows × actions × 2.

        Both are NaN where the log has not tried an action.
        """
        actions = (np.full((len(observations), 1), x) for x in range(self.encoding.n_actions))
        return np.stack([self.values_at(observations, action) for action in actions], axis=1)

    def __repr__(self) -> str:
        return f"Policy({self.record.agent}, observations {self.columns}, {self.encoding.actions})"

    @property
    def gamma(self) -> float:
        return float(self.record.settings["gamma"])

    @property
    def columns(self) -> list[str]:
        """The observations' names, in the order that arrays must have."""
        return [feature.name for feature in self.encoding.features]

    def act(self, observation: object, allowed: Iterable[Action] | None = None) -> Action:
        """Returns the action for one observation: a sequence, or a mapping by column name.

        `allowed` lists the actions to choose among. If the policy's log had a column of allowed
        actions, the default is read from that column of the observation.
        """
        return self._plain(
            self.inner_actions(self._row(observation), self._open(observation, allowed))
        )

    def __call__(self, observation: object) -> Action:
        return self.act(observation)

    def decide(self, observation: object, allowed: Iterable[Action] | None = None) -> Decision:
        """Chooses as `act` does, and returns the action with its value and uncertainty."""
        found = self.assess(self._row(observation), self._open(observation, allowed))
        return Decision(self._plain(found["action"]), *found.item()[1:])

    def predict(
        self,
        table: object,
        keep: str | Sequence[str] = (),
        all_actions: bool = False,
        **reading: Unpack[TableFlags],
    ) -> "pd.DataFrame":
        """Returns the action, value, noise, ignorance and support of each row of a table.

        The table is a file, a DataFrame or an array. `keep` names columns to copy into the output,
        and `all_actions` adds every action's value. With `drop_invalid`, an invalid row's output is
        left empty.
        """
        import pandas as pd

        from varscape.policy.observations import read_observations

        consulted.note(self)
        copied, how = split_names(keep), Reading.of(reading)
        observations, is_valid, kept, allowed = read_observations(
            table, self.encoding, copied, how, self._allowed_column, self.record.is_live
        )
        width = max(self.encoding.n_inputs, self.encoding.n_actions)
        rows = in_chunks(
            lambda seen, at: self.assess(seen, allowed.at(at) if allowed else None),
            observations,
            np.arange(len(observations)),
            width=width,
        )
        actions = self.encoding.outer_actions(rows["action"]).reshape(len(rows), -1)
        columns = dict(zip(self.encoding.actions.names, actions.T, strict=True))
        columns |= {name: rows[name] for name in Decision._fields[1:]}
        columns |= self._every_action(observations, allowed) if all_actions else {}
        kept = kept.rename(columns={name: f"{name}_input" for name in columns})
        found = pd.DataFrame(columns, index=kept.index)
        if not is_valid.all():  # whole numbers and flags need types that can be empty
            nullable = {"i": "Int64", "b": "boolean"}
            found = found.astype({k: nullable.get(x.kind, x) for k, x in found.dtypes.items()})
            found.iloc[~is_valid] = None
        return pd.concat([kept, found], axis=1)

    def explain(self) -> "pd.DataFrame":
        """Sums up the policy as segments of cases, each with its usual action, share and gain.

        A gain is the policy's over the best single action, out of fold, with a 95% interval.
        """
        import pandas as pd

        if not self.record.segments:
            raise InputError(
                "Only a policy from a one-step log with discrete actions has segments. "
                "If this is one, fit it again."
            )
        return pd.DataFrame(self.record.segments)

    def save(self, path: str | Path) -> Path:
        """Saves the policy as one file, which `load_policy` reads."""
        return weights.write(path, self.packed())

    def _every_action(self, observations: Floats, allowed: "Allowed | None") -> dict[str, Array]:
        """An action that may not be chosen in a row has no value there."""
        if self.encoding.continuous:
            raise InputError("--all-actions needs discrete actions, and these are continuous.")
        found = in_chunks(
            lambda seen, at: self.every_value(seen, allowed.at(at) if allowed else None),
            observations,
            np.arange(len(observations)),
            width=4 * self.encoding.n_actions,
        )
        if allowed:
            found[~allowed.at(slice(None))] = np.nan
        columns: dict[str, Array] = {}
        for label, own in zip(self.encoding.actions.labels, found.transpose(1, 2, 0), strict=True):
            columns |= {f"value_{label}": own[0], f"epistemic_std_{label}": own[1]}
        return columns

    @property
    def _allowed_column(self) -> str:
        return str(self.record.columns.get("allowed") or "")

    def _open(self, observation: object, allowed: object) -> Bools | None:
        if allowed is None and not self._allowed_column:
            return None
        from varscape.data.terms import allowed_set

        if self.encoding.continuous:
            raise InputError("`allowed` needs discrete actions, and these are continuous.")
        if allowed is None:
            allowed = named_cell(observation, self._allowed_column, self.record.is_live)
        found = allowed_set(allowed, self.encoding.action_positions, self.encoding.n_actions)
        if not found.any():
            raise InputError(f"The policy knows none of the allowed actions, {allowed!r:.200}.")
        return found[None]

    def _row(self, observation: object) -> Floats:
        consulted.note(self)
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
