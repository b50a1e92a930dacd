"""Figures are legible, and pages need no network."""

import re
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

import varscape
from varscape.report import style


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


def test_the_check_itself_can_fail():
    figure, axes = style.plot_area("x", "y")
    axes.set_xticks([0.5, 0.51], ["left", "right"])
    assert faults(figure) == [("left", "right")]
