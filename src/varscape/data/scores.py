"""Anyone's table of scores."""

import polars as pl

from varscape.core.errors import InputError
from varscape.core.progress import tell
from varscape.tables.census import Column
from varscape.tables.scanning import VALID
from varscape.tables.table import Table, dropped_note


def labelled_rows(table: Table, keys: list[str], numbers: dict[str, Column]) -> pl.DataFrame:
    """The valid rows, with each key as its label."""
    rows = table.read({key: Column(key, "label") for key in keys} | numbers)
    for note in dropped_note(len(rows) - len(rows := rows.filter(VALID))):
        tell(note)
    if rows.is_empty():
        raise InputError(f"{table.title} has no valid rows.")
    for key in keys:
        codes, labels = table.distinct_labels(rows[key], "" if key == "seed" else key)
        rows = rows.with_columns(codes.replace_strict(range(len(labels)), labels).alias(key))
    return rows


def read_scores(table: Table, metric: str) -> dict[str, dict[str, dict[str, float]]]:
    """Scores by environment, agent and seed."""
    keys = [*["environment"] * table.has("environment"), "agent", "seed"]
    rows = labelled_rows(table, keys, {"score": Column(metric, "number")})
    scores: dict[str, dict[str, dict[str, float]]] = {}
    for row in rows.iter_rows(named=True):
        seeds = scores.setdefault(row.get("environment", ""), {}).setdefault(row["agent"], {})
        if row["seed"] in seeds:
            raise InputError(
                f"{table.title} has more than one row for "
                f"{', '.join(f'{key} {row[key]}' for key in keys)}. The seed is the unit, so give "
                "one score each: average episodes first, and label each setting as its own agent."
            )
        seeds[row["seed"]] = row["score"]
    return scores
