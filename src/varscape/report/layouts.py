"""A picture of a grid environment."""

from collections.abc import Iterator

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from varscape.report import style
from varscape.report.maps import letter_cells
from varscape.report.page import Picture
from varscape.report.scene import Scene

FLOOR = "#f1f3f5"
COLOURS = {
    "S": style.GREEN,
    "G": style.BLUE,
    "#": "#555555",
    **dict.fromkeys("CH", style.RED),
    **dict.fromkeys("Aa", style.PINK),
    **dict.fromkeys("Bb", style.ORANGE),
}


def layout(scene: Scene) -> Iterator[Picture]:
    """Drawn once per environment, for those whose letters have a key."""
    drawn = scene.condition.facts.get("layout")
    same = [c for c in scene.results.conditions if c.facts.get("layout") == drawn]
    first = next(c for c in same if c.environment == scene.condition.environment)
    if not drawn or not drawn["key"] or first is not scene.condition:
        return
    cells = np.array([list(row) for row in drawn["rows"]])
    pixels = np.full((*cells.shape, 3), to_rgb(FLOOR))
    for letter, colour in COLOURS.items():
        pixels[cells == letter] = to_rgb(colour)
    figure = Figure((5.8, 3.9), layout="constrained")
    axes = figure.add_subplot()
    axes.imshow(pixels, interpolation="nearest")
    if max(cells.shape) <= 50:
        height, width = cells.shape
        axes.hlines(np.arange(height + 1) - 0.5, -0.5, width - 0.5, color="white", lw=1)
        axes.vlines(np.arange(width + 1) - 0.5, -0.5, height - 0.5, color="white", lw=1)
    letter_cells(axes, drawn)
    key = drawn["key"].items()
    style.legend(figure, [(Patch(color=COLOURS.get(k, FLOOR)), f"{k}: {text}") for k, text in key])
    yield style.picture(figure, scene.name("layout"), "The layout. The entered cell pays.")
