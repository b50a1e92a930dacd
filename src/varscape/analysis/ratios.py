"""One agent's mean over its best rival's, as a geometric mean across environments."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from varscape.analysis.claims import Row
from varscape.analysis.estimate import LEVEL, TINY, Estimate
from varscape.analysis.intervals import RESAMPLES, bootstrap_rng
from varscape.analysis.ties import tied_rows
from varscape.core.settings import Model

LEAST_WIDTH = 1e-9  # relative: a narrower interval is only rounding


class Ratio(Model):
    """In each environment, the rival is whichever of `against` has the lowest mean."""

    text: str
    agent: str
    against: list[str]
    environments: list[str] | None = None
    metric: str = "regret"


@dataclass(frozen=True)
class MeasuredRatio:
    text: str
    subject: str
    geometric_mean: Estimate
    by_environment: dict[str, float]

    @property
    def worst(self) -> str:
        return max(self.by_environment, key=self.by_environment.__getitem__)


def measure(ratio: Ratio, rows: Sequence[Row]) -> MeasuredRatio | None:
    """The interval resamples each environment's seeds, the same ones for every agent."""
    scores: dict[str, dict[int, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
    for row in tied_rows(rows, ratio.metric):
        is_chosen = not ratio.environments or row["environment"] in ratio.environments
        if is_chosen and row.get(ratio.metric) is not None:
            scores[row["environment"]][row["seed"]][row["agent"]] = row[ratio.metric]
    rng, logs = bootstrap_rng(), {}
    for environment, seeds in scores.items():
        rivals = [name for name in ratio.against if any(name in found for found in seeds.values())]
        agents = [ratio.agent, *rivals]
        table = np.array([[s[a] for a in agents] for s in seeds.values() if set(agents) <= set(s)])
        if rivals and len(table) and (table.mean(axis=0) > 0).all():
            shares = rng.dirichlet(np.ones(len(table)), RESAMPLES)
            means = np.vstack([table.mean(axis=0), shares @ table]).clip(TINY)
            logs[environment] = np.log(means[:, 0] / means[:, 1:].min(axis=1))
    if not logs:
        return None
    value, *resampled = np.exp(np.mean(list(logs.values()), axis=0)).tolist()
    low, high = np.quantile(resampled, [LEVEL / 2, 1 - LEVEL / 2]).tolist()
    estimate = Estimate(value, low, high) if high > low * (1 + LEAST_WIDTH) else Estimate(value)
    each = {name: float(np.exp(x[0])) for name, x in logs.items()}
    return MeasuredRatio(ratio.text, f"the {ratio.metric} of {ratio.agent}", estimate, each)
