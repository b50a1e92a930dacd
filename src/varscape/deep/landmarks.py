"""Cells of like observations, each around a landmark that was laid where none was near.

Distances are over each input's range, so that units do not matter. An input counts for less as it
differs between two outcomes of one action in one cell, so that pure noise makes nothing new.
Discrete observations are their own cells.
"""

import math

import jax.numpy as jnp
import numpy as np
from numpy.random import Generator

from varscape.core.arrays import Tensor, namespace
from varscape.deep.algorithm import Memory
from varscape.envs.interface import Interface

LANDMARKS, MOST_EXACT_CELLS = 2**11, 2**14
FEW_INPUTS, MOST_INPUTS = 12, 128  # more are projected at random onto so many
# A cell's radius, of the usual distance to the mean and of the usual step, whichever is less.
SPREAD_SHARE, STEPS_ACROSS = 0.7, 5.0
NOISE_PRIOR = 0.5  # in ranges², so that an input that has seldom moved counts in full
SHARP, BLURRED = 0.1, 0.25  # a cell's variance times that of all states, over a step's fourth power
INPUT_GAIN = 3.0
LOW, HIGH, MEAN, SPREAD, STEP, WITHIN, NOISE, REPEATS = range(8)  # each input's statistics


def are_exact(interface: Interface) -> bool:
    return bool(interface.categories) and math.prod(interface.categories) <= MOST_EXACT_CELLS


def n_cells(interface: Interface) -> int:
    return math.prod(interface.categories) if are_exact(interface) else LANDMARKS


def width(interface: Interface) -> int:
    return min(interface.n_inputs, MOST_INPUTS)


def create(rng: Generator, interface: Interface) -> Memory:
    size = width(interface)
    statistics = np.zeros((REPEATS + 1, size), np.float32)
    statistics[[LOW, HIGH]] = [[np.inf], [-np.inf]]
    memory: Memory = {"inputs": statistics, "laid": np.zeros(2, np.int32)}  # and the steps seen
    if not are_exact(interface):
        # Offsets from the first one, and their squares, so that one product gives all distances.
        memory["landmarks"] = np.zeros((2 * size, LANDMARKS), np.float32)
        memory["origin"] = np.zeros(size, np.float32)
    if interface.n_inputs > size:
        memory["projection"] = rng.standard_normal((interface.n_inputs, size), np.float32)
    return memory


def points_of(memory: Memory, states: Tensor) -> Tensor:
    return states @ memory["projection"] if "projection" in memory else states


def standardised(memory: Memory, states: Tensor) -> Tensor:
    """A network's inputs."""
    weights = _weights(memory) if "landmarks" in memory else _per_range(memory)
    return INPUT_GAIN * (points_of(memory, states) - memory["inputs"][MEAN]) * weights


def find(memory: Memory, states: Tensor, interface: Interface) -> tuple[Tensor, Tensor]:
    """Each row's nearest cell, and whether it lies beyond that."""
    xp = namespace(states)
    if are_exact(interface):
        strides = np.cumprod([1, *interface.categories[:-1]])
        places = [np.arange(n) * x for n, x in zip(interface.categories, strides, strict=True)]
        cells = (states * np.concatenate(places).astype(np.float32)).sum(-1).astype(int)
        return cells, cells < 0
    weights, inputs, (laid, steps) = _weights(memory) ** 2, memory["inputs"], memory["laid"]
    points, marks = points_of(memory, states) - memory["origin"], memory["landmarks"]
    if len(weights) <= FEW_INPUTS:  # XLA fuses this sum, and is slow with a short axis
        parts = [weights[i] * (points[:, i, None] - marks[i]) ** 2 for i in range(len(weights))]
        squares = sum(parts[1:], parts[0])
    else:
        factors = xp.hstack([-2 * points * weights, xp.broadcast_to(weights, points.shape)])
        squares = abs(factors @ marks + (points**2 @ weights)[:, None])
    # With its number in a distance's last bits, one minimum finds both.
    numbers = xp.arange(LANDMARKS, dtype=np.int32)
    squares = xp.where(numbers < laid, squares, np.float32(1e30)).astype(np.float32)
    nearest = (squares.view(np.int32) & -LANDMARKS | numbers).min(1)
    spread, step = ((inputs[x] * weights).sum() / xp.maximum(steps, 1) for x in (SPREAD, STEP))
    radius = xp.minimum(SPREAD_SHARE**2 * spread, STEPS_ACROSS**2 * step)
    is_far = (nearest & -LANDMARKS).view(np.float32) > radius
    return nearest % LANDMARKS, is_far & (laid < LANDMARKS)


def laid(memory: Memory, states: Tensor, interface: Interface) -> tuple[Memory, Tensor]:
    """With landmarks for a step's two states, where they need them; and their cells."""
    cells, is_new = find(memory, states, interface)
    if are_exact(interface):
        return memory, cells
    count, points = memory["laid"][0], points_of(memory, states)
    is_new &= count + jnp.arange(2) < LANDMARKS
    places = count + jnp.append(0, is_new[0])
    marks = jnp.asarray(memory["landmarks"])
    origin = jnp.where(count == 0, points[0], memory["origin"])
    for point, place in zip(points - origin, places, strict=True):
        # One past those laid is never seen.
        marks = marks.at[:, place].set(jnp.append(point, point**2), mode="drop")
    counts = memory["laid"] + jnp.append(is_new.sum(), 0)
    memory = memory | {"landmarks": marks, "laid": counts, "origin": origin}
    return memory, jnp.where(is_new, places, cells)


def measured(
    memory: Memory, here: Tensor, there: Tensor, cell: Tensor, earlier: Tensor, repeats: Tensor
) -> Memory:
    """After a step between two points. If it `repeats` an action, that `earlier` led elsewhere."""
    low, high, mean, spread, step, within, noise, total = memory["inputs"]
    steps = memory["laid"][1] + 1
    low, high = (
        jnp.minimum(low, jnp.minimum(here, there)),
        jnp.maximum(high, jnp.maximum(here, there)),
    )
    mean = jnp.where(steps == 1, here, mean)
    deviation = (there - mean) ** 2
    inputs = [low, high, mean + (there - mean) / (steps + 1), spread + deviation]
    has_marks = "landmarks" in memory
    centre = memory["landmarks"][: len(here), cell] + memory["origin"] if has_marks else here
    inputs += [step + (there - here) ** 2, within + (here - centre) ** 2]
    inputs += [noise + repeats * (there - earlier) ** 2 / 2]
    inputs += [total + repeats * (deviation + (earlier - mean) ** 2) / 2]
    return memory | {"inputs": jnp.stack(inputs), "laid": memory["laid"] + jnp.array([0, 1])}


def blur(memory: Memory) -> Tensor:
    """From 0 where each cell is one state, to 1 where its states differ, and steps are short."""
    weights, inputs = _weights(memory) ** 2, memory["inputs"]
    within, spread, step = ((inputs[x] * weights).sum() for x in (WITHIN, SPREAD, STEP))
    share = within / (step + 1e-12) * spread / (step + 1e-12)
    return namespace(weights).clip((share - SHARP) / (BLURRED - SHARP), 0, 1)


def _per_range(memory: Memory) -> Tensor:
    xp, inputs = namespace(memory["inputs"]), memory["inputs"]
    varies = inputs[HIGH] > inputs[LOW]
    return varies / xp.where(varies, inputs[HIGH] - inputs[LOW], 1)


def _weights(memory: Memory) -> Tensor:
    inputs, per_range = memory["inputs"], _per_range(memory)
    noise = inputs[NOISE] * per_range**2 / (inputs[REPEATS] * per_range**2 + NOISE_PRIOR)
    return per_range * namespace(inputs).maximum(1 - noise**2, 0)
