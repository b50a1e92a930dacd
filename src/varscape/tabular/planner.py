"""Value iteration on a learned model, a few states at a time.

It keeps two values: the plain one, and an optimistic one that counts what exploring may bring.
The constants are heuristics, and are not derived.
"""

from typing import NamedTuple

import numpy as np

from varscape.core.arrays import Floats, Records
from varscape.core.jit import jitable, subroutine
from varscape.tabular import learned_model
from varscape.tabular.learned_model import Model
from varscape.tabular.parts import UNKNOWN_HORIZON, Problem

LOOKAHEAD = 1.5  # 1/(1 − γ), in lengths of an episode
LONGEST_WALK = 4  # steps for each state: an episode counts as no longer than this
LAST_STEPS = 4  # before a time limit, which get values of their own
ROUGH, THOROUGH = 4, 40  # sweeps after a restart
LARGE_MODEL = 300  # states
BACKUPS, MOST_SWEEPS = 8, 4  # a step; a small model needs no more than a few sweeps
EARLY_BACKUPS, EARLY_STEPS = 16_000, 2_000  # nine times as many at first, when most changes
STATUS = np.dtype([("untried", "f8"), ("cursor", "i8"), ("restarted", "i8")])


class Planner(NamedTuple):
    q: Floats  # states × actions
    optimistic_q: Floats
    values: Floats  # of each state
    optimistic_values: Floats
    finite_horizon_values: Floats  # steps left × states
    propagated_bonus: Floats  # what each pair adds to the optimistic value of reaching it
    status: Records  # one record
    gamma: float


def create_planner(problem: Problem) -> Planner:
    reach = LOOKAHEAD * min(problem.horizon or UNKNOWN_HORIZON, LONGEST_WALK * problem.n_states)
    q, values = problem.table(), np.zeros(problem.n_states)
    last, status = np.zeros((LAST_STEPS + 1, problem.n_states)), np.zeros(1, STATUS)
    gamma = 1 - 1 / reach if problem.horizon != 1 else 0.0
    return Planner(q, q.copy(), values, values.copy(), last, q.flatten(), status, gamma)


@subroutine
def sweep(planner: Planner, model: Model, state: int, others: int) -> None:
    """Backs up `others` states in turn, the latest found first, and then `state`."""
    status, links = planner.status[0], model.successors.links
    for turn in range(others + 1):
        if turn < others:
            status["cursor"] = (status["cursor"] or model.totals[0]["n_met"]) - 1
        s = model.met[status["cursor"]] if turn < others else state
        value = best_upper = -np.inf
        for a in range(model.n_actions):
            index, upper = s * model.n_actions + a, status["untried"]
            pair = model.pairs[index]
            if pair["n"]:
                at, plain, upper = model.successors.first[index], 0.0, 0.0
                while at:
                    plain += links[at]["count"] * planner.values[links[at]["state"]]
                    upper += links[at]["count"] * planner.optimistic_values[links[at]["state"]]
                    at = links[at]["next"]
                share = planner.gamma / pair["n"]
                planner.q[s, a] = plain = pair["reward"] + share * plain
                upper = pair["reward"] + planner.propagated_bonus[index] + share * upper
                value = max(value, plain)
            planner.optimistic_q[s, a], best_upper = upper, max(best_upper, upper)
        planner.values[s] = value if value > -np.inf else 0.0
        planner.optimistic_values[s] = best_upper if best_upper > -np.inf else 0.0


@jitable
def backups(model: Model) -> int:
    totals = model.totals[0]
    wanted = BACKUPS * (1 + EARLY_BACKUPS / (EARLY_STEPS + totals["steps"]))
    return int(min(wanted, MOST_SWEEPS * (totals["n_met"] - 1)))


@jitable
def restart(planner: Planner, model: Model, sweeps: int) -> None:
    """From a random walk's value, because backups raise values quickly, but lower them slowly."""
    totals = model.totals[0]
    baseline = model.populations[learned_model.GOES_ON].prior[0]["centre"] / (1 - planner.gamma)
    for state in model.met[: totals["n_met"]]:
        value = min(planner.values[state], baseline)
        planner.optimistic_values[state] = planner.values[state] = value
    planner.status[0]["cursor"], planner.status[0]["restarted"] = 0, totals["steps"]
    sweep(planner, model, model.met[0], sweeps * totals["n_met"])


@jitable
def is_stale(planner: Planner, model: Model) -> bool:
    """In a large model, the backups of each step cannot keep up with a moving frontier."""
    totals = model.totals[0]
    is_due = totals["steps"] - planner.status[0]["restarted"] > totals["n_met"]
    return bool(totals["n_met"] > LARGE_MODEL and is_due)


@jitable
def finite_horizon_q(planner: Planner, model: Model, index: int, left: int) -> float:
    """A tried pair's value with `left` steps to go."""
    reward: float = model.pairs[index]["reward"]
    return reward + learned_model.next_value(model, index, planner.finite_horizon_values[left - 1])


@jitable
def back_up_finite_horizon(planner: Planner, model: Model, state: int) -> None:
    for left in range(1, LAST_STEPS):
        best = -np.inf
        for index in range(state * model.n_actions, (state + 1) * model.n_actions):
            if model.pairs[index]["n"]:
                best = max(best, finite_horizon_q(planner, model, index, left))
        planner.finite_horizon_values[left, state] = best if best > -np.inf else 0.0
