"""Value iteration on a learned model, a few states at a time.

Q⁺(s,a) = Q(s,a) + √(b(s,a)² + ahead²),    ahead = γ·E[max Q⁺(s′,·) − max Q(s′,·)]

The bonuses along a path stand for independent errors, so they add in squares. Where moves are
random, a pair with few tries is drawn towards the state's other actions, and an untried one is
their mean.
"""

import math
from typing import NamedTuple

import numpy as np

from varscape.core.arrays import Floats, Records
from varscape.core.jit import jitable, subroutine
from varscape.tabular import learned_model
from varscape.tabular.learned_model import Model
from varscape.tabular.parts import UNKNOWN_HORIZON, Problem

# These trade accuracy for time.
LOOKAHEAD = 1.5  # 1/(1 − γ), in lengths of an episode
LONGEST_WALK = 4  # steps for each state: a long episode counts as no longer than this
MILD_GAMMA = 1 - 1 / (LOOKAHEAD * UNKNOWN_HORIZON)
LAST_STEPS = 4  # before a time limit, which get values of their own
ROUGH, THOROUGH = 4, 40  # sweeps after a restart
BACKUPS, MOST_SWEEPS = 3, 4  # a step; a small model needs no more than a few sweeps
EARLY_BACKUPS, EARLY_STEPS = 160_000, 2_000  # more at first, when most changes

ENDLESS = 0  # in place of the steps left
CHOICE = np.dtype([("bonus", "f8"), ("pending", "f8"), ("due", "f8")])
OUTLOOK = np.dtype([("value", "f8"), ("ahead", "f8")])
STATUS = np.dtype([(name, "i8") for name in ("cursor", "restarted", "tried_then", "is_timed")])


class Planner(NamedTuple):
    q: Floats  # states × actions
    optimistic_q: Floats  # of the state that was last backed up
    timed_q: Floats  # the same, near a time limit
    outlooks: Records  # steps left × states
    untried: Floats  # the bonus of each state's untried actions
    status: Records  # one record
    gamma: float  # where episodes are cut at a time limit


def create_planner(problem: Problem) -> Planner:
    longest = max(LONGEST_WALK * problem.n_states, UNKNOWN_HORIZON)
    reach = LOOKAHEAD * min(problem.horizon or UNKNOWN_HORIZON, longest)
    return Planner(
        q=problem.table(),
        optimistic_q=np.zeros(problem.n_actions),
        timed_q=np.zeros(problem.n_actions),
        outlooks=np.zeros((LAST_STEPS + 1, problem.n_states), OUTLOOK),
        untried=np.ones(problem.n_states),
        status=np.zeros(1, STATUS),
        gamma=1 - 1 / reach if problem.horizon != 1 else 0.0,
    )


@jitable
def discount(planner: Planner) -> float:
    """Where episodes end by themselves, a strong one would only slight the later rewards."""
    return planner.gamma if planner.status[0]["is_timed"] else max(planner.gamma, MILD_GAMMA)


@subroutine
def back_up(planner: Planner, model: Model, choices: Records, state: int, left: int) -> None:
    """With so many steps `left`."""
    links, first = model.successors.links, state * model.n_actions
    q, upper = planner.timed_q if left else planner.q[state], planner.optimistic_q
    later, gamma = (left - 1, 1.0 * (left > 1)) if left else (ENDLESS, discount(planner))
    alpha, weights, usual, usual_ahead = model.totals[0]["concentration"], 0.0, 0.0, 0.0
    for a in range(model.n_actions):
        pair, at, value, ahead = model.pairs[first + a], model.successors.first[first + a], 0.0, 0.0
        while at:
            outlook = planner.outlooks[later, links[at]["state"]]
            value += links[at]["count"] * outlook["value"]
            ahead += links[at]["count"] * outlook["ahead"]
            at = links[at]["next"]
        share = 1 / (pair["n"] + alpha) if pair["n"] else 0.0
        q[a] = (pair["n"] * pair["reward"] + gamma * value) * share
        upper[a], weights = gamma * ahead * share, weights + pair["n"] * share
        usual, usual_ahead = usual + q[a], usual_ahead + upper[a]
    outlook = planner.outlooks[left, state]
    best = top = -np.inf
    usual, usual_ahead = (
        (usual / weights, usual_ahead / weights) if weights else (outlook["value"], 0.0)
    )
    for a in range(model.n_actions):
        n = model.pairs[first + a]["n"]
        rest = alpha / (n + alpha) if n else 1.0
        bonus = choices[first + a]["bonus"] if n else planner.untried[state]
        q[a] += rest * usual
        ahead = upper[a] + rest * usual_ahead
        upper[a] = q[a] + math.sqrt(bonus**2 + ahead**2)
        # A first try comes only once, so a loop of states must not gather its bonus again.
        best, top = max(best, q[a]), max(top, upper[a] if n else q[a] + max(bonus, ahead))
    outlook["value"], outlook["ahead"] = best, top - best


@jitable
def sweep(planner: Planner, model: Model, choices: Records, count: int) -> None:
    """Backs up so many states in turn, the latest found first."""
    status = planner.status[0]
    for _ in range(count):
        status["cursor"] = (status["cursor"] or model.totals[0]["n_met"]) - 1
        back_up(planner, model, choices, model.met[status["cursor"]], ENDLESS)


@jitable
def backups(model: Model) -> int:
    totals = model.totals[0]
    wanted = BACKUPS + EARLY_BACKUPS / (EARLY_STEPS + totals["steps"])
    return int(min(wanted, MOST_SWEEPS * (totals["n_met"] - 1)))


@jitable
def steps_left(planner: Planner, model: Model, horizon: int) -> int:
    """They count only near a time limit at which most episodes are cut."""
    left: int = horizon - model.totals[0]["clock"]
    return left if planner.status[0]["is_timed"] and 0 < left <= LAST_STEPS < horizon else ENDLESS


@jitable
def back_up_last_steps(planner: Planner, model: Model, choices: Records, state: int) -> None:
    """One of their values for this state, and for another in turn."""
    turn, left = divmod(model.totals[0]["steps"], LAST_STEPS - 1)
    for s in (state, model.met[turn % model.totals[0]["n_met"]]):
        back_up(planner, model, choices, s, left + 1)


@jitable
def restart_if_stale(planner: Planner, model: Model, choices: Records, has_finished: bool) -> None:
    """Backups raise values quickly but lower them slowly, so a spent bonus would linger.

    It `has_finished` when the last untried action has just been tried.
    """
    totals, status = model.totals[0], planner.status[0]
    is_due = totals["steps"] - status["restarted"] > totals["n_met"]
    if not (has_finished or (is_due and totals["n_tried"] > status["tried_then"])):
        return
    walk = model.populations[learned_model.GOES_ON].prior[0]["centre"] / (1 - discount(planner))
    for state in model.met[: totals["n_met"]]:
        outlook = planner.outlooks[ENDLESS, state]
        outlook["value"], outlook["ahead"] = min(outlook["value"], walk), 0.0
    status["cursor"], status["restarted"] = 0, totals["steps"]
    status["tried_then"] = totals["n_tried"]
    sweep(planner, model, choices, (THOROUGH if has_finished else ROUGH) * totals["n_met"])
