"""Anyone's table of curves, as the results that statistics and reports are made from."""

from collections.abc import Mapping

import numpy as np

from varscape.core.arrays import Floats
from varscape.core.errors import InputError, suggest
from varscape.core.files import strict_json
from varscape.core.source import digest
from varscape.data.curves import Curves, Points
from varscape.runs.budget import MAX_CURVE_POINTS
from varscape.study.results import ConditionResults, Curve, Group, Metrics, NoFacts, Results


def results_of(curves: Curves, name: str, metric: str | None) -> Results:
    """A run's score for a metric is the last point that all runs in its environment reach."""
    metrics = list(dict.fromkeys(m for agents in curves.values() for _, _, m in agents))
    if metric and metric not in metrics:
        raise InputError(f"{name} has no metric '{metric}'. {suggest(metric, metrics)}")
    metric = metric or next((x for x in ("score", "return") if x in metrics), metrics[0])
    conditions = [_condition(label, runs, metric) for label, runs in curves.items()]
    agents = dict.fromkeys(group.agent for x in conditions for group in x.groups)
    return Results(
        fingerprint=digest(strict_json([x.model_dump() for x in conditions])),
        name=name,
        quick=False,
        command="",
        study={"agents": {agent: {} for agent in agents}},
        versions={},
        conditions=conditions,
    )


def _condition(
    label: str, runs: Mapping[tuple[str, str, str], Points], metric: str
) -> ConditionResults:
    marks = _marks(label, runs)
    seeds = {seed: number for number, seed in enumerate(dict.fromkeys(x[1] for x in runs))}
    by_agent: dict[str, dict[str, dict[int, Floats]]] = {}
    for (agent, seed, name), (x, values) in runs.items():
        found = np.interp(marks, x, values, left=np.nan)
        by_agent.setdefault(agent, {}).setdefault(name, {})[seeds[seed]] = found
    groups = []
    for agent, own in by_agent.items():
        scores: dict[int, Metrics] = {}
        for name, by_seed in own.items():
            for number, values in by_seed.items():
                scores.setdefault(number, {"seed": number})[name] = float(values[-1])
        curves = {name: Curve.of([*by_seed.values()]) for name, by_seed in own.items()}
        rows = list(scores.values())
        groups.append(
            Group(
                agent=agent,
                point={},
                settings={},
                ablation=False,
                runs=rows,
                failures=[],
                curves=curves,
            )
        )
    return ConditionResults(
        label=label,
        environment=label,
        point={},
        name="",
        settings={},
        metric=metric,
        unit="x",
        marks=[int(x) if x.is_integer() else x for x in marks.tolist()],
        facts=NoFacts(),
        groups=groups,
    )


def _marks(label: str, runs: Mapping[tuple[str, str, str], Points]) -> Floats:
    """Runs may be logged at different points, so each is read off between its own."""
    shortest = min(runs, key=lambda key: runs[key][0][-1])
    end, latest = runs[shortest][0][-1], max(x[0] for x, _ in runs.values())
    if end < latest:
        raise InputError(
            f"In {label}, the curve of {shortest[0]} with seed {shortest[1]} ends at x = {end:g}, "
            f"before another starts at {latest:g}. Leave one of them out."
        )
    marks = np.unique(np.concatenate([x[x <= end] for x, _ in runs.values()]))
    return marks if len(marks) <= MAX_CURVE_POINTS else np.linspace(marks[0], end, MAX_CURVE_POINTS)
