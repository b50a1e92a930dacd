"""The read-out of a large A/B test whose users repeat, against pandas with tea-tasting."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from environments import interpreter, measure
from harness import Row, against_peer, command, fastest
from logs import write

ROWS, USERS = 27_000_000, 1_000_000
TEST = f"""SELECT user_id, TIMESTAMP '2024-01-01' + to_seconds(range // 10) AS timestamp,
    ['old', 'new'][1 + (hash(user_id) % 2)::INT] AS variant,
    round((random() < 0.02 * (1 + user_id % 5)) ::INT * exp(4 * random()), 2) AS spend
    FROM (SELECT range, hash(range) % {USERS} AS user_id FROM range({ROWS}))"""
MAP = "map test.csv --action variant --reward spend --control old --planned --out map"


def run() -> Iterator[Row]:
    interpreter("tea_tasting")
    with tempfile.TemporaryDirectory() as name:
        write(TEST, log := Path(name) / "test.csv")
        ours, found = min(command(*MAP.split(), folder=log.parent) for _ in range(3)), {}
        theirs = fastest(lambda: found.update(measure("tea_tasting", log)))
        table = pd.read_csv(log.parent / "map/landscape.csv").dropna(subset="lift")
    yield against_peer(
        "map by user / pandas with tea-tasting", ROWS / ours.seconds, ROWS / theirs, 2
    )
    yield Row("Its GB", ours.gigabytes, at_most=1, detail=f"against {found['gigabytes']:.1f}")
    limits = table[["lift_low", "lift_high", "relative_low", "relative_high"]].to_numpy()
    expected = np.reshape(found["limits"], (2, 2))
    gaps = abs(limits.reshape(2, 2) - expected) / np.diff(expected)
    yield Row("Largest gap to its limits, in intervals' widths", gaps.max(), at_most=0.01)
