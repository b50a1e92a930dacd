"""Replay of real clicks from the Open Bandit Dataset."""

from typing import Literal

import numpy as np

from varscape.core.errors import InputError
from varscape.core.settings import Count, Index, Settings
from varscape.data.clicks import ClickCounts, download_counts, sample_counts
from varscape.envs.bandits import bandit
from varscape.envs.mdp import BERNOULLI, FiniteMDP


def obp_bandit(
    *,
    campaign: Literal["men", "women", "all"] = "men",
    behavior_policy: Literal["random", "bts"] = "random",
    path: str | None = None,
    impressions: list[Count] | None = None,
    clicks: list[Index] | None = None,
) -> FiniteMDP:
    """Real click logs: a pull replays one of that item's logged impressions.

    The counts come from `impressions` and `clicks`, else from a download at `path`, else from
    the embedded samples. Replaying binary clicks with replacement needs no more than counts.
    """
    if impressions is None and clicks is None:
        impressions, clicks = _counts(campaign, behavior_policy, path)
    if not impressions or not clicks or len(impressions) != len(clicks):
        raise InputError("impressions and clicks need one value each per arm.")
    rates = np.divide(clicks, impressions)
    if rates.max() > 1:
        raise InputError(f"Arm {rates.argmax()} has more clicks than impressions.")
    return bandit(rates, noise=BERNOULLI)


def with_counts(settings: Settings) -> Settings:
    """The settings with the log's counts in them, so that it is read once and keys its runs."""
    if settings["impressions"] is not None or settings["clicks"] is not None:
        return settings
    counts = _counts(settings["campaign"], settings["behavior_policy"], settings["path"])
    return {**settings, **counts._asdict()}


def _counts(campaign: str, behavior_policy: str, path: str | None) -> ClickCounts:
    if path is None:
        return sample_counts(campaign, behavior_policy)
    return download_counts(path, campaign, behavior_policy)
