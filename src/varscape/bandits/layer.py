"""Bayesian linear regression for each action, updated after every outcome.

It learns what a base model misses. Rewards here are in units of that model's scale.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from varscape.core.arrays import Bools, Floats, Ints
from varscape.core.groups import rows_by
from varscape.core.jit import compiled, jitable

CLEAR_ERRORS, LONE_ERRORS = 2, 3  # by which all the slopes together, or one alone, must show
ROUNDING = 1e-12  # of the features' products, which must stay positive definite

# rule(means, variances, settings, chances) fills the last, for the allowed actions alone.
type Rule = Callable[[Floats, Floats, Floats, Floats], None]


class Layer(NamedTuple):
    weights: Floats  # actions × features
    covariances: Floats  # actions × features × features
    noise: Floats  # each action's variance
    optimism: Floats  # the deviations by which each action's mean is raised, before the rule
    drift: Floats  # the level that all actions share, and its gain; if any, it is the last feature

    @classmethod
    def of(
        cls,
        sight: "Sight",
        actions: Ints,
        rewards: Floats,
        prior: Floats,
        noise: Floats,
        widens: bool = False,
    ) -> "Layer":
        """The posterior, from each feature's `prior` variance, which may be each action's own.

        It `widens` where the rewards show that the base model is further off, or noisier.
        """
        priors, found = np.resize(prior, (len(noise), prior.shape[-1])), []
        residuals = rewards - sight.means[np.arange(len(actions)), actions]
        for action, rows in enumerate(rows_by(actions, len(noise))):
            scales = (noise[action] * sight.noise[rows].astype(float)) ** -0.5
            seen = sight.features[rows] * scales[:, None], residuals[rows] * scales
            found.append(_posterior(*seen, priors[action], widens))
        parts = *zip(*found, strict=True), noise, 0 * noise, np.zeros(2)
        return cls._make(np.array(part, sight.features.dtype) for part in parts)


def _posterior(
    features: Floats, targets: Floats, prior: Floats, widens: bool
) -> tuple[Floats, Floats]:
    """The weights and their covariance, where the noise is thought to be 1."""
    products, pulls = features.T @ features, targets @ features
    if widens:
        prior = np.append(prior[0], prior[1:].clip(_shown_variances(products, pulls)))
    precision = products + np.diag(1 / prior + ROUNDING * products.diagonal())
    root = np.linalg.inv(np.linalg.cholesky(precision)).T
    covariance = root @ root.T
    weights = covariance @ pulls
    if widens:  # cases with larger errors than that teach less (White 1980)
        pulled = features * (targets - features @ weights)[:, None]
        excess, axes = np.linalg.eigh(root.T @ (pulled.T @ pulled - products) @ root)
        added = root @ axes * excess.clip(0) ** 0.5
        covariance += added @ added.T
    return weights, covariance


def _shown_variances(products: Floats, pulls: Floats) -> Floats:
    """Of the slopes, by the method of moments, less what chance may give."""
    centre = products[1:, 0] / (products[0, 0] + 1e-300)
    centred = products[1:, 1:] - np.outer(centre, products[0, 1:])
    left, size = pulls[1:] - centre * pulls[0], (centred**2).sum()
    shared = (left @ left - centred.trace() - CLEAR_ERRORS * np.sqrt(2 * size)) / (size + 1)
    own = centred.diagonal().clip(0)
    return np.asarray(np.maximum(shared, (left**2 - LONE_ERRORS**2 * own) / (own**2 + 1)))


class Sight(NamedTuple):
    """What a base model makes of some contexts."""

    means: Floats  # rows × actions
    features: Floats  # rows × features
    noise: Floats  # how much each row scales its action's noise


@jitable
def _features_now(layer: Layer, sight: Sight, row: int) -> Floats:
    if layer.drift[1]:
        sight.features[row, -1] = layer.drift[0]
    return sight.features[row]  # type: ignore[no-any-return]


@jitable
def believe(layer: Layer, sight: Sight, row: int, action: int) -> tuple[float, float]:
    """The mean, and its variance."""
    features, covariance = _features_now(layer, sight, row), layer.covariances[action]
    mean, variance = sight.means[row, action] + layer.drift[0], features[0] * 0
    for i in range(len(features)):
        if features[i]:  # most of the one-hot inputs are 0
            total = features[0] * 0
            for j in range(len(features)):
                total += covariance[i, j] * features[j]
            mean += layer.weights[action, i] * features[i]
            variance += total * features[i]
    return float(mean), max(float(variance), 1e-12)


@jitable
def absorb(layer: Layer, sight: Sight, row: int, action: int, reward: float) -> float:
    """Sherman and Morrison's update. Returns how far the reward was from its mean."""
    features, covariance, weights = (
        _features_now(layer, sight, row),
        layer.covariances[action],
        layer.weights[action],
    )
    noise = layer.noise[action] * sight.noise[row]
    gain, total, error = np.zeros_like(features), noise, reward - sight.means[row, action]
    error -= layer.drift[0]
    for i in range(len(features)):
        if features[i]:
            error -= weights[i] * features[i]
            for j in range(len(features)):
                gain[j] += covariance[i, j] * features[i]
    for i in range(len(features)):
        total += gain[i] * features[i]
    total = max(total, noise)
    layer.drift[0] += layer.drift[1] * min(max(1 + weights[-1], 0), 1) * noise / total * error
    for i in range(len(features)):
        step = gain[i] / total
        weights[i] += step * error
        for j in range(len(features)):
            covariance[i, j] -= step * gain[j]
    return float(error)


def _learn(layer: Layer, sight: Sight, actions: Ints, rewards: Floats) -> Floats:
    errors = np.empty(len(actions))
    for row in range(len(actions)):
        errors[row] = absorb(layer, sight, row, actions[row], rewards[row])
    return errors


def _beliefs(layer: Layer, sight: Sight) -> Floats:
    """2 × rows × actions: the means, and their variances."""
    found = np.empty((2, len(sight.means), len(layer.noise)))
    for row in range(len(sight.means)):
        for action in range(len(layer.noise)):
            found[0, row, action], found[1, row, action] = believe(layer, sight, row, action)
    return found


learn, beliefs = compiled(_learn, fastmath=True), compiled(_beliefs, fastmath=True)


@cache
def loop_for(rule: Rule) -> Callable[[Layer, Sight, Floats, Floats, Ints, int, Floats], Floats]:
    def play(
        layer: Layer,
        sight: Sight,
        rewards: Floats,
        uniforms: Floats,
        actions: Ints,
        delay: int,
        settings: Floats,
    ) -> Floats:
        """Chooses in the last rows, one for each of `uniforms`, and learns of each `delay`
        later."""
        count, first = len(layer.noise), len(actions) - len(uniforms)
        means, variances, chances = np.empty(count), np.empty(count), np.empty(count)
        errors = np.empty(max(len(actions) - delay, 0))
        for row in range(first, len(actions)):
            for action in range(count):
                means[action], variances[action] = believe(layer, sight, row, action)
                means[action] += layer.optimism[action] * np.sqrt(variances[action])
            rule(means, variances, settings, chances)
            action, left = 0, uniforms[row - first] * chances.sum() - chances[0]
            while left > 0 and action < count - 1:
                action += 1
                left -= chances[action]
            actions[row] = action
            past = row - delay
            if past >= 0:
                errors[past] = absorb(
                    layer, sight, past, actions[past], rewards[past, actions[past]]
                )
        return errors

    name = rule.__module__
    return compiled(play, name, name.rpartition(".")[2], fastmath=True)


@cache
def chances_for(rule: Rule) -> Callable[[Floats, Bools, Floats], Floats]:
    def chances(believed: Floats, allowed: Bools, settings: Floats) -> Floats:
        found = np.zeros(allowed.shape)
        for row in range(len(allowed)):
            count, (means, variances, own) = 0, np.empty((3, allowed.shape[1]))
            for action in range(allowed.shape[1]):
                means[count], variances[count] = believed[0, row, action], believed[1, row, action]
                count += allowed[row, action]
                if count == len(own):
                    break
            rule(means[:count], variances[:count], settings, own[:count])
            total, count = own[:count].sum(), 0
            for action in range(allowed.shape[1]):
                if allowed[row, action]:
                    found[row, action], count = own[count] / total, count + 1
        return found

    name = rule.__module__
    return compiled(chances, name, name.rpartition(".")[2])
