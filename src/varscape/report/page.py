"""A report as data, and its one self-contained HTML page."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from varscape.analysis.estimate import number
from varscape.report.charts import HeatChart, IntervalChart

REPORT_FILE = "report.html"


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str
    png: bytes
    wide: bool = False

    @property
    def source(self) -> str:
        return "data:image/png;base64," + base64.b64encode(self.png).decode()


@dataclass(frozen=True)
class Grid:
    """A table. The first `text_columns` hold words, and the others numbers."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    note: str = ""
    text_columns: int = 1
    folded: bool = False

    @property
    def cells(self) -> list[list[str]]:
        return [[_shown(value) for value in row] for row in self.rows]

    def as_text(self) -> str:
        lines = [list(self.columns), *self.cells]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        aligns = ["<" if i < self.text_columns else ">" for i in range(len(widths))]
        return "\n".join(
            "  ".join(f"{c:{a}{w}}" for c, a, w in zip(line, aligns, widths, strict=True)).rstrip()
            for line in lines
        )


@dataclass
class Section:
    title: str
    finding: str = ""
    notes: list[str] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    charts: list[IntervalChart | HeatChart] = field(default_factory=list)
    grids: list[Grid] = field(default_factory=list)
    code: list[str] = field(default_factory=list)


@dataclass
class Page:
    title: str
    finding: str
    description: str = ""
    warnings: list[str] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)

    def html(self) -> bytes:
        import jinja2

        templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__), autoescape=True)
        return templates.get_template("page.html").render(page=self).encode()

    def files(self) -> dict[str, bytes]:
        pictures = {f"{p.name}.png": p.png for section in self.sections for p in section.pictures}
        return {**pictures, REPORT_FILE: self.html()}


def tabulated(records: Sequence[Mapping[str, object]]) -> tuple[list[str], list[list[object]]]:
    """A grid's columns and rows, from rows that name their cells."""
    columns = list(dict.fromkeys(key for record in records for key in record))
    return columns, [[record.get(key) for key in columns] for record in records]


def _shown(value: object) -> str:
    if value is None or value != value:
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    return number(value) if isinstance(value, float) else str(value)
