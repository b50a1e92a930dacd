"""DQN and SAC against Stable-Baselines3 and rejax, at equal network, batch and updates a step."""

import os
from collections.abc import Iterator

import numpy as np
from environments import measure
from harness import Row, against_peer, one_core, one_run, rate

from varscape.envs.task import Task

DQN = {"hidden": 64, "batch_size": 64, "train_every": 1, "learning_starts": 100, "n_step": 1}
SAC = {"hidden": 256, "batch_size": 256, "learning_rate": 3e-4, "learning_starts": 100}


def run() -> Iterator[Row]:
    compiled = Task.named("CartPole-v1", {})
    stepped = Task.named("CartPole-v1", {"sutton_barto_reward": False})  # only Gymnasium has this
    with one_core():
        sb3 = measure("sb3", "dqn", "CartPole-v1", 8_000, 0)["rate"]
        ours = rate("dqn", compiled, 100_000, buffer_size=50_000, **DQN)
        yield against_peer("dqn / Stable-Baselines3", ours, sb3, 40)
        yield against_peer(
            "dqn, stepped in Python / Stable-Baselines3",
            rate("dqn", stepped, 10_000, **DQN),
            sb3,
            5,
        )
        yield against_peer(
            "dqn / rejax, buffer of 50,000", ours, measure("rejax", 50_000, 1, 20_000)["rate"], 5
        )
        best = max(measure("rejax", 2_000, seeds, 40_000 // seeds)["rate"] for seeds in (1, 20))
        yield against_peer("dqn / rejax at its best", ours, best, 2)
        large = rate("dqn", compiled, 1_000_000, repeats=1, buffer_size=1_000_000, **DQN)
        yield Row("dqn, speed with a buffer of a million / 50,000", large / ours, at_least=0.75)
        theirs = measure("sb3", "sac", "HalfCheetah-v5", 2_000, 0)["rate"]
        ours = rate("sac", Task.named("HalfCheetah-v5", {}), 2_000, repeats=1, **SAC)
        yield against_peer("sac on HalfCheetah / Stable-Baselines3", ours, theirs, 2)


def learning() -> Iterator[Row]:
    """SAC's return after equal steps, both with 64×64 networks."""
    task, steps, seeds = Task.named("Hopper-v5", {}), 15_000, range(3)
    settings = SAC | {"hidden": 64, "batch_size": 64, "learning_rate": 1e-3}
    with one_core():
        ours = [
            one_run("sac", task, steps, seed=seed, **settings)["final_return"] for seed in seeds
        ]
        theirs = [
            measure("sb3", "small_sac", task.name, steps, seed)["final_return"] for seed in seeds
        ]
    detail = f"{np.round(ours)} against {np.round(theirs)}"
    yield Row(
        "sac's final return on Hopper / Stable-Baselines3's",
        np.mean(ours) / np.mean(theirs),
        0.9,
        detail=detail,
    )


def gpu() -> Iterator[Row]:
    """32 seeds under `vmap`. Both environments need JAX's CUDA plugin."""
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # the peer needs the device too
    import jax

    from varscape.core.settings import resolve
    from varscape.deep import family
    from varscape.runs.budget import Budget, Member

    if jax.default_backend() == "cpu":
        print("  Skipped: JAX sees no GPU.")
        return
    settings = resolve(family.declared_settings("dqn"), DQN | {"buffer_size": 50_000}, "dqn")
    members, budget = [Member(settings, seed) for seed in range(32)], Budget("steps", 50_000)
    metrics = family.train("dqn", members, Task.named("CartPole-v1", {}), budget)[0].metrics
    peer = (measure("rejax_gpu", size, 32, 50_000, script="rejax_peer") for size in (2_000, 50_000))
    theirs = max(found["rate"] for found in peer)
    yield against_peer(
        "dqn on a GPU / rejax at its best", metrics["steps"] / metrics["seconds"], theirs, 2
    )
