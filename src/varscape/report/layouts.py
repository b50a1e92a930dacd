"""A picture of a grid environment."""

from collections.abc import Iterator

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch

from varscape.report import style
from varscape.report.maps import letter_cells
from varscape.report.page import Picture
from varscape.report.scene import Scene
from varscape.study.results import MDPFacts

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
    if not scene.mdp or not (drawn := scene.mdp.layout) or not drawn.key:
        return
    same = (c for c in scene.results.conditions if c.environment == scene.condition.environment)
    first = next(c for c in same if isinstance(c.facts, MDPFacts) and c.facts.layout == drawn)
    if first is not scene.condition:
        return
    cells = np.array([list(row) for row in drawn.rows])
    pixels = np.full((*cells.shape, 3), to_rgb(FLOOR))
    for letter, colour in COLOURS.items():
        pixels[cells == letter] = to_rgb(colour)
    figure, axes = style.canvas()
    axes.imshow(pixels, interpolation="nearest")
    if max(cells.shape) <= 50:
        height, width = cells.shape
        axes.hlines(np.arange(height + 1) - 0.5, -0.5, width - 0.5, color="white", lw=1)
        axes.vlines(np.arange(width + 1) - 0.5, -0.5, height - 0.5, color="white", lw=1)
    letter_cells(axes, drawn)
    key = drawn.key.items()
    style.legend(figure, [(Patch(color=COLOURS.get(k, FLOOR)), f"{k}: {text}") for k, text in key])
    yield style.picture(figure, scene.name("layout"), "The layout. The entered cell pays.")
