"""Figures are legible, and pages need no network."""

import re
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

import varscape
from varscape.analysis import vocabulary
from varscape.analysis.estimate import Estimate
from varscape.report import style
from varscape.report.page import Page


def faults(figure):
    """Labels that leave the figure, or overlap another."""
    FigureCanvasAgg(figure).draw()
    texts = [text for legend in figure.legends for text in legend.texts]
    for axes in figure.axes:
        texts.append(axes.title)
        for axis in (axes.xaxis, axes.yaxis) if axes.axison else ():
            low, high = sorted(axis.get_view_interval())
            ticks = [
                tick
                for tick in axis.get_major_ticks(len(axis.get_majorticklocs()))
                if low <= tick.get_loc() <= high
            ]
            texts += [
                axis.label,
                *(label for tick in ticks for label in (tick.label1, tick.label2)),
            ]
    boxes = [
        (t.get_text(), t.get_window_extent().padded(-1))
        for t in texts
        if t.get_text() and t.get_visible()
    ]
    clipped = [
        text for text, box in boxes if not all(figure.bbox.contains(*p) for p in box.corners())
    ]
    return clipped + [(a, b) for (a, one), (b, two) in combinations(boxes, 2) if one.overlaps(two)]


@pytest.fixture
def found(monkeypatch):
    checked, draw = {}, style.picture

    def picture(figure, name, *arguments, **options):
        drawn = draw(figure, name, *arguments, **options)
        checked[name] = faults(figure)
        return drawn

    monkeypatch.setattr(style, "picture", picture)
    return checked


def assert_sound(found, report):
    assert found
    assert {name: labels for name, labels in found.items() if labels} == {}
    assert_needs_no_network(report)


def assert_needs_no_network(report):
    assert re.findall(r'(?:src|href)="(?!data:|#)|url\(|<script', report.read_text()) == []


@pytest.mark.parametrize("name", ["tabular", "obp-agents", "bias-variance"])
@pytest.mark.long
def test_study_reports(name, found, tmp_path):
    result = varscape.run(name, tmp_path, quick=True, quiet=True)
    assert_sound(found, result.report)
    assert [v.claim for v in result.statistics.verdicts if v.effect is None] == []


def test_a_map_with_long_labels(tmp_path):
    rng = np.random.default_rng(0)
    log = pd.DataFrame(
        {
            name: [
                f"{i} a rather long name for a {name}, as they are"
                for i in rng.integers(n, size=20_000)
            ]
            for name, n in [("segment", 45), ("action", 70)]
        }
    )
    log["reward"] = 1e6 * rng.lognormal(size=len(log))
    report = varscape.landscape(log, state="segment", out=tmp_path).report
    assert_needs_no_network(report)
    # The browser shortens a `label` to fit, and shows all of it on hover.
    labels = re.findall(r'<div class="label" title="(\d.*?)">(.*?)</div>', report.read_text())
    assert len(labels) == 6 * 40 + 2 * (30 + 60)
    assert all(whole == shown and whole.endswith("as they are") for whole, shown in labels)


@pytest.mark.parametrize("high", [1.5, 9, 11, 300, 1e5, 1e30])
@pytest.mark.parametrize("axis", "xy")
def test_a_log_axis_says_so_and_has_ticks_to_read_by(axis, high):
    figure, axes = style.plot_area("x", "y")
    axes.plot([1, high], [1, high])
    style.log_scale(axes, axis)
    own = getattr(axes, f"{axis}axis")
    assert "(log scale)" in own.get_label_text()
    assert len(own.get_majorticklocs()) >= 3
    assert faults(figure) == []


def test_a_report_leads_with_what_matters_and_shows_only_the_possible(tmp_path, monkeypatch):
    drawn, draw = {}, style.picture

    def picture(figure, name, *arguments, **options):
        drawn[name] = figure
        return draw(figure, name, *arguments, **options)

    monkeypatch.setattr(style, "picture", picture)
    rows = [
        (task, agent, seed, metric, x, x * rate)
        for task in "AB"
        for agent, rates in {"wild": [1, 1, 1, 30], "poor": [90, 91, 92, 93]}.items()
        for seed, rate in enumerate(rates)
        for metric in ("score", "regret")
        for x in (1, 2, 3)
    ]
    curves = pd.DataFrame(rows, columns=["environment", "agent", "seed", "metric", "x", "value"])
    page = varscape.plot(curves, tmp_path, metric="regret").read_text()
    assert re.findall("<h2>(.*?)<", page) == ["Across environments", "A", "B"]
    assert re.search(r"All metrics.*?Agent</th><th>(\w+)", page, re.DOTALL)[1] == "Regret"
    assert "<td>25\n[0, 94]</td>" in page
    assert "lowest regret, 25 [0, 94]" in varscape.compare(curves, "regret").finding("A")
    (axes,) = drawn["curves_regret"].axes
    assert axes.get_ylim()[0] == 0 < axes.dataLim.y0
    assert len({line.get_marker() for line in axes.lines}) == 2


def test_a_regret_that_was_negative_is_not_bounded():
    found = Estimate(1, -3, 5)
    assert vocabulary.metric("regret").bounded(found, [-1, 3]) == found


def test_a_finding_keeps_each_interval_on_one_line():
    page = Page("", "<b> is −1,200 [−1,300, 2e−07], or 25% [−18%, 92%].").html().decode()
    assert re.findall('"whole">(.*?)<', page) == ["−1,200 [−1,300, 2e−07]", "25% [−18%, 92%]"]
    assert "&lt;b&gt; is" in page


def test_the_check_itself_can_fail():
    figure, axes = style.plot_area("x", "y")
    axes.set_xticks([0.5, 0.51], ["left", "right"])
    assert faults(figure) == [("left", "right")]
