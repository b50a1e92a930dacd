"""From a log to a policy: the learner, then its value, its noise and its support."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from varscape.core.arrays import Floats
from varscape.core.chunks import in_chunks
from varscape.core.progress import progress_bar, tell
from varscape.core.settings import Settings
from varscape.data.dataset import Dataset
from varscape.deep import noise_model
from varscape.deep.acting import Greedy
from varscape.offline.learning import defaults, load_learner, start_learning
from varscape.ope import fqe, held_out
from varscape.ope.models import fit_model, row_weights, updates_for
from varscape.policy import winners_curse
from varscape.policy.encoding import Encoding
from varscape.policy.neural_policy import LEAST_NOISE, NeuralPolicy
from varscape.policy.record import FitRecord
from varscape.policy.support import Support
from varscape.runs.budget import Member
from varscape.runs.streams import Stream, generator

UPDATES, ROWS_AN_UPDATE = (20_000, 100_000), 10  # the default grows with the log, in this range
SAMPLED_ROWS, ROWS_A_REPEATED_STATE = 20_000, 5
MOST_SUPPORT_ROWS, MOST_SUPPORT_VALUES = 100_000, 4_000_000  # these bound its time and memory
FEWEST_EPISODES, STRETCHES = 10, 50  # with fewer episodes, stretches of the log stand in for them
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


def fit(
    data: Dataset, agent: str, settings: Settings, updates: int | None, seed: int, quiet: bool
) -> Fit:
    """A one-step policy never sees the held-out rows, so that they can judge it fairly."""
    is_split = data.is_one_step and len(data) >= held_out.FEWEST_TO_SPLIT
    seen, sketch = data, None
    if is_split:
        unseen, sketch = held_out.split(data, seed)
        seen = data.subset(~unseen)
    if data.is_one_step:
        updates = updates or updates_for(len(seen), settings["batch_size"], UPDATES[0])
    updates = updates or int(np.clip(len(data) // ROWS_AN_UPDATE, *UPDATES))
    losses = {}
    with progress_bar(f"Fitting {agent}", updates, 0, quiet) as advance:
        loop, encoding, (config,) = start_learning(agent, [Member(settings, seed)], seen, updates)
        for stop in np.linspace(1, updates, LOSS_POINTS).astype(int).tolist():
            (learner,) = loop.run_to(stop, advance)
            losses[stop] = {name: float(loss) for name, loss in learner.losses.items()}
        del loop
    tell("Estimating its value, noise and support", quiet)
    greedy = Greedy.of(learner.nets, config)

    def act(observations: Floats) -> Floats:
        return np.asarray(greedy(encoding.states(observations)))

    chosen = in_chunks(act, seen.observations), in_chunks(act, seen.next_observations)
    values = fqe.fit_values(seen, encoding, config.gamma, chosen, seed)
    reward_std = float(seen.rewards.std())
    standard = replace(
        encoding, reward_centre=float(seen.rewards.mean()), reward_scale=reward_std or 1.0
    )
    noise = fit_model(noise_model.MODEL, seen, standard, seed, min_std=LEAST_NOISE)["noise"]
    support, distances = _support(data, encoding, seed)
    record = FitRecord(
        Path(agent).name,
        settings,
        seed,
        updates,
        data.about.get("columns", {}),
        data.fingerprint,
        is_split,
        fqe.value_bounds(data, config.gamma),
        reward_std,
        float(np.ptp(data.rewards)),
        sketch,
    )
    policy = NeuralPolicy(encoding, greedy, values.critics, noise, support, record)
    if is_split and not config.continuous:
        policy.record = replace(record, optimism=_winners_curse(policy, data.subset(unseen)))
    return Fit(policy, values, losses, distances)


def _support(data: Dataset, encoding: Encoding, seed: int) -> tuple[Support, Floats]:
    rows = generator(seed, Stream.SUPPORT).permutation(len(data))
    rows = rows[: min(MOST_SUPPORT_ROWS, MOST_SUPPORT_VALUES // encoding.n_inputs)]
    has_episodes = data.n_episodes >= FEWEST_EPISODES
    units = data.episode[rows] if has_episodes else rows * STRETCHES // len(data)
    return Support.of(encoding.states(data.observations[rows]), units)


def _winners_curse(policy: NeuralPolicy, unseen: Dataset) -> tuple[float, float]:
    encoding, weights = policy.encoding, row_weights(unseen)
    logged = encoding.inner_actions(unseen.actions)
    is_chosen = (in_chunks(policy.inner_actions, unseen.observations) == logged)[:, 0]
    exposures = in_chunks(
        lambda rows, taken: winners_curse.exposure(policy.values, encoding.states(rows), taken),
        unseen.observations,
        logged,
    )
    weights = is_chosen * (1.0 if weights is None else weights)
    return winners_curse.measure(exposures, encoding.inner_rewards(unseen.rewards), weights)
