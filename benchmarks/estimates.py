"""Values estimated from logs alone, against the true values of the same policies."""

import tempfile
from collections.abc import Iterator

import numpy as np
import pandas as pd
from environments import measure
from harness import Row

import varscape
from varscape.collecting.references import references_of
from varscape.envs.rollout import roll_out
from varscape.envs.task import Task
from varscape.policy.playing import environment_policy

GAMMA = 0.99
DISCRETE = "CartPole-v1", "MountainCar-v0", "Acrobot-v1"
CASES = [(name, "medium", seed) for name in DISCRETE for seed in (7, 8)]
CASES += [("Pendulum-v1", quality, 7) for quality in ("medium", "expert")]


def true_value(policy: varscape.Policy, name: str) -> float:
    task = Task.named(name, {"max_steps": 1_000})
    act = environment_policy(policy.inner_actions, policy.encoding, task)
    episodes = roll_out(task, act, 1_000, np.random.default_rng(0))
    return np.mean([e.rewards @ GAMMA ** np.arange(len(e.rewards)) for e in episodes])


def run() -> Iterator[Row]:
    """Default `fit` on the control datasets."""
    scores, errors, covered = [], [], []
    for name, quality, seed in CASES:
        log = varscape.collect(name, quality, seed=seed, quiet=True)
        policy = varscape.fit(log, seed=seed, quiet=True)
        truth, found = true_value(policy, name), varscape.evaluate(policy, data=log)
        score = references_of(Task.named(name, {})).score(varscape.evaluate(policy, name).value)
        print(
            f"  {name} {quality}: score {score:.0f}, true {truth:.4g}. {found.finding}", flush=True
        )
        scores += [score] * (quality == "medium")
        errors.append(np.inf if found.value is None else abs(found.value / truth - 1))
        covered.append(found.value is not None and found.low <= truth <= found.high)
    yield Row("fit, mean score on medium data", np.mean(scores), 90, detail=f"{np.round(scores)}")
    yield Row(f"Median error of its {len(errors)} estimates", np.median(errors), at_most=0.1)
    yield Row("Share that are given, and cover the truth", np.mean(covered), at_least=0.8)


def against_obp() -> Iterator[Row]:
    """A fixed rule's interval, against the narrower of obp's with a linear model and with trees."""
    rng, rows = np.random.default_rng(1_000), 20_000
    context, action = rng.normal(size=(rows, 5)), rng.integers(3, size=rows)
    means = np.sin(context[:, 0] * action) + context[:, 1] / 2
    rule = (context[:, 0] > 0).astype(int)
    rewards = {
        "Gaussian rewards": means + rng.normal(size=rows),
        "clicks": (rng.random(rows) < 0.03 * np.exp(means / 2)).astype(float),
        "revenue": (rng.random(rows) < 0.1 * np.exp(means / 2)) * rng.lognormal(size=rows),
    }
    for name, reward in rewards.items():
        log = pd.DataFrame(context).add_prefix("obs_")
        log = log.assign(action=action, reward=reward, propensity=1 / 3, rule=rule)
        ours = varscape.evaluate("column:rule", data=log)
        with tempfile.NamedTemporaryFile(suffix=".npz") as file:
            theirs = {"context": context, "action": action, "reward": reward}
            chances = {"pscore": log["propensity"], "action_dist": np.eye(3)[rule][..., None]}
            np.savez(file.name, **theirs, **chances)
            low, high = measure("obp", file.name, script="obp_estimates")
        detail = f"[{ours.low:.4f}, {ours.high:.4f}] against [{low:.4f}, {high:.4f}]"
        ratio = (ours.high - ours.low) / (high - low)
        yield Row(f"Interval's width over obp's, {name}", ratio, at_most=1.1, detail=detail)
