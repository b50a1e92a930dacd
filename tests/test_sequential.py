"""Sequential logs with discrete actions, from processes whose true values are known."""

import numpy as np
import pandas as pd
import pytest
import sequential_logs as logs
from scipy import special

import varscape


def stop_or_go_on(episodes=3_000):
    """Stop for 0.3, or go on and then choose between +1 and −10. `x` means nothing."""
    rng = np.random.default_rng(0)
    first, second = rng.integers(2, size=(2, episodes))
    start = {"step": 0, "action": first, "reward": 0.3 * (first == 0), "terminated": first == 0}
    later = {"step": 1, "action": second, "reward": np.where(second, 1, -10), "terminated": True}
    parts = pd.DataFrame(start), pd.DataFrame(later)[first == 1]
    log = pd.concat(parts).rename_axis("episode").reset_index()
    return log.assign(obs_stage=log["step"], obs_x=rng.normal(size=len(log)))


def test_it_goes_on_where_the_logs_own_mistakes_make_that_look_bad(tmp_path):
    policy = varscape.fit(stop_or_go_on(), tmp_path, quiet=True)
    cases = pd.DataFrame({"obs_stage": [0, 0, 1], "obs_x": [-1, 1, 0]})
    assert policy.predict(cases)["action"].tolist() == [1, 1, 1]
    assert "What was tried" in (tmp_path / "report.html").read_text()
    found = varscape.evaluate(tmp_path, data=stop_or_go_on())
    assert found.low <= 0.99 <= found.high < 1.1
    log = stop_or_go_on()
    own = (log["reward"] * 0.99 ** log["step"]).sum() / 3_000
    assert (found.behaviour_value, found.gain) == pytest.approx((own, 0.99 - own), abs=0.01)


def test_a_noisy_process_is_improved_on_and_valued_honestly():
    process, log, behaviour = logs.draw("random", "uniform", 0)
    policy = varscape.fit(log, quiet=True)
    truth = process.value_of(lambda seen: policy.predict(seen)["action"])
    found = varscape.evaluate(policy, data=log)
    assert truth - behaviour > 0.9 * (process.value(process.best) - behaviour)
    assert found.low < truth < found.high
    assert 0 < found.gain_low < truth - behaviour < found.gain_high


@pytest.mark.parametrize("agent", [None, "cql_u"])
@pytest.mark.long
def test_noise_does_not_pass_for_skill(agent):
    process = logs.random_process(rng := np.random.default_rng(1), matters=False, states=100)
    log = process.log([process.uniform], 400, rng)
    policy = varscape.fit(log, agent=agent, steps=agent and 2_000, quiet=True)
    found = varscape.evaluate(policy, data=log)
    assert found.gain_low < 0 < found.gain_high
    assert varscape.evaluate(policy, data=log, overlap=False).gain_low < 0  # it knows its own log


@pytest.mark.parametrize("name", ["random", "maintenance"])
@pytest.mark.long
def test_intervals_of_rules_cover_their_values_and_their_gain(name):
    covered = []
    for seed in range(12):
        process, log, _ = logs.draw(name, "uniform", seed)
        limit = np.quantile(process.features[:, 0], 0.3)

        def rule(rows, limit=limit):
            return (np.asarray(rows)[:, 0] > limit).astype(int)

        found = varscape.evaluate(rule, data=log, against="action:1", gamma=process.gamma)
        ours, theirs = map(process.value_of, (rule, lambda rows: np.ones(len(rows))))
        covered += [found.low < ours < found.high, found.gain_low < ours - theirs < found.gain_high]
    assert np.mean(covered) >= 21 / 24


def test_a_rule_that_leaves_the_log_gets_no_value():
    log = stop_or_go_on()
    log.loc[log["step"] == 1, ["action", "reward"]] = 1
    log["plan"] = 1 - log["step"]
    found = varscape.evaluate("column:plan", data=log)
    assert found.value is None
    assert "has not tried" in found.reason


def test_allowed_actions_and_costs():
    log = stop_or_go_on()
    log["allowed"] = np.where((log["obs_x"] > 1) & (log["step"] == 0), "0", "")
    log = log[~log["episode"].isin(log.query("allowed == '0' and action == 1")["episode"])]
    policy = varscape.fit(log, allowed="allowed", quiet=True)
    assert [policy.act([0, 0], allowed=x) for x in ([0], [0, 1])] == [0, 1]
    dear = varscape.fit(log.drop(columns=["obs_x", "allowed"]), cost={1: 0.5}, quiet=True)
    assert [dear.act([stage]) for stage in (0, 1)] == [0, 1]


def test_a_sequential_log_needs_its_observations():
    log = (
        stop_or_go_on().rename(columns={"obs_stage": "stage", "obs_x": "x"}).assign(propensity=0.5)
    )
    with pytest.raises(varscape.InputError, match="--obs"):
        varscape.evaluate("action:1", data=log)


def test_a_study_ranks_learners_with_no_simulator(tmp_path):
    stop_or_go_on().to_csv(tmp_path / "log.csv", index=False)
    study = {"dataset": {"path": str(tmp_path / "log.csv")}, "agents": ["bc", "cql"]}
    study["experiment"] = {"n_steps": 2_000, "n_seeds": 3}
    result = varscape.run(study, out=tmp_path / "out", workers=1, quiet=True)
    values = result.runs.groupby("agent")["estimated_value"].mean()
    assert values["cql"] == pytest.approx(0.99, abs=0.02)
    assert values["bc"] < 0.5
    assert "estimated value" in result.finding


def episodes_of(actions, rewards, seen, ends):
    """From episodes × steps. Rows after an ending are left out."""
    episode, step = np.indices(actions.shape)
    columns = {"episode": episode, "step": step, "obs_x": seen, "action": actions}
    columns |= {"reward": rewards, "terminated": ends}
    is_kept = ends.cumsum(axis=1) - ends == 0
    return pd.DataFrame({name: cells[is_kept] for name, cells in columns.items()})


def test_a_fixed_horizon_and_a_hidden_carry_over_are_allowed_for():
    covered = 0
    for rng in map(np.random.default_rng, range(10)):
        actions, noise = rng.integers(2, size=(3_000, 4)), rng.normal(size=(3_000, 4))
        rewards = actions - 2 * np.pad(actions, ((0, 0), (1, 0)))[:, :-1] + noise
        log = episodes_of(actions, rewards, 0 * actions, np.indices(actions.shape)[1] == 3)
        found = varscape.evaluate("action:1", data=log, gamma=1)
        assert found.behaviour_value == pytest.approx(rewards.sum(axis=1).mean())
        covered += found.low < -2 < found.high < found.low + 1
    assert covered >= 8


def test_a_window_that_cuts_episodes_short():
    rng = np.random.default_rng(0)
    actions = rng.integers(2, size=(3_000, 6))
    ends = rng.random(actions.shape) < 0.3 - 0.2 * actions
    log = episodes_of(actions, np.ones(actions.shape), 0 * actions, ends)
    found = varscape.evaluate("action:1", data=log, gamma=0.9)
    assert found.low < 1 / (1 - 0.9 * 0.9) < found.high
    clocked = varscape.evaluate("action:1", data=log, obs="step")
    assert clocked.low < 1 / (1 - 0.99 * 0.9) < clocked.high < clocked.low + 4
    with pytest.raises(varscape.InputError, match="--terminated left"):
        varscape.evaluate("action:1", data=log.rename(columns={"terminated": "left"}))
    with pytest.raises(varscape.InputError, match="differ in length"):
        varscape.evaluate("action:1", data=log.drop(columns="terminated"))


def test_episodes_that_were_watched_for_different_times():
    rng = np.random.default_rng(0)
    actions = rng.integers(2, size=(6_000, 12))
    ends = rng.random(actions.shape) < 0.3 - 0.1 * actions
    log = episodes_of(actions, np.ones(actions.shape), 0 * actions, ends)
    log = log[log["step"] <= log["episode"] % 6]
    found = varscape.evaluate("action:1", data=log, gamma=0.9)
    assert found.low < 1 / (1 - 0.9 * 0.8) < found.high < found.low + 0.5


def test_an_action_that_the_log_never_took_there_is_not_supported():
    log = stop_or_go_on()
    log.loc[log["step"] == 1, ["action", "reward"]] = 1
    policy = varscape.fit(log, agent="bc", quiet=True)
    assert [policy.decide([1, 0], allowed=[x]).supported for x in (0, 1)] == [False, True]


def test_a_named_learners_values_are_not_flattered():
    process = logs.random_process(rng := np.random.default_rng(1), matters=False, states=100)
    log = process.log([process.uniform], 400, rng)
    policy = varscape.fit(log, agent="cql_u", quiet=True)
    found = varscape.evaluate(policy, data=log)
    assert found.low < policy.predict(log[log["step"] == 0])["value"].mean() < found.high


def test_rules_and_rivals_with_continuous_actions():
    rng = np.random.default_rng(0)
    seen, doses = rng.uniform(-1, 1, (2, 4_000))
    log = pd.DataFrame({"obs": seen, "action": doses, "reward": -((doses - seen) ** 2)})
    found = varscape.evaluate("column:obs", data=log, against="action:0")
    assert 0.2 < found.gain_low < 1 / 3 < found.gain_high < 0.5
    halved = varscape.evaluate(lambda rows: rows["obs"] / 2, data=log)
    assert halved.gain == pytest.approx(2 / 3 - 1 / 12, abs=0.05)
    with pytest.raises(varscape.InputError, match="must give a number"):
        varscape.evaluate("action:high", data=log)


def test_customers_whose_features_never_change_are_not_overvalued():
    rng = np.random.default_rng(1)
    traits = rng.normal(size=(3_000, 6))
    hazards, actions = special.expit(-2.7 - 1.2 * traits[:, :1]), rng.integers(2, size=(3_000, 12))
    log = episodes_of(actions, 10 + 0 * actions, 0 * actions, rng.random(actions.shape) < hazards)
    log = log.join(pd.DataFrame(traits).add_prefix("obs_"), on="episode")
    found = varscape.evaluate("action:1", data=log)
    assert found.value == pytest.approx(np.mean(10 / (1 - 0.99 * (1 - hazards))), rel=0.15)
    assert found.gain_low < 0 < found.gain_high


@pytest.mark.long
def test_an_observation_that_is_a_noisy_reading():
    def played(act, count, seed=0):
        rng = np.random.default_rng(seed)
        level, (seen, actions, rewards) = rng.normal(140, 12, count), np.zeros((3, count, 12))
        for step in range(12):
            seen[:, step] = rng.normal(level, 8)
            actions[:, step] = act(seen[:, step], rng)
            level = rng.normal(level + 1 - 3 * actions[:, step])
        rewards[:, -1] = -abs(level - 130)
        return actions, rewards, seen, np.indices(seen.shape)[1] == 11

    truth = played(lambda seen, rng: seen > 140, 50_000)[1].sum(axis=1).mean()
    values = []
    for seed in range(8):
        log = episodes_of(*played(lambda seen, rng: rng.integers(2, size=len(seen)), 2_000, seed))
        values.append(varscape.evaluate(lambda x: 1 * (x["obs_x"] > 140), data=log, gamma=1).value)
    assert np.mean(values) == pytest.approx(truth, abs=0.5)  # three standard errors


@pytest.mark.parametrize("steps", [1, 5])
def test_actions_that_follow_promotion_weeks_are_asked_about(steps):
    rng = np.random.default_rng(0)
    days = rng.integers(360, size=(2_000 // steps, 1)) + np.arange(steps)
    is_promoted = np.isin((days + 3) // 7, [3, 9, 14, 22, 29, 36, 41, 47])
    actions = 1 * (rng.random(days.shape) < 0.3 + 0.5 * is_promoted)
    ends = np.indices(days.shape)[1] == steps - 1
    log = episodes_of(actions, rng.normal(2 * is_promoted), days.astype("datetime64[D]"), ends)
    with pytest.raises(varscape.InputError, match="depend on the week"):
        varscape.evaluate("action:1", data=log.assign(obs_y=rng.normal(size=len(log))))


def test_keeping_frail_customers_longer_is_no_gain():
    """Half leave at 2% a month and half at 50%. A discount cuts both by 40%, and costs 2 of 10."""
    rng, n, months = np.random.default_rng(0), 1_500, np.arange(24)
    hazards, is_offered = rng.choice([0.02, 0.5], (n, 1)), rng.random((n, 24)) < 0.3
    leaves = (rng.random((n, 24)) < hazards * (1 - 0.4 * is_offered)) | (months == 23)
    is_there = leaves.cumsum(axis=1) - leaves == 0
    episodes, steps = np.nonzero(is_there)
    log = pd.DataFrame({"episode": episodes, "step": steps, "tier": episodes % 3})
    log["action"], log["terminated"] = is_offered[is_there].astype(int), leaves[is_there]
    log["reward"] = rng.normal(10 - 2 * log["action"])

    def value(share):
        stays = 0.99 * (1 - np.array([[0.02], [0.5]]) * (1 - 0.4 * share))
        return (10 - 2 * share) * (stays**months).sum(axis=1).mean()

    found = varscape.evaluate("action:1", data=log, obs="tier")
    assert found.gain_low < value(1) - value(0.3) < found.gain_high < 20


def test_a_cost_of_switching_is_charged_to_the_rule_that_switches():
    """Actions are random. Always taking 1 switches only once, and earns 0.5 at each of 10 steps."""
    rng = np.random.default_rng(0)
    actions = rng.integers(2, size=(500, 10))
    episodes, steps = np.indices(actions.shape).reshape(2, -1)
    means = 0.5 * actions - 2 * (np.diff(actions, prepend=0) != 0)
    log = pd.DataFrame({"episode": episodes, "step": steps, "action": actions.ravel()})
    log = log.assign(x=episodes % 3, reward=rng.normal(means.ravel()), terminated=steps == 9)
    found = varscape.evaluate("action:1", data=log, obs="x", gamma=1)
    assert 0 < found.low < 3 < found.high < 6


def _vouchers(n=1_500):
    """A gift pays 3, once. It is given at random, and an episode goes on with chance 0.8."""
    rng = np.random.default_rng(0)
    steps = np.concatenate([np.arange(x) for x in rng.geometric(0.2, n)])
    log = pd.DataFrame({"episode": np.cumsum(steps == 0), "step": steps, "x": steps * 0})
    log["terminated"] = np.roll(steps == 0, -1)
    is_drawn = pd.Series(rng.random(len(log)) < 0.3)
    is_open = is_drawn.groupby(log["episode"]).cumsum() - is_drawn == 0
    log["action"] = np.where(is_drawn & is_open, "gift", "none")
    log["may"] = np.where(is_open, "gift|none", "none")
    log["at_once"] = np.where(is_open, "gift", "none")
    return log.assign(reward=rng.normal(3.0 * (log["action"] == "gift")))


def test_a_voucher_counts_only_once():
    found = varscape.evaluate("column:at_once", data=_vouchers(), obs="x", allowed="may")
    assert 2.5 < found.low < 3 < found.high < 3.5


def test_a_rule_that_reads_the_step_needs_it_as_an_observation():
    log = _vouchers().assign(late=lambda x: np.where(x["step"] > 3, "gift", "none"))
    with pytest.raises(varscape.InputError, match="depend on the step"):
        varscape.evaluate("column:late", data=log, obs="x", allowed="may")


def test_a_segment_that_sways_actions_and_rewards_cannot_be_left_out():
    rng, count = np.random.default_rng(0), 6_000
    episodes, steps = np.divmod(np.arange(count), 6)
    is_rich = episodes % 3 == 0
    actions = rng.random(count) < np.where(is_rich, 0.8, 0.2)
    rows = pd.DataFrame({"episode": episodes, "step": steps, "obs_x": rng.integers(3, size=count)})
    rows = rows.assign(segment=is_rich, action=actions * 1, terminated=steps == 5)
    rows["reward"] = rng.normal(2 * is_rich - 0.3 * actions)
    with pytest.raises(varscape.InputError, match="shares differ by 'segment'"):
        varscape.evaluate("action:1", data=rows)
    assert varscape.evaluate("action:1", data=rows, obs=["obs_x", "segment"]).gain_high < 0


def treated(seed, count, exploring, steps):
    """Patients whose marker falls with the dose, until they are cured (for 1) or die."""
    rng, rows = np.random.default_rng(seed), []
    marker, age = rng.normal(0, 0.7, count), rng.integers(30, 90, count)
    is_in = np.ones(count, bool)
    for step in range(steps):
        usual = np.where(rng.random(count) < 0.3, rng.integers(3, size=count), marker > 0)
        dose, seen = usual if exploring else np.full(count, 2), np.exp(marker)
        marker = marker + rng.normal(0.1 - 0.25 * dose, 0.5)
        dies = rng.logistic(size=count) < marker - 4.3 + 0.03 * (age - 60)
        ends = dies | (marker < -1.3)
        row = {"episode": range(count), "step": step, "obs_marker": seen, "obs_age": age}
        row |= {"action": dose, "reward": 1.0 * (ends & ~dies), "terminated": ends}
        rows.append(pd.DataFrame(row)[is_in])
        is_in &= ~ends
    return pd.concat(rows)


def test_values_do_not_diverge_where_the_policy_leads_to_few_rows():
    played = treated(9, 20_000, False, 60)
    truth = (played["reward"] * 0.99 ** played["step"]).sum() / 20_000
    for seed in range(4):
        found = varscape.evaluate("action:2", data=treated(seed, 1_200, True, 20), gamma=0.99)
        assert found.value == pytest.approx(truth, abs=0.07)


def test_a_tenure_that_runs_past_the_logs_end():
    rng, (episodes, steps) = np.random.default_rng(0), np.divmod(np.arange(18_000), 12)
    rows = pd.DataFrame({"episode": episodes, "step": steps, "obs_tenure": steps})
    rows = rows.assign(obs_x=rng.normal(size=18_000), action=rng.integers(2, size=18_000))
    rows = rows.assign(reward=rng.normal(1 + rows["action"]), terminated=False)
    found = varscape.evaluate("action:1", data=rows, gamma=0.95)
    assert found.low < 2 / (1 - 0.95) < found.high < found.low + 15


def test_an_action_gets_no_credit_for_the_pairs_of_labels_that_favour_it():
    rng, n, steps = np.random.default_rng(0), 1_000, 6
    product, region = rng.integers([12, 5], size=(n, 2)).repeat(steps, axis=0).T
    is_good = (rng.random((12, 5)) < 0.3)[product, region]
    log = pd.DataFrame({"product": product, "region": region})
    log["episode"], log["step"] = np.divmod(np.arange(n * steps), steps)
    log["action"], log["x"] = 1 * (rng.random(len(log)) < 0.4 + 0.4 * is_good), rng.random(len(log))
    log["reward"], log["terminated"] = rng.normal(3 * is_good), log["step"] == steps - 1
    found = varscape.evaluate("action:1", data=log, obs=["product", "region", "x"])
    assert found.gain_low < 0 < found.gain_high


def _courses(rng, count, steps, play):
    """`play(step, given)` has a step's columns. Each episode's rows stop at its first ending."""
    given, parts, is_running = np.zeros(count), [], np.ones(count, bool)
    for step in range(steps):
        rows = pd.DataFrame(play(step, given)).assign(step=step, obs_x=rng.integers(3, size=count))
        parts.append(rows[is_running])
        given, is_running = given + rows["action"], is_running & ~rows["terminated"]
    return pd.concat(parts).rename_axis("episode").reset_index()


def test_a_last_step_that_few_episodes_reach_is_allowed_for():
    rng, count = np.random.default_rng(0), 2_000

    def play(step, _):
        strong = rng.random(count) < 0.6
        cured = rng.random(count) < np.where(strong, 0.48, 0.17)
        rewards = 100 * cured - 12 * strong - 100 * (~cured & (step == 7))
        return {"action": 1 * strong, "reward": rewards, "terminated": cured | (step == 7)}

    found = varscape.evaluate("action:0", data=_courses(rng, count, 8, play), gamma=1)
    assert found.low < 100 - 200 * 0.83**8 < found.high


def test_a_passing_score_is_allowed_for_by_propensities_or_else_asked_for():
    rng, count = np.random.default_rng(0), 2_000

    def play(step, _):
        chances = np.where(is_calm := rng.random(count) < 0.5, 0.7, 0.2)
        offers = rng.random(count) < chances
        ends = (rng.random(count) < np.where(is_calm, 0.05, 0.35)) | (step == 39)
        rows = {"action": 1 * offers, "propensity": np.where(offers, chances, 1 - chances)}
        return rows | {"mood": is_calm, "reward": 10.0, "terminated": ends}

    log = _courses(rng, count, 40, play)
    found = varscape.evaluate("action:1", data=log.drop(columns="mood"))
    assert found.gain_low < 0 < found.gain_high
    with pytest.raises(varscape.InputError, match="shares differ by 'mood'"):
        varscape.evaluate("action:1", data=log.drop(columns="propensity"))


@pytest.mark.parametrize(("seed", "count"), [(0, 4_000), (1, 800), (2, 800)])
def test_an_offer_that_wears_out_is_not_taken_to_work_for_ever(seed, count):
    rng = np.random.default_rng(seed)

    def play(_, given):
        offers = rng.random(count) < 0.4
        ends = rng.random(count) < special.expit(-2 - 1.2 * offers * 0.6**given)
        return {"action": 1 * offers, "reward": 14 - 3 * offers, "terminated": ends}

    log = _courses(rng, count, 20, play)
    found = varscape.evaluate("action:1", data=log, episodes_end="truncated")
    assert found.gain is None or found.gain_low < 0
