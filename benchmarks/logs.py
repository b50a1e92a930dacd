"""`map`, `fit` and `predict` on large logs."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import duckdb
import pandas as pd
from harness import Cost, Row, against_peer, command, fastest, python

import varscape

CLICK_ROWS, TRANSITIONS = 27_000_000, 5_000_000
WIDE_ROWS = 4_000_000
PANDAS = (
    "import pandas as pd; pd.read_csv('clicks.csv', usecols=['item_id', 'position', 'click'], {})"
    ".groupby(['position', 'item_id'])['click'].agg(['size', 'mean', 'var'])"
)
MAP = "map clicks.csv --action item_id --reward click --state position --out map"
CLICKS = """range AS id, TIMESTAMP '2020-01-01' + to_seconds(range) AS timestamp,
    hash(range) % 80 AS item_id, 1 + range % 3 AS position, (random() < 0.005)::INT AS click,
    round(random(), 6) + 1e-6 AS propensity_score"""
SALES = """'offer ' || hash(range) % 20 AS item_id,
    ['top', 'side', 'foot'][1 + range % 3] AS position,
    replace(round(exp(3 * random()), 2)::VARCHAR, '.', ',') AS click"""
AFFINITIES = ", ".join(f"0.0 AS affinity_{i}" for i in range(84))


def write(query: str, path: Path, separator: str = ",") -> None:
    """The logs are made up, in the shape of real ones."""
    duckdb.sql("SET enable_progress_bar = false")
    duckdb.sql(query).write_csv(str(path), sep=separator)


def mapping(folder: Path) -> Iterator[Row]:
    log, peaks = folder / "clicks.csv", []
    for name, columns, rows, separator in [
        ("clicks", CLICKS, CLICK_ROWS, ","),
        ("labels and decimal commas", SALES, CLICK_ROWS, ";"),
        ("3 of 90 columns", f"{CLICKS}, {AFFINITIES}", WIDE_ROWS, ","),
    ]:
        write(f"SELECT {columns} FROM range({rows})", log, separator)
        dialect = "sep=';', decimal=','" if separator == ";" else ""
        turns = [
            (
                command(*MAP.split(), folder=folder),
                python("-c", PANDAS.format(dialect), folder=folder),
            )
            for _ in range(3)
        ]
        ours, theirs = map(min, zip(*turns, strict=True))
        peaks.append(ours.gigabytes)
        yield against_peer(f"map, {name} / pandas", rows / ours.seconds, rows / theirs.seconds, 2)
    write(f"SELECT {CLICKS} FROM range({CLICK_ROWS})", log)
    with log.open("a") as file:
        file.write(",,,,,\n")
    untidy = command(*MAP.split(), folder=folder)
    yield Row("map, seconds with an empty row after 27 million", untidy.seconds)
    yield Row("map, most GB of these", max(*peaks, untidy.gigabytes), at_most=1)
    log.unlink()


def reading(folder: Path) -> Iterator[Row]:
    """What a larger log costs beyond start-up, against its size."""

    def cost(rows: int, columns: int) -> Cost:
        numbers = ", ".join(f"round(random(), 5) AS obs_{i}" for i in range(columns))
        write(f"SELECT {numbers}, 'a' AS action, 1 AS reward FROM range({rows})", folder / "w.csv")
        code = "import varscape; varscape.load_dataset('w.csv')"
        return min(python("-c", code, folder=folder) for _ in range(3))

    start, square = cost(10, 1), cost(2_000, 2_000)
    yield Row("Seconds to load 2,000 columns by 2,000 rows", square.seconds, at_most=3)
    for name, small, large in [
        ("columns", square, cost(2_000, 8_000)),
        ("rows", cost(1_000_000, 10), cost(4_000_000, 10)),
    ]:
        for what, base, before, after in zip(("time", "memory"), start, small, large, strict=True):
            growth = (after - base) / (before - base)
            yield Row(f"Loading, {what} at four times the {name}", growth, at_most=6)


def fitting(folder: Path) -> Iterator[Row]:
    costs = {}
    for rows in (100_000, TRANSITIONS):
        observations = ", ".join(f"round(random(), 5) AS obs_{i}" for i in range(6))
        write(
            f"""SELECT range // 200 AS episode, {observations}, hash(range) % 3 AS action,
            round(random(), 3) AS reward, range % 200 = 199 AS terminated FROM range({rows})""",
            folder / "large.csv",
        )
        costs[rows] = command("fit", "large.csv", "--out", "large", folder=folder)
    small, large = costs.values()
    yield Row("fit, seconds for 100,000 transitions", small.seconds, at_most=90)
    yield Row(
        "fit, GB for 5 million transitions",
        large.gigabytes,
        at_most=3,
        detail=f"{large.seconds:.0f} s",
    )


def deciding(folder: Path) -> Iterator[Row]:
    data = varscape.collect("CartPole-v1", seed=8, quiet=True)
    states = pd.DataFrame(data.observations).add_prefix("obs_")
    log = states.assign(
        episode=data.episode, action=data.actions, reward=1, terminated=data.terminated
    )
    log.to_csv(folder / "log.csv", index=False)
    cold = command(
        "fit", "log.csv", "--out", "policy", folder=folder, VARSCAPE_CACHE=folder / "empty"
    )
    yield Row("fit, seconds for 50,000 rows with compilation", cold.seconds, at_most=90)
    policy = varscape.load_policy(folder / "policy")
    yield Row(
        "Its return on CartPole", varscape.evaluate(policy, "CartPole-v1").value, at_least=475
    )
    many = pd.concat([states] * 40)
    many.to_csv(folder / "states.csv", index=False)
    seconds = command("predict", "policy", "states.csv", folder=folder).seconds
    yield Row("predict, rows a second from the shell", len(many) / seconds, at_least=200_000)
    yield Row(
        "predict, rows a second from Python",
        len(states) / fastest(lambda: policy.predict(states)),
        at_least=200_000,
    )
    for call in (policy.act, policy.decide):
        seconds = (
            fastest(lambda call=call: [call(row) for row in data.observations[:2_000]]) / 2_000
        )
        yield Row(f"Policy.{call.__name__}, µs", seconds * 1e6, at_most=200)


def locomotion(folder: Path) -> Iterator[Row]:
    varscape.collect("HalfCheetah-v5", "random", 1_000_000, folder / "cheetah", quiet=True)
    yield Row(
        "Seconds to load a million locomotion steps",
        fastest(lambda: varscape.load_dataset(folder / "cheetah"), 1),
        at_most=5,
    )
    (folder / "s.yaml").write_text(
        "{dataset: cheetah, agents: [cql_u], experiment: {n_steps: 500, n_seeds: 1}}"
    )
    yield Row(
        "GB a worker, training on them",
        command("run", "s.yaml", folder=folder).gigabytes,
        at_most=2,
    )


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        for part in (mapping, reading, deciding, fitting, locomotion):
            yield from part(Path(folder))
