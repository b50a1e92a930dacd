"""The live bandit: choosing, late outcomes, its log, and sharing it between processes."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import varscape
from varscape.bandits import arrivals
from varscape.bandits.rare_rewards import Sizes

ACTIONS, FEATURES = ["gift", "coupon", "none"], ["age", "city"]


def visitors(count, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {"age": rng.integers(18, 80, count), "city": rng.choice(["Lyon", "Nice"], count)}
    )


def means(cases, actions):
    actions = np.asarray(actions)
    return (actions == "gift") * np.where(cases["age"] > 50, 1, -1) + (
        actions == "coupon"
    ) * np.where(cases["city"] == "Lyon", 0.5, -1)


def serve(bandit, count, seed=0, batch=20, unit=1):
    rng, cases = np.random.default_rng(seed), visitors(count, seed)
    for start in range(0, count, batch):
        chosen = bandit.choose(rows := cases[start : start + batch])
        bandit.reward(chosen["id"], unit * rng.normal(means(rows, chosen["action"])))
    return bandit


def regret(policy):
    cases = visitors(2_000, 99)
    best = np.max([means(cases, action) for action in ACTIONS], axis=0)
    return (best - means(cases, policy.predict(cases)["action"])).mean()


@pytest.fixture(scope="module")
def served():
    return serve(varscape.make_bandit(ACTIONS, features=FEATURES), 2_000)


def test_it_learns_who_should_get_what_in_any_units(served):
    assert regret(served) < 0.05
    assert regret(serve(varscape.make_bandit(ACTIONS, features=FEATURES), 1_500, unit=1e-6)) < 0.06
    beliefs = served.beliefs({"age": 70, "city": "Nice"}).set_index("action").loc["gift"]
    assert abs(beliefs["value"] - 1) < 3 * beliefs["epistemic_std"] < 1
    assert beliefs["aleatoric_std"] == pytest.approx(1, abs=0.15)


def test_its_log_needs_no_flags(served):
    log = served.log()
    assert list(log) == ["id", "time", "age", "city", "allowed", "action", "propensity", "reward"]
    assert varscape.landscape(log).table["n"].sum() == 2_000
    policy = varscape.fit(log, quiet=True)
    assert regret(policy) < 0.06
    cases = visitors(20_000, 7)
    for judged in (served, policy):
        found = varscape.evaluate(judged, data=log)
        assert (
            found.low
            < means(cases, judged.predict(cases)["action"]).mean()
            < found.high
            < found.low + 0.6
        )


def test_probabilities_are_those_of_the_draws():
    bandit = serve(varscape.make_bandit(ACTIONS, features=FEATURES, min_probability=0.05), 40)
    chosen = bandit.choose(pd.DataFrame({"age": [50] * 10_000, "city": "Lyon"}))
    stated = chosen.groupby("action")["probability"].mean()
    assert stated.sum() == pytest.approx(1)
    assert stated.min() >= 0.05
    assert (chosen["action"].value_counts(normalize=True) - stated).abs().max() < 0.015


def test_outcomes_come_late_twice_or_never(monkeypatch):
    bandit = varscape.make_bandit(ACTIONS, features=FEATURES, wait=60, default_reward=0)
    ids = bandit.choose(visitors(4))["id"].tolist()
    assert bandit.reward([ids[2], str(ids[0]), ids[2]], [3, 1, 9]) == 2
    with pytest.raises(varscape.InputError, match="no choice with the id 77"):
        bandit.reward([ids[1], 77], [5, 5])
    # The third waits for the second, whose silence is not yet an outcome.
    assert (bandit.log()["reward"].tolist(), bandit.log().attrs["pending"]) == ([1], 3)
    later = time.time() + 61
    monkeypatch.setattr(time, "time", lambda: later)
    assert bandit.reward(ids[1], 5) == 0
    assert bandit.log()["reward"].tolist() == [1, 0, 3, 0]


@pytest.mark.parametrize(
    "context",
    [
        {"age": 30},
        {"age": "old", "city": "Lyon"},
        {"age": np.inf, "city": "Lyon"},
        {"age": [1, 2], "city": "Lyon"},
        None,
    ],
)
def test_a_bad_context_changes_nothing(context):
    bandit = varscape.make_bandit(ACTIONS, features=FEATURES)
    bandit.choose({"age": 31, "city": None})
    with pytest.raises(varscape.InputError, match="age"):
        bandit.choose(context)
    assert bandit.choose({"age": None, "city": "Nice"}).id == 2


def test_a_batch_without_cases_gets_no_choices():
    bandit = varscape.make_bandit(2, features=["x"])
    chosen = bandit.choose(pd.DataFrame({"x": []}))
    assert bandit.reward(chosen["id"], chosen["probability"]) == len(chosen) == 0


def test_actions_come_and_go():
    bandit = serve(varscape.make_bandit(["coupon", "none"], features=FEATURES), 400)
    bandit.add_action("gift")
    serve(bandit, 1_200, seed=1)
    assert regret(bandit) < 0.08
    bandit.retire_action("coupon")
    assert set(bandit.choose(visitors(300))["action"]) == {"gift", "none"}
    assert bandit.choose({"age": 70, "city": "Nice"}, allowed=["none"])[1:] == ("none", 1)
    with pytest.raises(varscape.InputError, match="not retired"):
        bandit.choose({"age": 70, "city": "Nice"}, allowed=["coupon"])
    assert bandit.log()["allowed"].iloc[[0, -1]].tolist() == ["coupon|none", ""]


def test_it_starts_from_a_log():
    rng, log = np.random.default_rng(1), visitors(3_000)
    log["offer"] = rng.choice(ACTIONS, len(log))
    bandit = varscape.make_bandit(ACTIONS, features=FEATURES)
    bandit.learn(
        log.assign(profit=rng.normal(means(log, log["offer"]))), action="offer", reward="profit"
    )
    assert regret(bandit) < 0.05
    assert bandit.log().empty


def test_a_saved_bandit_goes_on_alike(tmp_path):
    bandit = serve(varscape.make_bandit(ACTIONS, features=FEATURES, seed=3), 100, batch=1)
    copy = varscape.load_agent(bandit.save(tmp_path / "bandit.safetensors"))
    pd.testing.assert_frame_equal(copy.choose(visitors(50)), bandit.choose(visitors(50)), atol=1e-3)


def clicks(rates, seed, rounds, lost=0):
    """The share of the last quarter's choices that are of the best action. A round has 100."""
    rng, bandit, late = (
        np.random.default_rng(seed),
        varscape.make_bandit(len(rates(0)), seed=seed),
        [],
    )
    for number in range(rounds):
        chosen = bandit.choose(pd.DataFrame(index=range(100)).assign(x=0))
        if number >= lost:
            bandit.reward(chosen["id"], rng.random(100) < np.array(rates(number))[chosen["action"]])
        late.append(np.mean(chosen["action"] == np.argmax(rates(number))))
    return np.mean(late[-rounds // 4 :])


def test_lost_outcomes_batches_and_a_change_leave_it_on_the_best_action():
    for seed in range(3):
        assert clicks(lambda _: [0.02, 0.03, 0.05], seed, 120, lost=20) > 0.8
        assert clicks(lambda _: [0.106, 0.151, 0.183], seed, 120) > 0.7
        assert clicks(lambda at: [0.3, 0.2, 0.1] if at < 40 else [0.1, 0.2, 0.3], seed, 80) > 0.8


def test_a_backlog_is_no_longer_than_what_is_remembered(monkeypatch):
    monkeypatch.setattr(arrivals, "WINDOW", 50)
    bandit = varscape.make_bandit(2)
    waiting = arrivals.Arrivals(bandit._store)
    for batch in range(1, 5):
        bandit.record([0] * 40, [1.0] * 40)
        waiting.fetch(40 * batch)
    assert [x.choice for x in waiting.take(1_000)] == list(range(111, 161))


def test_threads_share_it(tmp_path):
    bandit = varscape.make_bandit(ACTIONS, features=FEATURES, path=tmp_path)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda seed: serve(bandit, 300, seed, batch=5), range(4)))
    joined = varscape.load_agent(tmp_path)
    assert joined.log()["id"].tolist() == list(range(1, 1_201))
    assert regret(joined) < 0.15
    assert varscape.landscape(tmp_path).table["n"].sum() == 1_200
    with pytest.raises(varscape.InputError, match="other features"):
        varscape.make_bandit(ACTIONS, features=["age"], path=tmp_path)


WORKER = """import sys, varscape
bandit = varscape.make_bandit(["a", "b"], path=sys.argv[1])
while True:
    choice = bandit.choose()
    print("chose", choice.id, flush=True)
    bandit.reward(choice.id, choice.id % 7)
    print("paid", choice.id, flush=True)
"""


def test_killed_processes_lose_nothing_that_was_acknowledged(tmp_path):
    lines = []
    for _ in range(2):
        command = [sys.executable, "-c", WORKER, tmp_path]
        workers = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(3)]
        lines += [worker.stdout.readline() for worker in workers for _ in range(100)]
        for worker in workers:
            worker.kill()
            lines += worker.stdout.readlines()
            worker.communicate()
    chosen, paid = (
        [int(x.split()[1]) for x in lines if x.startswith(word) and x.endswith("\n")]
        for word in ("chose", "paid")
    )
    log = varscape.load_agent(tmp_path).log()
    assert len(set(chosen)) == len(chosen) <= len(log) + log.attrs["pending"]
    assert set(paid) <= set(log["id"])
    assert log["id"].is_unique
    assert (log["reward"] == log["id"] % 7).all()


def test_early_purchases_wait_for_the_silences_beside_them(monkeypatch):
    now, rng = [0.0], np.random.default_rng(0)
    monkeypatch.setattr("varscape.bandits.live.time.time", lambda: now[0])
    bandit = varscape.make_bandit(["cheap", "dear"], wait=500, default_reward=0)
    for now[0] in range(3_000):
        choice = bandit.choose()
        chance, price = {"cheap": (0.3, 10), "dear": (0.03, 30)}[choice.action]
        if rng.random() < chance:
            assert (bandit.reward(choice.id, price), bandit.reward(choice.id, price)) == (1, 0)
    log = bandit.log()
    assert log["id"].tolist() == list(range(1, len(log) + 1))
    assert len(log) + log.attrs["pending"] == 3_000
    assert log.query("action == 'cheap'")["reward"].mean() == pytest.approx(3, abs=0.3)
    assert (log["action"][1_000:] == "cheap").mean() > 0.9


def test_the_same_log_is_learned_once(tmp_path):
    old = pd.DataFrame({"action": ["a", "b"] * 20, "reward": np.arange(40.0)})
    for _ in range(2):
        (bandit := varscape.make_bandit(["a", "b"], path=tmp_path / "b")).learn(old)
    assert bandit.beliefs()["n"].tolist() == [20, 20]


def test_a_column_of_lists_says_what_is_allowed():
    cases = pd.DataFrame({"x": [1, 2], "allowed": [["b"], ("a",)]})
    chosen = varscape.make_bandit(["a", "b"], features=["x"]).choose(cases)
    assert chosen["action"].tolist() == ["b", "a"]
    log = pd.DataFrame({"obs": [1, 2] * 50, "action": ["a", "a", "b", "b"] * 25, "reward": 1.0})
    policy = varscape.fit(log.assign(allowed=[["a", "b"]] * 100), allowed="allowed", quiet=True)
    assert policy.predict(cases.rename(columns={"x": "obs"}))["action"].tolist() == ["b", "a"]
    with pytest.raises(varscape.InputError):
        varscape.make_bandit(2, features=["x"]).choose(cases.assign(allowed=[[], [0]]))


@pytest.mark.parametrize("seed", [0, 3, 4])
def test_a_cycle_in_its_own_log_is_no_gain(seed):
    bandit, rng = varscape.make_bandit(["a", "b"], seed=seed), np.random.default_rng(seed)
    for step in range(3_000):
        bandit.reward(bandit.choose().id, np.sin(step / 1_000 * 2 * np.pi) + rng.normal())
    found = varscape.evaluate("action:a", data=bandit.log(), against="action:b")
    assert found.gain is None or found.gain_low < 0 < found.gain_high


@pytest.mark.parametrize(("seed", "features"), [(0, []), (1, []), (0, ["x"]), (1, ["x"])])
@pytest.mark.long
def test_who_may_get_an_action_does_not_flatter_it(seed, features):
    bandit = varscape.make_bandit(["a", "b"], features=features, seed=seed)
    rng = np.random.default_rng(seed)
    for is_rich in rng.random(2_000) < 0.3:
        choice = bandit.choose({"x": rng.normal()}, allowed=["a", "b"] if is_rich else ["a"])
        bandit.reward(choice.id, 3 * is_rich - (choice.action == "b") + rng.normal())
    assert (bandit.log()["action"] == "b").sum() < 100


def test_an_action_with_rare_and_large_rewards_is_not_given_up():
    for seed in range(5):
        bandit, rng = varscape.make_bandit(["safe", "big"], seed=seed), np.random.default_rng(seed)
        for _ in range(1_000):
            action = bandit.act()
            bandit.record(action, rng.normal(1) if action == "safe" else 30 * (rng.random() < 0.1))
        assert bandit.act(greedy=True) == "big"


def test_a_jackpot_is_not_given_up_with_features_either():
    chances, sizes = np.array([0.3, 0.1, 0.04]), np.array([5, 12, 100])
    for seed in range(4):
        bandit, rng = (
            varscape.make_bandit(3, features=["x"], seed=seed),
            np.random.default_rng(seed),
        )
        for _ in range(40):
            chosen = bandit.choose(pd.DataFrame({"x": rng.normal(size=50)}))
            actions = chosen["action"].to_numpy(int)
            bandit.reward(chosen["id"], (rng.random(50) < chances[actions]) * sizes[actions])
        assert (bandit.log()["action"] == 2).sum() > 100


def test_no_row_is_learned_twice():
    bandit = serve(varscape.make_bandit(ACTIONS, features=FEATURES), 100)
    other = serve(varscape.make_bandit(ACTIONS, features=FEATURES), 100, seed=1).log()
    for log in (bandit.log(), other[:60], other[:60].sort_values("reward"), other[30:]):
        bandit.learn(log)
    assert bandit.beliefs({"age": 30, "city": "Lyon"})["n"].sum() == 200
    plain, clicks = varscape.make_bandit(2), pd.DataFrame({"action": [0, 1] * 40, "reward": 1})
    for log in (clicks[:50], clicks[:50].sort_values("action"), clicks):
        plain.learn(log)
    assert plain.beliefs()["n"].sum() == 80


def test_a_log_with_propensities_teaches_no_false_winner():
    rng, n = np.random.default_rng(0), 4_000
    is_good = rng.random(n) < 0.5
    chances = np.where(is_good, 0.8, 0.2)
    is_gift = rng.random(n) < chances
    log = pd.DataFrame({"action": np.where(is_gift, "gift", "none")})
    log["propensity"] = np.where(is_gift, chances, 1 - chances)
    log["reward"] = rng.normal(2 * is_good - 0.5 * is_gift)
    bandit = varscape.make_bandit(["none", "gift"])
    bandit.learn(log)
    bandit.learn(log)
    assert list(bandit.beliefs()["value"]) == pytest.approx([1, 0.5], abs=0.15)


def test_eligibility_is_told_from_worth_among_many_sets():
    bandit, rng = varscape.make_bandit(8), np.random.default_rng(0)
    for _ in range(25):
        is_open = rng.random((100, 8)) < [1, *[0.6] * 6, 0.3]
        chosen = bandit.choose(pd.DataFrame({"allowed": list(map(np.flatnonzero, is_open))}))
        is_worst = chosen["action"].to_numpy() == 7
        bandit.reward(chosen["id"], rng.normal(2 * is_open[:, 7] - 0.5 * is_worst))
    assert (bandit.log()["action"][-1_000:] == 7).sum() < 30


def test_a_drop_that_few_tries_show_is_not_pooled_away():
    bandit, rng = varscape.make_bandit(["a", "b"], seed=6), np.random.default_rng(106)
    for turn in range(120):
        chosen = bandit.choose(pd.DataFrame(index=range(50)))
        means = np.where(chosen["action"] == "b", 0.5, 1 if turn < 60 else 0.3)
        bandit.reward(chosen["id"], rng.normal(means))
    found = varscape.evaluate("action:b", data=bandit.log(), against="action:a")
    assert found.gain is None or found.gain_low < -0.15 < found.gain_high


@pytest.mark.parametrize("kind", ["launch", "weekend"])
def test_an_action_gets_no_credit_for_the_good_times_that_it_came_in(kind):
    bandit, rng = varscape.make_bandit(["good"]), np.random.default_rng(0)
    for day in range(56):
        if day == (14 if kind == "launch" else 0):
            bandit.add_action("bad")
        is_busy = day >= 14 if kind == "launch" else day % 7 > 4
        chosen = bandit.choose(pd.DataFrame({"allowed": ["" if is_busy else "good"] * 50}))
        bandit.reward(chosen["id"], rng.normal(is_busy + 0.5 * (chosen["action"] == "good")))
    assert (bandit.log()["action"][-100:] == "good").mean() > 0.8


def test_a_fixed_fee_does_not_make_another_actions_first_zeros_sure():
    for seed in range(10):
        bandit, rng = varscape.make_bandit(["fee", "sale"], seed=seed), np.random.default_rng(seed)
        for _ in range(200):
            action = bandit.act()
            bandit.record(action, 1 if action == "fee" else 10 * (rng.random() < 0.2))
        assert bandit.beliefs()["n"][1] > 15  # after 15 zeros, a chance of 0.2 is unlikely


def test_the_column_of_allowed_actions_may_have_a_capital():
    chosen = varscape.make_bandit(["a", "b"]).choose(pd.DataFrame({"Allowed": ["b"] * 30}))
    assert set(chosen["action"]) == {"b"}


@pytest.mark.parametrize("seed", [0, 6])
def test_an_action_that_is_poor_on_average_is_found_where_it_is_best(seed):
    rng, bandit = np.random.default_rng(seed), varscape.make_bandit(2, features=["x"], seed=seed)
    for _ in range(30):
        x = rng.normal(size=50)
        chosen = bandit.choose(pd.DataFrame({"x": x}))
        paid = np.where(chosen["action"] == 1, 2.0 * (x > 1.5), 1)
        bandit.reward(list(chosen["id"]), list(rng.normal(paid, 0.5)))
    assert list(bandit.predict(pd.DataFrame({"x": [0, 2.2]}))["action"]) == [0, 1]


@pytest.mark.parametrize("broken", [[0, 1], [1]])
def test_it_recovers_from_an_outage(broken):
    rng, bandit = np.random.default_rng(0), varscape.make_bandit(2, features=["x"])
    for batch in range(40):
        chosen = bandit.choose(pd.DataFrame({"x": rng.normal(size=50)}))
        is_out = chosen["action"].isin(broken) & (10 <= batch < 13)
        bandit.reward(chosen["id"], rng.normal(5 + chosen["action"], 2) * ~is_out)
    assert bandit.log()["action"][-400:].mean() > 0.7


def test_actions_that_were_tried_in_better_times_get_no_credit_from_fit():
    rng, bandit = np.random.default_rng(0), varscape.make_bandit(3, features=["x"])
    for batch in range(50):
        chosen = bandit.choose(cases := pd.DataFrame({"x": rng.normal(size=50)}))
        bandit.reward(chosen["id"], rng.normal(batch / 5 - chosen["action"], 2))
    assert (varscape.fit(bandit.log(), quiet=True).predict(cases)["action"] == 0).mean() > 0.9


@pytest.mark.parametrize("features", [[], ["x"]])
@pytest.mark.parametrize(
    ("trends", "best"), [([8, 8, 8], 2), ([-8, -8, -8], 2), ([0, 0, -3], 1)], ids=str
)
def test_a_trend_that_all_actions_share_is_told_from_ones_own(trends, best, features):
    rng, bandit = np.random.default_rng(0), varscape.make_bandit(3, features=features)
    for share in np.linspace(0, 1, 40):
        chosen = bandit.choose(cases := pd.DataFrame({"x": rng.normal(size=50)})[features])
        means = np.array([0, 0.4, 1]) + share * np.array(trends)
        bandit.reward(chosen["id"], rng.normal(means[chosen["action"]]))
    assert (bandit.log()["action"][-400:] == best).mean() > 0.7
    assert (bandit.predict(cases)["action"] == best).mean() > 0.9


def test_a_bandit_that_has_left_an_action_is_not_said_to_give_it():
    rng, bandit = np.random.default_rng(0), varscape.make_bandit(2, features=["x"])
    for share in np.linspace(0, 1, 30):
        chosen = bandit.choose(cases := pd.DataFrame({"x": rng.normal(size=100)}))
        bandit.reward(chosen["id"], rng.normal(chosen["action"] * (2 - 3 * share)))
    assert (bandit.predict(cases)["action"] == 0).all()
    assert "same as giving everyone '1'" not in varscape.evaluate(bandit, data=bandit.log()).finding


def test_an_action_is_not_marked_down_for_anothers_fall():
    rng, bandit = np.random.default_rng(0), varscape.make_bandit(2, features=["x"])
    actions = rng.integers(2, size=1_500)
    bandit.learn(pd.DataFrame({"x": 0.0, "action": actions, "reward": rng.normal(1 + actions)}))
    for _ in range(12):
        chosen = bandit.choose(pd.DataFrame({"x": np.zeros(150)}))
        bandit.reward(chosen["id"], rng.normal(1 + 0.2 * chosen["action"]))
    beliefs = bandit.beliefs({"x": 0.0})
    assert (abs(beliefs["value"] - [1, 1.2]) < 3 * beliefs["epistemic_std"]).all()


def test_an_action_that_was_broken_at_launch_and_then_left_gets_no_value():
    rng = np.random.default_rng(1)  # with which its few retries happen to fail
    bandit = varscape.make_bandit(["a", "b"], seed=1)
    for batch in range(40):
        choices = bandit.choose(pd.DataFrame({"allowed": ["a|b"] * 100}))
        rates = np.where(choices.action == "a", 0.3, 0.6 * (batch >= 6))
        bandit.reward(choices.id, 1.0 * (rng.random(100) < rates))
    found = varscape.evaluate("action:b", data=bandit.log(), against="action:a")
    assert (found.value, found.gain) == (None, None)
    assert varscape.evaluate("action:a", data=bandit.log()).value == pytest.approx(0.3, abs=0.03)


def test_outcomes_in_another_order_than_their_ids_are_refused():
    bandit = varscape.make_bandit(["a", "b"], features=["x"])
    choices = bandit.choose(pd.DataFrame({"x": [1, 2, 3]}))
    with pytest.raises(varscape.InputError, match="different orders"):
        bandit.reward(choices.id, choices.probability[::-1])
    assert bandit.reward(choices.id, choices.probability) == 3


def _mistakes(shares, means, draw, seed):
    """The share of wrong choices in each segment, over the last two thirds of 1,800."""
    rng, means, wrong = np.random.default_rng(seed), np.array(means, float), []
    bandit = varscape.make_bandit(means.shape[1], features=["segment"], seed=seed)
    for _ in range(45):
        segments = rng.choice(len(means), 40, p=shares)
        choices = bandit.choose(pd.DataFrame({"segment": [f"s{x}" for x in segments]}))
        own = means[segments, choices.action]
        bandit.reward(choices.id, draw(rng, own))
        wrong.append(pd.Series(own < means[segments].max(axis=1), segments))
    return pd.concat(wrong[15:]).groupby(level=0).mean(), bandit


def test_large_noisy_customers_do_not_drown_the_small_ones():
    means = [[1, 2, 1], [2, 1, 1], [300, 300, 300]]
    wrong, bandit = _mistakes([0.45, 0.45, 0.1], means, lambda rng, x: rng.normal(x, x / 5), 0)
    assert wrong.max() < 0.05
    assert bandit.beliefs({"segment": "s0"})["aleatoric_std"].max() < 2


@pytest.mark.parametrize("seed", [40, 42])
def test_an_action_that_suits_a_few_is_not_taken_to_suit_all(seed):
    means = [[10, 5, 2], [10, 5, 15], [10, 14, 2]]
    wrong, _ = _mistakes([0.9, 0.05, 0.05], means, lambda rng, x: rng.normal(x), seed)
    assert wrong[0] < 0.01


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_a_small_group_with_large_stakes_gets_its_own_best_action(seed):
    means = [[5, 8, 4], [20, 12, 12], [1_000, 1_000, 2_000]]
    wrong, _ = _mistakes([0.6, 0.3, 0.1], means, lambda rng, x: rng.gamma(2, x / 2), seed)
    assert wrong[2] < 0.3


def test_cases_that_are_merely_higher_are_told_apart_as_finely():
    means = [[1, 2, 1], [2, 1, 1], [300, 300, 302]]
    wrong, _ = _mistakes([0.45, 0.45, 0.1], means, lambda rng, x: rng.normal(x, 0.5), 0)
    assert wrong.max() < 0.1


def test_good_orders_are_approved_whatever_their_amounts():
    rng, bandit = np.random.default_rng(0), varscape.make_bandit(2, features=["risky", "amount"])
    for _ in range(60):
        cases = pd.DataFrame({"risky": rng.random(50) < 0.1, "amount": rng.lognormal(4, 1, 50)})
        chosen = bandit.choose(cases)
        rates = np.where(rng.random(50) < 0.002 + 0.3 * cases["risky"], -1, 0.05)
        bandit.reward(chosen["id"], chosen["action"] * rates * cases["amount"])
    assert bandit.log()[1_500:].query("risky == 'false'")["action"].mean() > 0.9
    beliefs = bandit.beliefs({"risky": False, "amount": 100})
    assert beliefs["aleatoric_std"][0] == 0
    assert beliefs["value"][1] == pytest.approx(4.8, abs=1)
    assert beliefs.equals(bandit.beliefs({"risky": 0, "amount": 100}))


def test_an_action_that_breaks_in_one_segment_is_left_there():
    rng, bandit = np.random.default_rng(3), varscape.make_bandit(2, features=["segment"])
    for batch in range(80):
        segments = rng.choice(list("abcde"), 50)
        chosen = bandit.choose(pd.DataFrame({"segment": segments}))
        is_broken = (segments == "a") & (batch >= 50)
        rates = np.where(chosen["action"], 0.25, 0.4 * ~is_broken)
        bandit.reward(chosen["id"], 1.0 * (rng.random(50) < rates))
    assert bandit.beliefs({"segment": "a"})["value"][0] < 0.15


def test_a_mailing_that_rarely_sells_is_stopped_where_it_loses():
    rng, bandit = np.random.default_rng(0), varscape.make_bandit(2, features=["segment"])
    for _ in range(120):
        segments = rng.choice(list("wxyz"), 50)
        chosen = bandit.choose(pd.DataFrame({"segment": segments}))
        sales = rng.random(50) < np.where(segments == "z", 0.1, 0.002)
        bandit.reward(chosen["id"], chosen["action"] * (100 * sales - 2))
    assert bandit.log()[4_000:].query("segment != 'z'")["action"].mean() < 0.1
    assert bandit.beliefs({"segment": "w"})["aleatoric_std"][1] < 12


def test_fit_credits_an_added_action_that_the_bandit_took_to_at_once():
    rng, bandit = np.random.default_rng(0), varscape.make_bandit(["a", "b"], features=["g"])
    for batch in range(80):
        if batch == 40:
            bandit.add_action("new")
        chosen = bandit.choose(cases := pd.DataFrame({"g": rng.choice(["x", "y"], 50)}))
        old = np.where(chosen["action"] == "a", 0.3, 0.15)
        rates = np.where(chosen["action"] == "new", np.where(cases["g"] == "x", 0.6, 0.05), old)
        bandit.reward(chosen["id"], 1.0 * (rng.random(50) < rates))
    found = varscape.fit(bandit.log(), quiet=True).predict(pd.DataFrame({"g": ["x", "y"]}))
    assert found["action"].tolist() == ["new", "a"]


def test_a_label_may_be_missing_at_first_and_a_quiet_action_keeps_its_noise():
    rng, bandit = np.random.default_rng(0), varscape.make_bandit(2, features=["plan"])
    for batch in range(20):
        chosen = bandit.choose(pd.DataFrame({"plan": ["pro" if batch > 1 else None] * 40}))
        bandit.reward(chosen["id"], rng.normal(5, np.where(chosen["action"], 0.1, 5)))
    noise = bandit.beliefs({"plan": "pro"})["aleatoric_std"]
    assert noise.tolist() == pytest.approx([5, 0.1], rel=0.3)


def test_a_dear_actions_first_sale_keeps_its_size():
    sizes = Sizes.of(np.array([0, 0, 0, 0, 0, 0, 10, 10.0]), np.array([0, 1, 1, 1, 0, 0, 0, 0]), 2)
    assert sizes(np.array([200.0, 12]), np.array([1, 0])) == pytest.approx([200, 10], abs=0.01)


def test_its_log_has_no_copies_and_its_features_no_other_roles():
    rng = np.random.default_rng(0)
    bandit = varscape.make_bandit(2, features=["episode"], min_probability=0.2)
    for _ in range(100):
        choices = bandit.choose(pd.DataFrame({"episode": rng.integers(2, size=20)}))
        bandit.reward(choices.id, 1.0 * (rng.random(20) < 0.2))
    assert "copies" not in str(varscape.landscape(bandit.log()).notes)
    assert varscape.evaluate("action:0", data=bandit.log()).value == pytest.approx(0.2, abs=0.04)


def test_declining_for_nothing_does_not_make_a_segment_look_quiet():
    def draw(rng, means):
        return np.where(rng.random(len(means)) < (100 - means) / 1_100, -1_000, 100) * (means != 0)

    for seed in range(3):
        _, bandit = _mistakes(None, [[0, 78], [0, 45], [0, -120]], draw, seed)
        beliefs = pd.DataFrame([bandit.beliefs({"segment": f"s{i}"}).iloc[1] for i in range(3)])
        assert beliefs["aleatoric_std"].between(50, 700).all()
        assert (abs(beliefs["value"] - [78, 45, -120]) < 4 * beliefs["epistemic_std"]).all()


@pytest.mark.parametrize("way", ["together", "one by one", "log"])
def test_outcomes_that_are_sorted_by_their_rewards_are_no_change(way):
    rng, bandit = np.random.default_rng(0), varscape.make_bandit(2, min_probability=0.2)
    for _ in range(3):
        rows = bandit.choose(pd.DataFrame(index=range(500)))
        rows["reward"] = 1.0 * (rng.random(500) < np.where(rows["action"] == 0, 0.2, 0.1))
        rows = rows.sort_values("reward")
        if way == "log":
            bandit.learn(rows[["action", "reward"]])
        elif way == "together":
            bandit.reward(rows["id"], rows["reward"])
        else:
            list(map(bandit.reward, rows["id"], rows["reward"], strict=True))
    assert bandit.beliefs()["value"].to_numpy() == pytest.approx([0.2, 0.1], abs=0.05)


def test_an_action_that_was_out_of_order_at_launch_is_found_again():
    for seed in range(3):
        rng, bandit = np.random.default_rng(seed), varscape.make_bandit(3, seed=seed)
        for batch in range(60):
            rows = bandit.choose(pd.DataFrame(index=range(50)))
            rates = np.array([0.95 * (batch > 2), 0.7, 0.6])[rows["action"].to_numpy(int)]
            bandit.reward(rows["id"], 1.0 * (rng.random(50) < rates))
        assert (bandit.log()["action"].tail(500) == 0).mean() > 0.7


@pytest.mark.parametrize("seed", [0, 1])
def test_losses_that_are_known_before_repayments_are_no_fair_sample(seed):
    rng, bandit, late = np.random.default_rng(seed), varscape.make_bandit(3, seed=seed), []
    for batch in range(40):
        rows = bandit.choose(pd.DataFrame(index=range(100)))
        defaults = rng.random(100) < np.array([0, 0.3, 0.1])[rows["action"].to_numpy(int)]
        rows["reward"] = np.where(defaults, -40, 10) * (rows["action"] > 0)
        late.append(rows[rows["reward"] > 0])
        for part in (rows[rows["reward"] <= 0], *late[batch - 8 : batch - 7] * (batch >= 8)):
            bandit.reward(part["id"], part["reward"])
    assert (rows["action"] == 2).mean() > 0.8
    best = bandit.beliefs().iloc[2]
    assert abs(best["value"] - 5) < 4 * best["epistemic_std"]
