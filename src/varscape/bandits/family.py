"""Runs of contextual agents, for studies. Regret is exact: it comes from the true means."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import SupportsFloat

import numpy as np

from varscape.bandits.contract import Chooser, ContextualAgent, Problem
from varscape.bandits.learner import Learner
from varscape.core.arrays import Floats, Ints
from varscape.core.chances import drawn
from varscape.core.errors import InputError
from varscape.core.plugins import misbehaving
from varscape.core.settings import Model, Settings, call
from varscape.envs.contextual import Stream
from varscape.envs.task import Task, builder
from varscape.runs import registry, streams
from varscape.runs.budget import Budget, Member, RunResult, Snapshot

FINAL_SHARE = 0.1  # of the choices, over which `final_return` is taken


def load_agent(name: str) -> ContextualAgent[Model]:
    agent: ContextualAgent[Model] = registry.load(name, "bandits").AGENT
    return agent


def declared_settings(name: str) -> Callable[..., object]:
    return load_agent(name).settings


def task_defaults(name: str, task: Task) -> Settings:
    return {}


def check(name: str, settings: Settings, task: Task, budget: Budget) -> None:
    if budget.measures:
        raise InputError(f"the measure `{budget.measures[0]}` is not for contextual agents.")
    stream_of(task, 1, 0)


def metric_names(task: Task, budget: Budget) -> list[str]:
    return ["regret", "mean_return", "final_return"]


def vmap_key(name: str, settings: Settings, task: Task, budget: Budget) -> None:
    """Each run goes alone."""


def stream_of(task: Task, rows: int, seed: int) -> Stream:
    stream = call(builder(task.name), task.settings, task.name, rows, seed)
    assert isinstance(stream, Stream)
    return stream


def train(name: str, members: Sequence[Member], task: Task, budget: Budget) -> list[RunResult]:
    ((settings, seed),) = members
    (cases, is_label, delay), agent = stream_of(task, budget.total, seed), load_agent(name)
    rng = streams.generator(seed, streams.Stream.AGENT)
    uniforms, actions = rng.random(len(cases.means)), np.zeros(len(cases.means), int)
    problem = Problem(is_label, cases.means.shape[1], cases.action_features)
    chooser, started = agent.create(problem, rng, agent.settings(**settings)), time.perf_counter()
    play = chooser.play if isinstance(chooser, Learner) else partial(_step_by_step, chooser)
    play(cases.contexts, cases.rewards, uniforms, actions, delay)
    seconds, taken = time.perf_counter() - started, (np.arange(len(actions)), actions)
    regrets, rewards = cases.means.max(axis=1) - cases.means[taken], cases.rewards[taken]

    def metrics(stop: int) -> dict[str, float]:
        paid = rewards[:stop]
        final = paid[-max(int(FINAL_SHARE * len(paid)), 1) :].mean()
        found: dict[str, SupportsFloat] = {
            "steps": len(paid),
            "regret": regrets[:stop].sum(),
            "mean_return": paid.mean(),
        }
        return {name: float(x) for name, x in (found | {"final_return": final}).items()}

    # A table that is shorter than the budget ends the run, and its curves then stay level.
    marks = np.minimum(budget.marks, len(actions))
    starts = np.maximum(marks - budget.interval, 0)
    totals = np.append(0, rewards.cumsum())
    curves = {
        "regret": regrets.cumsum()[marks - 1],
        "return": (totals[marks] - totals[starts]) / (marks - starts),
    }
    checkpoints = {stop: Snapshot(metrics(stop)) for stop in budget.checkpoints}
    return [RunResult(metrics(len(actions)) | {"seconds": seconds}, curves, {}, checkpoints)]


def _step_by_step(
    chooser: Chooser, contexts: Floats, rewards: Floats, uniforms: Floats, actions: Ints, delay: int
) -> None:
    for row, uniform in enumerate(uniforms):
        chances = np.asarray(chooser.chances(contexts[row : row + 1]), float)
        if chances.shape != (1, rewards.shape[1]) or not (
            chances.min() >= 0 and abs(chances.sum() - 1) < 1e-4
        ):
            raise misbehaving(chooser.chances, "must return rows × actions of probabilities")
        actions[row] = drawn(chances, np.array([uniform]))[0]
        if row >= delay:
            past = slice(row - delay, row - delay + 1)
            chooser.learn(contexts[past], actions[past], rewards[row - delay, actions[past]])
