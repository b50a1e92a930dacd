"""Whole studies from the shell: start-up, workers, overhead and growth."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import Cost, Row, command, python
from local_cluster import local_cluster

import varscape


def study(folder: Path, *flags: object, agent: str = "vlm_q", **experiment: int) -> Cost:
    shutil.rmtree(folder / "results", ignore_errors=True)
    content = {"environment": "NoisyGridworld", "agents": [agent], "experiment": experiment}
    (folder / "s.yaml").write_text(json.dumps(content))
    return command("run", "s.yaml", *flags, folder=folder)


def start_up(folder: Path) -> Iterator[Row]:
    yield Row(
        "varscape --help, seconds",
        min(command("--help", folder=folder) for _ in range(5)).seconds,
        at_most=0.3,
    )
    seconds = []
    for title, out, target in [("first", "cold", 30), ("compiled", "warm", 15)]:
        cost = command(
            "run",
            "tabular",
            "obp-agents",
            "--out",
            out,
            folder=folder,
            NUMBA_CACHE_DIR=folder / "numba",
        )
        yield Row(
            f"make run, {title}, seconds",
            cost.seconds,
            at_most=target,
            detail=f"{cost.gigabytes:.2f} GB",
        )
        seconds.append(cost.seconds)
    yield Row("The first over the compiled", seconds[0] / seconds[1], at_most=1.5)
    choice = "import varscape; varscape.make_bandit(3, features=['x']).choose({'x': 1})"
    cold = python("-c", choice, folder=folder, NUMBA_CACHE_DIR=folder / "empty")
    yield Row("A first live choice with an empty cache, seconds", cold.seconds, at_most=2)
    small = min(study(folder, n_episodes=500, n_seeds=5) for _ in range(2))
    yield Row("A small study to its report, seconds", small.seconds, at_most=3)
    for words in ("list", "show tabular", "stats warm/tabular", "plot warm/tabular"):
        yield Row(
            f"varscape {words.split()[0]}, seconds", command(*words.split(), folder=folder).seconds
        )


def scaling(folder: Path) -> Iterator[Row]:
    size = {"n_episodes": 500_000, "n_seeds": 160}
    one, two = (study(folder, "--workers", n, **size).seconds for n in (1, 2))
    yield Row(
        "Two local workers / one",
        one / two,
        at_least=1.8,
        detail=f"{two:.0f} s against {one:.0f} s",
    )
    seconds = []
    for workers in (1, 2):
        with local_cluster(folder / f"cluster-{workers}", workers) as (address, *_):
            seconds.append(study(folder, "--scheduler", address, **size).seconds)
    yield Row("Two Dask workers / one", seconds[0] / seconds[1], at_least=1.6)
    sweep = f"sweep.alpha={[i / 100 for i in range(1, 101)]}"
    tiny = study(folder, "--workers", 1, "--set", sweep, n_episodes=1, n_seeds=200)
    yield Row("Overhead of each of 20,000 tiny runs, ms", tiny.seconds / 20, at_most=2)
    base = study(folder, n_episodes=50_000, n_seeds=20)
    for what, (episodes, seeds) in {"seeds": (50_000, 200), "episodes": (500_000, 20)}.items():
        grown = study(folder, n_episodes=episodes, n_seeds=seeds)
        detail = f"memory × {grown.gigabytes / base.gigabytes:.1f}"
        yield Row(
            f"Time at ten times the {what}", grown.seconds / base.seconds, at_most=10, detail=detail
        )


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        yield from start_up(Path(name))
        yield from scaling(Path(name))


def quick() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        costs = [command("run", "all", "--quick", "--out", out, folder=Path(name)) for out in "ab"]
    yield Row("run all --quick, compiled, seconds", costs[1].seconds, at_most=120)


def full() -> Iterator[Row]:
    """The long studies at full size: about an hour on two cores."""
    offline = [name for name in varscape.available()["studies"] if name.startswith("offline-h")]
    with tempfile.TemporaryDirectory() as name:
        for title, names, minutes, gigabytes in [
            ("sarsa", ["sarsa"], 6, 1),
            ("neural", ["neural"], 20, 2),
            ("H1 to H4", offline, 45, 2),
        ]:
            cost = command("run", *names, "--workers", 2, folder=Path(name))
            yield Row(f"{title}, minutes on two cores", cost.seconds / 60, at_most=minutes)
            yield Row(f"{title}, GB a process", cost.gigabytes, at_most=gigabytes)
