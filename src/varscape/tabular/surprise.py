"""What a try may show that no sample has: a new state, or a reward unlike the others.

The constants are heuristics, and are not derived. The study `explore` measures them together.
"""

import math

from varscape.core.jit import jitable
from varscape.estimators.cells import Cell
from varscape.tabular import learned_model
from varscape.tabular.learned_model import ENDS, GOES_ON, Model

UNTRIED = 0.5  # of the discoveries that a pair's first try has made so far
NEW_STATES = 2.0  # that tried pairs still hide, over the root of the number never met
NEW_REWARDS = 8.0  # the same, over the cube of the number of pairs that have paid anything
# In a small model, that the other moves are certain says little of this one.
SMALL_MODEL, FEW_MOVES = 20.0, 10
SURVEY = [("size", "f8"), ("paying", "f8")]


@jitable
def survey(found: Cell, model: Model) -> None:
    totals, found["paying"] = model.totals[0], 0.0
    for index in model.tried[: totals["n_tried"]]:
        for kind in range(2):
            cell = model.rewards[kind, index]
            found["paying"] += cell["mean"] != 0 or cell["m2"] > 0
    steps, ends = model.populations[GOES_ON].prior[0], model.populations[ENDS].prior[0]
    length = totals["steps"] / (totals["episodes"] + 1)
    spread = (steps["scale"] or abs(steps["centre"])) * math.sqrt(length) + ends["scale"] / 2
    found["size"] = spread or 1.0


@jitable
def expected(found: Cell, model: Model, value: float, n: float) -> float:
    """Its chance times its size, for a pair with `n` tries in a state of this `value`.

    A few surprises are taken to lie somewhere among all outcomes, so each one's chance falls as the
    model grows. A try reveals less where moves are random.
    """
    totals, moves = model.totals[0], learned_model.moves(model)
    unmet, alpha = len(model.met) - totals["n_met"] - totals["n_final"], totals["concentration"]
    if n:
        is_walled = not learned_model.has_frontier(model)  # so only a tried pair can lead on
        doubt = max(alpha, is_walled * SMALL_MODEL / max(moves, FEW_MOVES) ** 2)
        hidden = NEW_STATES * math.sqrt(unmet) * doubt / (n + doubt)
        hidden += NEW_REWARDS / max(found["paying"], 1.0) ** 3 * alpha / (n + alpha)
    else:
        hidden = UNTRIED * (1 + totals["n_met"] * unmet / len(model.met))
    size = found["size"] + abs(value) * (len(model.met) > 1)
    return float(hidden / (max(moves, totals["n_tried"]) + 1) / (1 + alpha) * size)
