"""Turns a stream of steps into curves and metrics, in memory that does not grow with the run."""

from typing import NamedTuple

import numpy as np

from varscape.analysis.map_quality import rank_correlation, variance_error
from varscape.core.arrays import Array, Floats, Ints, Records
from varscape.core.jit import compiled
from varscape.envs.solver import early_gaps, gap_blocks
from varscape.envs.task import Task
from varscape.estimators import cells
from varscape.runs.budget import Budget

FINAL_EPISODES = 100  # that `final_return` is the mean of
EARLY_PARTS = 10  # `early_return` covers the first of this many parts of the budget
GOES_ON, TERMINATED, TRUNCATED = range(3)
LATE_STEPS_IN_MEMORY = 4_000_000  # 48 MB
MAP_HISTORY_ARMS = 1_000  # a bandit's map is kept at every point of a curve, so only a small one's
_TOTALS = np.dtype([("steps", "i8"), ("episodes", "i8"), ("cut", "i8"), ("return", "f8")])
_BIN = np.dtype([("episodes", "f8"), ("return", "f8"), ("regret", "f8")])
_Sums = tuple[Records, Records, Floats, Records, Records]


class Steps(NamedTuple):
    """Consecutive steps: pair s·A + a, the step's number in its episode, reward and ending."""

    pair: Ints
    clock: Ints
    reward: Floats
    ending: Ints

    @classmethod
    def zeros(cls, size: int) -> "Steps":
        """A player without a table of the environment leaves `pair` and `clock` as they are."""
        return cls(*(np.zeros(size, dtype) for dtype in ("i4", "i4", "f8", "i1")))

    def head(self, size: int) -> "Steps":
        return Steps(self.pair[:size], self.clock[:size], self.reward[:size], self.ending[:size])


def recorded_metrics(task: Task) -> list[str]:
    """The metrics of a `Recorder`, led by the one to rank agents by."""
    returns = ["final_return", "mean_return", "early_return", "auc"]
    if task.is_finite and task.mdp().is_bandit:
        return ["regret", *returns, "variance_mse", "spearman"]
    exact = (
        ["regret", "variance_mse"]
        if task.is_finite
        else ["regret"] * (task.best_return is not None)
    )
    return [*returns, *exact, "truncated_share"]


class Recorder:
    """In a finite task, it also keeps exact regret and a variance map of the rewards seen."""

    def __init__(self, budget: Budget, task: Task) -> None:
        mdp = task.mdp() if task.is_finite else None
        self._budget, self._mdp, self._best_return = budget, mdp, task.best_return
        self._totals = np.zeros(1, _TOTALS)
        self._bins = np.zeros(len(budget.marks), _BIN)
        self._recent = np.zeros(FINAL_EPISODES)
        self._gaps = early_gaps(mdp) if mdp else np.zeros((0, 0))
        self._cells = np.zeros(self._gaps.shape[1], cells.MOMENTS)
        follows_map = mdp and mdp.is_bandit and mdp.n_actions <= MAP_HISTORY_ARMS
        shape = (len(self._bins) if follows_map else 0, len(self._cells))
        self._map_history = np.zeros(shape, cells.MOMENTS)
        self._late: list[Ints] = []

    @property
    def steps(self) -> int:
        return int(self._totals[0]["steps"])

    @property
    def episodes(self) -> int:
        return int(self._totals[0]["episodes"])

    @property
    def progress(self) -> int:
        return self.steps if self._budget.unit == "steps" else self.episodes

    @property
    def _has_regret(self) -> bool:
        return bool(self._mdp) or self._best_return is not None

    def add(self, steps: Steps) -> None:
        if self._mdp and len(self._gaps) < self._mdp.horizon:
            self._keep_late(steps)
        sums = self._totals, self._bins, self._recent, self._cells, self._map_history
        _add(steps, sums, self._gaps, self._budget.interval, self._budget.unit == "steps")

    def metrics(self) -> dict[str, float]:
        self.settle()
        metrics: dict[str, float] = {"steps": self.steps, "episodes": self.episodes}
        if self.episodes:
            metrics |= self._return_metrics()
        if self._has_regret:
            metrics["regret"] = float(self._bins["regret"].sum())
        if self._mdp:
            metrics |= {name: float(x) for name, x in self._map_quality(self._cells).items()}
        return metrics

    def curves(self) -> dict[str, Array]:
        self.settle()
        curves = {"return": self._return_curve()}
        if self._has_regret:
            curves["regret"] = np.cumsum(self._bins["regret"])
        if len(self._map_history):
            self._map_history[-1] = self._cells
            curves |= self._map_quality(self._map_history)
        if self._mdp and len(self._map_history) and "arm_errors" in self._budget.measures:
            errors = np.nan_to_num(cells.live_variances(self._map_history))
            errors = (errors - self._mdp.reward_variances) ** 2
            curves |= {f"variance_mse_arm_{arm}": error for arm, error in enumerate(errors.T)}
        return curves

    def maps(self) -> dict[str, Array]:
        if not self._mdp:
            return {}
        table = self._cells.reshape(self._mdp.n_states, self._mdp.n_actions)
        return {"variance": cells.live_variances(table), "visits": table["n"].astype(np.int64)}

    def _return_metrics(self) -> dict[str, float]:
        marks, bins = self._budget.marks, self._bins
        early = bins[marks <= self._budget.total / EARLY_PARTS]
        widths = np.diff(np.minimum(marks, self.progress), prepend=0)
        metrics = {
            "final_return": float(self._recent[: self.episodes].mean()),
            "mean_return": float(bins["return"].sum() / self.episodes),
            "auc": float(np.nansum(self._return_curve() * widths)),
        }
        if early["episodes"].any():
            metrics["early_return"] = float(early["return"].sum() / early["episodes"].sum())
        if not (self._mdp and self._mdp.is_bandit):
            metrics["truncated_share"] = float(self._totals[0]["cut"] / self.episodes)
        return metrics

    def _return_curve(self) -> Floats:
        """Each point is the mean of the episodes that ended since the last, or else repeats it."""
        ended = self._bins["episodes"]
        means: Floats = self._bins["return"] / np.where(ended > 0, ended, np.nan)
        return means[np.maximum.accumulate(np.where(ended > 0, np.arange(len(ended)), 0))]

    def _map_quality(self, moments: Records) -> dict[str, Floats]:
        assert self._mdp
        acting = np.repeat(self._mdp.acting_states, self._mdp.n_actions)
        truth = self._mdp.reward_variances.ravel()[acting]
        estimate = np.nan_to_num(cells.live_variances(moments))[..., acting]
        quality = {"variance_mse": variance_error(estimate, truth)}
        if self._mdp.is_bandit:
            quality["spearman"] = rank_correlation(estimate, truth)
        return quality

    def _keep_late(self, steps: Steps) -> None:
        """Steps beyond the gaps in memory wait, so that one pass of the solver serves many."""
        late = np.flatnonzero(steps.clock >= len(self._gaps))
        if not len(late):
            return
        counted = (steps.ending != GOES_ON) | (self._budget.unit == "steps")
        before = self.progress + (np.cumsum(counted) - counted)[late]
        points = before // self._budget.interval
        self._late.append(np.stack([steps.clock[late], steps.pair[late], points], dtype=np.int32))
        if sum(batch.shape[1] for batch in self._late) >= LATE_STEPS_IN_MEMORY:
            self.settle()

    def settle(self) -> None:
        """Charges the regret of the steps that wait."""
        if self._best_return is not None:
            self._bins["regret"] = self._best_return * self._bins["episodes"] - self._bins["return"]
        if not (self._late and self._mdp):
            return
        late = np.concatenate(self._late, axis=1)
        clock, pair, point = late[:, np.argsort(late[0], kind="stable")]
        self._late = []
        for first, gaps in gap_blocks(self._mdp):
            inside = slice(*np.searchsorted(clock, [first, first + len(gaps)]))
            regrets = gaps[clock[inside] - first, pair[inside]]
            self._bins["regret"] += np.bincount(point[inside], regrets, len(self._bins))


@compiled
def _add(steps: Steps, sums: _Sums, gaps: Floats, interval: int, counts_steps: bool) -> None:
    """Adds `steps` to `sums`, in place. `gaps` is steps × pairs."""
    totals, bins, recent, moments, map_history = sums
    total = totals[0]
    episodes, episode_return = total["episodes"], total["return"]
    point, filled = divmod(total["steps"] if counts_steps else episodes, interval)
    for i in range(len(steps.pair)):
        pair, ended = steps.pair[i], steps.ending[i] != GOES_ON
        episode_return += steps.reward[i]
        if len(moments):
            cells.observe(moments[pair], steps.reward[i])
        if steps.clock[i] < len(gaps):
            bins[point]["regret"] += gaps[steps.clock[i], pair]
        if ended:
            bins[point]["episodes"] += 1
            bins[point]["return"] += episode_return
            recent[episodes % FINAL_EPISODES] = episode_return
            total["cut"] += steps.ending[i] == TRUNCATED
            episodes, episode_return = episodes + 1, 0.0
        filled += counts_steps or ended
        if filled == interval:
            if len(map_history):
                for arm in range(len(moments)):
                    map_history[point, arm] = moments[arm]
            point, filled = point + 1, 0
    total["steps"] += len(steps.pair)
    total["episodes"], total["return"] = episodes, episode_return
