"""Which action is best in each state, and each one's lift over a control."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from varscape.analysis.differences import any_time_tail, reach
from varscape.analysis.estimate import LEVEL, TINY
from varscape.analysis.means import FEWEST_SAMPLES, Means
from varscape.core.arrays import Array, Bools, Floats, Ints

CLEAR_SHARE = 1 / 3  # of a control's mean, above which its interval must lie to bound a ratio
MOST_ROWS_NEEDED = 1e12  # more is as good as never


@dataclass(frozen=True)
class Contests:
    """For each state: its leading cell, the rival that is hardest to rule out, and the verdict."""

    leader: Array
    rival: Ints  # −1 where the state has one action
    is_best: Bools
    rows_needed: Floats  # more in the state, to settle a gap of the present size; or NaN
    is_beaten: Bools  # for each cell


@dataclass(frozen=True)
class Judge:
    """A wrong call anywhere in a report has a chance of 5%, which all its pairs of cells share."""

    means: Means
    state: Ints  # each cell's, in order
    is_comparable: Bools  # for each cell
    n_metrics: int
    planned: bool

    @property
    def level(self) -> float:
        sizes = np.bincount(self.state)
        return LEVEL / max(int((sizes * (sizes - 1) // 2).sum()) * self.n_metrics, 1)

    def clearance(self, higher: Ints, lower: Ints) -> Floats:
        """The gap over its limit, so above 1 for a verdict."""
        gap = self.means.mean[higher] - self.means.mean[lower]
        limit = reach(self.means, lower, higher, self.level, self.planned)
        fair = self.is_comparable[higher] & self.is_comparable[lower]
        return np.where(fair, gap / np.maximum(limit, TINY), 0)

    def contests(self, rows: Ints) -> Contests:
        state, cells = self.state, np.arange(len(self.state))
        starts = np.flatnonzero(np.diff(state, prepend=-1))
        has_rival = np.diff(starts, append=len(state)) > 1
        leader = np.lexsort((-self.means.effective_n, -self.means.mean, state))[starts]
        others = cells[leader[state] != cells]
        clearance = np.full(len(state), np.inf)
        clearance[others] = self.clearance(leader[state[others]], others)
        rival = np.where(has_rival, np.lexsort((clearance, state))[starts], -1)
        is_best = has_rival & (clearance[rival] > 1)
        growth = self._growth(leader, rival, clearance[rival])
        more = np.ceil((growth - 1) * np.bincount(state, rows))
        needed = np.where(has_rival & (more < MOST_ROWS_NEEDED), more.clip(0), np.nan)
        return Contests(leader, rival, is_best, needed, (clearance > 1) & (leader[state] != cells))

    def _growth(self, leader: Ints, rival: Ints, clearance: Floats) -> Floats:
        """Errors shrink as √n. But limits for any number of looks are ever more errors wide."""
        plain = np.asarray(clearance.clip(1 / MOST_ROWS_NEEDED, 1) ** -2.0)
        n, growth = self.means.paired_n(leader, rival), plain
        for _ in range(0 if self.planned else 3):
            now, then = (special.ndtri(any_time_tail(self.level, x)) for x in (n, n * growth))
            growth = plain * np.maximum(then / now, 1) ** 2
        return growth

    def lifts(self, is_control: Bools) -> pd.DataFrame:
        """Each interval holds on its own. The verdicts share the report's 5%."""
        means, controls = self.means, np.full(self.state.max() + 1, -1)
        controls[self.state[is_control]] = np.flatnonzero(is_control)
        own = np.flatnonzero(~is_control & (controls[self.state] >= 0))
        base = controls[self.state[own]]
        is_enough = self.is_comparable & (means.effective_n >= FEWEST_SAMPLES)
        is_fair = np.where(is_enough[own] & is_enough[base], 1, np.nan)
        lift = means.mean[own] - means.mean[base]
        below, above, log_below, log_above = (
            reach(means, up, down, LEVEL, self.planned, relative) * is_fair
            for relative in (False, True)
            for up, down in ((base, own), (own, base))
        )
        with np.errstate(all="ignore"):
            control = np.where(means.mean[base] > 0, means.mean[base], np.nan)
            ratio, (least, most) = means.mean[own] / control, (x[base] for x in means.limits())
            # A control that may be near 0 leaves the ratio with no upper limit. To give an interval
            # only where it seems clear of 0 would be to give one only where it was lucky.
            floor = (lift - below) / np.where(lift > below, most, least.clip(0))
            ceiling = (lift + above) / np.where(lift + above < 0, most, 0)
            is_clear = (least > CLEAR_SHARE * control) & (ratio > 0)
            low = np.where(is_clear, ratio * np.exp(-log_below) - 1, floor + 0 * control)
            high = np.where(is_clear, ratio * np.exp(log_above) - 1, ceiling + 0 * control)
        verdicts = [self.clearance(own, base) > 1, self.clearance(base, own) > 1]
        columns = {
            "lift": lift,
            "lift_low": lift - below,
            "lift_high": lift + above,
            "relative_lift": ratio - 1,
            "relative_low": low.clip(-1 if means.least >= 0 else -np.inf),
            "relative_high": high,
            "lift_verdict": np.select(verdicts, ["higher", "lower"], "undecided"),
        }
        return pd.DataFrame(columns, index=own).reindex(range(len(self.state)))
