"""Impressions and clicks per item, from the Open Bandit Dataset."""

import json
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from varscape.core.errors import InputError

SAMPLES = "open_bandit_counts.json"


class ClickCounts(NamedTuple):
    """One entry per item that the log shows, in the order of `item_id`."""

    impressions: list[int]
    clicks: list[int]


def sample_counts(campaign: str, behavior_policy: str) -> ClickCounts:
    samples = json.loads(files(__package__).joinpath(SAMPLES).read_text("utf-8"))
    return ClickCounts(**samples["counts"][f"{behavior_policy}/{campaign}"])


def download_counts(path: str | Path, campaign: str, behavior_policy: str) -> ClickCounts:
    """`path` is one log, or the folder of a download."""
    import polars as pl

    from varscape.tables.census import Column
    from varscape.tables.parts import ROW
    from varscape.tables.table import Table

    def summed(rows: pl.DataFrame) -> pl.DataFrame:
        return rows.group_by("item").agg(pl.col(ROW).min(), pl.col("shown", "click").sum())

    file = _log_file(Path(path).expanduser(), campaign, behavior_policy)
    counts = Table(file, ["item_id", "click"]).read(
        {"item": Column("item_id", "label"), "click": Column("click", "flag")},
        lambda batch: summed(batch.with_columns(shown=pl.lit(1, pl.Int64))),
        summed,
    )
    counts = counts.sort(pl.col("item").cast(pl.Float64, strict=False), "item", nulls_last=True)
    return ClickCounts(counts["shown"].to_list(), counts["click"].cast(pl.Int64).to_list())


def _log_file(path: Path, campaign: str, behavior_policy: str) -> Path:
    if not path.is_dir():
        return path
    folders = [path / behavior_policy / campaign, path / campaign, path]
    for file in (f / f"{campaign}.csv{suffix}" for f in folders for suffix in ("", ".gz")):
        if file.is_file():
            return file
    log = f"{behavior_policy}/{campaign}/{campaign}.csv"
    raise InputError(f"{path} holds no {log}. Give the download's top folder, or one log file.")
