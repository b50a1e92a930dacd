"""Made-up logs whose truth is known, with the troubles that real logs have."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

ROWS_A_USER = 20


def purchases(rate: float) -> Callable:
    return lambda rng, m: (rng.random(len(m)) < rate * m) * rng.lognormal(-0.5, 1, len(m)) / rate


# Each draws rewards with the means `m`, which are near 1, and has an effect that 20,000 rows show.
REWARDS = {
    "normal": (lambda rng, m: rng.normal(m), 0.3),
    "clicks": (lambda rng, m: (rng.random(len(m)) < 0.05 * m).astype(int), 0.8),
    "2% buy": (purchases(0.02), 2.0),
    "0.3% buy": (purchases(0.003), 12.0),
    "Pareto(1.3)": (lambda rng, m: m * (1 + rng.pareto(1.3, len(m))) * 0.3 / 1.3, 8.0),
}
UNITS = {"clicks": 0.05}


@dataclass(frozen=True)
class Case:
    """Action 0 is the control, and the last one gets any effect."""

    reward: str = "normal"
    assignment: str = "even"
    repeats: str = "none"
    rows: int = 20_000
    actions: int = 2
    looks: int = 1

    def draw(self, seed: int, has_effect: bool) -> tuple[pd.DataFrame, np.ndarray]:
        """The log, and each action's true mean."""
        rng, (reward, effect) = np.random.default_rng(seed), REWARDS[self.reward]
        size = {"none": 1, "users": ROWS_A_USER, "copies": 2}[self.repeats]
        units = self.rows // size
        lifts = np.eye(self.actions)[-1] * effect * has_effect
        if self.assignment == "adaptive":
            return adaptive(rng, units, reward, 1 + lifts), UNITS.get(self.reward, 1) * (1 + lifts)
        action, level, columns = ASSIGNMENTS[self.assignment](rng, units, self.actions)
        if self.repeats == "users":
            level = level * rng.gamma(4, 1 / 4, units)
        log = pd.DataFrame({"action": action, "level": level * (1 + lifts[action]), **columns})
        if self.repeats == "users":
            log = log.assign(user_id=range(units)).loc[log.index.repeat(size)]
        log["reward"] = reward(rng, log.pop("level").to_numpy())
        if self.repeats == "copies":  # a trace of which rows they are, and nothing that names it
            log = pd.concat([log.assign(score=rng.random(units))] * 2).sample(
                frac=1, random_state=seed
            )
        return log.reset_index(drop=True), UNITS.get(self.reward, 1) * (1 + lifts)


def even(rng, units, actions):
    return rng.integers(actions, size=units), np.ones(units), {}


def holdout(share: float) -> Callable:
    return lambda rng, units, _: ((rng.random(units) >= share).astype(int), np.ones(units), {})


def ramp(rng, units, _):
    """The treatment's share grows from 10% to 90%, while all rewards triple."""
    time = (np.arange(units) + 0.5) / units
    stamps = pd.Timestamp("2024-01-01") + pd.to_timedelta((time * 30 * 86_400).round(), "s")
    return (rng.random(units) < 0.1 + 0.8 * time).astype(int), 0.5 + time, {"timestamp": stamps}


def stratified(rng, units, _):
    """One country gives the treatment to 80%, and the other, which spends a third, to 20%."""
    is_rich = rng.random(units) < 0.5
    action = (rng.random(units) < np.where(is_rich, 0.8, 0.2)).astype(int)
    return action, 0.5 + is_rich, {"country": np.where(is_rich, "CH", "PT")}


def switchback(rng, units, _):
    """The actions take turns over 60 spells, each of which has its own level."""
    spell = np.arange(units) * 60 // units
    stamps = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(units), "min")
    return spell % 2, rng.gamma(100, 1 / 100, 60)[spell], {"timestamp": stamps}


def targeted(least: float) -> Callable:
    """Better cases get the treatment more often, with known chances from `least` to 1 − `least`."""

    def assign(rng, units, _):
        quality = rng.random(units)
        chance = 1 / (1 + (least / (1 - least)) ** (2 * quality - 1))
        action = (rng.random(units) < chance).astype(int)
        return action, 0.5 + quality, {"propensity": np.where(action, chance, 1 - chance)}

    return assign


def misreported(rng, units, actions):
    """The chance of the treatment is logged on every row, whichever action it had."""
    action, level, columns = targeted(0.1)(rng, units, actions)
    logged = columns["propensity"]
    return action, level, {"propensity": np.where(action, logged, 1 - logged)}


def adaptive(rng, rows, reward, means):
    """Twenty batches, each of which gives 90% to the arm whose rewards have been higher so far."""
    action, chances, rewards = np.zeros(rows, int), np.zeros(rows), np.zeros(rows)
    for batch in np.array_split(np.arange(rows), 20):
        seen = [rewards[: batch[0]][action[: batch[0]] == arm] for arm in (0, 1)]
        chance = 0.1 + 0.8 * (seen[1].mean() > seen[0].mean()) if batch[0] else 0.5
        action[batch], chances[batch] = rng.random(len(batch)) < chance, chance
        rewards[batch] = reward(rng, means[action[batch]])
    propensity = np.where(action, chances, 1 - chances)
    return pd.DataFrame({"action": action, "propensity": propensity, "reward": rewards})


ASSIGNMENTS = {
    "even": even,
    "4% holdout": holdout(0.04),
    "1% holdout": holdout(0.01),
    "ramp with drift": ramp,
    "switchback": switchback,
    "shares that differ by country": stratified,
    "propensities to 0.05": targeted(0.05),
    "propensities to 10⁻⁶": targeted(1e-6),
    "wrong propensities": misreported,
}
