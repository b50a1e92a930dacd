"""What default agents reach on classic control."""

from collections.abc import Iterator

import numpy as np
from harness import Row, one_run

from varscape.collecting.dataset_task import DatasetTask
from varscape.envs.task import Task


def metric(name: str, agent: str, task: Task, steps: int, seeds: int) -> np.ndarray:
    return np.array([one_run(agent, task, steps, seed=seed)[name] for seed in range(seeds)])


def run() -> Iterator[Row]:
    pole, acrobot, pendulum = (
        Task.named(f"{name}-v1", {}) for name in ("CartPole", "Acrobot", "Pendulum")
    )
    for agent in ("dqn", "vlm_dqn", "c51"):
        solved = metric("greedy_return", agent, pole, 100_000, 20) >= 475
        yield Row(f"{agent}, seeds of 20 that score 475 on CartPole", solved.sum(), at_least=16)
        final = metric("final_return", agent, acrobot, 100_000, 4)
        yield Row(
            f"{agent}, final return on Acrobot", final.mean(), -150, detail=f"{final.round()}"
        )
    final = metric("final_return", "sac", pendulum, 40_000, 2)
    yield Row("sac, final return on Pendulum", final.mean(), -250, detail=f"{final.round()}")
    gain = metric(
        "gain_over_log", "cql_u", DatasetTask.of({"environment": pendulum.name}, ""), 12_000, 2
    )
    yield Row("cql_u, score above the log's on Pendulum", gain.mean(), 0, detail=f"{gain.round()}")
