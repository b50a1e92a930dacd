"""obp's estimates of a policy's value. Argument: an .npz of a log and the policy's choices."""

import json
import sys

import numpy as np
from obp.ope import DoublyRobust, SelfNormalizedInverseProbabilityWeighting

log = dict(np.load(sys.argv[1]))
log["position"] = np.zeros(len(log["reward"]), int)
estimators = {
    "self_normalised": SelfNormalizedInverseProbabilityWeighting(),
    "doubly_robust": DoublyRobust(),
}
print(json.dumps({name: one.estimate_policy_value(**log) for name, one in estimators.items()}))
