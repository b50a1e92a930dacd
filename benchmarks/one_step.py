"""Policies from one-step logs against LightGBM, a linear model and EconML; and their speed."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import one_step_logs as logs
from environments import interpreter, measure
from harness import Row, against_peer, command, fastest
from logs import write

import varscape

SEED = 3_000_000  # the reward model was tuned on lower seeds
PEERS = "LightGBM", "linear", "EconML"
FLOOR = 0.005  # of the rewards' range, added to both regrets


def written(log: logs.Log, folder: Path) -> tuple[Path, Path]:
    log.rows.to_csv(folder / "log.csv", index=False)
    log.test.to_csv(folder / "cases.csv", index=False)
    return folder / "log.csv", folder / "cases.csv"


def regret() -> Iterator[Row]:
    if not logs.FOLDER.is_dir():
        print(f"  The tables are skipped: {logs.FOLDER} does not exist.")
    ratios = {}
    for name in (*logs.TABLES * logs.FOLDER.is_dir(), "clicks", "revenue"):
        for logger in ("uniform", "ε-greedy"):
            log = logs.draw(name, logger, SEED)
            with tempfile.TemporaryDirectory() as folder:
                found = measure("one_step", *written(log, Path(folder)), *PEERS)
            theirs = {peer: log.regret(found[peer]["actions"]) for peer in PEERS}
            policy = varscape.fit(log.rows, obs=list(log.test), quiet=True)
            ours, floor = (
                log.regret(policy.predict(log.test)["action"]),
                FLOOR * np.ptp(log.rows["reward"]),
            )
            ratios[name, logger] = ratio = (ours + floor) / (min(theirs.values()) + floor)
            detail = f"{ours:.4f} against " + ", ".join(f"{x:.4f}" for x in theirs.values())
            yield Row(
                f"Regret over the best peer's, {name}, {logger}", ratio, at_most=1.1, detail=detail
            )
    yield Row("Their geometric mean", np.exp(np.log(list(ratios.values())).mean()), at_most=0.8)


def speed() -> Iterator[Row]:
    interpreter("one_step")
    with tempfile.TemporaryDirectory() as name:
        log = logs.draw("smooth", "uniform", SEED, 50_000)
        files, folder = written(log, Path(name)), Path(name)
        fit = "fit", "log.csv", "--obs", "x*,segment", "--out", "policy"
        seconds = min(command(*fit, folder=folder).seconds for _ in range(2))
        yield Row("fit, seconds for 50,000 rows", seconds, at_most=10)
        theirs = fastest(lambda: measure("one_step", *files, "EconML"), 1)
        yield against_peer("fit / EconML's policy forest", 50_000 / seconds, 50_000 / theirs, 2)
        policy, many = varscape.load_policy(folder / "policy"), log.test.sample(10**6, replace=True)
        many.to_csv(folder / "many.csv", index=False)
        rate = len(many) / command("predict", "policy", "many.csv", folder=folder).seconds
        yield Row("predict, rows a second from the shell", rate, at_least=200_000)
        yield Row(
            "The same from Python",
            len(many) / fastest(lambda: policy.predict(many), 1),
            at_least=200_000,
        )
        cases = log.test[:2_000].to_dict("records")
        for call in (policy.act, policy.decide):
            seconds = fastest(lambda call=call: list(map(call, cases))) / len(cases)
            yield Row(f"Policy.{call.__name__}, µs", seconds * 1e6, at_most=200)
        for what, rows, actions, most in [
            ("5 million rows", 5_000_000, 5, 3),
            ("5,000 actions", 100_000, 5_000, 1),
        ]:
            columns = ", ".join(f"round(random(), 5) AS obs_{i}" for i in range(6))
            cases = f"SELECT {columns}, 'a' || hash(range) % {actions} AS action FROM range({rows})"
            chance = "0.1 * obs_0 + 0.1 * obs_1 * (hash(action) % 2)"
            write(
                f"SELECT *, (random() < {chance})::INT AS reward FROM ({cases})",
                folder / "large.csv",
            )
            cost = command("fit", "large.csv", "--out", "large", folder=folder)
            yield Row(
                f"fit, GB for {what}", cost.gigabytes, at_most=most, detail=f"{cost.seconds:.0f} s"
            )
