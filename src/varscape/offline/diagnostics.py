"""What the offline studies measure besides the score."""

import jax
import numpy as np
from numpy.random import Generator
from scipy import spatial, special

from varscape.analysis.map_quality import rank_correlation
from varscape.collecting.references import random_actions
from varscape.core.arrays import Floats
from varscape.data.dataset import Dataset
from varscape.deep import acting, actors
from varscape.deep.algorithm import Batch, LossInputs, OfflineLearner
from varscape.deep.learner import Learner
from varscape.deep.networks import forward
from varscape.deep.runtime import in_32_bits
from varscape.deep.settings import Critics, Learning
from varscape.policy.encoding import Encoding
from varscape.runs.budget import RunResult
from varscape.runs.streams import Stream, generator

SAMPLED_ROWS = 2_000
DRAWN_POINTS = 400
NEIGHBOURS = 10
MOST_NEIGHBOURS_SEARCHED = 100_000
WEIGHT_EDGES = np.linspace(-3, 2, 41)  # log₁₀


@in_32_bits()
def diagnose(
    result: RunResult,
    algorithm: OfflineLearner[Learning],
    learner: Learner,
    data: Dataset,
    encoding: Encoding,
    config: Learning,
    seed: int,
) -> None:
    rng = generator(seed, Stream.DIAGNOSTICS)
    rows = rng.integers(len(data), size=SAMPLED_ROWS)
    states = encoding.states(data.observations[rows])
    if "actor" in learner.nets and not config.continuous:
        chances = special.softmax(forward(learner.nets["actor"], states), axis=-1)
        result.metrics["entropy"] = float(special.entr(chances).sum(-1).mean())
    elif "temperature" in learner.nets:
        noise = rng.normal(size=(len(rows), config.n_actions))
        _, log_chances = actors.squashed(learner.nets["actor"], states, noise)
        result.metrics["entropy"] = -float(log_chances.mean())
    if algorithm.advantage_weights:
        actions, unused = encoding.inner_actions(data.actions[rows]), np.zeros(0)
        batch = Batch(states, actions, unused, unused, unused, unused, {})
        inputs = LossInputs(learner.nets, learner.targets, batch, unused, config, {})
        weights = np.asarray(jax.jit(algorithm.advantage_weights)(inputs), float)
        result.metrics["advantage_weight"] = float(weights.mean())
        result.metrics["advantaged_share"] = float((weights > 1).mean())
        logs = np.log10(weights.clip(*10 ** WEIGHT_EDGES[[0, -1]]))
        shares = np.histogram(logs, WEIGHT_EDGES)[0] / len(logs)
        result.tables["advantage_weights"] = np.stack([WEIGHT_EDGES[:-1], WEIGHT_EDGES[1:], shares])


def against_density(
    result: RunResult,
    learner: Learner,
    data: Dataset,
    encoding: Encoding,
    config: Learning,
    seed: int,
) -> None:
    """Probes are logged states moved by up to one standard deviation, with random actions."""
    if not isinstance(config, Critics) or config.n_critics < 2:
        return
    rng = generator(seed, Stream.DENSITY_PROBES)
    rows = rng.permutation(len(data))[:MOST_NEIGHBOURS_SEARCHED]
    states = encoding.states(data.observations[rows])
    actions = encoding.inner_actions(data.actions[rows])
    probes = _moved(states[rng.integers(len(rows), size=SAMPLED_ROWS)], rng)
    shape = SAMPLED_ROWS, actions.shape[1]
    tried = random_actions(rng, shape, config.n_actions, config.continuous)
    apart = 1 if config.continuous else 1e3  # other discrete actions are no neighbours
    tree = spatial.KDTree(np.hstack([states, apart * actions]))
    nearest = [*range(1, min(NEIGHBOURS, len(rows)) + 1)]
    distance = tree.query(np.hstack([probes, apart * tried]), nearest)[0].mean(1)
    values = acting.values_of(learner.nets["critic"], probes, tried, config.continuous)
    spread = values.std(0) * encoding.reward_scale
    result.metrics["spearman"] = float(rank_correlation(np.asarray(spread), distance))
    result.tables["density_probe"] = np.stack([distance, spread])[:, :DRAWN_POINTS]


def _moved(states: Floats, rng: Generator) -> Floats:
    moved: Floats = states + rng.random((len(states), 1)) * rng.standard_normal(states.shape)
    return moved.astype(np.float32)
