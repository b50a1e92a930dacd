"""An environment of pure JAX functions, which neural agents play in their compiled loop."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, cast

import gymnasium
import numpy as np
from numpy.typing import ArrayLike

from varscape.core.arrays import Floats, Tensor
from varscape.core.checks import checked_index
from varscape.core.errors import InputError
from varscape.envs.mdp import MAX_HORIZON
from varscape.envs.spaces import Env, Info, Space

if TYPE_CHECKING:
    from jax import Array as Key


@dataclass(frozen=True, eq=False, kw_only=True)
class JaxEnv[State]:
    """An environment whose functions JAX can compile. A state is any tree of arrays.

    Attributes:
        start: A function from a random key to a first state.
        step: A function from a state, an action and a key to the next state, the reward, and
            whether the episode has ended.
        observe: A function from a state and a key to the vector that an agent sees.
        action_space: Gymnasium's `Discrete`, or a flat and bounded `Box`.
        horizon: The most steps that an episode can last.
        best_return: The best known return. With it, studies report the shortfall as `regret`.
    """

    start: Callable[["Key"], State]
    step: Callable[[State, Tensor, "Key"], tuple[State, Tensor | float, Tensor | bool]]
    observe: Callable[[State, "Key"], Tensor]
    action_space: Space
    horizon: int
    best_return: float | None = None

    def __post_init__(self) -> None:
        checked_index(self.horizon, MAX_HORIZON, "horizon", start=1)

    def stepped(self) -> Env:
        """Returns this environment behind Gymnasium's interface."""
        return _Stepped(self)

    @cached_property
    def observation_space(self) -> Space:
        import jax

        def first() -> Tensor:
            return self.observe(self.start(key := jax.random.key(0)), key)

        if len(shape := getattr(jax.eval_shape(first), "shape", ())) != 1:
            raise InputError("`observe` must return one flat vector.")
        return gymnasium.spaces.Box(-np.inf, np.inf, shape)

    @cached_property
    def compiled(self) -> tuple[Callable[..., object], Callable[..., object]]:
        """Compiled forms of `start` and `step`, which take a seed and add the observation."""
        import jax

        def start(seed: Tensor) -> tuple[State, Tensor]:
            keys = jax.random.split(jax.random.key(seed))
            return (state := self.start(keys[0])), self.observe(state, keys[1])

        def step(state: State, action: Tensor, seed: Tensor) -> object:
            keys = jax.random.split(jax.random.key(seed))
            state, reward, ended = self.step(state, action, keys[0])
            return state, self.observe(state, keys[1]), reward, ended

        return jax.jit(start), jax.jit(step)


class _Stepped[State](Env):
    def __init__(self, env: JaxEnv[State]) -> None:
        self.observation_space, self.action_space = env.observation_space, env.action_space
        (self._start, self._step), self._horizon, self._clock = env.compiled, env.horizon, 0

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Floats, Info]:
        super().reset(seed=seed)
        self._state, seen = cast(tuple[State, Tensor], self._start(self._seed()))
        self._clock = 0
        return np.asarray(seen, np.float32), {}

    def step(self, action: ArrayLike) -> tuple[Floats, float, bool, bool, Info]:
        moved = self._step(self._state, np.asarray(action), self._seed())
        self._state, seen, reward, ended = cast(tuple[State, Tensor, Tensor, Tensor], moved)
        self._clock += 1
        is_cut = self._clock >= self._horizon and not ended
        return np.asarray(seen, np.float32), float(reward), bool(ended), is_cut, {}

    def _seed(self) -> np.integer:
        return self.np_random.integers(2**31, dtype=np.int32)
