"""Value iteration on a learned model, a few states at a time.

It keeps two values: the plain one, and a hopeful one that counts what exploring may bring.
"""

from typing import NamedTuple

import numpy as np

from varscape.core.arrays import Array, Floats
from varscape.core.jit import jitable, subroutine
from varscape.tabular import learned_model
from varscape.tabular.learned_model import Model
from varscape.tabular.parts import Problem

UNKNOWN_HORIZON = 100
LAST_STEPS = 4  # before a time limit, which get values of their own
ROUGH, THOROUGH = 4, 40  # sweeps after starting afresh
LARGE_MODEL = 300  # states
BACKUPS = 8  # a step; nine times as many at first, when the model changes most


class Planner(NamedTuple):
    q: Floats
    hoped: Floats
    values: Floats
    hopes: Floats
    closing: Floats  # steps left × states
    lure: Floats  # what each pair adds to the hope of reaching it
    status: Array
    gamma: float


def create_planner(problem: Problem) -> Planner:
    reach = 1.5 * min(problem.horizon or UNKNOWN_HORIZON, 4 * problem.n_states)
    values, hopes = np.zeros(problem.n_states), np.zeros(problem.n_states)
    closing = np.zeros((LAST_STEPS + 1, problem.n_states))
    status = np.zeros(1, [("untried", "f8"), ("cursor", "i8"), ("restarted", "i8")])
    lure, gamma = problem.table().ravel(), 1 - 1 / reach if problem.horizon != 1 else 0.0
    return Planner(problem.table(), problem.table(), values, hopes, closing, lure, status, gamma)


@subroutine
def sweep(planner: Planner, model: Model, state: int, others: int) -> None:
    """Backs up `others` states in turn, the latest found first, and then `state`."""
    status, links = planner.status[0], model.successors.links
    for turn in range(others + 1):
        if turn < others:
            status["cursor"] = (status["cursor"] or model.totals[0]["n_met"]) - 1
        s = model.met[status["cursor"]] if turn < others else state
        value = hope = -np.inf
        for a in range(model.n_actions):
            index, hoped = s * model.n_actions + a, status["untried"]
            pair = model.pairs[index]
            if pair["n"]:
                at, plain, hoped = model.successors.first[index], 0.0, 0.0
                while at:
                    plain += links[at]["count"] * planner.values[links[at]["state"]]
                    hoped += links[at]["count"] * planner.hopes[links[at]["state"]]
                    at = links[at]["next"]
                share = planner.gamma / pair["n"]
                planner.q[s, a] = plain = pair["reward"] + share * plain
                hoped, value = (
                    pair["reward"] + planner.lure[index] + share * hoped,
                    max(value, plain),
                )
            planner.hoped[s, a], hope = hoped, max(hope, hoped)
        planner.values[s] = value if value > -np.inf else 0.0
        planner.hopes[s] = hope if hope > -np.inf else 0.0


@jitable
def backups(model: Model) -> int:
    totals = model.totals[0]
    return int(min(BACKUPS * (1 + 16_000 / (2_000 + totals["steps"])), 4 * (totals["n_met"] - 1)))


@jitable
def start_afresh(planner: Planner, model: Model, sweeps: int) -> None:
    """From the value of wandering, because backups raise values quickly, but lower them slowly."""
    totals = model.totals[0]
    wandering = model.populations[learned_model.GOES_ON].prior[0]["centre"] / (1 - planner.gamma)
    for state in model.met[: totals["n_met"]]:
        planner.hopes[state] = planner.values[state] = min(planner.values[state], wandering)
    planner.status[0]["cursor"], planner.status[0]["restarted"] = 0, totals["steps"]
    sweep(planner, model, model.met[0], sweeps * totals["n_met"])


@jitable
def hopes_are_stale(planner: Planner, model: Model) -> bool:
    """In a large model, the backups of each step cannot keep up with a moving frontier."""
    totals = model.totals[0]
    is_due = totals["steps"] - planner.status[0]["restarted"] > totals["n_met"]
    return bool(totals["n_met"] > LARGE_MODEL and is_due)


@jitable
def closing_value(planner: Planner, model: Model, index: int, left: int) -> float:
    """A tried pair's value with `left` steps to go."""
    reward: float = model.pairs[index]["reward"]
    return reward + learned_model.ahead(model, index, planner.closing[left - 1])


@jitable
def back_up_closing(planner: Planner, model: Model, state: int) -> None:
    for left in range(1, LAST_STEPS):
        best = -np.inf
        for index in range(state * model.n_actions, (state + 1) * model.n_actions):
            if model.pairs[index]["n"]:
                best = max(best, closing_value(planner, model, index, left))
        planner.closing[left, state] = best if best > -np.inf else 0.0
