"""The cost of an update, measured before there is any data."""

import time

import numpy as np

from varscape.collecting.references import random_policy
from varscape.core.settings import Settings
from varscape.data.episodes import Episode
from varscape.data.from_episodes import from_episodes
from varscape.data.observation_space import ObservationColumns
from varscape.envs.interface import action_interface
from varscape.envs.task import Task
from varscape.offline.learning import start_learning
from varscape.runs.budget import Member
from varscape.runs.streams import Stream, generator

ROWS, LEAST_SECONDS = 100, 0.1


def seconds_per_update(name: str, settings: Settings, task: Task) -> float:
    """Only the shapes matter, so the rows are the first observation and random actions."""
    with task.make() as env:
        first = ObservationColumns(env.observation_space).row(env.reset(seed=0)[0])
        seen = np.tile(first, (ROWS + 1, 1))
        actions = random_policy(action_interface(task), generator(0, Stream.ALONE))(seen[1:])
        episode = Episode(seen, actions, np.ones(ROWS), terminated=True)
        data = from_episodes(name, [episode], env.observation_space, env.action_space, {})
    loop, updates = start_learning(name, [Member(settings, 0)], data, 10**6)[0], 10
    while True:
        started = time.perf_counter()
        loop.run_to(loop.done + updates)
        if (seconds := time.perf_counter() - started) > LEAST_SECONDS:
            return seconds / updates
        updates *= 4
