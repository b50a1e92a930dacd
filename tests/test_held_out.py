"""A one-step policy is judged on rows that it never saw."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import varscape
from varscape.ope import held_out

ROWS = 6_000
STATES = {"continuous": None, "some repeats": 500, "few": 4}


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
    return states, log, varscape.fit(log, steps=10, quiet=True)


def unseen(policy, log):
    rows = held_out.unseen_rows(policy, varscape.load_dataset(log))
    return None if rows is None else log[rows]


def contents(rows):
    return rows.value_counts().sort_index()


def test_the_same_rows_are_held_out_of_a_sorted_cut_or_longer_log(fitted):
    states, log, policy = fitted
    own = unseen(policy, log)
    assert len(own) / ROWS == pytest.approx(0.2, abs=0.02)
    assert contents(unseen(policy, log.sort_values("obs"))).equals(contents(own))
    assert unseen(policy, log[:2_000]).equals(own[own.index < 2_000])
    later = noise(states, 1).assign(obs_site="east", action="_new")
    longer = unseen(policy, pd.concat([log, later], ignore_index=True))
    assert longer[longer.index < ROWS].equals(own)
    assert unseen(policy, log[log.index % 10 > 0]) is not None
    if states is None:
        twice = pd.concat([log, log])
        assert unseen(policy, twice).equals(own)
    if states != 4:
        assert unseen(policy, log.sample(frac=0.9, random_state=0)) is not None


def test_a_new_log_is_used_whole(fitted):
    states, _, policy = fitted
    assert all(unseen(policy, noise(states, seed)) is None for seed in range(1, 21))


def test_a_shuffled_log_gives_the_same_estimate(fitted):
    _, log, policy = fitted
    first, second = (
        varscape.evaluate(policy, data=rows) for rows in (log, log.sample(frac=1, random_state=0))
    )
    assert (second.value, second.low) == pytest.approx((first.value, first.low))


def test_the_best_looking_of_many_actions_is_not_overvalued():
    errors = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        log = pd.DataFrame(rng.normal(size=(20_000, 3)), columns=["obs_0", "obs_1", "reward"])
        policy = varscape.fit(log.assign(action=rng.integers(20, size=len(log))), quiet=True)
        found = policy.predict(log[:2_000], all_actions=True)
        assert (abs(found["value"]) < 2 * found["epistemic_std"]).mean() > 0.9
        own = found.filter(regex="^value_").to_numpy()[np.arange(2_000), found["action"]]
        assert own == pytest.approx(found["value"], abs=1e-6)
        uncorrected = replace(policy, record=replace(policy.record, optimism=None)).predict(
            log[:2_000]
        )
        errors.append((found["value"].mean(), uncorrected["value"].mean()))
    corrected, raw = np.mean(errors, axis=0)
    assert abs(corrected) < 0.6 * raw


def test_a_well_measured_winner_keeps_its_value_beside_a_wild_action():
    rng = np.random.default_rng(0)
    action = rng.integers(3, size=3_000)
    reward = np.where(action == 0, 10, 50 * action * (rng.random(3_000) < 0.05))
    policy = varscape.fit(pd.DataFrame({"action": action, "reward": reward}), quiet=True)
    assert policy.decide([])[:2] == (0, pytest.approx(10, abs=0.1))
