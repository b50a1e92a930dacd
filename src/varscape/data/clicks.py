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
    from varscape.data.table import Column, Table

    table = Table(
        _log_file(Path(path).expanduser(), campaign, behavior_policy), ["item_id", "click"]
    )
    counts = table.query(
        {"item": Column("item_id", "label"), "click": Column("click", "flag")},
        "SELECT item, count(*) AS impressions, sum(click::INT)::BIGINT AS clicks FROM rows "
        "GROUP BY item ORDER BY try_cast(item AS DOUBLE), item",
    )
    return ClickCounts(counts["impressions"].tolist(), counts["clicks"].tolist())


def _log_file(path: Path, campaign: str, behavior_policy: str) -> Path:
    if not path.is_dir():
        return path
    folders = [path / behavior_policy / campaign, path / campaign, path]
    for file in (f / f"{campaign}.csv{suffix}" for f in folders for suffix in ("", ".gz")):
        if file.is_file():
            return file
    raise InputError(
        f"{path} holds no {behavior_policy}/{campaign}/{campaign}.csv. "
        "Give the download's top folder, or one log file."
    )
