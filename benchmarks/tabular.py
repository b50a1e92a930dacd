"""Tabular agents against MushroomRL and obp, and the cost of `vlm_plus`."""

import json
import time
from collections.abc import Iterator

from environments import measure
from harness import Row, against_peer, one_core, rate

import varscape
from varscape.envs.task import Task

PEER_STEPS = 100_000


def stepped(name: str) -> float:
    """In a user's own loop, the environment included."""
    env = varscape.make_env("NoisyGridworld")
    agent, (seen, _) = varscape.make_agent(name, env), env.reset(seed=0)
    for step in range(PEER_STEPS + 1):
        action = agent.act(seen)
        following, reward, terminated, truncated, _ = env.step(action)
        agent.update(seen, action, reward, following, terminated, truncated)
        seen = env.reset()[0] if terminated or truncated else following
        if step == 0:
            started = time.perf_counter()
    return PEER_STEPS / (time.perf_counter() - started)


def run() -> Iterator[Row]:
    grid, clicks = Task.named("NoisyGridworld", {}), Task.named("OBPBandit", {})
    with one_core():
        q_learning, sarsa = (
            measure("mushroom", name, PEER_STEPS)["rate"] for name in ("QLearning", "SARSA")
        )
        for name, theirs, target in [
            ("q_learning", q_learning, 600),
            ("vlm_q", q_learning, 300),
            ("sarsa", sarsa, 400),
        ]:
            yield against_peer(f"{name} / MushroomRL", rate(name, grid, 20_000_000), theirs, target)
        for name, theirs in [
            ("q_learning", q_learning),
            ("vlm_q", q_learning),
            ("sarsa", sarsa),
            ("vlm_plus", q_learning),
        ]:
            yield against_peer(f"{name}, step by step / MushroomRL", stepped(name), theirs, 1)
        theirs = measure("obp", json.dumps(clicks.mdp().reward_means[0].tolist()), PEER_STEPS)[
            "rate"
        ]
        yield against_peer(
            "ucbv on 34 arms / obp's Thompson", rate("ucbv", clicks, 5_000_000), theirs, 100
        )
        small = rate("vlm_plus", grid, 5_000, "episodes")
        large = rate(
            "vlm_plus",
            Task.named("NoisyGridworld", {"grid_size": 100, "max_steps": 2_000}),
            5_000,
            "episodes",
        )
    yield Row("vlm_plus, million steps a second", small / 1e6, at_least=1)
    yield Row("vlm_plus, cost of a step on 100×100 / 10×10", small / large, at_most=3)
