"""What the benchmarks share: their rows, pinning, and timing a command."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Row:
    name: str
    value: float
    at_least: float | None = None
    at_most: float | None = None
    detail: str = ""
    peer: bool = False  # the value is our speed over a peer's

    @property
    def target(self) -> str:
        if self.at_least is not None:
            return f"≥ {self.at_least:,g}"
        return "" if self.at_most is None else f"≤ {self.at_most:,g}"

    @property
    def is_met(self) -> bool:
        is_enough = self.at_least is None or self.value >= self.at_least
        return is_enough and (self.at_most is None or self.value <= self.at_most)


def against_peer(name: str, ours: float, theirs: float, at_least: float) -> Row:
    detail = f"{ours:,.0f} against {theirs:,.0f} a second"
    return Row(name, ours / theirs, at_least, detail=detail, peer=True)


@contextmanager
def one_core() -> Iterator[None]:
    """This process, and those that it starts meanwhile."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(allowed)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def fastest(work: Callable[[], object], repeats: int = 3) -> float:
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - started)
    return min(seconds)


class Cost(NamedTuple):
    seconds: float
    gigabytes: float  # the peak of the largest process


def python(*arguments: object, folder: Path, **environment: object) -> Cost:
    variables = os.environ | {name: str(value) for name, value in environment.items()}
    command, started = [sys.executable, *map(str, arguments)], time.perf_counter()
    with (folder / "log.txt").open("w") as log:
        process = subprocess.Popen(
            command, cwd=folder, env=variables, stdout=subprocess.DEVNULL, stderr=log
        )
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(command)} failed:\n{(folder / 'log.txt').read_text()}")
    return Cost(time.perf_counter() - started, usage.ru_maxrss / 2**20)


def command(*arguments: object, folder: Path, **environment: object) -> Cost:
    return python("-m", "varscape", *arguments, folder=folder, **environment)


def one_run(
    agent: str, task: object, total: int, unit: str = "steps", seed: int = 0, **settings: object
) -> dict:
    """A run's metrics, as a study would get them. Its `seconds` leave out compilation."""
    from varscape.core.settings import resolve
    from varscape.runs.budget import Budget, Member
    from varscape.runs.registry import entry
    from varscape.study.families import family_of

    family = family_of(agent)
    if entry(agent).family == "offline":
        task.gather(quiet=True)
    resolved = resolve(
        family.declared_settings(agent), family.task_defaults(agent, task) | settings, agent
    )
    return family.train(agent, [Member(resolved, seed)], task, Budget(unit, total, total))[
        0
    ].metrics


def rate(
    agent: str, task: object, total: int, unit: str = "steps", repeats: int = 3, **settings: object
) -> float:
    runs = (one_run(agent, task, total, unit, **settings) for _ in range(repeats))
    return max(metrics["steps"] / metrics["seconds"] for metrics in runs)
