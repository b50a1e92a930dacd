"""Anyone's table of scores."""

from varscape.core.errors import InputError
from varscape.data.table import Column, Table, TableSource


def read_scores(source: TableSource, metric: str) -> dict[str, dict[str, dict[str, float]]]:
    """Scores by environment, agent and seed."""
    table = Table(source, ["agent", "seed", metric, "environment"])
    keys = [
        name
        for name in ("environment", "agent", "seed")
        if name != "environment" or table.has(name)
    ]
    rows = table.read(
        {key: Column(key, "id" if key == "seed" else "label") for key in keys}
        | {"score": Column(metric, "number")}
    )
    scores: dict[str, dict[str, dict[str, float]]] = {}
    for row in rows.to_dict("records"):
        seeds = scores.setdefault(row.get("environment", ""), {}).setdefault(row["agent"], {})
        seed = row["seed"].removesuffix(".0")
        if seed in seeds:
            raise InputError(
                f"{table.title} has more than one row for "
                f"{', '.join(f'{key} {row[key]}' for key in keys)}. The seed is the unit, so give "
                "one score each: average episodes first, and label each setting as its own agent."
            )
        seeds[seed] = row["score"]
    return scores
