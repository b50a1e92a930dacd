"""How often `map` is wrong, and how often it finds an effect, on logs whose truth is known."""

import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import product
from multiprocessing import get_context

import numpy as np
import pandas as pd
from harness import Row
from known_logs import ASSIGNMENTS, REWARDS, Case
from scipy import stats

import varscape

LOGS = 100  # for each case, with and without an effect
REPORTED_SEEDS = 3_000_000  # settings were tuned on seeds below this
CASES = [
    *(
        Case(reward, assignment)
        for reward, assignment in product(REWARDS, [*ASSIGNMENTS, "adaptive"])
    ),
    *(
        Case(reward, assignment, repeats)
        for reward, assignment, repeats in product(
            ("normal", "clicks", "2% buy"),
            ("even", "4% holdout", "ramp with drift"),
            ("users", "copies"),
        )
    ),
    Case(repeats="users", rows=4_000),
    *(Case(reward, actions=n) for reward, n in product(("normal", "clicks"), (30, 100))),
    *(Case(reward, rows=5_000, looks=10) for reward in ("normal", "clicks")),
]


def judged(case: Case, seed: int, has_effect: bool) -> dict[str, float]:
    """One look is planned, which gives the narrowest intervals. What was declined is left out."""
    log, truth = case.draw(seed, has_effect)
    try:
        tables = [
            varscape.landscape(
                log[: len(log) * look // case.looks], control=0, planned=case.looks == 1
            ).table
            for look in range(1, case.looks + 1)
        ]
    except varscape.InputError:
        return {"declined": 1}
    table = tables[-1]
    means = "adjusted" if "adjusted_mean" in table else "ci"
    covered = {"means": covers(table, means, truth[table["action"]])}
    for name, prefix, true in [
        ("lifts", "lift", truth - truth[0]),
        ("ratios", "relative", truth / truth[0] - 1),
    ]:
        covered[name] = np.min([covers(x, prefix, true[x["action"]]) for x in tables])
    calls = pd.concat(tables)
    is_called = (calls["verdict"] != "undecided") | calls["lift_verdict"].isin(["higher", "lower"])
    is_found = table["lift_verdict"].iloc[-1] == "higher"
    verdict = {"found": is_found} if has_effect else {"wrong": is_called.any()}
    return covered | verdict | {"declined": np.isnan(covered["lifts"])}


def covers(table: pd.DataFrame, prefix: str, truth: np.ndarray) -> float:
    low, high = table[f"{prefix}_low"], table[f"{prefix}_high"]
    return ((low <= truth) & (truth <= high))[low.notna()].mean()


def measured(case: Case, logs: int = LOGS, first: int = REPORTED_SEEDS) -> pd.Series:
    """Shares of the logs: `wrong` of those with no effect, and `found` of those with one."""
    found = [judged(case, first + seed, seed % 2 == 1) for seed in range(2 * logs)]
    columns = ["wrong", "means", "lifts", "ratios", "found", "declined"]
    return pd.DataFrame(found, columns=columns, dtype=float).fillna({"declined": 0}).mean()


def allowed(rate: float, trials: int, cases: int = 1) -> float:
    """The share that a true `rate` passes by chance, in any case, once in a hundred runs."""
    return stats.binom.isf(0.01 / cases, trials, rate) / trials


def against_welch(logs: int = 1_000) -> Iterator[Row]:
    case, found = Case(rows=2_000), np.zeros(2)
    for seed in range(REPORTED_SEEDS, REPORTED_SEEDS + logs):
        log = case.draw(seed, False)[0]
        log["reward"] += 0.1 * log["action"]
        arms = (log["reward"][log["action"] == arm] for arm in (1, 0))
        ours = varscape.landscape(log, control=0, planned=True).table["lift_low"][1] > 0
        found += ours, stats.ttest_ind(*arms, equal_var=False).confidence_interval().low > 0
    yield Row("Planned power over Welch's", found[0] / found[1], at_least=0.9)
    for rows in (1_000, 30_000, 1_000_000):
        log = replace(case, rows=rows).draw(REPORTED_SEEDS, False)[0]
        lifts = (varscape.landscape(log, control=0, planned=x).table.iloc[1] for x in (False, True))
        any_time, planned = (lift["lift_high"] - lift["lift_low"] for lift in lifts)
        yield Row(f"Width at any time over planned, {rows:,} rows", any_time / planned, at_most=2)


def all_cases(logs: int = LOGS, first: int = REPORTED_SEEDS) -> pd.DataFrame:
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        found = pd.DataFrame(pool.map(partial(measured, logs=logs, first=first), CASES))
    return pd.concat([pd.DataFrame(map(vars, CASES)), found], axis=1)


def run() -> Iterator[Row]:
    table = all_cases()
    print(table.round(2).to_string(index=False))
    most, least = allowed(0.05, LOGS, len(CASES)), 1 - allowed(0.07, 2 * LOGS, len(CASES))
    yield Row("Logs with a wrong verdict, mean of the cases", table["wrong"].mean(), at_most=0.05)
    yield Row("The same in the worst case", table["wrong"].max(), at_most=most)
    for name in ("means", "lifts", "ratios"):
        yield Row(f"Coverage of {name}, mean of the cases", table[name].mean(), at_least=0.93)
        yield Row(f"Coverage of {name}, worst case", table[name].min(), at_least=round(least, 3))
    plain = table.query("assignment == 'even' and actions == 2 and looks == 1")
    yield Row("Effects found in an even split, worst case", plain["found"].min(), at_least=0.5)
    yield from against_welch()


if __name__ == "__main__":  # for tuning: the logs of each case, from seed 0
    print(all_cases(int(sys.argv[1]), 0).round(2).to_string(index=False))
