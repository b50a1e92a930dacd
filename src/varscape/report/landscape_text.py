"""A log's landscape, in words and tables."""

import math
from collections import Counter

import numpy as np
import pandas as pd

from varscape.analysis.estimate import Estimate
from varscape.analysis.landscape import Contests
from varscape.analysis.vocabulary import listing
from varscape.core.arrays import Ints
from varscape.report.page import Grid, tabulated

MOST_ROWS = 300
MOST_UNFOLDED_ROWS = 40
MOST_ROWS_ASKED = 1e12
MISSING = "(missing)"


class LandscapeText:
    """`labels` has the state columns, then the action's. `table` has the estimates."""

    def __init__(
        self, labels: pd.DataFrame, table: pd.DataFrame, state: Ints, contests: Contests
    ) -> None:
        self.labels, self.table, self.state, self.contests = labels, table, state, contests
        self.actions = labels.iloc[:, -1].astype(str).to_numpy()
        self.by_size = np.argsort(-np.bincount(state, table["n"]), kind="stable")
        self.has_states = labels.shape[1] > 1
        # Arrays, because pandas takes a hundred times as long to fetch one cell.
        self._columns = {name: table[name].to_numpy() for name in table}
        self._states = {key: labels[key].fillna(MISSING).to_numpy() for key in labels.columns[:-1]}

    def finding(self) -> str:
        best, leader, rival = self.contests.is_best, self.contests.leader[0], self.contests.rival[0]
        if len(best) > 1:
            return self._finding_over_states()
        lead = f"'{self.actions[leader]}', with a mean reward of {self.estimate(leader)}"
        if rival < 0:
            return f"The log has one action: {lead}."
        if best[0]:
            return f"The best action is {lead}."
        others = int((~self.contests.is_beaten).sum()) - 1
        return (
            f"The data cannot tell yet which action is best. The leader is {lead}; "
            f"{others:,} more may be as good."
        )

    def _finding_over_states(self) -> str:
        best = self.contests.is_best
        states = f"{len(best):,} states"
        if not best.any():
            return f"In none of the {states} can the data tell yet which action is best."
        wins = Counter(self.actions[self.contests.leader[best]]).most_common()
        named = listing([f"{action!r} in {count:,}" for action, count in wins], 4)
        rest = "" if best.all() else f" In the other {(~best).sum():,}, the data cannot tell yet."
        return f"The best action is clear in {best.sum():,} of {states}: {named}.{rest}"

    def estimate(self, cell: int) -> Estimate:
        return Estimate(*self._values(cell, "mean", "ci_low", "ci_high"))

    def _values(self, cell: int, *names: str) -> list[float]:
        return [self._columns[name][cell].item() for name in names]

    def name(self, state: int, with_columns: bool = True) -> str:
        cell = self.contests.leader[state]
        parts = [f"{name} = " * with_columns + str(x[cell]) for name, x in self._states.items()]
        return ", ".join(parts) or "any"

    def verdicts(self) -> Grid:
        found, rows = self.contests, []
        for state in np.sort(self.by_size[:MOST_ROWS]):
            leader, rival = found.leader[state], found.rival[state]
            unsettled = "only one tried" if rival < 0 else "cannot tell yet"
            more = (found.growth[state] - 1) * self._columns["n"][[leader, rival]].sum()
            needed = (
                math.ceil(float(f"{more:.2g}"))
                if rival >= 0 and 0 < more < MOST_ROWS_ASKED
                else None
            )
            row = {
                "State": self.name(state),
                "Leader": self.actions[leader],
                "Verdict": "best" if found.is_best[state] else unsettled,
                "Closest rival": self.actions[rival] if rival >= 0 else None,
                "Leader's mean": self.estimate(leader),
                "Rival's mean": self.estimate(rival) if rival >= 0 else None,
                "More rows to tell": needed,
            }
            rows.append(row)
        return Grid(
            "",
            *tabulated(rows),
            "A leader is called best only if it beats every other action of its state, with a 5% "
            "chance of any wrong call in the whole report. “More rows” is for the two together, if "
            "their gap is as large as it looks." + self._cut(len(found.leader), "states"),
            text_columns=4,
        )

    def cells(self) -> Grid:
        table, rows = self.table, []
        for cell in np.sort(np.argsort(-table["n"].to_numpy(), kind="stable")[:MOST_ROWS]):
            n, converged, needed = self._values(cell, "n", "converged", "samples_needed")
            noise, ignorance = self._values(cell, "aleatoric_variance", "epistemic_variance")
            row = {
                "State": self.name(self.state[cell]),
                "Action": self.actions[cell],
                "Rows": n,
                "Mean": self.estimate(cell),
                "Noise (std)": noise**0.5,
                "Ignorance (std)": ignorance**0.5,
                "Converged": converged,
                "Samples needed": needed,
            }
            rows.append(row)
        return Grid(
            "Each state and action",
            *tabulated(rows),
            "Brackets hold 95% intervals. A pair has converged when its variance is known to "
            "within a tenth." + self._cut(len(table), "pairs"),
            text_columns=2,
            folded=len(rows) > MOST_UNFOLDED_ROWS,
        )

    def _cut(self, count: int, what: str) -> str:
        note = f" These are the {MOST_ROWS} {what} with most rows; landscape.csv has all."
        return note if count > MOST_ROWS else ""
