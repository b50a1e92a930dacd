"""What the offline studies measure besides the score."""

import jax
import numpy as np
from numpy.random import Generator
from scipy import spatial, special

from varscape.analysis.map_quality import rank_correlation
from varscape.collecting.references import random_actions
from varscape.core.arrays import Array
from varscape.data.dataset import Dataset
from varscape.deep import acting, actors
from varscape.deep.learner import Batch, Learner, LossInputs
from varscape.deep.networks import forward
from varscape.deep.runtime import Hyper, in_32_bits
from varscape.offline.agents import iql
from varscape.policy.encoding import Encoding
from varscape.runs.budget import RunResult

SAMPLED_ROWS = 2_000
DRAWN_POINTS = 400
NEIGHBOURS = 10
MOST_NEIGHBOURS_SEARCHED = 100_000
WEIGHT_EDGES = np.linspace(-3, 2, 41)  # log₁₀


@in_32_bits()
def diagnose(
    result: RunResult, learner: Learner, data: Dataset, encoding: Encoding, h: Hyper, seed: int
) -> None:
    rng = np.random.default_rng([seed, 6])
    rows = rng.integers(len(data), size=SAMPLED_ROWS)
    states = encoding.states(data.observations[rows])
    if "actor" in learner.nets and not h.continuous:
        chances = special.softmax(forward(learner.nets["actor"], states), axis=-1)
        result.metrics["entropy"] = float(special.entr(chances).sum(-1).mean())
    elif "temperature" in learner.nets:
        noise = rng.normal(size=(len(rows), h.n_actions))
        result.metrics["entropy"] = -float(
            actors.squashed(learner.nets["actor"], states, noise)[1].mean()
        )
    if "value" in learner.nets:
        batch = Batch(states, encoding.inner_actions(data.actions[rows]), *[None] * 4)
        inputs = LossInputs(learner.nets, learner.targets, batch, None, h)
        weights = np.asarray(jax.jit(iql.advantage_weights)(inputs), float)
        result.metrics["advantage_weight"] = float(weights.mean())
        result.metrics["advantaged_share"] = float((weights > 1).mean())
        logs = np.log10(weights.clip(1e-3, 100))
        shares = np.histogram(logs, WEIGHT_EDGES)[0] / len(logs)
        result.tables["advantage_weights"] = np.stack([WEIGHT_EDGES[:-1], WEIGHT_EDGES[1:], shares])


def against_density(
    result: RunResult, learner: Learner, data: Dataset, encoding: Encoding, h: Hyper, seed: int
) -> None:
    """Probes are logged states moved by up to one standard deviation, with random actions."""
    if getattr(h, "n_critics", 1) < 2:
        return
    rng = np.random.default_rng([seed, 7])
    rows = rng.permutation(len(data))[:MOST_NEIGHBOURS_SEARCHED]
    states, actions = (
        encoding.states(data.observations[rows]),
        encoding.inner_actions(data.actions[rows]),
    )
    probes = _moved(states[rng.integers(len(rows), size=SAMPLED_ROWS)], rng)
    tried = random_actions(rng, (SAMPLED_ROWS, actions.shape[1]), h.n_actions, h.continuous)
    apart = 1 if h.continuous else 1e3  # other discrete actions are no neighbours
    tree = spatial.KDTree(np.hstack([states, apart * actions]))
    distance = tree.query(
        np.hstack([probes, apart * tried]), [*range(1, min(NEIGHBOURS, len(rows)) + 1)]
    )[0].mean(1)
    spread = (
        acting.values_of(learner.nets["critic"], probes, tried, h).std(0) * encoding.reward_scale
    )
    result.metrics["spearman"] = float(rank_correlation(spread, distance))
    result.tables["density_probe"] = np.stack([distance, spread])[:, :DRAWN_POINTS]


def _moved(states: Array, rng: Generator) -> Array:
    moved: Array = states + rng.random((len(states), 1)) * rng.standard_normal(states.shape)
    return moved.astype(np.float32)
