"""From a log to a policy: the learner, then its value, its noise and its support."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from varscape.core.arrays import Array
from varscape.core.chunks import in_chunks
from varscape.core.progress import progress_bar, tell
from varscape.core.settings import Settings
from varscape.data.dataset import Dataset
from varscape.deep import noise_model
from varscape.deep.acting import best_action
from varscape.offline.agents import defaults
from varscape.offline.learning import start_learning
from varscape.ope import fqe, held_out
from varscape.ope.models import fit_model, row_weights, updates_for
from varscape.policy import winners_curse
from varscape.policy.neural_policy import LEAST_NOISE, Policy
from varscape.policy.support import Support

UPDATES = (20_000, 100_000)  # the default lies in this range, and grows with the log
MOST_SUPPORT_ROWS, MOST_SUPPORT_VALUES = 100_000, 4_000_000
LOSS_POINTS = 40


@dataclass(frozen=True)
class Fit:
    policy: Policy
    values: fqe.Fitted
    losses: dict[int, dict[str, float]]
    held_out_distances: Array


def default_settings(agent: str, data: Dataset) -> Settings:
    settings = defaults(agent, not data.action_space.labels)
    sample = data.observations[:: -(-len(data) // 20_000)]
    if len(np.unique(np.nan_to_num(sample), axis=0)) < len(sample) / 5:
        # Several steps steady learning, but follow the log's mistakes. Repeated states need none.
        return settings | {"n_step": 1}
    pays_to_go_on = data.rewards[~data.terminated].sum() > 0
    if pays_to_go_on and data.action_space.labels and agent in ("cql", "cql_u"):
        # Such a policy avoids endings, so no ending ever corrects an overestimate.
        return settings | {"conservatism": 0.1}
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
    updates = updates or int(np.clip(len(data) // 10, *UPDATES))
    losses = {}
    with progress_bar(f"Fitting {agent}", updates, 0, quiet) as advance:
        loop, encoding, (h,) = start_learning(agent, [(settings, seed)], seen, updates)
        for stop in np.linspace(1, updates, LOSS_POINTS).astype(int).tolist():
            (learner,) = loop.run_to(stop, advance)
            losses[stop] = {name: float(loss) for name, loss in learner.losses.items()}
        del loop
    tell("Estimating its value, noise and support", quiet)
    acting: str = next(name for name in ("actor", "critic") if name in learner.nets)
    nets = {acting: learner.nets[acting]}

    def act(observations: Array) -> Any:
        return best_action(nets, encoding.states(observations), h)

    chosen = in_chunks(act, seen.observations), in_chunks(act, seen.next_observations)
    values = fqe.fit_values(seen, encoding, settings["gamma"], chosen, seed)
    reward_std = float(seen.rewards.std())
    standard = replace(encoding, reward_centre=seen.rewards.mean(), reward_scale=reward_std or 1.0)
    noise = fit_model(noise_model, seen, standard, seed, min_std=LEAST_NOISE)[0]["noise"]
    rows = np.random.default_rng([seed, 10]).permutation(len(data))
    rows = rows[: min(MOST_SUPPORT_ROWS, MOST_SUPPORT_VALUES // h.n_inputs)]
    units = data.episode[rows] if data.n_episodes >= 10 else rows * 50 // len(data)  # stretches
    support, distances = Support.of(encoding.states(data.observations[rows]), units)
    facts = {
        "agent": agent,
        "settings": settings,
        "seed": seed,
        "updates": updates,
        "columns": data.about.get("columns", {}),
        "log": data.fingerprint,
        "is_split": is_split,
        "sketch": sketch,
        "optimism": None,
        "value_bounds": fqe.value_bounds(data, settings["gamma"]),
        "reward_std": reward_std,
        "reward_range": float(np.ptp(data.rewards)),
    }
    policy = Policy(encoding, nets, values.critics, noise, support, facts)
    if is_split and not h.continuous:
        policy = replace(policy, facts=facts | {"optimism": _optimism(policy, data.subset(unseen))})
    return Fit(policy, values, losses, distances)


def _optimism(policy: Policy, unseen: Dataset) -> tuple[float, float]:
    encoding, weights = policy.encoding, row_weights(unseen)
    logged = encoding.inner_actions(unseen.actions)
    is_chosen = (in_chunks(policy.inner_actions, unseen.observations) == logged)[:, 0]
    exposures = in_chunks(
        lambda rows, taken: winners_curse.exposure(policy.values, encoding.states(rows), taken),
        unseen.observations,
        logged,
    )
    rewards = encoding.inner_rewards(unseen.rewards)
    return winners_curse.measure(
        exposures, rewards, is_chosen * (1.0 if weights is None else weights)
    )
