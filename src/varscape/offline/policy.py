"""A fitted policy: what to do, what that is worth, and how far to trust it. It needs no JAX."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from varscape.core import weights
from varscape.core.arrays import Array
from varscape.core.chunks import in_chunks
from varscape.core.errors import InputError
from varscape.deep.networks import Net, mean_and_log_variance, one_hot
from varscape.offline import optimism
from varscape.offline.acting import best_action, values_of
from varscape.offline.encoding import Encoding
from varscape.offline.one_observation import cells_of
from varscape.offline.support import Support
from varscape.tables.names import split_names

if TYPE_CHECKING:
    import pandas as pd

KIND = "policy"
FILE_NAME = "policy.safetensors"
LEAST_NOISE = 1e-3  # of the rewards' standard deviation


class Decision(NamedTuple):
    action: Any
    value: float
    aleatoric_std: float
    epistemic_std: float
    supported: bool


@dataclass(frozen=True, eq=False, repr=False)
class Policy:
    """`facts` is JSON: the agent and its settings, the log's columns, and the bounds of value."""

    encoding: Encoding
    nets: dict[str, Net]
    values: Net
    noise: Net
    support: Support
    facts: dict[str, Any]

    @property
    def gamma(self) -> float:
        return float(self.facts["settings"]["gamma"])

    @cached_property
    def columns(self) -> list[str]:
        """The observations, in the order that arrays must have."""
        return [feature.name for feature in self.encoding.features]

    @cached_property
    def h(self) -> Any:
        return SimpleNamespace(**self.facts["settings"], **self.encoding.shapes)

    def __repr__(self) -> str:
        return (
            f"Policy({self.facts['agent']}, observations {self.columns}, {self.encoding.actions})"
        )

    def act(self, observation: Any) -> Any:
        """The action for one observation: a sequence, or a mapping by column name."""
        return self._plain(self.inner_actions(self._row(observation)))

    __call__ = act

    def decide(self, observation: Any) -> Decision:
        """The action for one observation, with its value and uncertainty."""
        row = self._assess(self._row(observation))
        *_, value, noise, ignorance, supported = row[0].tolist()
        return Decision(self._plain(row[:, :-4]), value, noise, ignorance, bool(supported))

    def predict(
        self,
        table: object,
        keep: str | Sequence[str] = (),
        all_actions: bool = False,
        **reading: object,
    ) -> "pd.DataFrame":
        """One row for each of a file's, a DataFrame's or an array's.

        `reading` has the flags that say how a table is written, and `drop_invalid`, which leaves
        an invalid row's output empty.
        """
        import pandas as pd

        from varscape.offline.observations import read_observations
        from varscape.tables.options import Reading

        options = Reading.of(reading)
        observations, is_valid, kept = read_observations(
            table, self.encoding, split_names(keep), options
        )
        rows = in_chunks(self._assess, observations)
        actions = self.encoding.outer_actions(rows[:, :-4]).reshape(len(rows), -1)
        names = self.encoding.actions.names
        columns = dict(
            zip([*names, *Decision._fields[1:]], [*actions.T, *rows[:, -4:].T], strict=True)
        )
        columns["supported"] = columns["supported"] > 0
        if all_actions:
            columns |= self._every_action(observations)
        for name in set(kept) & set(columns):
            kept = kept.rename(columns={name: f"{name}_input"})
        found = pd.DataFrame(columns, index=kept.index)
        if not is_valid.all():  # whole numbers and flags need types that can be empty
            nullable = {"i": "Int64", "b": "boolean"}
            found = found.astype({k: nullable.get(x.kind, x) for k, x in found.dtypes.items()})
            found.iloc[~is_valid] = None
        return pd.concat([kept, found], axis=1)

    def inner_actions(self, observations: Array) -> Array:
        actions: Array = best_action(self.nets, self.encoding.states(observations), self.h)
        return actions

    def values_at(self, observations: Array, actions: Array) -> Array:
        """Columns of the value and its ignorance, for inner actions."""
        states = self.encoding.states(observations)
        return np.column_stack(self._valued(states, actions, self.support.distance(states)))

    def save(self, path: str | Path) -> Path:
        return weights.write(path, self.packed())

    def packed(self) -> bytes:
        arrays = {"nets": self.nets, "values": self.values, "noise": self.noise}
        about = {"encoding": self.encoding.stored(), "facts": self.facts}
        return weights.pack(KIND, about, arrays | {"support": self.support._asdict()})

    def _assess(self, observations: Array) -> Array:
        """Columns of the inner action, then a `Decision`'s other fields."""
        states = self.encoding.states(observations)
        actions, distance = best_action(self.nets, states, self.h), self.support.distance(states)
        vectors = actions if self.h.continuous else one_hot(actions, self.h.n_actions)
        log_variance = mean_and_log_variance(self.noise, states, vectors, LEAST_NOISE)[1]
        noise = np.exp(log_variance.astype(float).clip(max=200) / 2) * self.facts["reward_std"]
        value, ignorance = self._valued(states, actions, distance)
        supported = (distance <= self.support.threshold) & self.encoding.is_familiar(observations)
        noise = np.minimum(noise, self.facts["reward_range"] / 2)
        return np.column_stack([actions, value, noise, ignorance, supported])

    def _valued(self, states: Array, actions: Array, distance: Array) -> tuple[Array, Array]:
        """Beyond the log's support, ignorance rises to that of knowing only the bounds."""
        (low, high), scale = self.facts["value_bounds"], self.encoding.reward_scale
        if measured := self.facts["optimism"]:
            value, spread = optimism.corrected(self.values, states, actions, *measured)
        else:
            members = values_of(self.values, states, actions, self.h).astype(float)
            value, spread = members.mean(0), members.std(0, ddof=1)
        value = self.encoding.outer_rewards(value).clip(low, high)
        novelty = -np.expm1(-(np.maximum(distance / self.support.threshold - 1, 0) ** 2) / 2)
        return value, np.hypot(spread * scale, novelty * (high - low) / 12**0.5)

    def _every_action(self, observations: Array) -> dict[str, Array]:
        if self.h.continuous:
            raise InputError(
                "--all-actions needs discrete actions, and this policy's are continuous."
            )
        columns: dict[str, Array] = {}
        for code, label in enumerate(self.encoding.actions.labels):
            found = in_chunks(self.values_at, observations, np.full((len(observations), 1), code))
            columns |= {f"value_{label}": found[:, 0], f"epistemic_std_{label}": found[:, 1]}
        return columns

    def _row(self, observation: object) -> Array:
        return np.array([self.encoding.coded_row(cells_of(observation, self.columns))], float)

    def _plain(self, inner: Array) -> Any:
        if self.h.continuous:
            return self.encoding.outer_actions(inner)[0]
        return self.encoding.actions.labels[int(inner[0, 0])]


def load_policy(path: str | Path) -> Policy:
    """From the folder that `fit` wrote, or the file in it."""
    path = Path(path).expanduser()
    _, about, arrays = weights.unpack(path / FILE_NAME if path.is_dir() else path, KIND)
    encoding, support = Encoding.restored(about["encoding"]), Support(**arrays["support"])
    facts = {"sketch": None, "optimism": None} | about["facts"]  # format 1 has neither
    return Policy(encoding, arrays["nets"], arrays["values"], arrays["noise"], support, facts)
