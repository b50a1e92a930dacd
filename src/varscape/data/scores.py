"""Anyone's table of scores."""

from varscape.core.errors import InputError
from varscape.core.progress import tell
from varscape.tables.census import Column
from varscape.tables.options import Reading
from varscape.tables.scanning import VALID
from varscape.tables.sources import TableSource
from varscape.tables.table import Table, dropped_note


def read_scores(
    source: TableSource, metric: str, reading: Reading
) -> dict[str, dict[str, dict[str, float]]]:
    """Scores by environment, agent and seed."""
    table = Table(source, ["agent", "seed", metric, "environment"], reading)
    keys = [*["environment"] * table.has("environment"), "agent", "seed"]
    columns = {key: Column(key, "label") for key in keys} | {"score": Column(metric, "number")}
    rows = table.read(columns)
    for note in dropped_note(len(rows) - len(rows := rows.filter(VALID))):
        tell(note)
    if rows.is_empty():
        raise InputError(f"{table.title} has no valid rows.")
    for key in keys:
        codes, labels = table.distinct_labels(rows[key], "" if key == "seed" else key)
        rows = rows.with_columns(codes.replace_strict(range(len(labels)), labels).alias(key))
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
