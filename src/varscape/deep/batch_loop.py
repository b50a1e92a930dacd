"""The one compiled loop for learning from a fixed table."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import NamedTuple

import jax
import numpy as np

from varscape.core.arrays import Floats, Ints, Tensor
from varscape.core.rows import RowLayout
from varscape.deep import runtime
from varscape.deep.algorithm import Algorithm, Batch, LossInputs
from varscape.deep.learner import Learner, check_finite, create_learner, improve, noise_shape
from varscape.deep.networks import Nets, expanded
from varscape.deep.settings import Learning
from varscape.runs.streams import Stream, generator

BLOCK = 250  # updates whose random numbers are drawn at once; stored runs depend on it
COMMON_SIZE = 2**22  # numbers
type _Own[Config] = tuple[
    Config, tuple[Tensor, Tensor]
]  # with the rows to pick, and the losses' noise
_Shared = tuple[jax.Array, Tensor]  # the table; and the first update, their count and their total


class TransitionTable(NamedTuple):
    """`sizes` has each observation column's number of categories, or 0 for a number.

    Rows are drawn uniformly, or in proportion to `weights`.
    """

    rows: Floats
    layout: RowLayout
    sizes: tuple[int, ...]
    weights: Floats | None = None


class BatchLoop[Config: Learning]:
    """Learners that share a table, each with its seed. Several advance together under `vmap`."""

    def __init__(
        self,
        algorithm: Algorithm[Config],
        members: Sequence[tuple[Config, int]],
        table: TransitionTable,
        total: int,
        nets: Nets | None = None,
    ) -> None:
        self.done, self._total, self._algorithm, self._members = 0, total, algorithm, members
        self._rows, self._table = len(table.rows), runtime.on_device(_padded(table.rows))
        self._cumulative = None if table.weights is None else table.weights.cumsum()
        created = (nets or algorithm.create(generator(s, Stream.WEIGHTS), c) for c, s in members)
        self._learners = runtime.stack([create_learner(algorithm, own) for own in created])
        self._configs = runtime.stack([config for config, _ in members])
        self._run = _loop_for(algorithm, table.layout, table.sizes, len(members))
        self._advance(0)  # compiles

    def run_to(self, stop: int, advance: Callable[[int], None] = lambda _: None) -> list[Learner]:
        while self.done < stop:
            count = min(stop - self.done, BLOCK - self.done % BLOCK)
            self._advance(count)
            advance(count)
        learners = runtime.unstack(self._learners, len(self._members))
        for learner in learners:
            check_finite(learner, self.done)
        return learners

    def _advance(self, count: int) -> None:
        draws = runtime.stack([self._draw(config, seed) for config, seed in self._members])
        jax.block_until_ready(self._learners)  # else draws would pile up ahead of the device
        limits = np.array([self.done, count, self._total])
        self._learners = self._run(self._learners, (self._configs, draws), (self._table, limits))
        self.done += count

    def _draw(self, config: Config, seed: int) -> tuple[Ints, Floats]:
        rng, shape = generator(seed, Stream.AGENT, self.done // BLOCK), (BLOCK, config.batch_size)
        if self._cumulative is None:
            picks = rng.integers(self._rows, size=shape)
        else:
            picks = self._cumulative.searchsorted(self._cumulative[-1] * (1 - rng.random(shape)))
        noise = rng.standard_normal((BLOCK, *noise_shape(self._algorithm, config)), np.float32)
        return picks, noise


def _padded(rows: Floats) -> Floats:
    """Small tables of one width get one shape, so that they share a compiled loop."""
    spare = COMMON_SIZE // rows.shape[1] - len(rows)
    return np.pad(rows, ((0, spare), (0, 0))) if spare > 0 else rows


@cache
def _loop_for[Config: Learning](
    algorithm: Algorithm[Config], layout: RowLayout, sizes: tuple[int, ...], count: int
) -> Callable[..., Learner]:
    def run(learner: Learner, own: _Own[Config], shared: _Shared) -> Learner:
        (config, (picks, noise)), (table, (first, steps, total)) = own, shared

        def update(t: Tensor, now: Learner) -> Learner:
            rows = table.at[picks[t % BLOCK]].get(mode="promise_in_bounds")
            batch = Batch.of(layout.unpack(rows), partial(expanded, sizes=sizes))
            inputs = LossInputs(now.nets, now.targets, batch, noise[t % BLOCK], config, {})
            return improve(algorithm, now, inputs, t, t / total, t)

        found: Learner = jax.lax.fori_loop(first, first + steps, update, learner)
        return found

    return runtime.together(run, count)
