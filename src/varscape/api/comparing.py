"""Statistics and figures, from a study's folder or from anyone's table."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Unpack

from varscape.analysis import vocabulary
from varscape.core.checks import checked_index, checked_number
from varscape.core.errors import InputError
from varscape.core.flags import TableFlags
from varscape.core.folders import output_folder
from varscape.core.progress import tell
from varscape.report import grids
from varscape.report.page import REPORT_FILE
from varscape.study import results as stored
from varscape.study import so_far, statistics

if TYPE_CHECKING:
    import pandas as pd

    from varscape.tables.sources import TableSource
    from varscape.tables.table import Table

FORMATS, WIDTHS = ("png", "pdf", "svg"), (2, 20)
COLUMN_WIDTH = 3.25  # inches, of a paper with two columns


@dataclass(frozen=True)
class Compared(statistics.Statistics):
    """The statistics of a study, which print as tables in a terminal and in a notebook."""

    def __str__(self) -> str:
        return grids.as_text(self)

    def _repr_html_(self) -> str:
        return grids.as_html(self)

    def latex(self) -> str:
        """Its tables, for a paper that loads `booktabs`."""
        return "\n\n".join(grid.as_latex() for grid in grids.for_a_paper(self))


def compare(
    source: "TableSource",
    metric: str | None = None,
    *,
    lower_is_better: bool | None = None,
    **reading: Unpack[TableFlags],
) -> Compared:
    """Compares agents in each environment, and over all of them.

    Args:
        source: A study's folder or results JSON, a table of scores, or a table of curves.
        metric: The metric, or the column of scores, to compare.
        lower_is_better: Whether lower scores are better. By default the metric's name decides.
        **reading: Options for reading the table, named as the command's flags are.
    """
    sign = None if lower_is_better is None else -1 if lower_is_better else 1
    if _is_study(source):
        found = statistics.of_study(
            stored.load_results(stored.results_file(_latest(source))), metric, sign
        )
    else:
        from varscape.data.curves import has_curves
        from varscape.data.scores import read_scores

        table = _table(source, metric, reading)
        if has_curves(table) and not table.has(metric or "score"):
            found = statistics.of_study(_outside(table, metric), None, sign)
        else:
            metric = metric or "score"
            sign = sign or vocabulary.metric(metric).sign
            found = statistics.of_scores(read_scores(table, metric), metric, sign)
    return Compared(*(getattr(found, field.name) for field in fields(found)))


def plot(
    path: "TableSource",
    out: str | Path | None = None,
    *,
    format: Literal["png", "pdf", "svg"] = "png",
    width: float | None = None,
    smooth: int = 1,
    metric: str | None = None,
    **reading: Unpack[TableFlags],
) -> Path:
    """Draws the figures. Returns the path of the report or, for a paper's formats, of their folder.

    Args:
        path: A study's folder or one of its JSON files, or a table of curves.
        out: The folder to write in. By default it is the study's own.
        format: `png` also writes the report. `pdf` and `svg` write the figures alone, with a
            paper's sizes of type, in the folder `figures`.
        width: A figure's width in inches. For a paper it is 3.25, to fit one of two columns.
        smooth: The number of a curve's points over which to take a moving mean.
        metric: The metric of a table of curves by which agents are ranked.
        **reading: Options for reading the table, named as the command's flags are.
    """
    from varscape.report.study_page import study_page
    from varscape.report.style import WIDTH, Look

    if format not in FORMATS:
        raise InputError(f"The format must be png, pdf or svg, not {format!r}.")
    width = checked_number(
        (WIDTH if format == "png" else COLUMN_WIDTH) if width is None else width, "width"
    )
    if not WIDTHS[0] <= width <= WIDTHS[1]:
        raise InputError(
            f"The width must be from {WIDTHS[0]} to {WIDTHS[1]} inches, not {width:g}."
        )
    look = Look(format, width, checked_index(smooth, 10_000, "smoothing", start=1) + 1)
    study = _latest(path) if _is_study(path) else None
    if out is None:
        if not study:
            _table(path, None, reading)  # a missing file is the likelier mistake
            raise InputError("A table's figures need a folder. Give one with --out.")
        own = study if study.is_dir() else study.parent
    folder = Path(out) if out is not None else own if format == "png" else own / "figures"
    with output_folder(folder) as writer:
        if study:
            results = stored.load_results(stored.results_file(study), with_curves=True)
        else:
            results = _outside(_table(path, None, reading), metric)
        page = study_page(results, statistics.of_study(results), look)
        if out and format == "png":
            writer.spare(REPORT_FILE, REPORT_FILE)
        writer.write(page.files() if format == "png" else page.figures())
    return writer.path / REPORT_FILE if format == "png" else writer.path


def curves(study: str | Path) -> "pd.DataFrame":
    """Returns every seed's curves, with `environment`, `agent`, `seed`, `metric`, `x` and `value`.

    Args:
        study: A finished study's folder.
    """
    from varscape.study.seed_curves import seed_curves

    file = stored.results_file(Path(study))
    return seed_curves(stored.load_results(file), file.parent)


def _is_study(source: object) -> bool:
    return isinstance(source, str | Path) and stored.is_study(Path(source))


def _latest(study: object) -> Path:
    path = so_far.latest(given := Path(str(study)))
    tell("This study is unfinished. These are its finished runs so far.", quiet=path == given)
    return path


def _table(source: "TableSource", metric: str | None, reading: TableFlags) -> "Table":
    from varscape.data.curves import COLUMNS
    from varscape.tables.options import Reading
    from varscape.tables.table import Table

    return Table(source, [*COLUMNS, metric or "score"], Reading.of(reading))


def _outside(table: "Table", metric: str | None) -> stored.Results:
    from varscape.data.curves import read_curves
    from varscape.study.outside_curves import results_of

    return results_of(read_curves(table), Path(table.title).name, metric)
