"""Whether the explorers ever give up, and how fast the neural one runs."""

import sys
from collections.abc import Iterator

import gymnasium
import numpy as np
from environments import interpreter, measure
from harness import HERE, Row, against_peer, one_core, one_run, rate

import varscape
from varscape.envs.task import Task
from varscape.runs.budget import Budget, Member
from varscape.tabular import family

FIRST_SEED, RUNS = 5_000, 300
TRAPS = {
    "stochastic deep sea 10": ("DeepSea", {"size": 10, "stochastic": True, "instance": 1}),
    "stochastic deep sea 20": ("DeepSea", {"size": 20, "stochastic": True, "instance": 1}),
    "the chain": ("Chain", {}),
}


def tabular() -> Iterator[Row]:
    for label, (name, settings) in TRAPS.items():
        task, env = Task.named(name, settings), varscape.make_env(name, **settings)
        best, failures = varscape.solve(env).start_value, 0
        for seed in range(FIRST_SEED, FIRST_SEED + RUNS):
            (run,) = family.train("vlm_plus", [Member({}, seed)], task, Budget("episodes", 3_000))
            greedy = np.eye(2)[run.tables["q"].argmax(axis=1)]
            failures += varscape.solve(env, policy=greedy).start_value < 0.9 * best
        detail = f"{failures} of {RUNS}"
        yield Row(f"vlm_plus, runs that fail on {label}", failures / RUNS, None, 0.01, detail)
    crowded = {
        "ICU-Sepsis": (Task.named(str(HERE / "sepsis_env.py"), {}), 20_000),
        "2,000 arms": (Task.named("RandomBandit", {"n_arms": 2_000, "family": "equal"}), 1_000),
    }
    for label, (task, episodes) in crowded.items():
        own, blind = (
            np.mean(
                [
                    one_run(agent, task.for_seed(seed), episodes, "episodes", seed)["regret"]
                    for seed in range(FIRST_SEED, FIRST_SEED + 5)
                ]
            )
            for agent in ("vlm_plus", "uniform")
        )
        detail = f"{own:,.0f} against {blind:,.0f} in {episodes:,} episodes"
        yield Row(f"vlm_plus, regret over uniform play's on {label}", own / blind, detail=detail)


def neural() -> Iterator[Row]:
    sea, pole = Task.named("DeepSea", {"size": 20, "instance": 0}), Task.named("CartPole-v1", {})
    with one_core():
        rates = {x: [rate(a, x, 20_000) for a in ("vlm_deep", "dqn")] for x in (sea, pole)}
        theirs = measure("bsuite", 20, 50)["rate"]
    for task, (own, plain) in rates.items():
        yield Row(f"vlm_deep's speed over dqn's on {task.name}", own / plain, at_least=0.5)
    yield against_peer("vlm_deep / bsuite's bootstrapped DQN", rates[sea][0], theirs, 10)
    for label, size, is_sure in (("deep sea 50", 50, True), ("stochastic deep sea 20", 20, False)):
        learned = sum(_learns_in_bsuite(size, is_sure, FIRST_SEED + i) for i in range(10))
        yield Row(f"vlm_deep, seeds of 10 that learn bsuite's {label}", learned, at_least=9)


def _learns_in_bsuite(size: int, is_sure: bool, seed: int) -> bool:
    """Whether, after 2,000 episodes, its greedy policy heads straight for the treasure."""
    sys.path += map(str, interpreter("bsuite").parents[1].glob("lib/*/site-packages"))
    from bsuite.environments.deep_sea import DeepSea

    spaces = gymnasium.Env()
    spaces.observation_space = gymnasium.spaces.Box(0, 1, (size**2,))
    spaces.action_space = gymnasium.spaces.Discrete(2)
    agent = varscape.make_agent("vlm_deep", spaces, seed=seed)
    env = DeepSea(size, is_sure, seed=seed, mapping_seed=seed)
    for _ in range(2_000):
        now = env.reset()
        while not now.last():
            action = agent.act(seen := now.observation.ravel())
            now = env.step(action)
            agent.update(seen, action, now.reward, now.observation.ravel(), now.last())
    env = DeepSea(size, mapping_seed=seed)
    now = env.reset()
    while not now.last():
        now = env.step(agent.act(now.observation.ravel(), greedy=True))
    return now.reward > 0.5
