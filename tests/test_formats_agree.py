"""One random log, in every format and spelling, is one dataset, or else a question."""

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xopen import xopen

from varscape import InputError, load_dataset

WORDS = ["Köln", 'the "old" town', "a, b", "x;y", "two\nlines", "NA", "10%", "=1+1", "#1"]
EUROPEAN = str.maketrans(".,", ",.")
NUMBERS = {
    "shortest": repr,
    "exponent": "{:.9e}".format,
    "grouped": "{:,.3f}".format,
    "no final zeros": lambda x: f"{x:,.3f}".rstrip("0").rstrip("."),
    "accounts": lambda x: f"({-x:,.3f})" if x < 0 else f"{x:,.3f} ",
    "euros": "€ {:.3f}".format,
    "kilograms": lambda x: f"{x:,.3f} kg".replace(",", "\u202f").replace("-", "−"),
}
TIMES = ["%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%MZ", "%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p"]
TIMES += ["%d.%m.%Y %H:%M:%S", "%d %b %Y %H:%M +00:00"]
FLAGS = [("0", "1"), ("FALSE", "TRUE"), ("no", "yes"), ("f", "t"), ("0.0", "1.0")]


def random_log(seed, rows):
    rng = np.random.default_rng(seed)
    size, span = 10 ** rng.integers(1, 7), 10 ** rng.integers(3, 7)
    times = pd.Timestamp("2027-01-01") + pd.to_timedelta(rng.choice(span, rows, False), "min")
    log = pd.DataFrame({"episode": rng.integers(3, size=rows), "step": times, "obs_time": times})
    log["obs_amount"] = rng.integers(-size, size, rows) / rng.choice([1, 8])
    log["obs_town"] = [WORDS[0], *rng.choice(WORDS, rows - 1)]
    log["action"] = rng.choice([[5, 10, 200], ["call", "wait", "007"]][seed % 2], rows)
    log["reward"] = rng.integers(-size, size, rows) / rng.choice([1, 8])
    log["terminated"] = log.groupby("episode")["step"].transform("max") == log["step"]
    log.loc[1:, ["obs_time", "obs_amount", "obs_town"]] = (
        log.loc[1:].filter(like="obs").mask(rng.random((rows - 1, 3)) < 0.2)
    )
    return log


def truth(log):
    """What the dataset must hold, by pandas alone."""
    log = log.assign(first=log.groupby("episode", sort=False).ngroup()).sort_values(
        ["first", "step"]
    )
    seconds = (log["obs_time"] - pd.Timestamp(0)).dt.total_seconds()
    return {
        "numbers": np.column_stack([seconds, log["obs_amount"]]),
        "towns": log["obs_town"].fillna("").tolist(),
        "actions": log["action"].tolist(),
        "rewards": log["reward"].tolist(),
        "terminated": log["terminated"].tolist(),
    }


def held(data):
    return {
        "numbers": data.observations[:, :2],
        "towns": [data.features[2].categories[int(i)] for i in data.observations[:, 2]],
        "actions": [data.action_space.labels[i] for i in data.actions],
        "rewards": data.rewards.tolist(),
        "terminated": data.terminated.tolist(),
    }


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.integers(2, 40))
def test_every_format(tmp_path_factory, seed, rows):
    log, folder = random_log(seed, rows), tmp_path_factory.mktemp("formats")
    arrow = pa.table(log)
    duckdb.from_arrow(arrow).write_parquet(str(folder / "log.parquet"))
    log.to_feather(folder / "log.feather")
    log.to_json(folder / "log.jsonl.gz", orient="records", lines=True, date_format="iso")
    log.to_json(folder / "log.json", orient="records", date_format="iso", indent=2)
    with pd.ExcelWriter(folder / "log.xlsx") as book:
        log.to_excel(book, index=False)
        for cell in (
            cell for row in book.sheets["Sheet1"] for cell in row if cell.data_type == "f"
        ):
            cell.data_type = "s"
    (folder / "days").mkdir()
    log[:1].to_parquet(folder / "days/day9.parquet")
    log[1:][log.columns[::-1]].to_csv(folder / "days/day10.csv.bz2", index=False)
    frames = [log, log.astype(object), log.convert_dtypes(), log.astype({"action": "category"})]
    frames += [pl.from_arrow(arrow), pl.from_arrow(arrow).lazy(), arrow, duckdb.from_arrow(arrow)]
    for source in [*frames, *folder.iterdir(), folder / "days/day*"]:
        np.testing.assert_equal(held(load_dataset(source)), truth(log), str(source))


@settings(max_examples=80)
@given(
    seed=st.integers(0, 10**6),
    rows=st.integers(2, 40),
    number=st.sampled_from(list(NUMBERS)),
    mark=st.sampled_from(".,"),
    time=st.sampled_from(TIMES),
    flags=st.sampled_from(FLAGS),
    gap=st.sampled_from(["", "NaN", "#N/A", "\\N"]),
    separator=st.sampled_from(",;\t|"),
    line_end=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([0, 1]),
    title=st.sampled_from(["", "My log\n\n", "# exported today\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "gb18030"]),
    suffix=st.sampled_from(["csv", "CSV", "tsv.gz", "csv.zst"]),
)
def test_every_spelling(
    tmp_path_factory, seed, rows, number, mark, time, flags, gap, separator, line_end, quoting,
    title, encoding, suffix,
):  # fmt: skip
    def spelled(x):
        return NUMBERS[number](x).translate(EUROPEAN if mark == "," else {})

    log = random_log(seed, rows)
    written = log.assign(
        **{name: log[name].map(spelled, na_action="ignore") for name in ("obs_amount", "reward")},
        terminated=[flags[x].replace(".", mark) for x in log["terminated"]],
    )
    options = {"sep": separator, "lineterminator": line_end, "quoting": quoting, "na_rep": gap}
    path = tmp_path_factory.mktemp("spellings") / f"log.{suffix}"
    with xopen(path, "wb", threads=0) as file:
        file.write(
            (title + written.to_csv(index=False, date_format=time, **options)).encode(encoding)
        )
    answers, given = {"encoding": encoding, "decimal": mark, "date_format": time}, {}
    while True:
        try:
            data = load_dataset(path, **given)
            break
        except InputError as error:
            asked = [k for k in answers.keys() - given if f"--{k.replace('_', '-')}" in str(error)]
            if not asked:
                pytest.fail(f"No flag settles this: {error}")
            given |= {key: answers[key] for key in asked}
    np.testing.assert_equal(held(data), truth(log))
