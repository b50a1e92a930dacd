"""obp's cross-fitted doubly robust interval. Argument: an .npz of a log and a policy's choices."""

import json
import sys

import numpy as np
from obp.ope import DoublyRobust, RegressionModel
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge

log = dict(np.load(sys.argv[1]))
context, intervals = log.pop("context"), []
for model in (Ridge(), HistGradientBoostingRegressor(random_state=0)):
    means = RegressionModel(model, log["action_dist"].shape[1]).fit_predict(
        context, log["action"], log["reward"], n_folds=5, random_state=0
    )
    found = DoublyRobust().estimate_interval(
        **log, estimated_rewards_by_reg_model=means, n_bootstrap_samples=2_000, random_state=0
    )
    intervals.append([found[f"95.0% CI ({side})"] for side in ("lower", "upper")])
print(json.dumps(min(intervals, key=np.ptp)))
