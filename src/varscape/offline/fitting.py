"""From a log to a policy: the learner, then its value, its noise and its support."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from varscape.analysis.estimate import Estimate
from varscape.core.arrays import Floats, Ints
from varscape.core.chunks import in_chunks
from varscape.core.progress import progress_bar
from varscape.core.settings import Settings, resolve
from varscape.data.dataset import Dataset
from varscape.deep import noise_model
from varscape.deep.acting import Greedy
from varscape.deep.networks import hidden_layers
from varscape.offline.learning import defaults, load_learner, start_learning
from varscape.ope import behaviour_model, fqe, overlap
from varscape.ope.evaluation import Evaluation
from varscape.ope.models import fit_model, updates_for
from varscape.policy.encoding import Encoding
from varscape.policy.neural_policy import LEAST_NOISE, NeuralPolicy
from varscape.policy.record import FitRecord
from varscape.policy.support import Support
from varscape.runs.budget import Member
from varscape.runs.streams import Stream, generator

UPDATES, ROWS_AN_UPDATE = (20_000, 100_000), 10  # the default grows with the log, in this range
LOSS_POINTS = 40  # in the report's figure


@dataclass(frozen=True)
class Fit:
    policy: NeuralPolicy
    values: fqe.Fitted
    losses: dict[int, dict[str, float]]
    held_out_distances: Floats


class Tried(NamedTuple):
    """A candidate of `fit`, for its report."""

    name: str
    is_held_out: bool
    value: Estimate | None


class Learned(NamedTuple):
    greedy: Greedy
    encoding: Encoding
    losses: dict[int, dict[str, float]]


def record_for(
    data: Dataset, agent: str, steps: int | None, given: Settings, seed: int
) -> FitRecord:
    """With the settings and the number of updates that were not given."""
    usual = defaults(agent, not data.action_space.labels)
    settings = resolve(load_learner(agent).settings, usual | given, agent)
    updates = int(np.clip(len(data) // ROWS_AN_UPDATE, *UPDATES))
    if data.is_one_step:
        updates = updates_for(len(data), settings["batch_size"], UPDATES[0])
    return FitRecord.of(data, Path(agent).name, settings, seed, steps or updates)


def learn(data: Dataset, agent: str, record: FitRecord, quiet: bool) -> Learned:
    member, updates, losses = Member(record.settings, record.seed), record.updates, {}
    with progress_bar(f"Fitting {agent}", updates, 0, quiet) as advance:
        loop, encoding, (config,) = start_learning(agent, [member], data, updates)
        for stop in np.linspace(1, updates, LOSS_POINTS).astype(int).tolist():
            (learner,) = loop.run_to(stop, advance)
            losses[stop] = {name: float(loss) for name, loss in learner.losses.items()}
    return Learned(Greedy.of(learner.nets, config), encoding, losses)


def learn_twin(part: Dataset, agent: str, record: FitRecord) -> Learned:
    """From a part of the log. With discrete actions, half of the episodes need half the updates."""
    is_halved = part.action_space.labels and not part.is_one_step
    updates = record.updates // 2 or 1 if is_halved else record.updates
    return learn(part, agent, replace(record, updates=updates), quiet=True)


def fit(data: Dataset, learned: Learned, record: FitRecord) -> Fit:
    (greedy, encoding, losses), gamma, seed = learned, record.settings["gamma"], record.seed

    def act(observations: Floats, rows: Ints) -> Floats:
        allowed = data.allowed.at(rows) if data.allowed else None
        return np.asarray(greedy(encoding.states(observations), allowed))

    rows = np.arange(len(data))
    chosen = (
        in_chunks(act, data.observations, rows),
        in_chunks(act, data.next_observations, rows + ~data.last),
    )
    values = fqe.fit_values(data, encoding, gamma, chosen, seed)
    centre = float(data.rewards.mean())
    standard = replace(encoding, reward_centre=centre, reward_scale=record.reward_std or 1.0)
    noise = fit_model(noise_model.MODEL, data, standard, seed, min_std=LEAST_NOISE)["noise"]
    behaviour = fit_model(behaviour_model.MODEL, data, encoding, seed)["actor"]
    support, distances = Support.of_log(data, encoding, generator(seed, Stream.SUPPORT))
    counts = overlap.counts_of(data, encoding, record.reward_std)
    record = replace(record, value_bounds=fqe.value_bounds(data, gamma), counts=counts)
    policy = NeuralPolicy(encoding, greedy, values.critics, noise, support, record, behaviour)
    return Fit(policy, values, losses, distances)


def calibrated(fit: Fit, honest: Evaluation) -> Fit:
    """Values from the log that taught a policy flatter it, so they are moved to the `honest` ones.

    Their mean at the starts comes within the middle half of that interval.
    """
    if honest.value is None or honest.low is None or honest.high is None:
        return fit
    low, high = ((honest.value + limit) / 2 for limit in (honest.low, honest.high))
    shift = min(max(fit.values.value, low), high) - fit.values.value
    policy, bias = fit.policy, f"b{hidden_layers(fit.policy.values)}"
    moved = policy.values[bias] + np.float32(shift / policy.encoding.reward_scale)
    return replace(fit, policy=replace(policy, values=policy.values | {bias: moved}))
