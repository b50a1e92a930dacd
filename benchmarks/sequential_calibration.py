"""How often `fit` is wrong about a sequential log whose process is known."""

import sys
import time
from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd
import sequential_logs as logs
from harness import Row

import varscape

REPORTED_SEEDS = 1_000_000  # settings were tuned on seeds below this
HARM = 0.02  # of the range from random to best
CASES = [*product(logs.PROCESSES, logs.BEHAVIOURS), ("ICU-Sepsis", "3000"), ("ICU-Sepsis", "10000")]


def judged(name: str, acting: str, seed: int) -> dict[str, object]:
    process, log, behaviour = logs.draw(name, acting, seed)
    started = time.perf_counter()
    policy = varscape.fit(log, gamma=process.gamma, quiet=True)
    seconds, found = time.perf_counter() - started, varscape.evaluate(policy, data=log)
    truth = process.value_of(lambda seen: policy.predict(seen)["action"])
    span, gain = process.value(process.best) - process.value(process.uniform), truth - behaviour
    result = {"process": name, "behaviour": acting, "agent": policy.record.agent, "truth": truth}
    result |= {"gain": gain / span if span > 1e-9 else np.nan, "seconds": seconds}
    result |= {"worse": span > 1e-9 and gain < -HARM * span, "given": found.value is not None}
    if found.value is not None:
        result |= {"value": found.value, "low": found.low, "high": found.high}
        result |= {"covers": found.low <= truth <= found.high, "claimed": found.gain_low > 0}
        result |= {"gain covers": found.gain_low <= gain <= found.gain_high}
    return result | {"false": bool(result.get("claimed")) and gain <= 1e-9}


def run() -> Iterator[Row]:
    cases = [*CASES, *CASES, *CASES[-12:]]
    table = pd.DataFrame(judged(*case, REPORTED_SEEDS + i) for i, case in enumerate(cases))
    print(table.round(3).to_string())
    yield Row(
        f"Worse than the behaviour, share of {len(table)} logs", table["worse"].mean(), at_most=0.05
    )
    yield Row("A gain claimed falsely", table["false"].mean(), at_most=0.05)
    yield Row("An estimate given", table["given"].mean(), at_least=0.8)
    yield Row("Coverage of values", table["covers"].astype(float).mean(), at_least=0.9)
    yield Row("Coverage of gains", table["gain covers"].astype(float).mean(), at_least=0.9)
    yield Row("Median gain, of the range from random to best", table["gain"].median())
    for episodes, least in [("3000", 0.74), ("10000", 0.755)]:
        own = table[table["behaviour"] == episodes]
        detail = f"{own['truth'].round(3).tolist()}; {own['seconds'].max():.0f} s at most"
        yield Row(
            f"ICU-Sepsis from {int(episodes):,} episodes", own["truth"].mean(), least, detail=detail
        )


if __name__ == "__main__":  # for tuning: a seed, and words that the cases must have
    for case in (x for x in CASES if any(word in " ".join(x) for word in sys.argv[2:])):
        found = judged(*case, int(sys.argv[1]))
        print(
            *(f"{k}={x:.3f}" if isinstance(x, float) else x for k, x in found.items()), flush=True
        )
