"""From a log to a policy: the learner, then its value, its noise and its support."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from varscape.core.arrays import Floats
from varscape.core.chunks import in_chunks
from varscape.core.progress import progress_bar
from varscape.core.settings import Settings
from varscape.data.dataset import Dataset
from varscape.deep import noise_model
from varscape.deep.acting import Greedy
from varscape.offline.learning import defaults, load_learner, start_learning
from varscape.ope import fqe, overlap
from varscape.ope.models import fit_model, updates_for
from varscape.policy.encoding import Encoding
from varscape.policy.neural_policy import LEAST_NOISE, NeuralPolicy
from varscape.policy.record import FitRecord
from varscape.policy.support import Support
from varscape.runs.budget import Member
from varscape.runs.streams import Stream, generator

UPDATES, ROWS_AN_UPDATE = (20_000, 100_000), 10  # the default grows with the log, in this range
SAMPLED_ROWS, ROWS_A_REPEATED_STATE = 20_000, 5
LOSS_POINTS = 40  # in the report's figure


@dataclass(frozen=True)
class Fit:
    policy: NeuralPolicy
    values: fqe.Fitted
    losses: dict[int, dict[str, float]]
    held_out_distances: Floats


def default_settings(agent: str, data: Dataset) -> Settings:
    settings = defaults(agent, not data.action_space.labels)
    sample = data.observations[:: -(-len(data) // SAMPLED_ROWS)]
    if len(np.unique(np.nan_to_num(sample), axis=0)) < len(sample) / ROWS_A_REPEATED_STATE:
        # Several steps steady learning, but follow the log's mistakes. Repeated states need none.
        return settings | {"n_step": 1}
    if data.action_space.labels and data.rewards[~data.terminated].sum() > 0:
        # Such a policy avoids endings, so no ending ever corrects an overestimate.
        return settings | load_learner(agent).unending_defaults
    return settings


class Learned(NamedTuple):
    greedy: Greedy
    encoding: Encoding
    losses: dict[int, dict[str, float]]


def default_updates(data: Dataset, settings: Settings) -> int:
    if data.is_one_step:
        return updates_for(len(data), settings["batch_size"], UPDATES[0])
    return int(np.clip(len(data) // ROWS_AN_UPDATE, *UPDATES))


def learn(data: Dataset, agent: str, record: FitRecord, quiet: bool) -> Learned:
    member, updates, losses = Member(record.settings, record.seed), record.updates, {}
    with progress_bar(f"Fitting {agent}", updates, 0, quiet) as advance:
        loop, encoding, (config,) = start_learning(agent, [member], data, updates)
        for stop in np.linspace(1, updates, LOSS_POINTS).astype(int).tolist():
            (learner,) = loop.run_to(stop, advance)
            losses[stop] = {name: float(loss) for name, loss in learner.losses.items()}
    return Learned(Greedy.of(learner.nets, config), encoding, losses)


def fit(data: Dataset, learned: Learned, record: FitRecord) -> Fit:
    (greedy, encoding, losses), gamma, seed = learned, record.settings["gamma"], record.seed

    def act(observations: Floats) -> Floats:
        return np.asarray(greedy(encoding.states(observations)))

    chosen = in_chunks(act, data.observations), in_chunks(act, data.next_observations)
    values = fqe.fit_values(data, encoding, gamma, chosen, seed)
    centre = float(data.rewards.mean())
    standard = replace(encoding, reward_centre=centre, reward_scale=record.reward_std or 1.0)
    noise = fit_model(noise_model.MODEL, data, standard, seed, min_std=LEAST_NOISE)["noise"]
    support, distances = Support.of_log(data, encoding, generator(seed, Stream.SUPPORT))
    counts = overlap.counts_of(data, encoding, record.reward_std)
    record = replace(record, value_bounds=fqe.value_bounds(data, gamma), counts=counts)
    policy = NeuralPolicy(encoding, greedy, values.critics, noise, support, record)
    return Fit(policy, values, losses, distances)
