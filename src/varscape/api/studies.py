"""Running studies."""

import json
import shlex
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from varscape.core.checks import checked_index
from varscape.core.errors import InputError, needs_extra
from varscape.core.files import strict_json
from varscape.core.folders import OutputFolder, output_folder
from varscape.report.page import REPORT_FILE
from varscape.study import results as stored

if TYPE_CHECKING:
    import pandas as pd

    from varscape.study.loading import Loaded, StudySource
    from varscape.study.statistics import Statistics
    from varscape.study.variants import Variant
    from varscape.study.workers import Workers

RUNS_FILE = "runs.csv"
MOST_WORKERS = 1024


@dataclass(frozen=True)
class StudyResult:
    """A finished study.

    Attributes:
        folder: The folder that holds the study's files.
        report: The report's path.
        finding: What the study found, in words.
        statistics: The study's comparisons, aggregates and verdicts.
        results: Everything in the study's results file.
    """

    folder: Path
    report: Path
    finding: str
    statistics: "Statistics"
    results: stored.Results

    @property
    def runs(self) -> "pd.DataFrame":
        """One row per finished run, as in `runs.csv`."""
        import pandas as pd

        return pd.DataFrame(self.results.rows())

    @property
    def curves(self) -> "pd.DataFrame":
        """Every seed's curves: `environment`, `agent`, `seed`, `metric`, `x` and `value`."""
        from varscape.study.seed_curves import seed_curves

        return seed_curves(self.results, self.folder)

    @property
    def failures(self) -> list[dict[str, object]]:
        return self.results.failures()

    def __repr__(self) -> str:
        return f"StudyResult({self.finding!r}, report={str(self.report)!r})"

    def _repr_html_(self) -> str:
        from varscape.report.grids import as_html

        return as_html(self.statistics, self.finding)


@dataclass(frozen=True)
class Prepared:
    """A study that has passed every check, and has not started."""

    loaded: "Loaded"
    variants: "list[Variant]"
    folder: Path
    command: str
    tensorboard: Path | None


def run(
    study: "StudySource",
    out: str | Path | None = None,
    *,
    quick: bool = False,
    overrides: Mapping[str, object] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    tensorboard: str | Path | None = None,
    quiet: bool = False,
) -> StudyResult:
    """Runs a built-in study, a YAML file or a mapping into `out/<study>/`, with its report.

    Args:
        study: A built-in study's name, a YAML file, or a mapping of the same form.
        out: The folder in which the study gets a folder of its own. By default it is `results`.
        quick: Whether to shrink the study to seconds, only to check that it works.
        overrides: Values of the study to change, by their dotted paths.
        workers: The number of processes. By default there is one for each core.
        scheduler: The address of a Dask scheduler, to use in place of local workers.
        tensorboard: A folder that gets each run's curves for TensorBoard, as the run goes.
        quiet: Whether to hide the progress.
    """
    prepared = prepare(study, out, quick, overrides or {}, tensorboard)
    (result,) = run_prepared([prepared], workers, scheduler, quiet)
    return result


def prepare(
    study: "StudySource",
    out: str | Path | None,
    quick: bool,
    overrides: Mapping[str, object],
    tensorboard: str | Path | None = None,
) -> Prepared:
    from varscape.study.loading import load
    from varscape.study.plan import plan

    loaded = load(study, overrides, quick)
    try:
        if loaded.study.needs:
            needs_extra(loaded.study.needs)
        variants = plan(loaded.study)
    except InputError as error:
        raise InputError(f"{loaded.origin}: {error}") from None
    own_folder = loaded.study.experiment.output_dir if out is None else None
    folder = Path(own_folder or Path(out or "results") / loaded.name).expanduser()
    words = ["varscape", "run", loaded.origin, *["--quick"] * quick]
    for key, value in overrides.items():
        words += ["--set", f"{key}={json.dumps(value, default=str, ensure_ascii=False)}"]
    if tensorboard is not None:
        needs_extra("tensorboard")
        (tensorboard := Path(tensorboard).expanduser().resolve()).mkdir(parents=True, exist_ok=True)
    return Prepared(loaded, variants, folder, shlex.join(words), tensorboard)


def run_prepared(
    studies: Sequence[Prepared], workers: int | None, scheduler: str | None, quiet: bool
) -> Iterable[StudyResult]:
    """The studies share one set of workers. Each folder is locked from now until its study ends."""
    with ExitStack() as stack:
        locked = []
        for study in studies:
            names = [REPORT_FILE, RUNS_FILE, *stored.json_files(study.loaded.name)]
            lock = stack.enter_context(ExitStack())
            locked.append((lock, lock.enter_context(output_folder(study.folder, names, quiet))))
        pool = stack.enter_context(closing(_workers(workers, scheduler, quiet)))
        for study, (lock, folder) in zip(studies, locked, strict=True):
            with lock:
                result = _run_into(folder, study, pool, quiet)
            yield result


def _run_into(folder: OutputFolder, study: Prepared, pool: "Workers", quiet: bool) -> StudyResult:
    from varscape.data.export import rows_as_csv
    from varscape.study.engine import Engine
    from varscape.study.so_far import SoFar
    from varscape.study.store import open_store

    so_far = SoFar(folder.path)
    with open_store(folder.path) as store:
        engine = Engine(study.loaded, store, pool, quiet, so_far, study.command, study.tensorboard)
        chosen = engine.train(study.variants)
        if stored.holds_other_results(folder.path, engine.fingerprint(chosen)):
            folder.set_aside("Earlier results were")
        results = engine.results(chosen, folder)
    so_far.remove()
    folder.write(results.files() | {RUNS_FILE: rows_as_csv(results.rows())})
    return _publish(results, folder)


def _workers(count: int | None, scheduler: str | None, quiet: bool) -> "Workers":
    from varscape.study.workers import LocalWorkers

    if count is not None:
        checked_index(count, MOST_WORKERS, "number of workers", start=1)
    if scheduler is None:
        return LocalWorkers(count)
    if count is not None:
        raise InputError("Give --workers or --scheduler, not both: a cluster has its own workers.")
    needs_extra("dask")
    from varscape.study.cluster import ClusterWorkers

    return ClusterWorkers(scheduler, quiet)


def _publish(results: stored.Results, folder: OutputFolder) -> StudyResult:
    from varscape.report.study_page import study_page
    from varscape.study.statistics import of_study

    statistics = of_study(results)
    page = study_page(results, statistics)
    analysis = strict_json(results.header() | asdict(statistics), indent=True)
    folder.write({stored.STATISTICS_FILE: analysis, **page.files()})
    return StudyResult(folder.path, folder.path / REPORT_FILE, page.finding, statistics, results)
