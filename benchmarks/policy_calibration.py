"""How often `fit` and `evaluate` are wrong about a one-step policy whose true value is known."""

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
import one_step_logs
import pandas as pd
from calibration import allowed
from harness import Row
from one_step_logs import Log
from scipy.special import expit

import varscape

ROWS, LOGS = 3_000, 60
REPORTED_SEEDS = 1_000_000  # settings were tuned on seeds below this


def made(seed, means, chances=None, rewards=None, rows=ROWS, repeats=1) -> Log:
    """`means` and `chances` give rows × actions from the cases. A user's rows share an action."""
    rng, users = np.random.default_rng(seed), rows // repeats

    def cases(count):
        table = pd.DataFrame(rng.normal(size=(count, 3)), columns=["x", "y", "z"])
        return table.assign(segment=rng.choice([f"s{i}" for i in range(20)], count))

    seen, test = cases(users), cases(20_000)
    truth = means(seen)
    odds = chances(seen) if chances else np.full(truth.shape, 1 / truth.shape[1])
    taken = np.arange(users), (odds.cumsum(axis=1) < rng.random((users, 1))).sum(axis=1)
    level = truth[taken] + (repeats > 1) * rng.normal(size=users)
    log = seen.assign(action=taken[1], propensity=odds[taken], reward=level)
    log = log.loc[log.index.repeat(repeats)].reset_index(drop=True)
    return Log(
        log.assign(reward=(rewards or type(rng).normal)(rng, log["reward"])), test, means(test)
    )


def nothing(count):
    return lambda cases: np.zeros((len(cases), count))


def crossing(size):
    return lambda cases: np.column_stack([cases["y"], cases["y"] + size * cases["x"]])


def by_segment(cases):
    return np.column_stack([0 * cases["x"], 0.15 * (-1) ** cases["segment"].str[1:].astype(int)])


def targeted(cases):
    chance = 0.05 + 0.9 * expit(2 * cases["y"].to_numpy())
    return np.column_stack([1 - chance, chance])


def purchases(rng, means):
    return (rng.random(len(means)) < 0.05) * rng.lognormal(-0.5, 1, len(means)) * means * 20


def changed(draw, change):
    return lambda seed: (log := draw(seed))._replace(rows=change(log.rows))


def unlogged(draw):
    return changed(draw, lambda rows: rows.drop(columns="propensity"))


NULL = partial(made, means=nothing(2))
# Each is a log's maker, and what is done to the log between `fit` and `evaluate`.
CASES: dict[str, tuple[Callable, Callable]] = {
    "No effect": (NULL, pd.DataFrame.copy),
    "No effect, 20 actions": (partial(made, means=nothing(20)), pd.DataFrame.copy),
    "No effect, users repeat": (partial(NULL, repeats=10), pd.DataFrame.copy),
    "No effect, exported twice": (changed(NULL, lambda x: pd.concat([x, x])), pd.DataFrame.copy),
    "No effect, rounded since": (NULL, lambda rows: rows.round(1)),
    "No effect, purchases": (
        partial(made, means=lambda x: nothing(3)(x) + 1, rewards=purchases),
        pd.DataFrame.copy,
    ),
    "No effect, targeted, no propensities": (
        unlogged(partial(made, means=crossing(0), chances=targeted)),
        pd.DataFrame.copy,
    ),
    "Small effects by segment": (partial(made, means=by_segment), pd.DataFrame.copy),
    "A clear effect": (partial(made, means=crossing(0.5)), pd.DataFrame.copy),
    "A clear effect, half of the rows": (partial(made, means=crossing(0.5)), lambda x: x[::2]),
    "A clear effect, targeted": (
        partial(made, means=crossing(0.5), chances=targeted),
        pd.DataFrame.copy,
    ),
    "Clicks, ε-greedy": (
        partial(one_step_logs.draw, "clicks", "ε-greedy", rows=5_000),
        pd.DataFrame.copy,
    ),
}
TABLES = {
    "letter, uniform": (partial(one_step_logs.draw, "letter", "uniform"), pd.DataFrame.copy),
    "letter, ε-greedy": (partial(one_step_logs.draw, "letter", "ε-greedy"), pd.DataFrame.copy),
    "letter, ε-greedy, no propensities": (
        unlogged(partial(one_step_logs.draw, "letter", "ε-greedy")),
        pd.DataFrame.copy,
    ),
}


def judged(name: str, seed: int) -> dict[str, float]:
    draw, change = (CASES | TABLES)[name]
    log = draw(seed)
    try:
        policy = varscape.fit(log.rows, obs=list(log.test), quiet=True)
        found = varscape.evaluate(policy, data=change(log.rows))
    except varscape.InputError:
        return {"declined": 1}
    value, result = log.value(policy.predict(log.test)["action"]), {"declined": found.value is None}
    slack = 2 * log.means.std(axis=0).max() / len(log.means) ** 0.5 * name.startswith("letter")
    if found.value is not None:
        result |= {"values": found.low - slack <= value <= found.high + slack}
        result |= {"error": found.value - value, "width": found.high - found.low}
    if found.gain is not None:
        gain = value - log.means[:, int(found.against.removeprefix("action:"))].mean()
        result |= {"gains": found.gain_low - 1e-9 <= gain <= found.gain_high + 1e-9}
        result |= {"claimed": found.gain_low > 0}
    return result


def measured(name: str, logs: int = LOGS, first: int = REPORTED_SEEDS) -> pd.Series:
    found = [judged(name, first + seed) for seed in range(logs)]
    columns = ["claimed", "values", "gains", "declined", "error", "width"]
    return pd.DataFrame(found, columns=columns, dtype=float).mean().rename(name)


def run() -> Iterator[Row]:
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        slow = pool.map(partial(measured, logs=10), TABLES if one_step_logs.FOLDER.is_dir() else ())
        table = pd.DataFrame([*pool.map(measured, CASES), *slow])
    print(table.round(3).to_string())
    null, quick = table.filter(like="No effect", axis=0)["claimed"], table.loc[list(CASES)]
    yield Row("Gains claimed where there is none, mean of the cases", null.mean(), at_most=0.05)
    yield Row("The same in the worst case", null.max(), at_most=allowed(0.05, LOGS, len(null)))
    for name in ("values", "gains"):
        yield Row(f"Coverage of {name}, mean of the cases", table[name].mean(), at_least=0.93)
        least = round(1 - allowed(0.07, LOGS, len(CASES)), 3)
        yield Row(f"Coverage of {name}, worst made-up case", quick[name].min(), at_least=least)
    yield Row("Logs that get no value, mean of the cases", table["declined"].mean(), at_most=0.05)
    yield Row("Clear effects found", table.loc["A clear effect", "claimed"], at_least=0.9)


if __name__ == "__main__":  # for tuning: so many logs of the cases that have these words
    for name in (x for x in CASES | TABLES if any(word in x for word in sys.argv[2:])):
        print(name, measured(name, int(sys.argv[1]), 0).round(3).to_dict(), flush=True)
