"""Verdicts on stated claims, computed from a study's runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Literal

import numpy as np

from varscape.analysis import intervals, vocabulary
from varscape.analysis.claims import Claim, Row, Selection
from varscape.analysis.estimate import LEVEL, Estimate, number
from varscape.analysis.intervals import Difference
from varscape.analysis.ties import tied, tied_rows


@dataclass(frozen=True)
class Verdict:
    """`effect` is `of` minus `against`, or `of` itself where `against` is a number."""

    claim: str
    verdict: Literal["supported", "refuted", "undecided"]
    test: str
    effect: Estimate | None = None
    holm_p_value: float | None = None


def judge(claims: Sequence[Claim], rows: Sequence[Row]) -> list[Verdict]:
    """Each claim gets one t-test, towards the way it leans. Holm's correction spans them all."""
    for metric in {name for claim in claims for name in claim.metrics}:
        rows = tied_rows(rows, metric)
    tests = [_uncorrected(claim, rows) for claim in claims]
    verdicts = []
    for (verdict, _), p in zip(tests, intervals.holm([p for _, p in tests]), strict=True):
        word = verdict.verdict if p is not None and p < LEVEL else "undecided"
        verdicts.append(replace(verdict, verdict=word, holm_p_value=p))
    return verdicts


def _uncorrected(claim: Claim, rows: Sequence[Row]) -> tuple[Verdict, float | None]:
    shared = {"metric": claim.metric, **claim.where}
    sides = [claim.of, claim.against] if isinstance(claim.against, dict) else [claim.of]
    samples = [np.array(list(_per_seed({**shared, **side}, rows).values())) for side in sides]
    if (fewest := min(map(len, samples))) < 2:
        reason = "it needs two seeds" if fewest else "the study lacks its runs"
        return Verdict(claim.text, "undecided", f"Not tested: {reason}."), None
    centre = 0.0 if isinstance(claim.against, dict) else claim.against
    *samples, (threshold,) = tied([*samples, [centre]])
    effect = intervals.welch(*samples) if len(samples) == 2 else intervals.one_mean(samples[0])
    holds, p = _test(replace(effect, value=effect.value - threshold), claim)
    word: Literal["supported", "refuted"] = "supported" if holds else "refuted"
    shown = effect.estimate
    if not _is_difference(claim):
        metric = vocabulary.metric(claim.of.get("metric", claim.metric))
        shown = metric.bounded(shown, samples[0])
    return Verdict(claim.text, word, _describe(claim, centre), shown), p


def _is_difference(claim: Claim) -> bool:
    return isinstance(claim.against, dict) or "less" in claim.of


def _test(effect: Difference, claim: Claim) -> tuple[bool, float]:
    if claim.margin is None:
        return (effect.value > 0) == (claim.expect == "higher"), effect.p_value
    margin = claim.margin
    if not effect.error and np.equal(*tied([[abs(effect.value)], [margin]])):
        margin = abs(effect.value)  # on the edge, so neither inside nor outside
    if abs(effect.value) < margin:  # two one-sided tests
        return True, min(1.0, 2 * max(effect.p_above(-margin), effect.p_below(margin)))
    return False, 2 * min(effect.p_below(-margin), effect.p_above(margin))


def _describe(claim: Claim, centre: float) -> str:
    title = vocabulary.metric(claim.metric).title
    within = f"within ±{number(claim.margin or 0)} of"
    bound = {"higher": "above", "lower": "below", "equal": within}[claim.expect]
    subject = f"Difference in {title}" if _is_difference(claim) else title[0].upper() + title[1:]
    return f"{subject} {bound} {number(centre)}"


def _per_seed(selection: Selection, rows: Sequence[Row]) -> dict[int, float]:
    """Each seed's mean over the matching runs."""
    filters = {key: value for key, value in selection.items() if key not in ("metric", "less")}
    metric = selection["metric"]
    chosen = [key for key, value in filters.items() if value == "best"]
    allowed = {k: v if isinstance(v, list) else [v] for k, v in filters.items() if k not in chosen}
    matched: dict[tuple[object, ...], dict[int, list[float]]] = {}
    for row in rows:
        if row.get(metric) is not None and all(row.get(key) in allowed[key] for key in allowed):
            by_seed = matched.setdefault(tuple(row.get(key) for key in chosen), {})
            by_seed.setdefault(row["seed"], []).append(row[metric])
    options = [{seed: fmean(x) for seed, x in seeds.items()} for seeds in matched.values()]
    values = _best_on_other_seeds(options, vocabulary.metric(metric).sign)
    if "less" not in selection:
        return values
    subtracted = _per_seed({**filters, "metric": metric, **selection["less"]}, rows)
    return {seed: value - subtracted[seed] for seed, value in values.items() if seed in subtracted}


def _best_on_other_seeds(options: list[dict[int, float]], sign: int) -> dict[int, float]:
    """No seed helps to choose the setting that it then scores, which would flatter it."""
    totals = [sum(option.values()) for option in options]
    values = {}
    for seed in sorted({seed for option in options for seed in option}):
        merits = {
            position: sign * (total - option[seed]) / max(len(option) - 1, 1)
            for position, (option, total) in enumerate(zip(options, totals, strict=True))
            if seed in option
        }
        values[seed] = options[max(merits, key=merits.__getitem__)][seed]
    return values
