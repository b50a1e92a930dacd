import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import varscape
from varscape import InputError, VarianceLandscapeMap, WelfordAccumulator

samples = st.lists(st.floats(-1e6, 1e6), max_size=60)


def accumulate(values):
    accumulator = WelfordAccumulator()
    accumulator.update_many(values)
    return accumulator


@pytest.mark.parametrize(
    "name", ["NumAcc1", "NumAcc2", "NumAcc3", "NumAcc4", "Lew", "Lottery", "Mavro", "Michelso"]
)
def test_nist_certified_values(shared, name):
    folder = shared / "reference" / "nist"
    certified = pd.read_csv(folder / "certified.csv", index_col=0).loc[name]
    values = pd.read_csv(folder / f"{name}.csv")["y"].tolist()
    tolerance = {"NumAcc4": 1e-8, "NumAcc3": 1e-9}.get(name, 2e-12)
    for found in (accumulate(values), accumulate(values[:2]).merge(accumulate(values[2:]))):
        assert found.n == certified["n"]
        assert found.mean == pytest.approx(certified["mean"], rel=1e-13)
        assert found.std == pytest.approx(certified["sd"], rel=tolerance)


@given(samples, samples)
def test_a_merge_is_one_stream(first, second):
    a, b = accumulate(first), accumulate(second)
    merged, both = a.merge(b), first + second
    assert (merged.n, a.n, b.n) == (len(both), len(first), len(second))
    assert merged.mean == pytest.approx(np.mean(both) if both else 0, abs=1e-6)
    assert merged.variance == pytest.approx(np.var(both, ddof=1) if both[1:] else 0, abs=1e-3)


@pytest.mark.parametrize("bad", [math.nan, math.inf, 1e300, "x", None])
def test_a_bad_sample_is_refused_and_changes_nothing(bad):
    accumulator = accumulate([1, 3])
    with pytest.raises(InputError):
        accumulator.update(bad)
    assert (accumulator.n, accumulator.variance) == (2, 2)


def test_ignorance_shrinks_while_noise_stays():
    landscape, rewards = VarianceLandscapeMap(), np.random.default_rng(0).normal(0, 3, 5000)
    assert landscape.get_epistemic_uncertainty("s", "a") == math.inf
    for reward in rewards:
        landscape.update("s", "a", reward)
    live, frozen = landscape.get_variance("s", "a"), landscape.get_aleatoric_uncertainty("s", "a")
    assert live == pytest.approx(rewards.var(ddof=1))
    assert landscape.is_variance_converged("s", "a")
    assert 0 < abs(frozen - live) < live / 2
    assert landscape.get_epistemic_uncertainty("s", "a") == pytest.approx(live / 5000)
    assert landscape.get_total_uncertainty("s", "a") == pytest.approx(frozen + live / 5000)
    assert landscape.snapshot().tolist() == [[live]]


def test_an_arm_without_clicks_is_neither_converged_nor_certain():
    landscape = VarianceLandscapeMap(1, 2)
    for _ in range(300):
        landscape.update(0, 0, 0.0)
    assert not landscape.is_variance_converged(0, 0)
    assert landscape.get_epistemic_uncertainty(0, 0) > 0
    assert landscape.snapshot("count").tolist() == [[300, 0]]


def test_the_compiled_agent_and_the_public_map_agree_bit_for_bit():
    agent, landscape = varscape.TabularAgent("vlm_q", 1, 1), VarianceLandscapeMap()
    for reward in np.random.default_rng(1).normal(5, 2, 400):
        agent.update(0, 0, reward, 0, True)
        landscape.update(0, 0, reward)
    cell = agent.state.landscape[0, 0]
    assert cell["mean"] == landscape.get_mean(0, 0)
    assert cell["frozen"] == landscape.get_aleatoric_uncertainty(0, 0)
