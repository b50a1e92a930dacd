"""A policy is never judged by the rows that it learned from."""

import numpy as np
import pandas as pd
import policy_calibration
import pytest
from calibration import allowed

import varscape
from varscape.ope.overlap import overlaps

ROWS = 6_000
STATES = {"continuous": None, "some repeats": 500, "few": 20}


def noise(states, seed):
    """Every action is worth 0.5 everywhere."""
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "obs": rng.integers(states, size=ROWS) if states else rng.normal(size=ROWS),
            "obs_site": rng.choice(["north", "south"], ROWS),
            "action": rng.choice(["a", "b"], ROWS),
            "reward": rng.integers(2, size=ROWS),
            "propensity": 0.5,
        }
    )


@pytest.fixture(scope="module", params=STATES)
def fitted(request):
    states = STATES[request.param]
    log = noise(states, 0)
    return states, log, varscape.fit(log, quiet=True)


def is_known(policy, log):
    return overlaps(policy, varscape.load_dataset(log), None)


def test_a_sorted_cut_rounded_or_doubled_log_is_recognised(fitted):
    states, log, policy = fitted
    changed = [log.sort_values("obs"), log[:4_000], log.round(2), pd.concat([log, log])]
    changed += (
        []
        if states
        else [log[:200], log.assign(reward=100 * log["reward"] - 1), log[log["obs"] > 1]]
    )
    assert all(is_known(policy, rows) for rows in changed)


def test_a_new_log_is_used_whole(fitted):
    states, _, policy = fitted
    assert not any(is_known(policy, noise(states, seed)) for seed in range(1, 21))


def test_a_longer_log_is_judged_by_its_new_rows():
    log, later = noise(None, 0), noise(None, 1)
    policy = varscape.fit(log, quiet=True)
    found = varscape.evaluate(policy, data=pd.concat([log, later]))
    assert found.value == pytest.approx(varscape.evaluate(policy, data=later).value)
    mixed = varscape.evaluate(policy, data=pd.concat([log, later]).sample(frac=1, random_state=0))
    assert "Give the others alone" in mixed.reason


def test_a_neural_learner_that_memorises_is_judged_out_of_fold():
    log = noise(None, 0)[:300].assign(
        **{f"obs_{i}": noise(None, i)["obs"][:300] for i in range(1, 9)}
    )
    policy = varscape.fit(log, agent="cql", steps=1_500, conservatism=0, quiet=True)
    assert (
        varscape.evaluate(policy, data=log.sample(frac=1, random_state=0), overlap=False).low > 0.55
    )
    found = varscape.evaluate(policy, data=log.round(3))
    assert found.low < 0.5 < found.high


@pytest.mark.parametrize(
    "case", ["No effect, users repeat", "No effect, exported twice", "A clear effect"]
)
@pytest.mark.long
def test_a_slice_of_the_calibration_suite(case):
    found = policy_calibration.measured(case, logs := 6)
    assert found[["values", "gains"]].min() >= 1 - allowed(0.07, logs)
    assert found["claimed"] == 1 if "clear" in case else found["claimed"] <= allowed(0.05, logs)
