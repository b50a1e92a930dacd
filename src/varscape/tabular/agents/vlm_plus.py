"""VLM+: plans on a learned model, and pays for ignorance what removing it is worth.

a = argmax Q⁺(s,a),  with a bonus b for each pair, where  n·b = U·E(error of Q(s,a) − b)⁺

That is the loss per try at which doubling a pair's n tries just pays over the U uses left of what
they teach. The error's posterior comes from a map of noise that all pairs fit together
(`estimators.population`), so noise alone earns no bonus. The error may also be a surprise that no
sample has shown (`tabular.surprise`), which is all that an untried pair is worth.
"""

from typing import Literal, NamedTuple

import numpy as np
from numpy.random import Generator

from varscape.core.arrays import Array, Floats, Records
from varscape.core.jit import jitable, subroutine
from varscape.estimators import population
from varscape.tabular import learned_model, parts, planner, surprise
from varscape.tabular.learned_model import ENDS, GOES_ON, Model
from varscape.tabular.parts import Problem, Step
from varscape.tabular.planner import ENDLESS

# These are heuristics, and are not derived. The study `explore` measures them together.
HORIZON_FACTOR = 3  # H over the episodes left: learning can stop early, unlike a doubling
OPEN_HORIZON_FACTOR = 8  # H over the episodes so far, where the budget is not known
HEAD_START = 100  # episodes, added to those so far
STEPS_PER_EPISODE = 1_000  # that count as one where episodes never end
NOISELESS_SHARE = 0.05  # with fewer noisy pairs, no reward is expected above the best one seen
TIE_BREAK = 1e-9  # over n, in place of a bonus of 0, so that the least tried goes first
# These trade accuracy for time.
FITTED_PAIRS = 1_000  # more would not sharpen the priors
REFIT_SOONEST, REFIT_LATEST = 20, 3  # between refits, a 20th to a third of the steps so far pass
STEPS_PER_SPARE_PAIR = 15  # between refits, for each pair past FITTED_PAIRS
BONUS_LIFE = 16  # a bonus is due again after a sixteenth more tries


class VLMPlus(NamedTuple):
    q: Floats  # in the user's units
    model: Model
    planner: planner.Planner
    choices: Records  # of each pair
    survey: Records  # one record, from the last refit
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
        choices=problem.records(planner.CHOICE).ravel(),
        survey=np.zeros(1, [*surprise.SURVEY, ("next_refit", "i8")]),
        problem=problem if use_budget else problem._replace(n_episodes=0, n_steps=0),
        has_bonus=bonus,
        rng=rng,
    )


@jitable
def act(agent: VLMPlus, state: int) -> int:
    """Choices whose outcome is still pending count as tries, so that a batch spreads out."""
    model, plan, choices = agent.model, agent.planner, agent.choices
    planner.sweep(plan, model, choices, planner.backups(model))
    left = planner.steps_left(plan, model, agent.problem.horizon)
    planner.back_up(plan, model, choices, state, left)
    scores, first = plan.optimistic_q, state * model.n_actions
    for a in range(len(scores)):
        n, choice = model.pairs[first + a]["n"], choices[first + a]
        if choice["pending"]:
            bonus = choice["bonus"] if n else plan.untried[state]
            scores[a] = scores[a] - bonus * choice["pending"] / (max(n, 1.0) + choice["pending"])
    action = parts.argmax(scores, agent.rng)
    choices[first + action]["pending"] += 1
    return action


@jitable
def update(agent: VLMPlus, step: Step) -> None:
    model, plan, choices, totals = agent.model, agent.planner, agent.choices, agent.model.totals[0]
    index = step.state * model.n_actions + step.action
    had_frontier, n_met = learned_model.has_frontier(model), totals["n_met"]
    is_outdated, choice = learned_model.observe(model, step), choices[index]
    choice["pending"] = max(choice["pending"] - 1, 0.0)
    if is_outdated or totals["steps"] >= agent.survey[0]["next_refit"]:
        refit(agent)
    elif model.pairs[index]["n"] >= choice["due"]:
        update_bonus(agent, index, update_untried(agent, step.state))
    for state in model.met[n_met : totals["n_met"]]:
        meet(agent, state, step.state)
    has_finished = had_frontier and not learned_model.has_frontier(model)
    planner.restart_if_stale(plan, model, choices, has_finished)
    planner.back_up(plan, model, choices, step.state, ENDLESS)
    if plan.status[0]["is_timed"]:
        planner.back_up_last_steps(plan, model, choices, step.state)
    for a in range(model.n_actions):
        agent.q[step.state, a] = totals["origin"] + totals["unit"] * plan.q[step.state, a]


@subroutine
def meet(agent: VLMPlus, state: int, earlier: int) -> None:
    """A new state starts from the values of the one before it."""
    outlooks = agent.planner.outlooks
    for left in range(len(outlooks)):
        outlooks[left, state]["value"] = outlooks[left, earlier]["value"]
    update_untried(agent, state)
    for left in range(len(outlooks)):
        planner.back_up(agent.planner, agent.model, agent.choices, state, left)


@jitable
def effective_horizon(agent: VLMPlus) -> float:
    """H: how many more episodes will gain from what is learned now."""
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
    model, totals = agent.model, agent.model.totals[0]
    tried, steps, endings = model.tried[: totals["n_tried"]], totals["steps"], 0.0
    for kind in range(2):
        stride = 1 + len(tried) // FITTED_PAIRS if kind == GOES_ON else 1
        population.refit(model.populations[kind], model.rewards[kind], tried[::stride])
    surprise.survey(agent.survey[0], model)
    for state in model.met[: totals["n_met"]]:
        uses = update_untried(agent, state)
        for index in range(state * model.n_actions, (state + 1) * model.n_actions):
            if model.pairs[index]["n"]:
                update_bonus(agent, index, uses)
                endings += model.rewards[ENDS, index]["n"]
    agent.planner.status[0]["is_timed"] = 2 * endings < totals["episodes"]
    spare = STEPS_PER_SPARE_PAIR * (len(tried) - FITTED_PAIRS)
    wait = min(steps // REFIT_LATEST, max(steps // REFIT_SOONEST, 2 * len(tried), spare))
    agent.survey[0]["next_refit"] = steps + max(1, wait)


@subroutine
def update_untried(agent: VLMPlus, state: int) -> float:
    """Their bonus in this state. Returns U."""
    uses = effective_horizon(agent) * learned_model.reach(agent.model, state)
    value = agent.planner.outlooks[ENDLESS, state]["value"]
    agent.planner.untried[state] = uses * surprise.expected(
        agent.survey[0], agent.model, value, 0.0
    )
    return uses


@subroutine
def update_bonus(agent: VLMPlus, index: int, uses: float) -> None:
    """A tried pair's reward, ignorance and bonus."""
    model, outlooks, pair = agent.model, agent.planner.outlooks[ENDLESS], agent.model.pairs[index]
    n, main = pair["n"], ENDS if model.rewards[ENDS, index]["n"] > pair["n"] / 2 else GOES_ON
    pair["reward"] = extra = 0.0
    for kind in (1 - main, main):  # the main kind last, so that its posterior stays at hand
        cell = model.rewards[kind, index]
        if cell["n"]:
            population.update_posterior(model.populations[kind], cell)
            pair["reward"] += cell["n"] / n * cell["estimate"]
            extra += (cell["n"] / n) ** 2 * cell["ignorance"] * (kind != main)
    fitted = model.populations[main]
    prior, share = fitted.prior[0], cell["n"] / n
    if learned_model.moves(model):
        extra += learned_model.transition_ignorance(
            model, index, outlooks, planner.discount(agent.planner)
        )
    pair["ignorance"] = share**2 * cell["ignorance"] + extra
    borrowed = population.tries_to_match(cell) - cell["n"] + model.totals[0]["concentration"]
    odds = uses / (n + borrowed)
    bonus = population.value_of_information(fitted.posterior, cell["estimate"], share, extra, odds)
    if prior["noisy_share"] < NOISELESS_SHARE and not cell["m2"]:
        elsewhere = population.value_of_information(fitted.posterior, 0.0, 0.0, extra, odds)
        bonus = min(bonus, max(prior["high"] - cell["estimate"], 0.0) + elsewhere)
    value = outlooks[index // model.n_actions]["value"]
    bonus += uses / n * surprise.expected(agent.survey[0], model, value, n)
    choice = agent.choices[index]
    choice["bonus"], choice["due"] = (
        (bonus or TIE_BREAK / n) * agent.has_bonus,
        n + 1 + n // BONUS_LIFE,
    )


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
        "bonus": unit * agent.choices[here]["bonus"],
    }
