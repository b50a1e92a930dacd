"""obp's Thompson sampling on click arms. Arguments: the click rates as JSON, and pulls."""

import json
import sys
import time

import numpy as np
from obp.policy import BernoulliTS

rates, pulls = json.loads(sys.argv[1]), int(sys.argv[2])
policy = BernoulliTS(n_actions=len(rates), random_state=0)
chances = np.random.default_rng(0).random(pulls).tolist()
started = time.perf_counter()
for chance in chances:
    arm = policy.select_action()[0]
    policy.update_params(arm, int(chance < rates[arm]))
print(json.dumps({"rate": pulls / (time.perf_counter() - started)}))
