"""The look that all figures share."""

import io
import itertools
import math
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.container import Container
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedLocator, FuncFormatter, MaxNLocator

from varscape.core.arrays import Array
from varscape.report.page import Picture
from varscape.runs.registry import AGENTS

# Okabe and Ito's palette, then some of Paul Tol's: both are made for colour-blind readers.
BLUE, ORANGE, GREEN = "#0072B2", "#E69F00", "#009E73"
RED, PINK, SKY, BLACK, GREY = "#D55E00", "#CC79A7", "#56B4E9", "#000000", "#999999"
INDIGO, WINE, SAND = "#332288", "#882255", "#DDCC77"
PALETTE = (BLUE, ORANGE, GREEN, RED, PINK, SKY, BLACK, INDIGO, WINE, SAND, GREY)
NAMED = {"blue": BLUE, "orange": ORANGE, "green": GREEN, "pink": PINK, "sky": SKY}
NAMED |= {"black": BLACK, "grey": GREY}
CRIMSON = "#C1121F"  # no agent's, so that a level to compare with shows over every band
MARKERS, MARKS_PER_CURVE, FEW_POINTS = "os^Dv<>ph", 5, 12
WIDTH, HEIGHT = 5.8, 3.9  # inches
LegendEntry = tuple[Artist | Container, str]
_RC: Any = {
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10.5,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "legend.fontsize": 9,
}


_FOR_PAPER: Any = {
    "font.size": 8,
    "axes.titlesize": 8,
    "legend.fontsize": 7,
    "legend.columnspacing": 1.0,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "svg.hashsalt": "varscape",
}
_UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


class Look(NamedTuple):
    format: str = "png"
    width: float = WIDTH
    smooth: int = 1  # points of a curve


FOR_REPORTS = Look()
LOOK = ContextVar("look", default=FOR_REPORTS)


class Colours:
    """One colour per agent. Past the palette's end, dashes tell agents apart.

    Agents that never meet in one of `companies` may share their usual colour.
    """

    def __init__(self, agents: Mapping[str, str], companies: Sequence[set[str]]) -> None:
        """`agents` maps each label to its agent. One that has its own name chooses first."""
        self._looks: dict[str, tuple[str, str]] = {}
        for label in sorted(agents, key=lambda label: label != agents[label]):
            usual = NAMED.get(AGENTS[agents[label]].colour) if agents[label] in AGENTS else None
            met = {other for company in companies if label in company for other in company}
            if usual and (usual, "-") not in map(self._looks.get, met):
                self._looks[label] = usual, "-"
        spare = [(colour, dash) for dash in ("-", "--", ":", "-.") for colour in PALETTE]
        unused = itertools.cycle([look for look in spare if look not in self._looks.values()])
        self._looks |= {agent: next(unused) for agent in agents if agent not in self._looks}

    def __getitem__(self, agent: str) -> str:
        return self._looks[agent][0]

    def curve(self, axes: Axes, agent: str, x: Array, y: Array, marked: bool = True) -> Line2D:
        """Each agent's marks have their own shape and places, so curves that coincide all show."""
        turn = list(self._looks).index(agent)
        step = len(x) // MARKS_PER_CURVE if len(x) >= FEW_POINTS else 1
        colour, dash = self._looks[agent]
        (line,) = axes.plot(x, y, color=colour, ls=dash, lw=1.5, ms=5, mfc="none")
        line.set_marker(MARKERS[turn % len(MARKERS)] if marked else "")
        line.set_markevery((step * turn // len(self._looks), step))
        return line


@contextmanager
def house_style(look: Look = FOR_REPORTS) -> Iterator[None]:
    rc = _RC | ({} if look.format == "png" else _FOR_PAPER)
    with LOOK.set(look), matplotlib.rc_context(rc), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def literal(label: object, width: int = 40) -> str:
    """A user's label as plain text, never mathematics, and short enough to fit."""
    lines = textwrap.wrap(str(label), width, max_lines=2, placeholder="…")
    return "\n".join(lines).replace("$", r"\$")


def brief(label: object, width: int) -> str:
    """The same on one line."""
    text = " ".join(str(label).split())
    return (text if len(text) <= width else text[: width - 1] + "…").replace("$", r"\$")


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def canvas(height: float = HEIGHT) -> tuple[Figure, Axes]:
    width = LOOK.get().width
    figure = Figure((width, height * min(width / WIDTH, 1) ** 0.7), layout="constrained")
    return figure, figure.add_subplot()


def plot_area(x_label: str, y_label: str, height: float = HEIGHT) -> tuple[Figure, Axes]:
    figure, axes = canvas(height)
    axes.set(xlabel=capitalised(x_label), ylabel=capitalised(y_label))
    axes.grid(True)
    axes.locator_params(nbins=6)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(FuncFormatter(tick_label))
    return figure, axes


def tick_label(value: float, _position: object = None) -> str:
    return f"{0.0 if abs(value) < 1e-15 else value:,.8g}".replace("-", "−")


def log_scale(axes: Axes, axis: str, above: float = 0.0) -> None:
    """For axes that are drawn already. A scale that is linear up to `above` can reach zero.

    Labels are plain numbers, which also spares matplotlib's slow formula parser.
    """
    own, set_scale = (axes.xaxis, axes.set_xscale) if axis == "x" else (axes.yaxis, axes.set_yscale)
    if above:
        set_scale("symlog", linthresh=above, linscale=0.5)
    else:
        set_scale("log")
    low, high = own.get_view_interval()
    ticks = _round_values(above or low, high, most=5 if axis == "x" else 8)
    own.set_major_locator(FixedLocator([0.0] * bool(above) + ticks))
    own.set_major_formatter(FuncFormatter(tick_label))
    axes.minorticks_off()
    name, kind = own.get_label_text(), f"(log scale{f' above {tick_label(above)}' * bool(above)})"
    own.set_label_text(f"{name}{' ' if axis == 'x' and len(name) < 24 else '\n'}{kind}")


def _round_values(low: float, high: float, most: int) -> list[float]:
    """As many as have room on a logarithmic axis."""
    if high < 10 * low:
        return [float(x) for x in MaxNLocator(most - 1).tick_values(low, high) if low <= x <= high]
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    for factors in ((1, 2, 5), (1, 3), (1,)):
        values = [x for p in powers for f in factors if low <= (x := f * 10.0**p) <= high]
        if len(values) <= most:
            break
    return values[:: -(-len(values) // most)]


def level(axes: Axes, value: float) -> Line2D:
    return axes.axhline(value, color=CRIMSON, ls="--", lw=1.4, zorder=3)


def legend(figure: Figure, entries: Iterable[LegendEntry]) -> None:
    """Below the axes, where it covers no data. The figure grows to make room."""
    handles, labels = zip(*entries, strict=True)
    letters = int(102 * figure.get_figwidth() / matplotlib.rcParams["legend.fontsize"])
    columns = max(1, min(4, len(labels), letters // (min(40, max(map(len, labels))) + 6)))
    figure.set_figheight(figure.get_figheight() + 0.2 * (-(-len(labels) // columns) - 1))
    figure.legend(handles, list(map(literal, labels)), loc="outside lower center", ncols=columns)


def picture(figure: Figure, name: str, caption: str, wide: bool = False) -> Picture:
    buffer = io.BytesIO()
    if (kind := LOOK.get().format) == "png":
        figure.savefig(buffer, format=kind, dpi=130, pil_kwargs={"compress_level": 3})
    else:
        figure.savefig(buffer, format=kind, dpi=300, metadata=_UNDATED[kind])
    return Picture(name, caption, buffer.getvalue(), wide, kind)
