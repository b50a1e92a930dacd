"""What each metric is called, which way is better, and what values it can take."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from varscape.analysis.estimate import Estimate


class Metric(NamedTuple):
    title: str
    sign: int = 1  # −1 where lower is better
    least: float = -math.inf
    most: float = math.inf

    def bounded(self, mean: Estimate, scores: Iterable[float]) -> Estimate:
        """The interval without what is impossible, which costs it no coverage.

        Scores out of bounds show another quantity of this name, such as a regret against a return
        that is only the best known.
        """
        if mean.low is None or mean.high is None:
            return mean
        if not all(self.least <= score <= self.most for score in scores):
            return mean
        return Estimate(mean.value, max(mean.low, self.least), min(mean.high, self.most))


LOSSES = {"regret", "loss", "error", "mse", "rmse", "mae", "cost"}
METRICS = {
    "final_return": Metric("final return"),
    "mean_return": Metric("mean return"),
    "early_return": Metric("return in the first tenth"),
    "auc": Metric("area under the curve"),
    "regret": Metric("regret", -1, 0.0),
    "variance_mse": Metric("variance map error", -1, 0.0),
    "spearman": Metric("Spearman ρ", 1, -1.0, 1.0),
    "truncated_share": Metric("share cut short", -1, 0.0, 1.0),
    "greedy_return": Metric("return of the greedy policy"),
    "noise_error": Metric("relative error of σ̂", -1, 0.0),
    "score": Metric("score"),
    "estimated_value": Metric("estimated value"),
    "gain_over_log": Metric("score above the log's"),
    "checkpoint_std": Metric("spread over checkpoints", -1, 0.0),
    "listed_checkpoint_std": Metric("spread over the listed checkpoints", -1, 0.0),
    "best_minus_final": Metric("best minus final score", -1, 0.0),
    "seed_variance": Metric("variance over seeds", -1, 0.0),
    "entropy": Metric("policy entropy"),
    "advantage_weight": Metric("mean advantage weight", 1, 0.0),
    "advantaged_share": Metric("share of weights above 1", 1, 0.0, 1.0),
    "seconds": Metric("seconds", -1, 0.0),
    "q_variance_within_table": Metric("variance of Q within a table", -1, 0.0),
    "q_variance_across_seeds": Metric("variance of Q across seeds", -1, 0.0),
    "target_bias": Metric("absolute bias of the target", -1, 0.0),
    "target_variance": Metric("variance of the target", -1, 0.0),
    "variance_gap": Metric("variance that the expectation removes"),
    "sampled_mean_gap": Metric("sampled gap between the two targets' means"),
    "sampling_ratio": Metric("sampled over exact variance", 1, 0.0),
}


def metric(name: str) -> Metric:
    """Of other people's metrics, those named as losses are better when lower."""
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())
    return METRICS.get(name.lower(), Metric(name.replace("_", " "), -1 if LOSSES & {*words} else 1))


def listing(names: Sequence[str], most: int = 8) -> str:
    """`a, b and c`."""
    shown = [*names[: most - 1], f"{len(names) - most + 1} more"] if len(names) > most else names
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))
