"""Values estimated from logs alone, against the true values of the same policies."""

import tempfile
from collections.abc import Iterator

import numpy as np
import pandas as pd
from environments import interpreter, measure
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
    """On the click log that obp itself ships, with the same policy and reward model."""
    (path,) = interpreter("obp").parents[1].rglob("obd/random/men/men.csv")
    log, columns = (
        pd.read_csv(path),
        {"action": "item_id", "reward": "click", "propensity": "propensity_score"},
    )
    policy = varscape.fit(log, obs="position", quiet=True, **columns)
    ours, chosen = varscape.evaluate(policy, data=log), policy.predict(log, all_actions=True)
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        np.savez(
            file.name,
            action=log["item_id"],
            reward=log["click"],
            pscore=log["propensity_score"],
            action_dist=np.eye(34)[chosen["action"]][..., None],
            estimated_rewards_by_reg_model=chosen.filter(like="value_").to_numpy()[..., None],
        )
        theirs = measure("obp", file.name, script="obp_estimates")
    for name, value in theirs.items():
        yield Row(
            f"{name} estimate, relative gap to obp's",
            abs(getattr(ours, name).value / value - 1),
            at_most=1e-6,
        )
