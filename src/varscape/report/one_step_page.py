"""The report of `varscape fit` on a one-step log: what the policy gains, and who gets what."""

from pathlib import Path

from varscape.analysis.estimate import Estimate
from varscape.bandits.fitting import OneStepFit
from varscape.data.dataset import Dataset
from varscape.policy.record import Segment
from varscape.report.charts import Interval, IntervalChart
from varscape.report.page import Grid, Page, Section

MOST_COLUMNS = 15


def one_step_page(fit: OneStepFit, data: Dataset) -> Page:
    name, evaluation, segments = Path(data.title).name, fit.evaluation, fit.policy.record.segments
    page = Page(f"A policy from {name}", evaluation.finding, warnings=evaluation.notes)
    rows = [
        [x["rule"], x["action"], f"{x['share']:.0%}", f"{x['agreement']:.0%}", _gain(x)]
        for x in segments
    ]
    note = (
        "The rules sum up the policy, and varscape predict has its exact choices. A gain "
        "is the policy's "
        f"for each case in the segment, over {evaluation.rival}, with a 95% interval."
    )
    rules = Grid(
        "", ["Who", "Usual action", "Share of cases", "Get that action", "Gain"], rows, note, 2
    )
    page.sections = [Section("Who gets what", grids=[rules])]
    if len(segments) > 1:
        intervals = [Interval(x["rule"], _gain(x), _verdict(x)) for x in segments]
        chart = IntervalChart(
            "Each segment's gain, with its 95% interval.", "", "Gain", intervals, True
        )
        page.sections[0].charts.append(chart)
    if matter := [[x, f"{share:.0%}"] for x, share in fit.importances.items() if share >= 0.005]:
        note = "The share of cases whose action changes when that observation is shuffled."
        grid = Grid("", ["Observation", "Actions changed"], matter[:MOST_COLUMNS], note)
        page.sections.append(Section("What matters", grids=[grid]))
    summary = data.summary().replace(data.title, name, 1)
    page.sections.append(Section("What was read", notes=[x.strip() for x in summary.splitlines()]))
    return page


def _gain(segment: Segment) -> Estimate:
    return Estimate(segment["gain"], segment["gain_low"], segment["gain_high"])


def _verdict(segment: Segment) -> str:
    low, high = segment["gain_low"] or 0, segment["gain_high"] or 0
    return "higher" if low > 0 else "lower" if high < 0 else "undecided"
