"""A read-out by user with pandas and tea-tasting: spend per row, as a ratio of users' sums."""

import json
import resource
import sys

import pandas as pd
import tea_tasting as tt

log = pd.read_csv(sys.argv[1], usecols=["user_id", "variant", "spend"])
users = log.groupby(["user_id", "variant"], as_index=False, sort=False)["spend"].agg(
    ["sum", "size"]
)
found = tt.Experiment(spend=tt.RatioOfMeans("sum", "size")).analyze(users, control="old")["spend"]
names = (
    "effect_size_ci_lower",
    "effect_size_ci_upper",
    "rel_effect_size_ci_lower",
    "rel_effect_size_ci_upper",
)
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
print(json.dumps({"limits": [getattr(found, name) for name in names], "gigabytes": peak}))
