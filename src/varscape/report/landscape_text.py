"""A log's landscape, in words and tables."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from varscape.analysis.estimate import Estimate, number
from varscape.analysis.vocabulary import listing
from varscape.core.arrays import Ints
from varscape.data.readout import Readout
from varscape.report.page import Grid, tabulated

MOST_ROWS = 300
MOST_UNFOLDED_ROWS = 40
MOST_LIFTS_SAID = 3
MISSING = "(missing)"
MEAN = "mean", "ci_low", "ci_high"
MOST_GROWTH = 200  # times the rows so far, past which it is no advice to go on
ADJUSTED = "adjusted_mean", "adjusted_low", "adjusted_high"
LIFT = "lift", "lift_low", "lift_high"
RELATIVE = "relative_lift", "relative_low", "relative_high"


class LandscapeText:
    """One outcome's read-out. A cell is a row of its table: one state and action."""

    def __init__(self, readout: Readout, planned: bool) -> None:
        self.readout, self.planned = readout, planned
        self.labels, self.table, self.state = readout.labels, readout.table, readout.state
        self.actions = self.labels.iloc[:, -1].astype(str).to_numpy()
        self.by_size = np.argsort(-np.bincount(self.state, self.table["n"]), kind="stable")
        self.compared = ADJUSTED if ADJUSTED[0] in self.table else MEAN
        self.has_states = self.labels.shape[1] > 1
        self.lifted = np.flatnonzero(self.table["lift"].notna() if "lift" in self.table else [])
        # Arrays, because pandas takes a hundred times as long to fetch one cell.
        self._columns = {name: self.table[name].to_numpy() for name in self.table}
        self._states = {
            x: self.labels[x].fillna(MISSING).to_numpy() for x in self.labels.columns[:-1]
        }

    def finding(self) -> str:
        """What won, by how much, how sure that is, and whether to stop."""
        if self.readout.doubt:
            return f"There is no verdict. {self.readout.doubt}"
        if len(self.by_size) > 1:
            return self._finding_over_states()
        found = self.readout.contests
        leader, rival = found.leader[0], found.rival[0]
        mean = f"{self.estimate(leader)}{' once adjusted' * (self.compared == ADJUSTED)}"
        lead = f"'{self.actions[leader]}', where '{self.readout.metric}' averages {mean}"
        if rival < 0:
            return f"The log has one action: {lead}."
        if found.is_best[0]:
            winner = f"The best action is {lead}."
        else:
            others = int((~found.is_beaten).sum()) - 1
            which = f"'{self.actions[rival]}'" if others == 1 else f"{others:,} more"
            winner = "The data cannot tell yet which action is best. "
            winner += f"The leader is {lead}; {which} may be as good."
        return " ".join([winner, *self._lifts_said(), self._advice()])

    def _lifts_said(self) -> list[str]:
        if self.readout.control is None:
            rival = self.readout.contests.rival[0]
            return [f"The closest rival, '{self.actions[rival]}', has {self.estimate(rival)}."]
        said = []
        for cell in self.lifted[np.argsort(-self._columns["lift"][self.lifted])][:MOST_LIFTS_SAID]:
            share = self.relative(cell)
            said.append(
                f"Against '{self.readout.control}', the lift of '{self.actions[cell]}' is "
                f"{self.estimate(cell, LIFT)}{f', or {share}' if share else ''}."
            )
        return said

    def _advice(self) -> str:
        looks = "at this planned look" if self.planned else "however often you have looked"
        if self.readout.contests.is_best[0]:
            return f"You can stop: the chance of a wrong call is at most 5%, {looks}."
        if (needed := self._rows_needed(0)) is None:
            return "The log does not show yet how many more rows a decision needs."
        if needed > MOST_GROWTH * self.table["n"].sum():
            return (
                "More rows like these will hardly decide it: the gap is tiny, or an action "
                "had too little chance."
            )
        then = f"To decide, go on for about {needed:,} more rows"
        if self.planned:
            then = f"A new test would need about {_rounded(needed + self.table['n'].sum()):,} rows"
        return f"{then}, if the gap is as large as it looks."

    def _rows_needed(self, state: int) -> int | None:
        needed = self.readout.contests.rows_needed[state]
        return _rounded(needed) if needed > 0 and not self.readout.doubt else None

    def _finding_over_states(self) -> str:
        best = self.readout.contests.is_best
        states = f"{len(best):,} states"
        if not best.any():
            return f"In none of the {states} can the data tell yet which action is best."
        wins = Counter(self.actions[self.readout.contests.leader[best]]).most_common()
        named = listing([f"{action!r} in {count:,}" for action, count in wins], 4)
        rest = "" if best.all() else f" In the other {(~best).sum():,}, the data cannot tell yet."
        return f"The best action is clear in {best.sum():,} of {states}: {named}.{rest}"

    def estimate(self, cell: int, names: Sequence[str] = (), scale: float = 1) -> Estimate:
        value, low, high = (scale * x for x in self._values(cell, *names or self.compared))
        return Estimate(value, low, high) if math.isfinite(low + high) else Estimate(value)

    def relative(self, cell: int) -> str | None:
        """In percent, and only with an interval."""
        found = self.estimate(cell, RELATIVE, 100)
        if found.low is None or found.high is None:
            floor = 100 * self._columns["relative_low"][cell]
            return f"at least {floor:.0f}%" if floor >= 1 else None
        value, low, high = (number(x, found.high - found.low) for x in vars(found).values())
        return f"{value}% [{low}%, {high}%]"

    def _values(self, cell: int, *names: str) -> list[float]:
        return [self._columns[name][cell].item() for name in names]

    def name(self, state: int, with_columns: bool = True) -> str:
        cell = self.readout.contests.leader[state]
        parts = [f"{name} = " * with_columns + str(x[cell]) for name, x in self._states.items()]
        return ", ".join(parts)

    def _in_state(self, state: int) -> dict[str, object]:
        return {"State": self.name(state)} if self.has_states else {}

    def _largest(self, cells: Ints) -> Ints:
        return np.sort(cells[np.argsort(-self._columns["n"][cells], kind="stable")[:MOST_ROWS]])

    def verdicts(self) -> Grid:
        found, rows = self.readout.contests, []
        for state in np.sort(self.by_size[:MOST_ROWS]):
            leader, rival = found.leader[state], found.rival[state]
            unsettled = "only one tried" if rival < 0 else "cannot tell yet"
            row = {
                "Leader": self.actions[leader],
                "Verdict": "best" if found.is_best[state] else unsettled,
                "Closest rival": self.actions[rival] if rival >= 0 else None,
                "Leader's mean": self.estimate(leader),
                "Rival's mean": self.estimate(rival) if rival >= 0 else None,
                "More rows to tell": self._rows_needed(state),
            }
            rows.append(self._in_state(state) | row)
        note = (
            "A leader is called best only if it beats every other action, with a 5% chance of any "
            "wrong call in the whole report. “More rows” is for all the actions together, if the "
            "gap is as large as it looks."
        )
        return Grid("", *tabulated(rows), note + self._cut(len(found.leader)), 3 + self.has_states)

    def lifts(self) -> Grid:
        rows = [
            self._in_state(self.state[cell])
            | {
                "Action": self.actions[cell],
                "Verdict": self._columns["lift_verdict"][cell],
                "Lift": self.estimate(cell, LIFT),
                "Relative lift": self.relative(cell),
            }
            for cell in self._largest(self.lifted)
        ]
        looks = "at this planned look" if self.planned else "however often you look"
        note = f"Each 95% interval holds {looks}. A verdict also allows for the other comparisons."
        note += " A relative lift is left out while the control's mean may be near 0."
        return Grid("", *tabulated(rows), note + self._cut(len(self.lifted)), 2 + self.has_states)

    def cells(self) -> Grid:
        rows = []
        for cell in self._largest(np.arange(len(self.table))):
            n, converged, needed = self._values(cell, "n", "converged", "samples_needed")
            noise, ignorance = self._values(cell, "aleatoric_variance", "epistemic_variance")
            row = {
                "Action": self.actions[cell],
                "Rows": n,
                **({"Units": self._values(cell, "units")[0]} if "units" in self._columns else {}),
                "Mean": self.estimate(cell, MEAN),
                "Noise (std)": noise**0.5,
                "Ignorance (std)": ignorance**0.5,
                "Converged": converged,
                "Samples needed": needed,
            }
            rows.append(self._in_state(self.state[cell]) | row)
        return Grid(
            "Each state and action" if self.has_states else "Each action",
            *tabulated(rows),
            "Brackets hold 95% intervals for one look. A row has converged when its variance is "
            "known to within a tenth." + self._cut(len(self.table)),
            text_columns=1 + self.has_states,
            folded=len(rows) > MOST_UNFOLDED_ROWS,
        )

    def _cut(self, count: int) -> str:
        note = f" These are the {MOST_ROWS} with most data; landscape.csv has all."
        return note if count > MOST_ROWS else ""


def overall_finding(texts: Sequence[LandscapeText]) -> str:
    if len(texts) == 1:
        return texts[0].finding()
    return "\n".join(f"{text.readout.metric}: {text.finding()}" for text in texts)


def _rounded(rows: float) -> int:
    return math.ceil(float(f"{rows:.2g}"))
