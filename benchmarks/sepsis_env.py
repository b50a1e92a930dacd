"""ICU-Sepsis as an environment: 17,825 pairs, of which an episode tries about ten."""

import numpy as np
from sequential_logs import sepsis

from varscape import FiniteMDP, Outcome


def build() -> FiniteMDP:
    process = sepsis()[0]
    moves, ends = np.nonzero(process.moves), (1 - process.moves.sum(axis=2)).clip(0)
    states, actions = np.indices(ends.shape)
    outcomes = [Outcome(*moves, process.moves[moves])] + [
        Outcome(states, actions, states, ends * chance, paid, terminal=True)
        for paid, chance in ((1.0, process.last), (0.0, 1 - process.last))
    ]
    return FiniteMDP(*ends.shape, outcomes, process.start / process.start.sum(), 100)
