import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import varscape
from varscape.analysis import intervals
from varscape.analysis.claims import Claim
from varscape.analysis.metrics import rank_correlation
from varscape.analysis.ranks import critical_difference
from varscape.analysis.verdicts import judge
from varscape.core.files import strict_json

seeds = st.integers(0, 10**6)


def compared(**scores):
    rows = [(a, seed, x) for a, values in scores.items() for seed, x in enumerate(values)]
    return varscape.compare(pd.DataFrame(rows, columns=["agent", "seed", "score"])).comparisons[0]


def test_demsars_example(shared):
    folder = shared / "reference" / "demsar"
    published = pd.read_csv(folder / "published.csv", index_col=0)["value"]
    table = pd.read_csv(folder / "ranks.csv").melt("dataset", var_name="agent", value_name="score")
    table = table.rename(columns={"dataset": "environment"}).assign(seed=0)
    ranking = varscape.compare(table, lower_is_better=True).overall
    for agent, rank in ranking.mean_ranks.items():
        assert rank == pytest.approx(published[f"mean_rank_{agent}"], abs=5e-4)
    assert ranking.friedman_statistic == pytest.approx(10.228, abs=1e-3)  # with SciPy's tie term
    assert ranking.critical_difference == pytest.approx(published["CD_0.05"], abs=5e-3)
    for k, q, _ in pd.read_csv(folder / "nemenyi_q.csv").itertuples(index=False):
        assert critical_difference(k, 6) == pytest.approx(q * np.sqrt(k * (k + 1) / 36), rel=1e-3)


@given(seeds)
def test_welch_and_spearman_are_scipys(seed):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(0, 1, rng.integers(3, 30)), rng.normal(1, 4, rng.integers(2, 30))
    ours, theirs = intervals.welch(a, b), stats.ttest_ind(a, b, equal_var=False)
    assert ours.p_value == pytest.approx(theirs.pvalue)
    assert (ours.estimate.low, ours.estimate.high) == pytest.approx(theirs.confidence_interval())
    tied = np.arange(len(a)) // 2
    assert rank_correlation(a, tied * 1.0) == pytest.approx(stats.spearmanr(a, tied).statistic)


def test_holm_by_hand():
    assert intervals.holm([0.04, 0.01, 0.03, 0.5]) == pytest.approx([0.09, 0.04, 0.09, 0.5])


def test_the_interval_of_cohens_d_covers():
    rng = np.random.default_rng(0)
    found = [intervals.cohens_d(rng.normal(2, 1, 6), rng.normal(0, 1, 9)) for _ in range(600)]
    assert np.mean([d.low < 2 < d.high for d in found]) == pytest.approx(0.95, abs=0.025)


@pytest.mark.parametrize("shift", [1e-9, 40, 3e3, 1e9])
def test_cohens_d_at_any_size(shift):
    d = intervals.cohens_d(np.arange(5.0), np.arange(5.0) + shift)
    assert d.low < d.value < d.high
    assert d.value == pytest.approx(-shift / np.sqrt(2.5), rel=1e-5)


def test_bootstrap_statistics_by_hand_and_repeatable():
    comparison = compared(a=[0, 2, 4, 100], b=[1, 2, 3, 1])
    assert comparison.agents[0].iqm.value == 3
    assert comparison.pairs[0].probability_of_improvement.value == (0 + 2.5 + 4 + 4) / 16
    assert compared(a=[100, 4, 2, 0], b=[1, 2, 3, 1]).agents[0].iqm == comparison.agents[0].iqm


def test_the_seed_is_the_unit():
    mean = compared(a=[0, 25, 50, 75, 100]).agents[0].mean
    assert mean.high - mean.low > 90
    episodes = pd.DataFrame({"agent": "a", "seed": np.arange(500) % 5, "score": np.arange(500) % 5})
    with pytest.raises(varscape.InputError, match="The seed is the unit"):
        varscape.compare(episodes)


@pytest.mark.parametrize(
    ("scores", "reason"),
    [
        ({"a": [1], "b": [2], "c": [3]}, "need two seeds"),
        ({"a": [1, 2], "b": [2, 4]}, "need three agents"),
        ({"a": [0.1] * 3, "b": [0.1] * 3, "c": [0.1] * 3}, "tie on every seed"),
        ({"a": [1, 1], "b": [2, 2]}, "Cohen's d cannot be computed"),
        ({"a": [1, 2, 3], "b": [2, 4], "c": [0, 1, 1]}, "seeds are missing"),
    ],
)
def test_awkward_scores_say_which_test_cannot_be_run(scores, reason):
    comparison = compared(**scores)
    assert reason in " ".join(comparison.notes)
    assert "nan" not in repr(comparison).lower()
    assert strict_json(comparison)


def rows_for(gap, noise, rng):
    return [
        {"agent": agent, "seed": seed, "score": mean + noise * rng.normal()}
        for agent, mean in {"a": gap, "b": 0}.items()
        for seed in range(20)
    ]


def claim(**changes):
    given = {"of": {"agent": "a"}, "against": {"agent": "b"}} | changes
    return Claim(text="", metric="score", **given)


@pytest.mark.parametrize(
    ("gap", "noise", "stated", "verdict"),
    [
        (1, 0.1, {"expect": "higher"}, "supported"),
        (1, 0.1, {"expect": "lower"}, "refuted"),
        (0, 1, {"expect": "higher"}, "undecided"),
        (0, 0.1, {"expect": "equal", "margin": 0.5}, "supported"),
        (1, 0.1, {"expect": "equal", "margin": 0.5}, "refuted"),
        (0, 5, {"expect": "equal", "margin": 0.5}, "undecided"),
        (1, 0.1, {"expect": "higher", "against": 2}, "refuted"),
        (1, 0.1, {"expect": "higher", "against": {"agent": "absent"}}, "undecided"),
    ],
)
def test_verdicts(gap, noise, stated, verdict):
    (found,) = judge([claim(**stated)], rows_for(gap, noise, np.random.default_rng(1)))
    assert found.verdict == verdict


def test_equality_needs_a_margin():
    with pytest.raises(ValueError, match="margin"):
        claim(expect="equal")


def test_the_best_of_a_sweep_is_not_flattered():
    def effect(rng):
        rows = [{"alpha": a, "seed": s, "score": rng.normal()} for a in range(20) for s in range(8)]
        return judge([claim(of={"alpha": "best"}, against=0, expect="higher")], rows)[
            0
        ].effect.value

    # The plain best of twenty such means is about 0.66.
    assert abs(np.mean([effect(np.random.default_rng(seed)) for seed in range(100)])) < 0.2
