"""Training an online agent until it is as good as a dataset asks for."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise

import jax
import numpy as np
from numpy.random import Generator

from varscape.collecting.references import References
from varscape.core.arrays import Array
from varscape.core.errors import RunError
from varscape.core.settings import Settings
from varscape.data.episodes import Episode
from varscape.deep import online
from varscape.deep.agent import MAX_STEPS
from varscape.deep.networks import Nets
from varscape.deep.replay import unpacked_steps
from varscape.deep.training import agent_for, players
from varscape.envs.interface import interface_of
from varscape.envs.rollout import Act, episode_returns
from varscape.envs.task import Task
from varscape.runs.budget import Budget
from varscape.runs.streams import Stream, generator

MEDIUM, EXPERT = (35, 65), (95, np.inf)
MARGIN = 2  # points, so that a policy picked on noisy evaluations still lies in its band
BISECTIONS = 8


@dataclass
class Checkpoint:
    steps: int
    nets: Nets
    value: float


@dataclass
class BehaviourTrainer:
    """`sac` or `dqn`, with the networks that it had on the way and all that it saw."""

    task: Task
    references: References
    seed: int
    train_steps: int
    checkpoints: list[Checkpoint] = field(default_factory=list)
    _trace: list[Array] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.name = "sac" if interface_of(self.task).continuous else "dqn"
        settings: Settings = {"buffer_size": min(self.train_steps, 1_000_000)}
        settings |= {"epsilon": {"steps": 10_000}} if self.name == "dqn" else {}
        self._budget = Budget("steps", self.train_steps)
        self._agent = agent_for(self.name, settings, self.task, self._budget, self.seed)
        self._rng = generator(self.seed, Stream.CHECKPOINT_CHOICE)

    def train(self, band: tuple[float, float], report: Callable[[int, float], None]) -> Checkpoint:
        """With no known expert, it trains to the end, and its best checkpoint is the expert."""
        period, done = 500 if self.task.is_compiled else 2_500, 0
        with players([self._agent], self.task, self._budget) as playing:
            while done < self.train_steps and not self._reached(band):
                stop = min(done + max(period, done // 20), self.train_steps)
                while done < stop:
                    self._trace += playing.play(stop - done, MAX_STEPS)
                    done += len(self._trace[-1])
                playing.hand_back()
                self.checkpoints.append(self._checkpoint(done, self._agent.knowledge()[0], band))
                report(done, self.checkpoints[-1].value)
        best = max(self.checkpoints, key=lambda checkpoint: checkpoint.value)
        if self.references.expert is None:
            self.references = self.references._replace(expert=best.value)
        if (score := self.references.score(best.value)) < band[0]:
            raise RunError(
                f"After {done:,} steps, {self.name}'s best return was {best.value:,.4g}: a score "
                f"of {score:.0f}, short of {band[0]}. Raise --train-steps, or lower "
                "--expert-return."
            )
        return best if band == EXPERT else self._within(band)

    def policy(self, checkpoint: Checkpoint, rng: Generator | None = None) -> Act:
        """Greedy, unless SAC is given `rng` to sample with."""
        agent, config = self._agent.algorithm, self._agent.config

        def act(observations: Array) -> Array:
            rows = observations.astype(np.float32)
            shape = len(rows), config.n_actions
            noise = rng.normal(size=shape) if rng and config.continuous else 0.0
            inner = online.greedy(agent, checkpoint.nets, {}, rows, config, noise)
            return np.asarray(config.interface.outer_action(inner))

        return act

    def experience(self, checkpoint: Checkpoint) -> list[Episode]:
        interface = self._agent.interface
        trace = np.concatenate(self._trace)[: checkpoint.steps]
        seen = unpacked_steps(trace.astype(np.float32), interface)
        seen = jax.tree.map(np.asarray, seen)
        ends = np.flatnonzero(seen.terminated | seen.truncated) + 1
        return [
            Episode(
                np.vstack([seen.observation[start:end], seen.next_observation[end - 1]]),
                np.asarray(interface.outer_action(seen.action[start:end])),
                seen.reward[start:end],
                bool(seen.terminated[end - 1]),
            )
            for start, end in pairwise(sorted({0, *ends, checkpoint.steps}))
        ]

    def _reached(self, band: tuple[float, float]) -> bool:
        known = self.checkpoints and self.references.expert is not None
        return bool(known) and self.references.score(self.checkpoints[-1].value) >= band[0] + MARGIN

    def _checkpoint(self, steps: int, nets: Nets, band: tuple[float, float]) -> Checkpoint:
        """A few episodes rule most out. One that looks good is measured afresh, on more."""
        checkpoint, many = Checkpoint(steps, nets, 0.0), 10 if self.task.control else 1
        for episodes in (3 * many, 20 * many):
            noiseless = self.task.without_noise()
            returns = episode_returns(noiseless, self.policy(checkpoint), episodes, self._rng)
            checkpoint.value = float(returns.mean())
            has_expert = self.references.expert is not None
            if has_expert and self.references.score(checkpoint.value) < band[0]:
                break
        return checkpoint

    def _within(self, band: tuple[float, float]) -> Checkpoint:
        """If training jumped over the band, a blend of the weights before and after lies in it."""
        scores = [self.references.score(checkpoint.value) for checkpoint in self.checkpoints]
        wanted = min(band[0] + MARGIN, max(scores))
        at = next(i for i, score in enumerate(scores) if score >= wanted)
        agent = self._agent
        blank = online.create_state(agent.algorithm, agent.config, self.seed).learner.nets
        below, above = self.checkpoints[at - 1].nets if at else blank, self.checkpoints[at].nets
        checkpoint = self.checkpoints[at]
        for _ in range(BISECTIONS):
            if band[0] <= (score := self.references.score(checkpoint.value)) <= band[1] - MARGIN:
                return checkpoint
            below, above = (checkpoint.nets, above) if score < band[0] else (below, checkpoint.nets)
            halfway = jax.tree.map(lambda a, b: (a + b) / 2, below, above)
            checkpoint = self._checkpoint(checkpoint.steps, halfway, band)
        scored = f"scores {band[0]} to {band[1]}"
        raise RunError(f"No policy that {self.name} passed through {scored}. Try another --seed.")
