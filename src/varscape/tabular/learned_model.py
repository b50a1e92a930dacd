"""A model of a finite environment, learned from steps, in units of its own first reward."""

from typing import NamedTuple

import numpy as np

from varscape.core.arrays import Ints, Records
from varscape.core.jit import jitable, subroutine
from varscape.estimators import population
from varscape.estimators.population import Population
from varscape.tabular import successors
from varscape.tabular.parts import Problem, Step

GOES_ON, ENDS = range(2)  # rewards that end an episode are often of another kind than the others
UNMET, MET, FINAL = range(3)
EARLY_TRIES = 4  # a pair's first repeats, which show how often moves lead somewhere new
MOST_CHOICES = 40  # of an episode; more could overflow, and would change nothing
SPLITTER = 2**27 + 1  # Veltkamp's, for float64
PAIR = np.dtype([(name, "f8") for name in ("n", "reward", "ignorance")])
_COUNTS = ("steps", "episodes", "clock", "n_tried", "n_met", "n_final")
_TOTALS = np.dtype(
    [(name, "f8") for name in ("origin", "unit", "repeats", "novelties", "concentration")]
    + [(name, "i8") for name in _COUNTS]
)


class Model(NamedTuple):
    """Pair s·A + a. `tried` and `met` list pairs and states in the order of their discovery.

    The `concentration` among the totals is a Dirichlet's weight, in tries, on the outcomes that a
    pair has not had. It vanishes if moves are certain.
    """

    pairs: Records
    rewards: Records  # GOES_ON and ENDS × pairs
    populations: tuple[Population, Population]
    successors: successors.Successors
    tried: Ints
    met: Ints
    standing: Ints  # of each state: UNMET, MET or FINAL
    totals: Records  # one record
    n_actions: int


def create_model(problem: Problem, one_noise: bool) -> Model:
    n_states, pairs = problem.n_states, problem.n_states * problem.n_actions
    return Model(
        np.zeros(pairs, PAIR),
        np.zeros((2, pairs), population.BELIEF),
        (population.create_population(one_noise), population.create_population(one_noise)),
        successors.create_successors(problem),
        np.zeros(pairs, np.int64),
        np.zeros(n_states, np.int64),
        np.zeros(n_states, np.int8),
        np.zeros(1, _TOTALS),
        problem.n_actions,
    )


@jitable
def observe(model: Model, step: Step) -> bool:
    """Returns whether the reward was so far from the others that the priors are out of date."""
    totals, index = model.totals[0], step.state * model.n_actions + step.action
    pair, reward = model.pairs[index], _in_own_units(model, step)
    kind = ENDS if step.terminated else GOES_ON
    is_outdated = population.observe(model.populations[kind], model.rewards[kind, index], reward)
    if not pair["n"]:
        model.tried[totals["n_tried"]], totals["n_tried"] = index, totals["n_tried"] + 1
    _meet(model, step.state)
    if step.terminated:
        is_new = model.rewards[ENDS, index]["n"] == 1
        if model.standing[step.next_state] == UNMET:
            model.standing[step.next_state], totals["n_final"] = FINAL, totals["n_final"] + 1
    else:
        _meet(model, step.next_state)
        is_new = successors.count(model.successors, index, step.next_state)
    if 0 < pair["n"] <= EARLY_TRIES:
        totals["repeats"] += 1 / (pair["n"] + totals["concentration"])
        totals["novelties"] += is_new
    if len(model.met) > 1:
        repeats = totals["repeats"] + 1
        totals["concentration"] = (totals["novelties"] + repeats**-0.5) / repeats
    pair["n"] += 1
    ended = step.terminated or step.truncated
    totals["steps"], totals["episodes"] = totals["steps"] + 1, totals["episodes"] + ended
    totals["clock"] = 0 if ended else totals["clock"] + 1
    return is_outdated


@jitable
def _in_own_units(model: Model, step: Step) -> float:
    """Rounded to 26 bits, so that a change of the user's units changes no bit in here."""
    totals = model.totals[0]
    if totals["steps"] == 0 and len(model.met) == 1 and step.terminated:
        totals["origin"] = step.reward
    totals["unit"] = totals["unit"] or abs(step.reward - totals["origin"])
    reward: float = (step.reward - totals["origin"]) / (totals["unit"] or 1.0)
    split = reward * SPLITTER
    return split - (split - reward)


@jitable
def _meet(model: Model, state: int) -> None:
    totals = model.totals[0]
    if model.standing[state] != MET:
        totals["n_final"] -= model.standing[state] == FINAL
        model.standing[state], model.met[totals["n_met"]] = MET, state
        totals["n_met"] += 1


@jitable
def has_frontier(model: Model) -> bool:
    """Whether some state that was met has an untried action."""
    return bool(model.totals[0]["n_tried"] < model.totals[0]["n_met"] * model.n_actions)


@jitable
def moves(model: Model) -> int:
    """How many different ones it has seen, from a pair to a state."""
    return int(model.successors.links[0]["next"])


@subroutine
def transition_ignorance(model: Model, index: int, outlooks: Records, gamma: float) -> float:
    """The variance of a pair's value under a Dirichlet posterior over where it leads.

    An outcome that it has not had is like those of the state's other actions.
    """
    links, pair = model.successors.links, model.pairs[index]
    own_cell = model.rewards[GOES_ON, index]
    at, centre, alpha = (
        model.successors.first[index],
        pair["reward"],
        model.totals[0]["concentration"],
    )
    while at:
        centre += gamma * links[at]["count"] / pair["n"] * outlooks[links[at]["state"]]["value"]
        at = links[at]["next"]
    paid = own_cell["estimate"] if own_cell["n"] else pair["reward"]
    own = near = outcomes = 0.0
    first = index - index % model.n_actions
    for other in range(first, first + model.n_actions):
        at, ends = model.successors.first[other], model.rewards[ENDS, other]
        while at:
            square = (paid + gamma * outlooks[links[at]["state"]]["value"] - centre) ** 2
            near, own = near + square, own + links[at]["count"] * square * (other == index)
            outcomes, at = outcomes + 1, links[at]["next"]
        if ends["n"]:
            square = (ends["estimate"] - centre) ** 2
            near, own = near + square, own + ends["n"] * square * (other == index)
            outcomes += 1
    weight: float = pair["n"] + alpha
    return float((own + alpha * near / outcomes) / weight / (weight + 1))


@jitable
def reach(model: Model, state: int) -> float:
    """How often an episode could come to this state, if it tried.

    Random moves make that harder, and each choice on the way only so much easier.
    """
    totals, visits = model.totals[0], 1.0
    for index in range(state * model.n_actions, (state + 1) * model.n_actions):
        visits += model.pairs[index]["n"]
    episodes = totals["episodes"] + 1
    choices = min(max(totals["steps"] / episodes - 1, 0.0), MOST_CHOICES)
    steered = visits / episodes * float(model.n_actions) ** choices
    return float(min((1 + totals["concentration"]) ** -2, steered))
