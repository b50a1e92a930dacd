"""Making a dataset of a stated quality."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from numpy.random import Generator
from pydantic import Field

from varscape.collecting.controllers import CONTROLLERS
from varscape.collecting.references import References, random_policy, references_of
from varscape.core.arrays import Array
from varscape.core.errors import RunError
from varscape.core.files import writing
from varscape.core.folders import output_folder
from varscape.core.progress import progress_bar, tell
from varscape.core.settings import Count, Index, Model, Number
from varscape.data.episodes import Episode
from varscape.envs.interface import Interface, interface_of
from varscape.envs.rollout import Act, roll_out
from varscape.envs.task import Task
from varscape.runs.streams import Stream, generator

if TYPE_CHECKING:
    from varscape.collecting.behaviour_training import BehaviourTrainer, Checkpoint

Quality = Literal["random", "medium", "medium-replay", "expert"]
EXPERT_NOISE = 0.01
MEDIUM_NOISE = 0.1
TRAIN_STEPS = {True: 200_000, False: 2_000_000}  # by whether training may run to its end
SEEDS_AN_ORDER = 1_000  # more than it has learners, so that no two orders share one
MOST_FAILED_LEARNERS = 10
FIRST_EPISODES = 10  # their lengths tell how many more are needed


class Order(Model):
    """What to collect."""

    quality: Quality = "medium"
    steps: Annotated[Count, Field(le=100_000_000)] = 50_000
    seed: Index = 0
    train_steps: Annotated[Count, Field(le=10**9)] | None = None
    expert_return: Number | None = None


def collect(task: Task, order: Order, path: Path, quiet: bool, is_shared: bool = False) -> None:
    """A folder that `is_shared`, as the cache's are, is waited for, and filled only once."""
    from varscape.data.minari_files import our_files, write_minari

    with output_folder(path, quiet=quiet, wait=is_shared) as folder:
        if (earlier := our_files(folder.path)) and is_shared:
            return
        folder.adopt(earlier)
        episodes, about = _collected(task, order, quiet)
        with task.make() as env, writing(folder.path / "data"):
            write_minari(folder.draft, episodes, env, about)


def _collected(task: Task, order: Order, quiet: bool) -> tuple[list[Episode], dict[str, object]]:
    references, rng = references_of(task), generator(order.seed, Stream.COLLECTION)
    if order.expert_return is not None:
        references = references._replace(expert=order.expert_return)
    if order.quality == "medium-replay":
        policy, episodes, references = _replay(task, order, references, quiet)
    else:
        policy, act, references = _behaviour(task, order, references, rng, quiet)
        episodes = _played(task, act, order.steps, rng, quiet)
    whole = episodes[:-1] or episodes  # the last one may be cut off by the count of steps
    about = order.model_dump() | {
        "environment": task.name,
        "settings": task.settings,
        "policy": policy,
        "random_return": references.random,
        "expert_return": references.expert,
        "behaviour_return": float(np.mean([episode.rewards.sum() for episode in whole])),
    }
    return episodes, about


def _behaviour(
    task: Task, order: Order, references: References, rng: Generator, quiet: bool
) -> tuple[str, Act, References]:
    interface, is_medium = interface_of(task), order.quality == "medium"
    if order.quality == "random":
        return "uniformly random", random_policy(interface, rng), references
    if task.control and order.expert_return is None:
        controller = CONTROLLERS[task.name]
        noise = controller.medium_noise if is_medium else EXPERT_NOISE
        act = _noisy(lambda rows: controller.act(rows, is_medium), noise, interface, rng)
        return f"a {'flawed ' * is_medium}controller, with noise {noise}", act, references
    trainer, checkpoint = _trained(task, order, references, order.seed, quiet)
    noise = 0 if interface.continuous else MEDIUM_NOISE if is_medium else EXPERT_NOISE
    act = _noisy(trainer.policy(checkpoint, rng), noise, interface, rng)
    return f"{trainer.name} after {checkpoint.steps:,} steps", act, trainer.references


def _noisy(act: Act, noise: float, interface: Interface, rng: Generator) -> Act:
    """A random action with chance `noise`, or Gaussian noise of that share of the range."""
    at_random = random_policy(interface, rng)

    def noisy(observations: Array) -> Array:
        if not interface.continuous:
            explores = rng.random(len(observations)) < noise
            return np.where(explores, at_random(observations), act(observations))
        low, high = np.array([interface.action_low, interface.action_high])
        moved = rng.normal(act(observations), noise * (high - low))
        return moved.clip(low, high).astype(np.float32)

    return noisy


def _trained(
    task: Task, order: Order, references: References, seed: int, quiet: bool
) -> "tuple[BehaviourTrainer, Checkpoint]":
    from varscape.collecting.behaviour_training import EXPERT, MEDIUM, BehaviourTrainer

    is_open_ended = references.expert is None or task.is_compiled
    most_steps = order.train_steps or TRAIN_STEPS[is_open_ended]
    trainer = BehaviourTrainer(task, references, seed, most_steps)

    def report(steps: int, value: float) -> None:
        scored = "" if references.expert is None else f", score {references.score(value):.0f}"
        progress = f"{trainer.name}, {steps:,} steps: return {value:,.1f}{scored}"
        tell(progress, quiet or task.is_compiled)

    tell(f"Training {trainer.name} in {task.name}, for up to {trainer.train_steps:,} steps", quiet)
    return trainer, trainer.train(EXPERT if order.quality == "expert" else MEDIUM, report)


def _replay(
    task: Task, order: Order, references: References, quiet: bool
) -> tuple[str, list[Episode], References]:
    """All that learners saw on their way to medium: as many as it takes to fill the dataset."""
    episodes: list[Episode] = []
    learners = failures = 0
    while (left := order.steps - _length(episodes)) > 0:
        try:
            seed = SEEDS_AN_ORDER * order.seed + learners + failures
            trainer, checkpoint = _trained(task, order, references, seed, quiet)
        except RunError:
            failures += 1
            if not task.is_compiled or failures > MOST_FAILED_LEARNERS:
                raise
            continue
        seen, references = trainer.experience(checkpoint), trainer.references
        learners += 1
        # If the last learner saw more than fits, its episodes are thinned evenly.
        order_kept = np.argsort(np.arange(len(seen))[::-1] * (5**0.5 - 1) / 2 % 1)
        enough = np.cumsum([len(seen[i].rewards) for i in order_kept]).searchsorted(left) + 1
        episodes += [seen[i] for i in sorted(order_kept[:enough])]
    policy = f"{learners} run{'s' * (learners > 1)} of {trainer.name}, on the way to medium"
    return policy, _cut(episodes, order.steps), references


def _played(task: Task, act: Act, steps: int, rng: Generator, quiet: bool) -> list[Episode]:
    episodes: list[Episode] = []
    with progress_bar(f"Collecting in {task.name}", steps, 0, quiet) as advance:
        while (done := _length(episodes)) < steps:
            wanted = -(-(steps - done) * len(episodes) // done) if done else FIRST_EPISODES
            at_once = 2_000 if task.control else 20 + len(episodes) // 2
            played = roll_out(task, act, min(wanted, at_once), rng)
            episodes += played
            advance(min(_length(played), steps - done))
    return _cut(episodes, steps)


def _length(episodes: list[Episode]) -> int:
    return sum(len(episode.rewards) for episode in episodes)


def _cut(episodes: list[Episode], steps: int) -> list[Episode]:
    whole = int(np.cumsum([len(episode.rewards) for episode in episodes]).searchsorted(steps))
    return [*episodes[:whole], episodes[whole].head(steps - _length(episodes[:whole]))]
