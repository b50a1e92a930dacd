"""The columns by which a live bandit's log is known."""

from varscape.tables.table import Table

LIVE_COLUMNS = "id", "time", "allowed", "action", "propensity", "reward"  # of a live bandit's log


def is_live(table: Table) -> bool:
    return all(map(table.has, LIVE_COLUMNS))
