"""VLM+: plans on a learned model, and pays for ignorance what removing it is worth.

a = argmax Q(s,a) + b(s,a),  where  n·b = H·E(error of Q(s,a) − b)⁺

That is the loss per try at which doubling a pair's n tries just pays over the H episodes left. The
error's posterior comes from a map of noise that all pairs fit together (`estimators.population`),
so noise alone earns no bonus. Untried actions come first, and the planner seeks them out.
"""

import math
from typing import Literal, NamedTuple

import numpy as np
from numpy.random import Generator

from varscape.core.arrays import Array, Floats, Ints, Records
from varscape.core.jit import jitable, subroutine
from varscape.estimators import population
from varscape.tabular import learned_model, parts, planner
from varscape.tabular.learned_model import ENDS, GOES_ON, Model
from varscape.tabular.parts import Problem, Step

# These are heuristics, and are not derived. The study `explore` measures them together.
HORIZON_FACTOR = 3  # H over the episodes left: learning can stop early, unlike a doubling
OPEN_HORIZON_FACTOR = 8  # H over the episodes so far, where the budget is not known
HEAD_START = 100  # episodes, added to those so far
STEPS_PER_EPISODE = 1_000  # that count as one where episodes never end
PROPAGATED = 0.15  # of a bonus, to the states that lead to it; all would add up too high
DISCOVERY = 0.4  # of a state's value
UNTRIED = 10  # in reward scales a step
FITTED_PAIRS = 1_000  # more would not sharpen the priors
REFIT_SOONEST, REFIT_LATEST = 20, 3  # between refits, a 20th to a third of the steps so far pass
STEPS_PER_SPARE_PAIR = 15  # between refits, for each pair past FITTED_PAIRS
BONUS_LIFE = 16  # a bonus is due again after a sixteenth more tries
NOISELESS_SHARE = 0.5  # with fewer noisy pairs, no reward is expected above the best one seen
TIE_BREAK = 1e-9  # over n, in place of a bonus of 0, so that the least tried goes first
CHOICE = np.dtype([("bonus", "f8"), ("pending", "f8"), ("due", "f8")])


class VLMPlus(NamedTuple):
    q: Floats  # in the user's units
    model: Model
    planner: planner.Planner
    choices: Records  # of each pair
    next_refit: Ints
    scores: Floats
    problem: Problem
    has_bonus: bool
    rng: Generator


def create(
    problem: Problem,
    rng: Generator,
    *,
    use_budget: bool = True,
    noise: Literal["own", "pooled"] = "own",
    bonus: bool = True,
) -> VLMPlus:
    return VLMPlus(
        q=problem.table(),
        model=learned_model.create_model(problem, noise == "pooled"),
        planner=planner.create_planner(problem),
        choices=problem.records(CHOICE).ravel(),
        next_refit=np.zeros(1, np.int64),
        scores=np.zeros(problem.n_actions),
        problem=problem if use_budget else problem._replace(n_episodes=0, n_steps=0),
        has_bonus=bonus,
        rng=rng,
    )


@jitable
def act(agent: VLMPlus, state: int) -> int:
    """Choices whose outcome is still pending count as tries, so that a batch spreads out."""
    model, plan, first = agent.model, agent.planner, state * agent.problem.n_actions
    planner.sweep(plan, model, state, planner.backups(model))
    left = agent.problem.horizon - model.totals[0]["clock"]
    is_near_limit = 0 < left <= planner.LAST_STEPS < agent.problem.horizon and not is_seeking(agent)
    for a in range(len(agent.scores)):
        pair = first + a
        n, choice = model.pairs[pair]["n"], agent.choices[pair]
        if not n:
            agent.scores[a] = parts.forced(choice["pending"])
            continue
        value = plan.optimistic_q[state, a]
        if is_near_limit:
            value = planner.finite_horizon_q(plan, model, pair, left) + plan.propagated_bonus[pair]
        agent.scores[a] = value + choice["bonus"] * n / (n + choice["pending"])
    action = parts.argmax(agent.scores, agent.rng)
    agent.choices[first + action]["pending"] += 1
    return action


@jitable
def update(agent: VLMPlus, step: Step) -> None:
    model, plan, totals = agent.model, agent.planner, agent.model.totals[0]
    index = step.state * model.n_actions + step.action
    was_seeking, n_met = is_seeking(agent), totals["n_met"]
    is_outdated, choice = learned_model.observe(model, step), agent.choices[index]
    choice["pending"] = max(choice["pending"] - 1, 0.0)
    if is_outdated or totals["steps"] >= agent.next_refit[0] or (was_seeking and is_late(agent)):
        refit(agent)
    elif model.pairs[index]["n"] >= choice["due"]:
        update_bonus(agent, index)
    for state in model.met[n_met : totals["n_met"]]:
        plan.optimistic_values[state] = max(plan.status[0]["untried"], 0.0)
    if was_seeking and not is_seeking(agent):
        planner.restart(plan, model, planner.THOROUGH)
    elif was_seeking and planner.is_stale(plan, model):
        planner.restart(plan, model, planner.ROUGH)
    planner.sweep(plan, model, step.state, 0)
    if agent.problem.horizon > planner.LAST_STEPS:
        planner.back_up_finite_horizon(plan, model, step.state)
    for a in range(model.n_actions):
        agent.q[step.state, a] = totals["origin"] + totals["unit"] * plan.q[step.state, a]


@jitable
def is_late(agent: VLMPlus) -> bool:
    totals, told = agent.model.totals[0], agent.problem
    steps, episodes = int(totals["steps"]), int(totals["episodes"])
    return 0 < told.n_episodes < 2 * episodes or 0 < told.n_steps < 2 * steps


@jitable
def is_seeking(agent: VLMPlus) -> bool:
    """Untried actions are sought out until half of a known budget is spent."""
    return learned_model.has_frontier(agent.model) and not is_late(agent)


@jitable
def effective_horizon(agent: VLMPlus) -> float:
    """H."""
    told, totals = agent.problem, agent.model.totals[0]
    steps, episodes = int(totals["steps"]), int(totals["episodes"])
    if episodes < told.n_episodes:
        return HORIZON_FACTOR * float(told.n_episodes - episodes)
    endless = steps / STEPS_PER_EPISODE
    if steps < told.n_steps:
        return HORIZON_FACTOR * (told.n_steps - steps) * (episodes + 1 + endless) / (steps + 1)
    return OPEN_HORIZON_FACTOR * (episodes + HEAD_START + endless)


@subroutine
def refit(agent: VLMPlus) -> None:
    """Fits the priors again, and with them every bonus. Its cost is spread over as many steps."""
    model, steps = agent.model, agent.model.totals[0]["steps"]
    tried, scale, rate, last = model.tried[: model.totals[0]["n_tried"]], 0.0, 0.0, 0.0
    for kind in range(2):
        stride = 1 + len(tried) // FITTED_PAIRS if kind == GOES_ON else 1
        population.refit(model.populations[kind], model.rewards[kind], tried[::stride])
        scale = max(scale, model.populations[kind].prior[0]["scale"])
    for index in tried:
        update_bonus(agent, index)
        rate = max(rate, model.rewards[GOES_ON, index]["estimate"])
        last = max(last, model.rewards[ENDS, index]["estimate"])
    scale = max(scale, abs(model.populations[GOES_ON].prior[0]["centre"])) or 1.0
    optimistic = last + (rate + UNTRIED * scale) / (1 - agent.planner.gamma)
    agent.planner.status[0]["untried"] = -np.inf if is_late(agent) else optimistic
    usual = min(steps // REFIT_LATEST, max(steps // REFIT_SOONEST, 2 * len(tried)))
    agent.next_refit[0] = steps + max(1, usual, STEPS_PER_SPARE_PAIR * (len(tried) - FITTED_PAIRS))


@subroutine
def update_bonus(agent: VLMPlus, index: int) -> None:
    """A pair's reward, ignorance and bonus."""
    model, plan, pair = agent.model, agent.planner, agent.model.pairs[index]
    n, main = pair["n"], ENDS if model.rewards[ENDS, index]["n"] > pair["n"] / 2 else GOES_ON
    pair["reward"] = extra = discovery = 0.0
    for kind in (1 - main, main):  # the main kind last, so that its posterior stays at hand
        cell = model.rewards[kind, index]
        if cell["n"]:
            population.update_posterior(model.populations[kind], cell)
            pair["reward"] += cell["n"] / n * cell["estimate"]
            extra += (cell["n"] / n) ** 2 * cell["ignorance"] * (kind != main)
    uses, fitted = effective_horizon(agent), model.populations[main]
    prior, share = fitted.prior[0], cell["n"] / n
    if model.successors.links[0]["next"]:
        extra += learned_model.transition_ignorance(model, index, plan.values, plan.gamma)
        scale = model.populations[GOES_ON].prior[0]["scale"]
        size = abs(plan.values[index // model.n_actions]) + scale
        odds = learned_model.chance_of_discovery(model, index) * uses / n
        discovery = DISCOVERY * size * (math.sqrt(1 + odds) - 1)  # as if sizes were heavy-tailed
    pair["ignorance"] = share**2 * cell["ignorance"] + extra
    # The prior counts as tries too, and so must be matched by new ones.
    odds = uses / (n + (cell["noise"] / prior["spread2"] / 2 if prior["spread2"] else 0.0))
    bonus = population.value_of_information(fitted.posterior, cell["estimate"], share, extra, odds)
    if prior["noisy_share"] < NOISELESS_SHARE:
        elsewhere = population.value_of_information(fitted.posterior, 0.0, 0.0, extra, odds)
        bonus = min(bonus, max(prior["high"] - cell["estimate"], 0.0) + elsewhere)
    bonus, choice = (bonus or TIE_BREAK / n) * agent.has_bonus, agent.choices[index]
    choice["bonus"], choice["due"] = (1 - PROPAGATED) * bonus, n + 1 + n // BONUS_LIFE
    plan.propagated_bonus[index] = PROPAGATED * bonus + discovery


def beliefs(agent: VLMPlus, state: int) -> dict[str, Array]:
    """What it believes about each action, in the user's units."""
    model, totals = agent.model, agent.model.totals[0]
    here = slice(state * model.n_actions, (state + 1) * model.n_actions)
    pairs, rewards = model.pairs[here], model.rewards[:, here]
    unit = np.where(pairs["n"] > 0, totals["unit"], np.nan)
    noise = rewards["n"] * (rewards["noise"] + (rewards["estimate"] - pairs["reward"]) ** 2)
    error = unit * np.sqrt(pairs["ignorance"])
    return {
        "n": pairs["n"].astype(int),
        "pending": agent.choices[here]["pending"].astype(int),
        "value": totals["origin"] + unit * agent.planner.q[state],
        "aleatoric_std": unit * np.sqrt(noise.sum(axis=0) / np.maximum(pairs["n"], 1)),
        "epistemic_std": np.where(error > 0, error, np.inf),
        "bonus": unit * (agent.choices[here]["bonus"] + agent.planner.propagated_bonus[here]),
    }
