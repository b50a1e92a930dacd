"""Writes maintenance.csv: a made-up log of machines that wear out, to try the guide on.

Each week an operator runs a machine or services it, without much regard for its wear.
"""

import csv
from pathlib import Path

import numpy as np

rng = np.random.default_rng(0)
with Path("maintenance.csv").open("w", newline="") as file:
    log = csv.writer(file)
    log.writerow(["machine", "week", "wear", "site", "decision", "profit", "broke"])
    for machine in range(600):
        wear, site = rng.uniform(0, 0.3), rng.choice(["coast", "inland"])
        for week in range(52):
            is_serviced = rng.random() < 0.05 + 0.2 * wear
            broke = not is_serviced and rng.random() < max(wear - 0.6, 0) ** 2
            profit = (
                -15 if is_serviced else -200 if broke else rng.normal(10 - 5 * wear, 1 + 4 * wear)
            )
            decision = "service" if is_serviced else "run"
            log.writerow([machine, week, f"{wear:.3f}", site, decision, f"{profit:.2f}", broke])
            if broke:
                break
            wear = 0.0 if is_serviced else wear + rng.exponential(0.1 if site == "coast" else 0.05)
