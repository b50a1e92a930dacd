"""Vowpal Wabbit on a stream of cases. Arguments: an .npz of it, the delay, and sets of options.

It prints, for each set, the actions that it took and its seconds.
"""

import json
import sys
import time

import numpy as np
import vowpalwabbit

stream, delay = np.load(sys.argv[1]), int(sys.argv[2])
rewards = stream["rewards"] / (stream["rewards"].max() if stream["rewards"].min() == 0 else 1)
shared = [
    "shared |U " + " ".join(f"{i}:{x:.4g}" for i, x in enumerate(row) if x)
    for row in stream["inputs"]
]
arms, found = [f"|A a{i}" for i in range(rewards.shape[1])], []
for options in sys.argv[3:]:
    model = vowpalwabbit.Workspace(f"--cb_explore_adf -q UA --quiet {options}")
    uniforms, taken, started = (
        np.random.default_rng(0).random(len(shared)).tolist(),
        [],
        time.perf_counter(),
    )
    for row, left in enumerate(uniforms):
        chances = model.predict([shared[row], *arms])
        action, left = 0, left * sum(chances)
        while (left := left - chances[action]) > 0 and action < len(arms) - 1:
            action += 1
        taken.append((action, chances[action]))
        if (past := row - delay) >= 0:
            (action, chance), lines = taken[past], [shared[past], *arms]
            lines[action + 1] = f"0:{-rewards[past, action]}:{chance} {arms[action]}"
            model.learn(lines)
    found.append(
        {"actions": [action for action, _ in taken], "seconds": time.perf_counter() - started}
    )
print(json.dumps(found))
