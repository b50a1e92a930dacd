"""What `vlm_context` believes where there are no features: the map of noise that `vlm_plus` has."""

import numpy as np

from varscape.bandits.history import Outcomes
from varscape.bandits.layer import Layer, Sight
from varscape.bandits.learner import View
from varscape.bandits.rare_rewards import unseen_worth
from varscape.core.arrays import Floats, Ints, Records
from varscape.core.jit import compiled
from varscape.estimators import population
from varscape.estimators.population import BELIEF, Population

HORIZON_FACTOR, HEAD_START = 8, 100  # the choices to come, over those so far and this many more
FITTING_STEPS = 4
UNTRIED_OPTIMISM = 10.0  # in the rewards' standard deviations
CLEAR_ERRORS = 2.5
LEAST_VARIANCE = 1e-10


def view_of(outcomes: Outcomes, n_actions: int, has_one_noise: bool) -> View:
    rewards = outcomes.rewards if len(outcomes) else np.zeros(1)
    centre, scale = float(rewards.mean()), float(rewards.std()) or abs(float(rewards[0])) or 1.0
    cells, bonuses = np.zeros(n_actions, BELIEF), np.zeros(n_actions)
    if len(outcomes):
        fitted = population.create_population(has_one_noise)
        uses, rewards = uses_after(len(outcomes)), (rewards - centre) / scale
        _fit(fitted, cells, outcomes.actions, rewards, uses, bonuses)
        unseen = unseen_worth(rewards, outcomes.actions, n_actions, uses)
        bonuses = np.maximum(bonuses, unseen)
        cells["ignorance"] = np.maximum(cells["ignorance"], (unseen / np.log(uses)) ** 2)
    is_known = cells["ignorance"] > 0  # not while it is untried, or all rewards have been equal
    variances = np.where(is_known, cells["ignorance"], 1 / (cells["n"] + 1))
    variances = variances.clip(LEAST_VARIANCE)
    optimism = np.where(is_known, bonuses / np.sqrt(variances), UNTRIED_OPTIMISM)
    noise = np.where(is_known, cells["noise"].clip(LEAST_VARIANCE), 1)
    layer = Layer(
        np.zeros((n_actions, 1)), variances.reshape(-1, 1, 1), noise, optimism, np.zeros(2)
    )

    def see(contexts: Floats) -> Sight:
        ones = np.ones((len(contexts), 1))
        return Sight(ones * cells["estimate"], ones, ones[:, 0])

    return View(see, layer, np.ones(1), centre, scale)


def was_led(outcomes: Outcomes, late: int) -> bool:
    """Whether the usual action of the `late` outcomes was clearly the best before them.

    Better times are then no reason to doubt it.
    """
    leader = np.bincount(outcomes.actions[-late:]).argmax()
    _, actions, rewards, _ = outcomes.part(slice(-late))
    is_leader = actions == leader
    if is_leader.all() or not is_leader.any():
        return False
    lead = rewards[is_leader].mean() - rewards[~is_leader].mean()
    return bool(lead > CLEAR_ERRORS * (rewards.var() / is_leader.var() / len(rewards)) ** 0.5)


def uses_after(count: int) -> float:
    return float(HORIZON_FACTOR * (count + HEAD_START))


@compiled
def _fit(
    fitted: Population, cells: Records, actions: Ints, rewards: Floats, uses: float, bonuses: Floats
) -> None:
    for row in range(len(actions)):
        population.observe(fitted, cells[actions[row]], rewards[row])
    for _ in range(FITTING_STEPS):
        population.refit(fitted, cells, np.arange(len(cells)))
    prior = fitted.prior[0]
    for action in range(len(cells)):
        cell = cells[action]
        if cell["n"] and prior["spread2"]:
            population.update_posterior(fitted, cell)
            odds = uses / population.tries_to_match(cell)
            bonuses[action] = population.value_of_information(
                fitted.posterior, cell["estimate"], 1.0, 0.0, odds
            )
