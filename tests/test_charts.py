import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import varscape
from varscape.report.scales import Scale


def check_ticks(scale, tolerance):
    places, labels = zip(*scale.ticks(), strict=True)
    assert 2 <= len(set(labels)) == len(labels) <= 10
    assert min(places) >= 0
    assert max(places) <= 100
    values = [float(label.replace("−", "-").replace(",", "")) for label in labels]
    assert list(map(scale.percent, values)) == pytest.approx(places, abs=tolerance)


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.integers(-999, 999), st.integers(-40, 90), st.integers(0, 999), st.integers(-12, 3))
def test_ticks_say_where_they_stand(digits, power, width, narrowing):
    low = digits * 10.0**power
    check_ticks(Scale.around(np.array([low, low + width * 10.0 ** (power + narrowing)])), 5)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.floats(-60, 60), st.floats(0, 30))
def test_colour_bars_say_where_they_stand(power, span):
    check_ticks(Scale.of_colours(10 ** np.array([power, power + span])), 5)


def test_the_map_draws_its_own_table(tmp_path):
    hostile = '"><script>x</script>'
    log = pd.DataFrame(
        {
            "site": ["a"] * 8 + [hostile] * 4,
            "action": ["low"] * 4 + [hostile] * 4 + ["low"] * 4,
            "reward": [0, 1, 2, 3, 50, 52, 54, 56, 0, 4, 8, 12],
        }
    )
    found = varscape.landscape(log, state="site", out=tmp_path)
    page = found.report.read_text()
    assert "<script" not in page
    site = found.table[found.table["site"] == "a"].sort_values("mean", ascending=False)
    marks = re.findall(r'<g class="(\w+)">.*?x1="(.*?)%" x2="(.*?)%".*?cx="(.*?)%"', page)[-2:]
    assert [mark[0] for mark in marks] == ["best", "beaten"]
    drawn = np.array([mark[1:] for mark in marks], float).ravel()
    values = site[["ci_low", "ci_high", "mean"]].to_numpy().ravel()
    assert np.corrcoef(drawn, values)[0, 1] > 0.99999
    noise = re.findall(r'<td style="background:#\w+" title=".*?: (.*?)"', page)[:4]
    assert noise == ["no estimate", "5.164", "2.582", "1.291"]


def test_map_loads_no_slow_library(tmp_path):
    (tmp_path / "log.csv").write_text("action,reward\na,1\nb,2\n")
    slow = {"matplotlib", "scipy.stats", "pydantic", "numba", "jax"}
    code = f"""import sys, varscape
varscape.landscape('log.csv', out='map')
print(*{slow} & set(sys.modules))"""
    assert not subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path).strip()
