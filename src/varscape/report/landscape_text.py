"""A log's landscape, in words and tables."""

from collections import Counter

import numpy as np
import pandas as pd

from varscape.analysis.estimate import Estimate
from varscape.analysis.landscape import Contests
from varscape.analysis.vocabulary import listing
from varscape.core.arrays import Array
from varscape.report.page import Grid

MOST_ROWS = 300


class LandscapeText:
    """`labels` has the state columns, then the action's. `table` has the estimates."""

    def __init__(
        self, labels: pd.DataFrame, table: pd.DataFrame, state: Array, contests: Contests
    ) -> None:
        self.labels, self.table, self.state, self.contests = labels, table, state, contests
        self.actions = labels.iloc[:, -1].astype(str).to_numpy()
        self.by_size = np.argsort(-np.bincount(state, table["n"]), kind="stable")
        self.has_states = labels.shape[1] > 1

    def finding(self) -> str:
        best, (leader, rival) = (
            self.contests.is_best,
            (self.contests.leader[0], self.contests.rival[0]),
        )
        if len(best) > 1:
            wins = Counter(self.actions[self.contests.leader[best]]).most_common()
            named = (
                f": {listing([f'{action!r} in {count:,}' for action, count in wins], 4)}"
                if wins
                else ""
            )
            rest = (
                f" In {'the other' if wins else 'all'} {(~best).sum():,}, the data cannot tell yet."
            )
            return (
                f"The best action is clear in {best.sum():,} of {len(best):,} "
                f"states{named}.{rest * int(not best.all())}"
            )
        lead = f"'{self.actions[leader]}', with a mean reward of {self._estimate(leader)}"
        if rival < 0:
            return f"The log has one action: {lead}."
        if best[0]:
            return f"The best action is {lead}."
        others = int((~self.contests.is_beaten).sum()) - 1
        return (
            f"The data cannot tell yet which action is best. The leader is {lead}; "
            f"{others:,} more may be as good."
        )

    def _estimate(self, cell: int) -> Estimate:
        return Estimate(
            *(float(self.table[name].iloc[cell]) for name in ("mean", "ci_low", "ci_high"))
        )

    def name(self, state: int, with_columns: bool = True) -> str:
        row = self.labels.iloc[[self.contests.leader[state]], :-1]
        return (
            ", ".join(f"{name} = " * with_columns + str(cell.iloc[0]) for name, cell in row.items())
            or "any"
        )

    def verdicts(self) -> Grid:
        found, rows = self.contests, []
        for state in np.sort(self.by_size[:MOST_ROWS]):
            leader, rival = found.leader[state], found.rival[state]
            verdict = (
                "best"
                if found.is_best[state]
                else "only one tried"
                if rival < 0
                else "cannot tell yet"
            )
            more = (found.growth[state] - 1) * self.table["n"].iloc[[leader, rival]].sum()
            needed = (
                int(float(f"{more:.2g}")) + (more < 1) if rival >= 0 and 0 < more < 1e12 else None
            )
            against = (
                [self.actions[rival], self._estimate(leader), self._estimate(rival)]
                if rival >= 0
                else [None, self._estimate(leader), None]
            )
            rows.append([self.name(state), self.actions[leader], verdict, *against, needed])
        return Grid(
            "",
            [
                "State",
                "Leader",
                "Verdict",
                "Closest rival",
                "Leader's mean",
                "Rival's mean",
                "More rows to tell",
            ],
            rows,
            "A leader is called best only if it beats every other action of its state, with a 5% "
            "chance of any wrong call in the whole report. “More rows” is for the two together, if "
            "their gap is as large as it looks." + self._cut(len(found.leader), "states"),
            text_columns=4,
        )

    def cells(self) -> Grid:
        table, rows = self.table, []
        for cell in np.sort(np.argsort(-table["n"].to_numpy(), kind="stable")[:MOST_ROWS]):
            n, noise, ignorance, converged, needed = (
                table[name].iloc[cell].item()
                for name in (
                    "n",
                    "aleatoric_variance",
                    "epistemic_variance",
                    "converged",
                    "samples_needed",
                )
            )
            rows.append(
                [
                    self.name(self.state[cell]),
                    self.actions[cell],
                    n,
                    self._estimate(cell),
                    noise**0.5,
                    ignorance**0.5,
                    converged,
                    needed,
                ]
            )
        return Grid(
            "Each state and action",
            [
                "State",
                "Action",
                "Rows",
                "Mean",
                "Noise (std)",
                "Ignorance (std)",
                "Converged",
                "Samples needed",
            ],
            rows,
            "Brackets hold 95% intervals. A pair has converged when its "
            "variance is known to within "
            "a tenth." + self._cut(len(table), "pairs"),
            text_columns=2,
            folded=len(rows) > 40,
        )

    def _cut(self, count: int, what: str) -> str:
        return f" These are the {MOST_ROWS} {what} with most rows; landscape.csv has all." * (
            count > MOST_ROWS
        )
