"""A neural agent that acts and learns one step at a time, and can be saved."""

from pathlib import Path
from typing import Any

import jax
import numpy as np

from varscape.core import weights
from varscape.core.arrays import Array, Floats
from varscape.core.checks import checked_index, checked_number
from varscape.core.errors import InputError
from varscape.core.settings import Settings, resolve
from varscape.deep import online
from varscape.deep.agents import load_agent
from varscape.deep.learner import check_finite, create_learner
from varscape.deep.online import BLOCK
from varscape.deep.replay import Transition, packed_step, step_width
from varscape.deep.runtime import in_32_bits
from varscape.deep.stepper import Stepper
from varscape.envs.interface import Interface

KIND = "neural agent"
MAX_STEPS = 2**31 - 1
MAX_REPLAY_BYTES = 32 * 2**30


class NeuralAgent:
    """Told a budget, it lowers ε and its learning rate to fit. Build one with `make_agent`."""

    def __init__(
        self,
        name: str,
        interface: Interface,
        *,
        seed: int = 0,
        n_steps: int = 0,
        n_episodes: int = 0,
        rewards: dict[str, float] | None = None,
        **settings: Any,
    ) -> None:
        self.name, self.interface, self.module = name, interface, load_agent(name)
        self.seed = checked_index(seed, 2**64, "seed")
        self.settings: Settings = resolve(self.module.Settings, settings, name)
        if interface.continuous != hasattr(self.module, "policy"):
            found, other = ("a Box", "sac") if interface.continuous else ("Discrete", "dqn")
            raise InputError(f"{name} cannot act in an action space that is {found}. Use {other}.")
        budget = [checked_index(n, MAX_STEPS, "budget") for n in (n_steps, n_episodes)]
        self.h = online.hyper(self.settings, interface, budget[0], budget[1], rewards)
        if 4 * self.h.buffer_size * step_width(interface) > MAX_REPLAY_BYTES:
            raise InputError(
                "The replay memory would be past the limit of 32 GB. Lower buffer_size."
            )
        self._rewards = rewards
        self.last_step = np.zeros(step_width(interface), np.float32)
        self.adopt(online.create_state(self.module, self.h, self.seed), 0)

    @property
    def state(self) -> online.State:
        state: online.State = self._stepper.state if self._stepper else self._state
        return state

    def adopt(self, state: online.State, steps: int) -> None:
        check_finite(state.learner, steps)
        self._state, self.steps = state, steps
        self._stepper: Stepper | None = None

    def check(self) -> None:
        check_finite(self.state.learner, self.steps)

    def compile(self) -> Stepper:
        self._stepper = self._stepper or Stepper(self.module, self._state, self.h, self.seed)
        return self._stepper

    def act(self, observation: Any, greedy: bool = False) -> Any:
        """The action to try, or with `greedy` the one that looks best."""
        row = self.interface.row(observation).astype(np.float32)
        if greedy:
            action = self.best_actions(row[None])[0]
        else:
            action = self.interface.outer_action(self.compile().choose(row, self.steps))
        return action if self.interface.continuous else int(action)

    def update(
        self,
        observation: Any,
        action: Any,
        reward: Any,
        next_observation: Any,
        terminated: bool,
        truncated: bool = False,
    ) -> None:
        self.last_step = packed_step(
            Transition(
                self.interface.row(observation),
                self.interface.inner_action(action),
                checked_number(reward, "reward"),
                self.interface.row(next_observation),
                bool(terminated),
                bool(truncated and not terminated),
            )
        )
        self.compile().absorb(self.last_step, self.steps)
        self.steps += 1
        if self.steps % BLOCK == 0:
            self.check()

    @in_32_bits()
    def best_actions(self, observations: Array) -> Array:
        """The greedy action for each row."""
        rows = np.asarray(observations, np.float32)
        nets, memory = self.knowledge()
        inner = online.greedy(self.module, nets, memory, rows, self.h)
        return np.asarray(self.interface.outer_action(inner))

    def values(self, observation: Any) -> Floats:
        """Each action's estimated value."""
        return self.estimates("values", self.interface.row(observation)[None])[0]  # type: ignore[no-any-return]

    def reward_std(self, observation: Any) -> Floats:
        """Each action's estimated reward noise, as a standard deviation."""
        return self.estimates("reward_std", self.interface.row(observation)[None])[0]  # type: ignore[no-any-return]

    @in_32_bits()
    def estimates(self, quantity: str, rows: Array) -> Floats:
        if not hasattr(self.module, quantity):
            raise InputError(f"{self.name} does not estimate {quantity} per action; vlm_dqn does.")
        states = self.interface.features(np.asarray(rows, np.float32))
        return np.asarray(getattr(self.module, quantity)(*self.knowledge(), states, self.h), float)

    def save(self, path: str | Path) -> Path:
        """The networks and counts. The replay memory and the optimiser's moments are left out."""
        return weights.write(path, self.packed())

    def packed(self) -> bytes:
        self.check()
        about = {key: getattr(self, key) for key in ("name", "seed", "settings", "interface")}
        nets, memory = self.knowledge()
        about["rewards"] = self._rewards
        return weights.pack(KIND, about, {"nets": nets, "memory": memory})

    @classmethod
    def restored(cls, about: dict[str, Any], arrays: dict[str, Any]) -> "NeuralAgent":
        """It goes on exploring as it did at the end of its ε schedule."""
        interface = Interface._make(
            tuple(x) if isinstance(x, list) else x for x in about["interface"]
        )
        settings = about["settings"]
        if isinstance(settings.get("epsilon"), dict):
            settings["epsilon"] = settings["epsilon"]["end"]
        agent = cls(
            about["name"], interface, seed=about["seed"], rewards=about["rewards"], **settings
        )
        learner = create_learner(agent.module, arrays["nets"])
        agent.adopt(agent.state._replace(learner=learner, memory=arrays.get("memory", {})), 0)
        return agent

    def knowledge(self) -> Any:
        """Copies of the networks and the memory."""
        state = self.state
        return jax.tree.map(np.array, (state.learner.nets, state.memory))
