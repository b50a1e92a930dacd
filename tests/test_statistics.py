import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import varscape
from varscape.analysis import intervals
from varscape.analysis.claims import Claim
from varscape.analysis.map_quality import rank_correlation
from varscape.analysis.ranks import critical_difference
from varscape.analysis.ratios import Ratio, measure
from varscape.analysis.verdicts import judge
from varscape.core.files import strict_json
from varscape.report.grids import as_text
from varscape.report.study_page import finding
from varscape.study.results import ConditionResults, Group, Results
from varscape.study.statistics import of_scores, of_study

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


def pair_claims(count):
    return [claim(expect="higher", where={"environment": f"e{i}"}) for i in range(count)]


def null_scores(count, rng):
    return {f"e{i}": {agent: rng.normal(size=8) for agent in "ab"} for i in range(count)}


def rows_of(scores):
    return [
        {"environment": place, "agent": agent, "seed": seed, "score": float(score)}
        for place, agents in scores.items()
        for agent, values in agents.items()
        for seed, score in enumerate(values)
    ]


def results_of(scores, claims=()):
    def condition(place):
        groups = [
            Group.model_construct(
                agent=agent,
                point={},
                settings={},
                ablation=False,
                runs=[{"seed": seed, "score": float(x)} for seed, x in enumerate(values)],
            )
            for agent, values in scores[place].items()
        ]
        return ConditionResults.model_construct(
            label=place, environment=place, point={}, metric="score", groups=groups
        )

    study = {"claims": [one.model_dump() for one in claims]}
    return Results.model_construct(study=study, conditions=[*map(condition, scores)])


def test_twenty_null_claims_give_a_verdict_in_one_study_of_twenty():
    rng, claims = np.random.default_rng(0), pair_claims(20)
    studies = [judge(claims, rows_of(null_scores(20, rng))) for _ in range(150)]
    # Uncorrected, the share would be 64%.
    assert 0 < np.mean([any(v.verdict != "undecided" for v in study) for study in studies]) < 0.09


def test_a_claim_on_a_compared_pair_is_corrected_over_all_claims():
    scores = null_scores(20, np.random.default_rng(0))
    scores["e0"] = {"a": np.arange(8.0) + 3, "b": np.arange(8.0)}
    statistics = of_study(results_of(scores, pair_claims(20)))
    raw = [comparison.pairs[0].welch_p_value for comparison in statistics.comparisons]
    assert raw[0] < 0.05
    assert [v.holm_p_value for v in statistics.verdicts] == pytest.approx(intervals.holm(raw))
    assert statistics.verdicts[0].verdict == "undecided"


def single(x):
    return np.float32(x).astype(float)


ROUNDED = [
    (0.99, single(0.99)),
    (-1234.567, single(-1234.567)),
    (3e-12, single(3e-12)),
    (0.3, 0.1 + 0.2),
    (0.99, 3 * single(0.33)),
    (1.0, float(np.cumsum(np.full(100, 0.01, np.float32))[-1])),
]


@pytest.mark.parametrize(("exact", "rounded"), ROUNDED)
def test_rounding_beats_nobody(exact, rounded):
    scores = {"a": [rounded] * 7, "b": [exact] * 10}
    comparison = compared(**scores, c=[exact, rounded] * 5)
    assert "joint highest" in comparison.finding
    assert "it ties with b and c" in comparison.finding
    assert comparison.ranking is None
    for pair in comparison.pairs:
        assert (pair.difference.value, pair.probability_of_improvement.value) == (0, 0.5)
        assert not pair.differs
        assert pair.cohens_d is None
    rows = rows_of({"e": scores})
    for stated in (
        {},
        {"against": exact},
        {"of": {"agent": "b"}, "against": rounded},
        {"of": {"agent": "a", "less": {"agent": "b"}}, "against": 0},
    ):
        assert judge([claim(expect="higher", **stated)], rows)[0].verdict == "undecided"
    if exact > 0:
        ratio = Ratio(text="", agent="a", against=["b"], metric="score")
        assert measure(ratio, rows).geometric_mean.value == 1


def test_rounding_sways_no_rank_where_scores_vary():
    levels = np.resize([0.99, 0.98, 0.1], 30)
    ranks = compared(a=single(levels), b=levels, c=levels - 1).ranking.mean_ranks
    assert ranks == {"a": 1.5, "b": 1.5, "c": 3}
    alike = {"a": single([0.98, 1.0]), "b": [0.99, 0.99], "c": [0, 0.1]}
    overall = of_study(results_of({"e": alike, "f": alike})).overall
    assert overall.mean_ranks == ranks


def test_rounding_puts_no_effect_inside_or_outside_its_margin():
    for high in (0.99, single(0.99)):
        rows = rows_of({"e": {"a": [high] * 3, "b": [0.98] * 3}})
        assert judge([claim(expect="equal", margin=0.01)], rows)[0].verdict == "undecided"


@pytest.mark.parametrize(
    ("low", "gap", "noise"),
    [(0.99, 2e-6, 0), (1e-9, 1e-9, 0), (0, 1e-12, 0), (1e8, 1, 0), (1e9, 5, 1), (1, 1e-8, 1e-9)],
)
def test_small_true_differences_count(low, gap, noise):
    rng = np.random.default_rng(0)
    scores = {name: low + k * gap + noise * rng.normal(size=6) for k, name in enumerate("cba")}
    statistics = of_study(results_of({"e0": scores, "e1": scores}, pair_claims(1)))
    assert statistics.comparisons[0].winner == "a"
    assert statistics.overall.mean_ranks == {"a": 1, "b": 2, "c": 3}
    assert statistics.verdicts[0].verdict == "supported"


def won_by(winners):
    agents = sorted({"a", "b", *winners} - {""})
    return {
        f"e{i}": {agent: np.arange(3.0) + 50 * (agent == winner) for agent in agents}
        for i, winner in enumerate(winners)
    }


@pytest.mark.parametrize("claims", [0, 2])
def test_the_finding_tells_of_each_of_a_few_environments(claims):
    text = finding(of_study(results_of(won_by("aba"), pair_claims(claims))))
    for place, winner in zip(["e0", "e1", "e2"], "aba", strict=True):
        assert f"On {place}, {winner} has the highest score" in text


def test_the_finding_counts_many_environments_and_stays_short():
    statistics = of_study(results_of(won_by(["a", *"b" * 12, "", ""]), pair_claims(1)))
    expected = (
        "By score, over 15 environments: b beats all the others on 12 (e1, e2, e3, e4 and 8 more); "
        "a does on 1 (e0); no agent does on 2 (e13 and e14)."
    )
    assert finding(statistics).startswith(expected)
    assert as_text(statistics).startswith(expected)
    crowded = of_study(results_of(won_by("abcdef"))).overview()
    assert crowded.endswith("d does on 1 (e3); another agent does on 2 (e4 and e5).")


def test_the_finding_gives_a_lone_agents_range():
    scores = {f"e{i}": {"a": {"0": i, "1": i + 2}} for i in (2, 0, 7, 3)}
    assert "runs from 1 (e0) to 8 (e7)" in finding(of_scores(scores, "score", 1))
