"""The one compiled loop for learning from a fixed table."""

from collections.abc import Callable, Sequence
from functools import cache
from types import ModuleType
from typing import Any

import jax
import numpy as np

from varscape.core.arrays import Array, Floats, Tensor
from varscape.deep import runtime
from varscape.deep.learner import (
    Batch,
    Learner,
    LossInputs,
    check_finite,
    create_learner,
    improve,
    noise_shape,
)
from varscape.deep.networks import Net
from varscape.deep.runtime import Hyper

BLOCK = 250  # updates whose random numbers are drawn at once
Unpack = Callable[[Tensor, Hyper], Any]


class BatchLoop:
    """Learners that share a table. Several advance together under `vmap`.

    Rows are drawn uniformly, or in proportion to `weights`.
    """

    def __init__(
        self,
        module: ModuleType,
        members: Sequence[tuple[Hyper, int]],
        table: Array,
        unpack: Unpack,
        total: int,
        weights: Floats | None = None,
        nets: dict[str, Net] | None = None,
    ) -> None:
        self.done, self._total, self._module, self._members = 0, total, module, members
        self._table, self._cumulative = (
            runtime.on_device(table),
            None if weights is None else weights.cumsum(),
        )
        created = (
            nets or module.create(np.random.default_rng([seed, 0]), h) for h, seed in members
        )
        self._learners = runtime.stack([create_learner(module, own) for own in created])
        self._hypers = runtime.stack([h for h, _ in members])
        self._run = _loop_for(module, unpack, len(members))
        self._advance(0)  # compiles

    def run_to(self, stop: int, advance: Callable[[int], None] = lambda _: None) -> list[Learner]:
        while self.done < stop:
            count = min(stop - self.done, BLOCK - self.done % BLOCK)
            self._advance(count)
            advance(count)
        learners: list[Learner] = runtime.unstack(self._learners, len(self._members))
        for learner in learners:
            check_finite(learner, self.done)
        return learners

    def _advance(self, count: int) -> None:
        draws = runtime.stack([self._draw(h, seed) for h, seed in self._members])
        jax.block_until_ready(self._learners)  # else draws would pile up ahead of the device
        limits = np.array([self.done, count, self._total])
        self._learners = self._run(self._learners, (self._hypers, draws), (self._table, limits))
        self.done += count

    def _draw(self, h: Hyper, seed: int) -> tuple[Array, Array]:
        rng, shape = np.random.default_rng([seed, 1, self.done // BLOCK]), (BLOCK, h.batch_size)
        if self._cumulative is None:
            picks = rng.integers(len(self._table), size=shape)
        else:
            picks = self._cumulative.searchsorted(self._cumulative[-1] * (1 - rng.random(shape)))
        return picks, rng.standard_normal((BLOCK, *noise_shape(self._module, h)), np.float32)


@cache
def _loop_for(module: ModuleType, unpack: Unpack, count: int) -> Callable[..., Any]:
    def run(learner: Learner, own: Any, shared: Any) -> Any:
        (h, (picks, noise)), (table, (first, steps, total)) = own, shared

        def update(t: Tensor, now: Learner) -> Learner:
            batch: Batch = unpack(table.at[picks[t % BLOCK]].get(mode="promise_in_bounds"), h)
            inputs = LossInputs(now.nets, now.targets, batch, noise[t % BLOCK], h)
            return improve(module, now, inputs, t, t / total, t)

        return jax.lax.fori_loop(first, first + steps, update, learner)

    return runtime.together(run, count)
