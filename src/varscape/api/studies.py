"""Running, redrawing and comparing studies."""

import json
import shlex
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from varscape.analysis import vocabulary
from varscape.core.checks import checked_index
from varscape.core.errors import InputError, needs_extra
from varscape.core.files import strict_json
from varscape.core.flags import TableFlags
from varscape.core.folders import OutputFolder, output_folder
from varscape.report.page import REPORT_FILE
from varscape.study import results as stored

if TYPE_CHECKING:
    import pandas as pd

    from varscape.study.loading import Loaded, StudySource
    from varscape.study.statistics import Statistics
    from varscape.study.variants import Variant
    from varscape.study.workers import Workers
    from varscape.tables.sources import TableSource

RUNS_FILE = "runs.csv"
MOST_WORKERS = 1024


@dataclass(frozen=True)
class StudyResult:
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
    def failures(self) -> list[dict[str, object]]:
        return self.results.failures()

    def __repr__(self) -> str:
        return f"StudyResult({self.finding!r}, report={str(self.report)!r})"


@dataclass(frozen=True)
class Prepared:
    """A study that has passed every check, and has not started."""

    loaded: "Loaded"
    variants: "list[Variant]"
    folder: Path
    command: str


def run(
    study: "StudySource",
    out: str | Path | None = None,
    *,
    quick: bool = False,
    overrides: Mapping[str, object] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    quiet: bool = False,
) -> StudyResult:
    """Runs a built-in study, a YAML file or a mapping into `out/<study>/`, with its report.

    `scheduler` is the address of a Dask scheduler, to use in place of local `workers`.
    """
    prepared = prepare(study, out, quick, overrides or {})
    (result,) = run_prepared([prepared], workers, scheduler, quiet)
    return result


def prepare(
    study: "StudySource", out: str | Path | None, quick: bool, overrides: Mapping[str, object]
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
    return Prepared(loaded, variants, folder, shlex.join(words))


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
    from varscape.study.store import open_store

    with open_store(folder.path) as store:
        engine = Engine(study.loaded, store, pool, quiet)
        chosen = engine.train(study.variants)
        if stored.holds_other_results(folder.path, engine.fingerprint(chosen)):
            folder.set_aside("Earlier results were")
        results = engine.results(chosen, folder, study.command)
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


def plot(path: str | Path) -> Path:
    """Redraws a study's figures and report from its JSON files. Returns the report's path."""
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    with output_folder(path if path.is_dir() else path.parent) as folder:
        results = stored.load_results(stored.results_file(path), with_curves=True)
        return _publish(results, folder).report


def compare(
    source: "TableSource",
    metric: str | None = None,
    *,
    lower_is_better: bool | None = None,
    **reading: Unpack[TableFlags],
) -> "Statistics":
    """Compares the agents of a study's folder or results JSON, or of a table of scores."""
    from varscape.study import statistics

    sign = None if lower_is_better is None else -1 if lower_is_better else 1
    if isinstance(source, str | Path) and stored.is_study(Path(source)):
        results = stored.load_results(stored.results_file(Path(source)))
        return statistics.of_study(results, metric, sign)
    from varscape.data.scores import read_scores
    from varscape.tables.options import Reading

    metric = metric or "score"
    scores = read_scores(source, metric, Reading.of(reading))
    return statistics.of_scores(scores, metric, sign or vocabulary.metric(metric).sign)


def _publish(results: stored.Results, folder: OutputFolder) -> StudyResult:
    from varscape.report.study_page import study_page
    from varscape.study.statistics import of_study

    statistics = of_study(results)
    page = study_page(results, statistics)
    analysis = strict_json(results.header() | asdict(statistics), indent=True)
    folder.write({stored.STATISTICS_FILE: analysis, **page.files()})
    return StudyResult(folder.path, folder.path / REPORT_FILE, page.finding, statistics, results)
