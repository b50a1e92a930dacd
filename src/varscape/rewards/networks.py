"""Small networks whose hidden layers all actions share, trained side by side in NumPy.

An action's output weights are its own, plus those of all actions, plus a function of its features.
JAX would take longer to load and compile than this takes to train.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.random import Generator

from varscape.core.arrays import Floats, Ints
from varscape.core.jit import compiled
from varscape.rewards.examples import Examples, Target
from varscape.rewards.members import Member, chances, rectified, within

BATCH, NUMBERS_AT_ONCE = 128, 2**17
RATE, DECAY, WARM_UP = 0.01, 0.1, 50
OWN_ROWS = 300  # an action with fewer learns its own weights more slowly, and leans on the others
SILENT_STEPS, UNITS_AT_ONCE = 100, 8
RECENT_SHARE = 0.15  # of the steps so far, over which the weights are averaged


class Networks:
    """`copies` of them, each with its own start and its own rows."""

    def __init__(
        self, examples: Examples, start: float, copies: int, width: int, rng: Generator
    ) -> None:
        traits = np.zeros((examples.n_actions, 0)) if examples.traits is None else examples.traits
        traits = traits / max(traits.shape[1], 1) ** 0.5
        self.traits = np.column_stack([np.ones(len(traits)), traits]).astype(np.float32)
        # Each layer's last row is its bias.
        shapes = [(examples.n_inputs + 1, width), (width + 1, width)]
        shapes += [(self.traits.shape[1], width + 1), (examples.n_actions, width + 1)]
        self._lay_out([np.zeros((5, copies, *shape), np.float32) for shape in shapes])
        inputs = max(len(examples.sizes), 1), width
        for layer, count in zip(self._weights, inputs, strict=False):
            layer[:, :-1] = rng.normal(0, count**-0.5, layer[:, :-1].shape)
        self._weights[2][:, 0, -1] = start
        self._state[2] = self._state[0]
        self._rng, self._own, self.steps = rng, np.float32(1), 0
        self._last_used = np.zeros((copies, width), int)  # the step, for each of the last units

    def _lay_out(self, layers: list[Floats]) -> None:
        """In one array: the weights, their slopes, their averages, and Adam's two moments."""
        self._state = np.hstack([layer.reshape(5, -1) for layer in layers])
        parts = np.split(self._state, np.cumsum([layer[0].size for layer in layers[:-1]]), axis=1)
        self._layers = [part.reshape(x.shape) for part, x in zip(parts, layers, strict=True)]
        self._weights, self._gradients, self._averages = (
            [layer[i] for layer in self._layers] for i in range(3)
        )

    def train(self, examples: Examples, target: Target, rows: Sequence[Ints], steps: int) -> None:
        """Each copy draws from its own `rows`."""
        if not self.steps:
            self._own = np.float32(
                min(1, len(examples.rewards) / examples.n_actions / OWN_ROWS) ** 0.5
            )
        picks = np.stack([self._rng.choice(own, (steps, BATCH)) for own in rows], axis=1)
        for pick, states in _batches(examples, picks):
            self._backpropagate(
                states, examples.actions[pick], target.values[pick], target.is_chance
            )
            self.steps += 1
            self._last_used[self._gradients[1][:, -1] != 0] = self.steps
            rate, recent = RATE * min(self.steps / WARM_UP, 1), max(RECENT_SHARE * self.steps, 1)
            _adam(self._state, rate, self.steps, 1 / min(recent, steps))

    def narrow(self) -> None:
        """Drops the last hidden layer's units that have gone silent, as most soon do."""
        in_use = (self._last_used > self.steps - SILENT_STEPS).sum(axis=1).max()
        order = np.argsort(-self._last_used, axis=1, kind="stable")
        kept = order[:, : (in_use // UNITS_AT_ONCE + 1) * UNITS_AT_ONCE]
        with_bias = np.pad(kept, ((0, 0), (0, 1)), constant_values=order.shape[1])
        first, *later = self._layers
        columns = zip(later, (kept, with_bias, with_bias), strict=True)
        self._lay_out([first, *(np.take_along_axis(x, y[None, :, None], 3) for x, y in columns)])
        self._last_used = np.take_along_axis(self._last_used, kept, 1)

    def member(self, examples: Examples, target: Target) -> Member:
        first, second, shared, own = self._averages
        last = (self._own * own + self.traits @ shared).mT
        arrays = {}
        for i, layer in enumerate((first, second, last)):
            arrays[f"w{i}"], arrays[f"b{i}"] = layer[:, :-1].copy(), layer[:, -1:].copy()
        return Member(dict(arrays), target.is_chance, target.scale, examples.reach)

    def _backpropagate(
        self, states: Floats, actions: Ints, values: Floats, is_chance: bool
    ) -> None:
        (*layers, shared, own), (*slopes, shared_slope, own_slope) = self._weights, self._gradients
        seen = [states]
        for layer in layers:
            seen.append(rectified(seen[-1] @ layer[:, :-1], layer))
        traits = self.traits[actions]
        last = traits @ shared + self._own * own[np.arange(len(own))[:, None], actions]
        outputs = np.vecdot(seen[-1], last[..., :-1]) + last[..., -1]
        errors = (chances(outputs) if is_chance else outputs) - values
        back, pulls = _from_errors(errors, actions, seen[-1], last, own_slope)
        np.matmul(traits.mT, pulls, out=shared_slope)
        for i in (1, 0):
            np.matmul(seen[i].mT, back, out=slopes[i][:, :-1])
            slopes[i][:, -1] = np.ones(BATCH, np.float32) @ back
            if i:
                back = back @ layers[i][:, :-1].mT
                back *= seen[i] > 0


def _batches(examples: Examples, picks: Ints) -> Iterator[tuple[Ints, Floats]]:
    """Several steps' states are made at once."""
    for part in np.array_split(picks, picks.size * examples.n_inputs // NUMBERS_AT_ONCE + 1):
        states = within(examples.states(examples.rows[part.ravel()]), examples.reach)
        yield from zip(part, states.reshape(*part.shape, examples.n_inputs), strict=True)


@compiled
def _from_errors(
    errors: Floats, actions: Ints, seen: Floats, last: Floats, own_slope: Floats
) -> tuple[Floats, Floats]:
    """The slopes of the last hidden layer, and of each row's output weights."""
    back, pulls = np.empty_like(seen), np.empty_like(last)
    own_slope[:] = 0
    for copy in range(len(errors)):
        for i in range(errors.shape[1]):
            error, pull, own = errors[copy, i], pulls[copy, i], own_slope[copy, actions[copy, i]]
            for j in range(seen.shape[2]):
                back[copy, i, j] = error * last[copy, i, j] * (seen[copy, i, j] > 0)
                pull[j] = error * seen[copy, i, j]
            pull[-1] = error
            for j in range(len(pull)):
                own[j] += pull[j]
    return back, pulls


@compiled
def _adam(state: Floats, rate: float, step: int, share: float) -> None:
    """With decoupled decay (Loshchilov and Hutter 2019), and a running average of the weights."""
    weights, slopes, averages, means, squares = state[0], state[1], state[2], state[3], state[4]
    f = np.float32
    size, kept = f(rate * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)), f(1 - rate * DECAY)
    for i in range(len(weights)):
        # The tiny terms keep an idle weight's moments clear of subnormal numbers, which are slow.
        means[i] += f(0.1) * (slopes[i] + f(1e-15) - means[i])
        squares[i] += f(0.01) * (slopes[i] * slopes[i] + f(1e-15) - squares[i])
        weights[i] = kept * weights[i] - size * means[i] / (np.sqrt(squares[i]) + f(1e-6))
        averages[i] += f(share) * (weights[i] - averages[i])
