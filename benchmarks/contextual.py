"""`vlm_context` against Vowpal Wabbit and LinUCB, each tuned on another seed; and the live
bandit."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import product

import numpy as np
import one_step_logs as logs
import pandas as pd
import psutil
from environments import measure
from harness import Row, against_peer, one_core, one_run

import varscape
from varscape.bandits.coding import encoding_of
from varscape.bandits.family import stream_of
from varscape.envs.task import Task

TUNING, SEEDS = 500, range(1_000, 1_003)  # vlm_context's own constants were tuned on seeds below 10
EXPLORERS = (
    "--epsilon 0.02",
    "--epsilon 0",
    "--squarecb --gamma_scale 1000",
    "--regcbopt --cb_min_cost -1 --cb_max_cost 0",
)
VOWPAL = [f"{explorer} -l {rate}" for explorer, rate in product(EXPLORERS, (0.05, 0.5))]
LIN_UCB = [
    {"alpha": alpha, "ridge": ridge} for alpha, ridge in product((0.3, 1, 2), (1, 30, 1_000))
]
# Deng and others, arXiv:2602.07767, as they report them.
BFTS = {"magic": 1_490, "shuttle": 107, "mushroom": 54, "adult": 1_540}


def task_of(name: str, **more: object) -> Task:
    if name in logs.TABLES:
        return Task.named("TableBandit", {"path": str(logs.FOLDER / f"{name}.csv.gz"), **more})
    return Task.named("RandomContextualBandit", {"family": name, **more})


def vowpal(task: Task, rows: int, seed: int, *options: str) -> list[tuple[float, float]]:
    """Each one's regret and seconds, on the standardised inputs that LinUCB gets."""
    cases, is_label, delay = stream_of(task, rows, seed)
    inputs = encoding_of(cases.contexts, is_label).states(cases.contexts).clip(-4, 4)
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        np.savez(file.name, inputs=inputs, rewards=cases.rewards)
        found = measure("vowpal", file.name, delay, *options)
    gaps = cases.means.max(axis=1, keepdims=True) - cases.means
    return [(gaps[np.arange(len(gaps)), x["actions"]].sum(), x["seconds"]) for x in found]


def regrets(task: Task, rows: int, seeds: range, tuning: range) -> tuple[float, float, float]:
    """Ours, Vowpal Wabbit's and LinUCB's."""

    def mean(agent: str, seeds: range, **settings: object) -> float:
        return np.mean([one_run(agent, task, rows, seed=x, **settings)["regret"] for x in seeds])

    options = VOWPAL[
        np.mean([vowpal(task, rows, x, *VOWPAL) for x in tuning], axis=0)[:, 0].argmin()
    ]
    settings = min(LIN_UCB, key=lambda settings: mean("lin_ucb", tuning, **settings))
    theirs = np.mean([vowpal(task, rows, seed, options)[0][0] for seed in seeds])
    return mean("vlm_context", seeds), theirs, mean("lin_ucb", seeds, **settings)


def compared(name: str, found: tuple[float, float, float], most: float) -> Row:
    detail = "{:,.0f} against {:,.0f} and {:,.0f}".format(*found)
    return Row(
        f"Regret over the better peer's, {name}",
        found[0] / min(found[1:]),
        at_most=most,
        detail=detail,
    )


def regret() -> Iterator[Row]:
    once, found = range(TUNING, TUNING + 1), {}
    for name in logs.TABLES if logs.FOLDER.is_dir() else ():
        found[name] = regrets(task_of(name), 10_000, SEEDS, once)
        yield compared(name, found[name], 1.25)
    if found:
        ours, theirs, linear = np.log(list(found.values())).T
        yield Row(
            "Geometric mean over Vowpal Wabbit's", np.exp(np.mean(ours - theirs)), at_most=0.4
        )
        yield Row(
            "The same over the better peer's",
            np.exp(np.mean(ours - np.minimum(theirs, linear))),
            at_most=0.5,
        )
        yield Row(
            "Over BFTS's published regret, at worst",
            max(found[x][0] / BFTS[x] for x in BFTS),
            at_most=1,
        )
        for name in ("magic", "mushroom", "penbased"):
            yield compared(
                f"{name}, 500 late", regrets(task_of(name, delay=500), 10_000, SEEDS[:1], once), 1
            )
    for name in ("clicks", "revenue"):
        found = regrets(task_of(name), 20_000, range(1_000, 1_010), range(TUNING, TUNING + 3))
        yield compared(name, found, 0.7)


def speed() -> Iterator[Row]:
    task, rows = task_of("smooth", n_actions=10), 200_000
    with one_core():
        theirs = rows / vowpal(task, rows, 0, "--epsilon 0.02")[0][1]
        for agent, least in [("vlm_context", 1), ("lin_ucb", 10)]:
            one_run(agent, task, 500)
            yield against_peer(
                f"{agent} / Vowpal Wabbit",
                rows / one_run(agent, task, rows)["seconds"],
                theirs,
                least,
            )
    yield from durable(task)
    yield from killed()


def durable(task: Task) -> Iterator[Row]:
    cases, measured = stream_of(task, 1_000_000, 0).cases, []
    table = pd.DataFrame(cases.contexts).add_prefix("x")
    with tempfile.TemporaryDirectory() as folder:
        bandit, done = varscape.make_bandit(10, features=list(table), path=folder), 0
        for stop in (100_000, 1_000_000):
            while done < stop - 10_000:  # in batches, to get there sooner
                chosen = bandit.choose(table[done : (done := done + 5_000)])
                bandit.reward(chosen["id"], cases.rewards[chosen.index, chosen["action"]])
            seconds = []
            for row in range(done, done := stop):
                context, started = cases.contexts[row].tolist(), time.perf_counter()
                choice = bandit.choose(context)
                seconds.append(time.perf_counter() - started)
                bandit.reward(choice.id, cases.rewards[row, choice.action])
            measured.append(
                (*np.quantile(seconds, [0.5, 0.99]), psutil.Process().memory_info().rss)
            )
    early, late = np.array(measured)
    yield Row(
        "A durable choice, ms at the 99th percentile",
        1e3 * max(early[1], late[1]),
        at_most=2,
        detail=f"median {1e3 * late[0]:.2f}",
    )
    yield Row("Its median at a million decisions, over 100,000", late[0] / early[0], at_most=1.3)
    yield Row("The same of memory", late[2] / early[2], at_most=1.3)


WORKER = """import os, sys, varscape
bandit = varscape.make_bandit(3, features=["x"], path=sys.argv[1])
while True:
    choice = bandit.choose([0.5])
    os.write(1, b"chose %d\\n" % choice.id)
    bandit.reward(choice.id, choice.id % 7)
    os.write(1, b"paid %d\\n" % choice.id)
"""


def killed(times: int = 20) -> Iterator[Row]:
    """Four processes choose. Each in turn is killed, once it is at work, and started again."""
    with tempfile.TemporaryDirectory() as folder, tempfile.NamedTemporaryFile("a+") as said:

        def start() -> subprocess.Popen:
            return subprocess.Popen([sys.executable, "-c", WORKER, folder], stdout=said)

        workers = [start() for _ in range(4)]
        for turn in range(times):
            time.sleep(1.5)
            workers[turn % 4].kill()
            workers[turn % 4].wait()
            workers[turn % 4] = start()
        for worker in workers:
            worker.kill()
            worker.wait()
        said.seek(0)
        lines, log = [x.split() for x in said], varscape.load_agent(folder).log()
    chosen, paid = ([int(x[1]) for x in lines if x[0] == word] for word in ("chose", "paid"))
    lost = len(set(paid) - set(log["id"])) + max(max(chosen) - len(log) - log.attrs["pending"], 0)
    twice = len(chosen) - len(set(chosen)) + log["id"].duplicated().sum()
    yield Row(
        "Lost or counted twice, over 20 kills",
        lost + twice,
        at_most=0,
        detail=f"of {len(chosen):,} choices",
    )


def own_log(count: int = 30, rows: int = 3_000) -> Iterator[Row]:
    """`evaluate` on a default bandit's log, for its final policy and for one that `fit` learns."""
    found = []
    for seed in range(1_000, 1_000 + count):
        cases = stream_of(
            task_of(("linear", "smooth", "clicks")[seed % 3], n_features=5), rows + 20_000, seed
        ).cases
        table = pd.DataFrame(cases.contexts).add_prefix("x")
        bandit = varscape.make_bandit(5, features=list(table), categorical="x4", seed=seed)
        for start in range(0, rows, 10):
            chosen = bandit.choose(table[start : start + 10])
            bandit.reward(chosen["id"], cases.rewards[chosen.index, chosen["action"]])
        log, test = bandit.log(), table[rows:]
        for name, policy in {"final": bandit, "fitted": varscape.fit(log, quiet=True)}.items():
            truth, result = (
                cases.means[test.index, policy.predict(test)["action"]].mean(),
                varscape.evaluate(policy, data=log),
            )
            covers = np.nan if result.value is None else result.low <= truth <= result.high
            found.append({"policy": name, "covers": float(covers)})
    for name, covers in pd.DataFrame(found).groupby("policy")["covers"]:
        yield Row(
            f"Share of logs that value the {name} policy", covers.notna().mean(), at_least=0.8
        )
        yield Row(
            "Share of those intervals that cover the truth",
            covers.mean(),
            at_least=0.93,
            detail=f"of {covers.count()}",
        )
