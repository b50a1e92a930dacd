"""How good a trained agent's greedy policy and noise estimate are."""

import numpy as np

from varscape.analysis.map_quality import variance_error
from varscape.core.arrays import Floats
from varscape.deep.agent import NeuralAgent
from varscape.deep.replay import replay_layout
from varscape.envs.rollout import episode_returns
from varscape.envs.solver import solve
from varscape.envs.task import Task
from varscape.runs.budget import Snapshot
from varscape.runs.metrics import Recorder
from varscape.runs.streams import Stream, generator

NAMES = ("greedy_return", "noise_error")
EVALUATION_EPISODES = 20
WELL_VISITED = 200
STATES_AT_ONCE = 1_000
PROBED_STEPS = 1_000


def measure(agent: NeuralAgent, task: Task, recorder: Recorder, episodes: int | None) -> Snapshot:
    found = Snapshot(recorder.metrics(), recorder.maps())
    if task.is_finite:
        _finite(agent, task, found)
    else:
        _sampled(agent, task, found, episodes or EVALUATION_EPISODES)
    return found


def _finite(agent: NeuralAgent, task: Task, found: Snapshot) -> None:
    mdp = task.mdp()
    states = np.array_split(np.arange(mdp.n_states)[:, None], 1 + mdp.n_states // STATES_AT_ONCE)
    best = np.concatenate([agent.best_actions(rows) for rows in states])
    policy = best[:, None] == np.arange(mdp.n_actions)
    found.metrics["greedy_return"] = solve(mdp, policy=policy).start_value
    del found.tables["variance"]  # only an agent that keeps a map has one to show
    if not agent.algorithm.reward_std:
        del found.metrics["variance_mse"]
        return
    std = np.concatenate([agent.estimates("reward_std", rows) for rows in states])
    visits, truth, acting = found.tables["visits"], mdp.reward_variances, mdp.acting_states
    found.tables["variance"] = np.where(visits > 1, std**2, np.nan)
    found.metrics["variance_mse"] = float(variance_error(std[acting] ** 2, truth[acting]).mean())
    if (known := (visits >= WELL_VISITED) & (truth > 0)).any():
        found.metrics["noise_error"] = _relative_error(std[known], truth[known] ** 0.5)


def _sampled(agent: NeuralAgent, task: Task, found: Snapshot, episodes: int) -> None:
    rng = generator(agent.seed, Stream.EVALUATION)
    returns = episode_returns(task.without_noise(), agent.best_actions, episodes, rng)
    found.metrics["greedy_return"] = float(returns.mean())
    stored = min(agent.steps - agent.config.n_step + 1, agent.config.buffer_size)
    if task.control and task.reward_noise and agent.algorithm.reward_std and stored > 0:
        rows = agent.state.replay.rows[rng.integers(stored, size=PROBED_STEPS)]
        fields = replay_layout(agent.interface).unpack(np.asarray(rows))
        seen, action = np.asarray(fields["state"]), np.asarray(fields["action"])
        std = np.take_along_axis(agent.estimates("reward_std", seen), action.astype(int), 1)[:, 0]
        truth = np.asarray(task.control.noise_std(seen, task.reward_noise))
        found.metrics["noise_error"] = _relative_error(std, truth)
        found.tables["noise_probe"] = np.stack([seen[:, task.control.noise_ramp[0]], truth, std])


def _relative_error(estimate: Floats, truth: Floats) -> float:
    return float(np.mean(abs(estimate / truth - 1)))
