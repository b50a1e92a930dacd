"""Offline learners against d3rlpy on the same data, and against the core's peak."""

import json
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from environments import measure
from harness import Row, against_peer, fastest, one_core, one_run

import varscape
from varscape.collecting.dataset_task import DatasetTask
from varscape.core.settings import resolve
from varscape.deep import runtime
from varscape.deep.algorithm import Batch, LossInputs
from varscape.deep.learner import noise_shape
from varscape.offline.learning import defaults, load_learner, start_learning
from varscape.policy import transition_table
from varscape.runs.budget import Member
from varscape.runs.registry import names_in

LIKE_THE_PEER = {"hidden": 64, "batch_size": 64, "final_rate_share": 1.0, "layer_norm": False}
SHARED = {"CartPole-v1": ("bc", "cql"), "Pendulum-v1": ("bc", "td3_bc", "rebrac", "cql", "iql")}


def saved(env: str, folder: str) -> tuple[varscape.Dataset, Path]:
    data, path = varscape.collect(env, quiet=True), Path(folder, f"{env}.npz")
    arrays = {"observations": data.observations, "actions": data.actions, "rewards": data.rewards}
    np.savez(path, **arrays, terminals=data.terminated, timeouts=data.truncated)
    return data, path


def timed(name: str, data: varscape.Dataset, width: int, **own: object) -> tuple[float, float]:
    """Updates a second, and the operations of an update's matrix products. Width is batch too."""
    algorithm = load_learner(name)
    given = defaults(name, not data.action_space.labels) | {"hidden": width, "batch_size": width}
    settings = resolve(algorithm.settings, given | ({} if name == "bc" else own), name)
    updates = 5_000 if width == 64 else 250
    loop, encoding, (config,) = start_learning(name, [Member(settings, 0)], data, 3 * updates)
    seconds = fastest(lambda: loop.run_to(loop.done + updates))
    (learner,) = loop.run_to(0)
    table = transition_table.packed(data, encoding, 0.99, 1)
    batch = Batch.of(table.layout.unpack(table.rows[:width]), lambda states: states)
    batch = batch._replace(extra={"next_action": batch.action})
    inputs = LossInputs(
        learner.nets,
        learner.targets,
        batch,
        np.zeros(noise_shape(algorithm, config), np.float32),
        config,
        {},
    )
    return updates / seconds, product_operations(algorithm, inputs)


def product_operations(algorithm: object, inputs: LossInputs) -> float:
    """Counted in the program after XLA has removed what is repeated or unused."""
    import jax

    def gradients(inputs: LossInputs, names: list[str]) -> list:
        def total(net: object, name: str) -> object:
            return sum(
                algorithm.losses[name](inputs._replace(nets=inputs.nets | {name: net})).values()
            )

        return [jax.grad(total)(inputs.nets[name], name) for name in names]

    def count(names: list[str]) -> float:
        text = runtime.jit(lambda x: gradients(x, names)).lower(inputs).compile().as_text()
        shapes = {
            name: [int(n) for n in dims.split(",") if n]
            for name, dims in re.findall(r"(%\S+) = f32\[([\d,]*)\]", text)
        }
        dots = re.findall(r"(%\S+) = \S+ dot\((%[^,]+),.*?lhs_contracting_dims=\{([\d,]+)\}", text)
        return sum(
            2 * np.prod(shapes[out]) * np.prod([shapes[left][int(d)] for d in axes.split(",")])
            for out, left, axes in dots
        )

    delayed = algorithm.periods(inputs.config)
    always = count([name for name in inputs.nets if name not in delayed])
    return always + sum(count([name]) / period for name, period in delayed.items())


def peak() -> float:
    """The best of NumPy's and XLA's products of large float32 matrices."""
    square, product = np.ones((1_024, 1_024), np.float32), runtime.jit(lambda x: x @ x)
    seconds = min(
        fastest(lambda: square @ square, 10),
        fastest(lambda: product(square).block_until_ready(), 10),
    )
    return 2 * 1_024**3 / seconds


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, one_core():
        for env, names in SHARED.items():
            data, path = saved(env, folder)
            kind = "discrete" if data.action_space.labels else "continuous"
            orders = [
                (name, width, 1_000 if width == 64 else 200, 0)
                for width in (64, 256)
                for name in names
            ]
            for (name, width, *_), theirs in zip(
                orders, measure("d3rlpy", path, json.dumps(orders)), strict=True
            ):
                target = 20 if width == 64 else 5 if (name, kind) == ("cql", "discrete") else 2
                ours, _ = timed(name, data, width, layer_norm=False, n_step=1)
                yield against_peer(
                    f"{kind} {name}, {width}×{width} / d3rlpy", ours, theirs["rate"], target
                )
        most = peak()
        for name in names_in("offline"):
            share = np.prod(timed(name, data, 256)) / most
            yield Row(
                f"{name}, 256×256, share of the core's peak",
                share,
                0.6,
                detail=f"of {most / 1e9:.0f} GFLOP/s",
            )


def scores() -> Iterator[Row]:
    """Three seeds of 8,000 updates, with 64×64 networks. Each `cql` has its own defaults."""
    with tempfile.TemporaryDirectory() as folder, one_core():
        for env, name, own in [
            ("CartPole-v1", "cql", {}),
            ("Pendulum-v1", "td3_bc", LIKE_THE_PEER),
        ]:
            task, seeds = DatasetTask.of({"environment": env}, env), range(3)
            orders = json.dumps([(name, 64, 8_000, seed) for seed in seeds])
            theirs = [
                task.references.score(x["return"])
                for x in measure("d3rlpy", saved(env, folder)[1], orders, env)
            ]
            ours = [one_run(name, task, 8_000, seed=seed, **own)["score"] for seed in seeds]
            noise = 2 * np.sqrt((np.var(ours, ddof=1) + np.var(theirs, ddof=1)) / len(seeds))
            detail = f"{np.round(ours)} against {np.round(theirs)}"
            yield Row(
                f"{name} on {env}, score above d3rlpy's",
                np.mean(ours) - np.mean(theirs),
                round(-noise, 1),
                detail=detail,
            )
