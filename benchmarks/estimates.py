"""Values estimated from logs alone, against the true values of the same policies."""

import tempfile
from collections.abc import Iterator

import numpy as np
import pandas as pd
from environments import measure
from harness import Row

import varscape
from varscape.collecting.references import random_policy
from varscape.data.from_episodes import from_episodes
from varscape.envs.interface import interface_of
from varscape.envs.rollout import roll_out
from varscape.envs.task import Task
from varscape.policy.playing import environment_policy

GAMMA = 0.99
CONTROL = ("CartPole-v1", "MountainCar-v0", "Acrobot-v1", "Pendulum-v1")
FINITE = {
    "NoisyGridworld": {"grid_size": 6},
    "TeleportGridworld": {},
    "RandomMDP": {"n_states": 12},
    "RiverSwim": {"n_states": 4},
}


def logs(seed: int) -> Iterator[tuple[str, dict, varscape.Dataset]]:
    for name in CONTROL:
        yield name, {"max_steps": 1_000}, varscape.collect(name, "medium", seed=seed, quiet=True)
    for name, settings in FINITE.items():
        task, rng = Task.named(name, settings).for_seed(seed), np.random.default_rng(seed)
        count = 30_000 // task.mdp().horizon
        episodes = roll_out(task, random_policy(interface_of(task), rng), count, rng)
        env = task.make()
        yield (
            name,
            task.settings,
            from_episodes(name, episodes, env.observation_space, env.action_space, {}),
        )


def true_value(policy: varscape.Policy, task: Task) -> float:
    act = environment_policy(policy.inner_actions, policy.encoding, task)
    if task.is_finite:
        mdp = task.mdp()
        chosen = act(np.arange(mdp.n_states)[:, None])[:, None] == np.arange(mdp.n_actions)
        return varscape.solve(mdp, GAMMA, chosen).start_value
    episodes = roll_out(task, act, 1_000, np.random.default_rng(0))
    return np.mean([e.rewards @ GAMMA ** np.arange(len(e.rewards)) for e in episodes])


def pairs(seed: int) -> Iterator[tuple[str, float, varscape.Evaluation]]:
    for name, settings, log in logs(seed):
        for agent, steps in [("cql_u", None), ("bc", 5_000), ("iql", 3_000)]:
            policy = varscape.fit(log, agent=agent, steps=steps, seed=seed, quiet=True)
            truth = true_value(policy, Task.named(name, settings))
            yield f"{name}, {agent}", truth, varscape.evaluate(policy, data=log)


def run() -> Iterator[Row]:
    errors, covered = [], []
    for name, truth, found in pairs(seed=7):
        print(f"  {name}: true {truth:.4g}. {found.finding}", flush=True)
        error = np.inf if found.value is None else abs(found.value - truth)
        errors.append(error / max(abs(truth), 1e-9))
        covered.append(found.value is not None and found.low <= truth <= found.high)
    yield Row(f"Median error of {len(errors)} estimates from logs", np.median(errors), at_most=0.1)
    yield Row("Share of their intervals that cover the truth", np.mean(covered), at_least=0.8)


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
