"""A digest of objects that travel to workers, and of the user's code that they will run there."""

import io
import pickle
import sys
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from types import FunctionType, ModuleType

import cloudpickle

from varscape.core.imports import own_modules
from varscape.core.source import digest


def code_digest(value: object, packages: Collection[str]) -> str:
    """`packages` count as the user's even where they are installed."""
    pickler = _NotingPickler(pickled := io.BytesIO())
    with suppress(pickle.PicklingError, TypeError):  # it reaches no worker, so it keys no run
        pickler.dump(value)
    script = _file_of("__main__") if "__main__" in pickler.modules else None
    files = own_modules(pickler.modules, script, packages).values()
    return digest(pickled.getvalue(), *(file.read_bytes() for file in files))


class _NotingPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Notes the module of all code that it meets."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.modules: set[str] = set()

    def persistent_id(self, value: object) -> str | None:
        if isinstance(value, ModuleType):
            self.modules.add(value.__name__)
        elif isinstance(value, type | FunctionType) and value.__module__:
            self.modules.add(value.__module__)
        # A script's class would be pickled with a random id. Its file says as much.
        is_in_file = isinstance(value, type) and _file_of(value.__module__)
        return repr(value) if is_in_file else None


def _file_of(module: str) -> Path | None:
    """Code typed into a notebook has none."""
    file = Path(getattr(sys.modules.get(module), "__file__", None) or "")
    return file if file.is_file() else None
