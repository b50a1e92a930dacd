"""Runs of online neural agents, for studies."""

import time
from collections.abc import Callable, Hashable, Sequence

import jax
import numpy as np

from varscape.core.arrays import Floats, Tensor
from varscape.core.errors import InputError
from varscape.core.settings import Settings
from varscape.deep import measures
from varscape.deep.agent import MAX_STEPS, NeuralAgent, load_agent
from varscape.deep.replay import trace_layout, unpacked_steps
from varscape.deep.training import agent_for, players
from varscape.envs.task import Task
from varscape.runs import watching
from varscape.runs.budget import SAVED_FILE, Budget, Member, RunResult, Snapshot
from varscape.runs.metrics import GOES_ON, TERMINATED, TRUNCATED, Recorder, Steps, recorded_metrics


def declared_settings(name: str) -> Callable[..., object]:
    return load_agent(name).settings


def task_defaults(name: str, task: Task) -> Settings:
    return {}


def check(name: str, settings: Settings, task: Task, budget: Budget) -> None:
    if unknown := set(budget.measures) - {"arm_errors"}:
        raise InputError(f"the measure `{min(unknown)}` is not for online neural agents.")
    agent_for(name, settings, task, budget, 0)


def metric_names(task: Task, budget: Budget) -> list[str]:
    return [*recorded_metrics(task), *measures.NAMES]


def vmap_key(name: str, settings: Settings, task: Task, budget: Budget) -> Hashable:
    if task.is_compiled and budget.unit == "steps" and not task.is_random:
        return jax.tree.structure(agent_for(name, settings, task, budget, 0).config)
    return None


def train(name: str, members: Sequence[Member], task: Task, budget: Budget) -> list[RunResult]:
    agents = [agent_for(name, settings, task, budget, seed) for settings, seed in members]
    recorders = [Recorder(budget, task) for _ in agents]
    results, seconds = [RunResult({}) for _ in agents], 0.0
    recorders[0].add(Steps.zeros(0))  # compiles before the clock starts
    with players(agents, task, budget) as playing:
        for stop in budget.stops:
            started = time.perf_counter()
            while (left := stop - recorders[0].progress) > 0:
                limits = (left, MAX_STEPS) if budget.unit == "steps" else (MAX_STEPS, left)
                for i, trace in enumerate(playing.play(*limits)):
                    recorders[i].add(_steps(trace, agents[0], task))
                    watching.show(i, recorders[i].curves, recorders[i].progress)
            seconds += (time.perf_counter() - started) / len(agents)
            playing.hand_back()
            for agent, recorder, result in zip(agents, recorders, results, strict=True):
                found = measures.measure(agent, task, recorder, budget.evaluation_episodes)
                result.metrics, result.tables = {**found.metrics, "seconds": seconds}, found.tables
                if stop in budget.checkpoints:
                    saved = {SAVED_FILE: np.frombuffer(agent.packed(), np.uint8)}
                    result.checkpoints[stop] = Snapshot(found.metrics, saved)
    for recorder, result in zip(recorders, results, strict=True):
        result.curves = recorder.curves()
    return results


def _steps(trace: Floats, agent: NeuralAgent, task: Task) -> Steps:
    step = unpacked_steps(trace, agent.interface)
    clock = trace_layout(agent.interface).unpack(trace)["clock"]
    pair: Tensor = np.zeros(len(trace))
    if task.is_finite:
        pair = step.observation[:, 0].astype(int) * agent.interface.n_actions + step.action[:, 0]
    ending = np.select([step.terminated, step.truncated], [TERMINATED, TRUNCATED], GOES_ON)
    columns = zip((pair, clock, step.reward, ending), Steps.zeros(0), strict=True)
    return Steps(*(np.array(column, like.dtype) for column, like in columns))
