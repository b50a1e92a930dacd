"""A report as data, and its one self-contained HTML page."""

import base64
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from html import escape

from varscape.analysis.estimate import Estimate, number
from varscape.report.charts import HeatChart, IntervalChart

REPORT_FILE = "report.html"
_NUMBER = r"−?\d[\d,.e+−]{0,30}%?"
_INTERVAL = re.compile(rf"({_NUMBER} \[{_NUMBER}, {_NUMBER}\])")
_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": "$<$", ">": "$>$", "|": "$|$", "−": "$-$", "–": "--", "\n": " ", "\u0302": ""}
    | {"ρ": r"$\rho$", "σ": r"$\sigma$", "ε": r"$\epsilon$", "α": r"$\alpha$", "β": r"$\beta$"}
)


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str
    content: bytes
    wide: bool = False
    format: str = "png"

    @property
    def source(self) -> str:
        return "data:image/png;base64," + base64.b64encode(self.content).decode()


@dataclass(frozen=True)
class Grid:
    """A table. The first `text_columns` hold words, and the others numbers."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    note: str = ""
    text_columns: int = 1
    folded: bool = False
    stacked: bool = False  # a page puts each interval under its value, to fit more columns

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

    def as_latex(self) -> str:
        header, *rows = (
            " & ".join(f"{{{cell.translate(_LATEX)}}}" for cell in line) + r" \\"
            for line in (self.columns, *self.cells)
        )
        aligns = "l" * self.text_columns + "r" * (len(self.columns) - self.text_columns)
        table = [rf"\begin{{tabular}}{{{aligns}}}", r"\toprule", header, r"\midrule", *rows]
        caption = rf"\caption{{{f'{self.title}. {self.note}'.strip().translate(_LATEX)}}}"
        ending = r"\bottomrule", r"\end{tabular}", r"\end{table}"
        return "\n".join([r"\begin{table}", r"\centering", caption, *table, *ending])

    def as_html(self) -> str:
        header = "".join(f"<th>{escape(name)}</th>" for name in self.columns)
        rows = ("".join(f"<td>{escape(cell)}</td>" for cell in row) for row in self.cells)
        body = "".join(f"<tr>{row}</tr>" for row in rows)
        return f"<p><b>{escape(self.title)}</b></p><table><tr>{header}</tr>{body}</table>"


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
        return templates.get_template("page.html").render(page=self, split=_INTERVAL.split).encode()

    def figures(self) -> dict[str, bytes]:
        return {f"{p.name}.{p.format}": p.content for part in self.sections for p in part.pictures}

    def files(self) -> dict[str, bytes]:
        return {**self.figures(), REPORT_FILE: self.html()}


def tabulated(records: Sequence[Mapping[str, object]]) -> tuple[list[str], list[list[object]]]:
    """A grid's columns and rows, from rows that name their cells."""
    columns = list(dict.fromkeys(key for record in records for key in record))
    return columns, [[record.get(key) for key in columns] for record in records]


def _shown(value: object) -> str:
    if value is None or value != value:
        return "–"
    if isinstance(value, Estimate) and value.low == value.high:
        return number(value.value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    return number(value) if isinstance(value, float) else str(value)
