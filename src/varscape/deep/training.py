"""Training online agents in a task, whichever way it is stepped."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

from varscape.core.arrays import Array
from varscape.core.checks import checked_index
from varscape.core.progress import progress_bar
from varscape.core.settings import Settings
from varscape.deep.agent import MAX_STEPS, NeuralAgent
from varscape.deep.compiled_envs import known_rewards
from varscape.deep.gym_player import GymPlayer
from varscape.deep.loop import CompiledPlayers
from varscape.envs.interface import interface_of
from varscape.envs.task import Task
from varscape.runs.budget import Budget


class Players(Protocol):
    def play(self, max_steps: int, max_episodes: int) -> list[Array]: ...

    def hand_back(self) -> None: ...


def agent_for(name: str, settings: Settings, task: Task, budget: Budget, seed: int) -> NeuralAgent:
    told = {f"n_{budget.unit}": budget.total}
    rewards = known_rewards(task)
    return NeuralAgent(name, interface_of(task), seed=seed, rewards=rewards, **told, **settings)


@contextmanager
def players(agents: Sequence[NeuralAgent], task: Task, budget: Budget) -> Iterator[Players]:
    if task.is_compiled:
        yield CompiledPlayers(agents, task, budget.unit == "episodes")
        return
    (agent,) = agents
    with task.make() as env:
        yield GymPlayer(agent, env)


def trained(
    name: str, settings: Settings, task: Task, steps: int, seed: int, quiet: bool
) -> NeuralAgent:
    budget, done = Budget("steps", checked_index(steps, MAX_STEPS, "number of steps", 1) + 1), 0
    agent = agent_for(name, settings, task, budget, seed)
    with players([agent], task, budget) as playing, progress_bar(name, steps, 0, quiet) as advance:
        while done < steps:
            done += (taken := len(playing.play(steps - done, MAX_STEPS)[0]))
            advance(taken)
        playing.hand_back()
    return agent
