"""One run of a tabular agent: a pure function of its task, settings, budget and seed."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol, cast

import numpy as np

from varscape.core.errors import InputError, RunError
from varscape.core.settings import Settings, call
from varscape.envs.mdp import check_size
from varscape.envs.task import Task
from varscape.runs import watching
from varscape.runs.budget import Budget, Member, RunResult, Snapshot
from varscape.runs.metrics import Recorder, Steps, recorded_metrics
from varscape.runs.streams import TabularStream, generator
from varscape.tabular.agents import AgentState, load_agent
from varscape.tabular.loop import CompiledPlayer
from varscape.tabular.on_policy import Sarsa
from varscape.tabular.parts import Problem
from varscape.tabular.target_probe import TargetProbe
from varscape.tabular.targets import METHODS

CHUNK_STEPS = 2**17  # between chunks Python gets a turn, so Ctrl-C is heard


class Player(Protocol):
    agent: AgentState

    @property
    def q_spread(self) -> float: ...

    def play(self, steps: Steps, max_episodes: int) -> int: ...


def declared_settings(name: str) -> Callable[..., object]:
    return load_agent(name).create


def task_defaults(name: str, task: Task) -> Settings:
    return {}


def check(name: str, settings: Settings, task: Task, budget: Budget) -> None:
    can_probe = name in METHODS and task.is_finite and settings["gamma"] < 1
    if "targets" in budget.measures and not can_probe:
        raise InputError("`targets` needs a SARSA agent, gamma below 1 and a finite environment.")
    if not task.is_finite:
        from varscape.envs.spaces import Numbering

        with task.make() as env:
            states = Numbering(env.observation_space, "observation")
            check_size(states.size, Numbering(env.action_space, "action").size)


def metric_names(task: Task, budget: Budget) -> list[str]:
    names = recorded_metrics(task)
    if "q_variance" in budget.measures:
        names += ["q_variance_within_table", "q_variance_across_seeds"]
    return names + list(TargetProbe.METRICS if "targets" in budget.measures else ())


def vmap_key(name: str, settings: Settings, task: Task, budget: Budget) -> None:
    """Compiled by numba, each run goes alone."""


def train(name: str, members: Sequence[Member], task: Task, budget: Budget) -> list[RunResult]:
    ((settings, seed),) = members
    recorder = Recorder(budget, task)
    probe = TargetProbe(name, task.mdp(), seed) if "targets" in budget.measures else None
    marks = budget.marks.tolist() if probe else []
    buffer = Steps.zeros(CHUNK_STEPS)
    snapshots, seconds = {}, 0.0
    with _player(name, settings, task, budget, seed) as player:
        recorder.add(buffer.head(player.play(buffer, 0)))  # compiles before the clock starts
        for stop in sorted({*budget.stops, *marks}):
            started = time.perf_counter()
            while (left := stop - recorder.progress) > 0:
                room = buffer.head(left) if budget.unit == "steps" else buffer
                recorder.add(room.head(player.play(room, left)))
                watching.show(0, recorder.curves, recorder.progress)
            recorder.settle()
            seconds += time.perf_counter() - started
            if not np.isfinite(player.agent.q).all():
                raise RunError(f"Q was no longer finite by step {recorder.steps:,}.")
            if probe and stop in marks:
                probe.measure(cast(Sarsa, player.agent))
            if stop in budget.stops:
                snapshots[stop] = _snapshot(player, recorder, budget)
    final = snapshots[budget.total]
    metrics = {**final.metrics, "seconds": seconds}
    checkpoints = {stop: snapshots[stop] for stop in budget.checkpoints}
    result = RunResult(metrics, recorder.curves(), final.tables, checkpoints)
    if probe:
        probe.add_to(result)
    return [result]


def _snapshot(player: Player, recorder: Recorder, budget: Budget) -> Snapshot:
    metrics = recorder.metrics()
    if "q_variance" in budget.measures and recorder.episodes:
        metrics["q_variance_within_table"] = player.q_spread / recorder.episodes
    return Snapshot(metrics, {"q": player.agent.q.copy(), **recorder.maps()})


@contextmanager
def _player(name: str, given: Settings, task: Task, budget: Budget, seed: int) -> Iterator[Player]:
    told = {f"n_{budget.unit}": budget.total}
    watch_q = "q_variance" in budget.measures
    if task.is_finite:
        module, mdp = load_agent(name), task.mdp()
        problem = Problem(mdp.n_states, mdp.n_actions, mdp.horizon, **told)
        agent = call(module.create, given, name, problem, generator(seed, TabularStream.AGENT))
        env_rng = generator(seed, TabularStream.ENVIRONMENT)
        yield CompiledPlayer(module, agent, mdp, env_rng, watch_q)
        return
    from varscape.envs.finite_env import horizon_of
    from varscape.tabular.gym_player import GymPlayer
    from varscape.tabular.stepping import TabularAgent

    with task.make() as env:
        states, actions, horizon = env.observation_space, env.action_space, horizon_of(env)
        stepper = TabularAgent(name, states, actions, seed=seed, horizon=horizon, **told, **given)
        yield GymPlayer(stepper, env, seed, watch_q)
