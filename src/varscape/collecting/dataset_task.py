"""A study's dataset, with the environment that scores policies learned from it, if there is one."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from varscape.collecting.collection import Order, collect
from varscape.collecting.logged_environment import scoring_for
from varscape.collecting.references import References, references_of
from varscape.core.errors import InputError
from varscape.core.files import cache_folder, file_name
from varscape.core.settings import Number, validate
from varscape.core.shipping import files_of, local_path
from varscape.core.source import digest
from varscape.data.dataset import Dataset
from varscape.data.loading import load_dataset, located
from varscape.envs.interface import interface_of
from varscape.envs.task import Task
from varscape.policy.playing import check_fit

# Part of a collected dataset's folder name. Raise it when the same order would give other data.
RECIPE_VERSION = 1


class Source(Order):
    """A file, a Minari id, or else an order to collect."""

    environment: str | dict[str, Any] | None = None
    path: str | None = None
    random_return: Number | None = None


@dataclass(frozen=True)
class DatasetTask(Task):
    source_json: str = "{}"
    fits_dataset: bool = True  # as in `Scoring`
    is_stock: bool = True

    @classmethod
    def of(cls, settings: Mapping[str, Any], where: str) -> "DatasetTask":
        source = validate(Source, settings, where)
        try:
            if source.path:
                source = source.model_copy(update={"path": str(located(source.path))})
            data = _loaded(source.path, _stamp(source.path)) if source.path else None
            if data and not (source.environment or data.about.get("environment")):
                return cls("", source_json=source.model_dump_json())
            task, *holds = scoring_for(data, source.environment)
            source_json = source.model_dump_json()
            offline = cls(task.name, task.settings_json, task.code, task.spec, source_json, *holds)
            if data:
                check_fit(data.features, data.action_space, task)
            else:
                interface_of(task)  # refuses spaces that nothing can be collected in
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
        return offline

    @cached_property
    def source(self) -> Source:
        return Source.model_validate_json(self.source_json)

    @property
    def has_environment(self) -> bool:
        return bool(self.name)

    @property
    def environment(self) -> Task:
        return Task(self.name, self.settings_json, self.code, self.spec)

    @property
    def label(self) -> str:
        path = self.source.path
        return Path(path).name if path else f"{self.name} {self.source.quality}"

    @cached_property
    def path(self) -> str:
        if self.source.path:
            return self.source.path
        asked = self._order.model_dump()
        order = json.dumps([self.name, self.settings, self.code, asked, RECIPE_VERSION])
        name = f"{file_name(self.name)}-{self.source.quality}-{digest(order.encode())[:10]}"
        return str(cache_folder() / "datasets" / name)

    @property
    def is_ready(self) -> bool:
        return bool(self.source.path) or Path(self.path, "data", "metadata.json").exists()

    def gather(self, quiet: bool) -> None:
        """Collects the dataset, unless that was done before."""
        if not self.is_ready:
            collect(self.environment, self._order, Path(self.path), quiet, is_shared=True)

    @cached_property
    def data_digest(self) -> str:
        """Computed where the study starts, and carried to its workers."""
        return self.digest_of(self.dataset())

    def digest_of(self, data: Dataset) -> str:
        return digest(
            data.fingerprint.encode(), repr(self.has_environment and self.references).encode()
        )

    @cached_property
    def behaviour_score(self) -> float:
        data = self.dataset()
        mean_return = data.about.get("behaviour_return", float(data.returns().mean()))
        return self.references.score(mean_return)

    @cached_property
    def references(self) -> References:
        logged = self.dataset().about if self.fits_dataset else {}
        stated = logged | self.source.model_dump(exclude_none=True)
        ends = [stated.get(f"{end}_return") for end in ("random", "expert")]
        known = references_of(self.environment, self.is_stock) if None in ends else ends
        pairs = zip(ends, known, strict=True)
        references = References._make(b if a is None else a for a, b in pairs)
        if references.expert is None:
            raise InputError(f"{self.label}: a normalised score needs `expert_return`.")
        return references

    def dataset(self) -> Dataset:
        path = local_path(self.path)
        return _loaded(path, _stamp(path))

    @property
    def _order(self) -> Order:
        return Order(**self.source.model_dump(include=set(Order.model_fields)))


def _stamp(path: str) -> tuple[tuple[int, int], ...]:
    stats = (file.stat() for file in files_of(Path(path)) if file.exists())
    return tuple((stat.st_mtime_ns, stat.st_size) for stat in stats)


@lru_cache(maxsize=1)
def _loaded(path: str, stamp: object) -> Dataset:
    return load_dataset(path)
