"""Workers of a Dask scheduler. They need the same varscape, and none of the study's files."""

import os
from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import distributed

from varscape.core import shipping
from varscape.core.errors import InputError
from varscape.core.plugins import is_plugin, plugin_files
from varscape.core.progress import tell
from varscape.core.source import PACKAGE, digest
from varscape.study.recipes import Recipe, versions
from varscape.study.workers import ONE_THREAD

CONNECT_SECONDS = 10
JOBS_PER_THREAD = 2  # one runs while the next is on its way


class ClusterWorkers:
    """The scheduler itself reruns the jobs of a worker that it loses."""

    lost: type[BaseException] = distributed.KilledWorker

    def __init__(self, address: str, quiet: bool) -> None:
        try:
            self._client = distributed.Client(address, timeout=CONNECT_SECONDS)
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {address}: {error}. Start one with `dask scheduler`."
            ) from None
        self._parcels: dict[str, distributed.Future] = {}
        hint = f"Waiting for a worker: start one with `dask worker {address}`"
        tell(hint, quiet or bool(self._client.nthreads()))

    @property
    def size(self) -> int:
        return JOBS_PER_THREAD * max(1, int(sum(self._client.nthreads().values())))

    def prepare(self, recipes: Iterable[Recipe]) -> None:
        """A parcel is a task's result, so the scheduler can hand it to any worker at any time."""
        names = {name for r in recipes for name in (r.agent, r.task.name) if is_plugin(name)}
        files = {name: plugin_files(name) for name in names}
        for path in {getattr(recipe.task, "path", "") for recipe in recipes} - {""}:
            files[path] = shipping.files_of(Path(path).resolve())
        self._parcels = {
            name: self._client.submit(_as_is, shipping.parcel(name, paths), pure=False)
            for name, paths in files.items()
        }

    def submit(self, slot: int, function: Callable[..., Any], *arguments: Any) -> Any:
        job = _Job(code=_package_digest(), libraries=versions(), work=partial(function, *arguments))
        return self._client.submit(_run, job, *self._parcels.values(), pure=False)

    def first_done(self, jobs: Iterable[Any]) -> Iterable[Any]:
        done: Iterable[Any] = distributed.wait(list(jobs), return_when="FIRST_COMPLETED").done
        return done

    def replace(self, slot: int) -> None:
        """A worker's nanny restarts it."""

    def cause(self, lost: BaseException) -> str:
        return "Its worker process died each time it was tried. The workers' logs name the signal."

    def has_accelerator(self) -> bool:
        return False

    def prepare_data(self, work: Callable[[], None]) -> None:
        work()

    def close(self) -> None:
        self._client.close()


class _Job(SimpleNamespace):
    """An object, so that Dask does not search the arguments for tasks."""

    code: str
    libraries: dict[str, str]
    work: Callable[[], object]


@cache
def _package_digest() -> str:
    return digest(*(file.read_bytes() for file in sorted(PACKAGE.rglob("*.py"))))


def _as_is(parcel: shipping.Parcel) -> shipping.Parcel:
    return parcel


def _run(job: _Job, *parcels: shipping.Parcel) -> object:
    worker = distributed.get_worker()
    own = versions()
    differing = [name for name in own if job.libraries.get(name, own[name]) != own[name]]
    if differing or job.code != _package_digest():
        what = ", ".join(differing) or "varscape"
        raise InputError(
            f"The worker at {worker.address} has another version of {what}, "
            "which could change the numbers. Install the same versions there, and restart it."
        )
    os.environ.setdefault("PJRT_NPROC", ONE_THREAD["PJRT_NPROC"])
    for parcel in parcels:
        shipping.receive(parcel, Path(worker.local_directory))
    return job.work()
