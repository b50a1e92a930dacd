"""The actions' own features, from a table with a row for each."""

from collections.abc import Sequence

import numpy as np

from varscape.analysis.vocabulary import listing
from varscape.core.arrays import Floats
from varscape.core.errors import InputError
from varscape.data.outliers import REACH, tame
from varscape.tables.census import Column
from varscape.tables.labels import Label, Positions
from varscape.tables.options import Reading
from varscape.tables.sources import TableSource
from varscape.tables.table import Table

MOST_LABELS = 200  # of a column; its rarer ones say nothing that an action's own weights do not


def read_traits(source: TableSource) -> tuple[list[Label], Floats]:
    """Each row's label, from the first column, and its standardised features."""
    table = Table(source, [], Reading())
    first, *names = filter(None, table.columns)
    if not names:
        raise InputError(f"{table.title} needs a column of actions, and then their features.")
    columns = {
        f"x{i}": Column(name, "observation", may_be_empty=True) for i, name in enumerate(names)
    }
    frame, blocks = table.read(columns | {"label": Column(first, "text")}), []
    if frame["label"].is_duplicated().any():
        raise InputError(f"{table.title} has two rows for '{frame['label'].mode()[0]}'.")
    for alias in columns:
        if table.verdicts[alias].spelling.kind == "label":
            counts = frame[alias].value_counts(sort=True).sort("count", alias, descending=True)
            shared = counts.filter(counts["count"] > 1)[alias][:MOST_LABELS]
            blocks += [frame[alias].eq_missing(label).to_numpy() for label in shared]
        elif len(usual := tame(values := frame[alias].to_numpy())) and usual.std():
            blocks.append(np.nan_to_num((values - usual.mean()) / usual.std()).clip(-REACH, REACH))
    return frame["label"].to_list(), np.array(blocks, np.float32).reshape(-1, len(frame)).T


def traits_of(source: TableSource, labels: Sequence[Label]) -> Floats:
    given, traits = read_traits(source)
    places = np.array(list(map(Positions(given), labels)))
    if lacking := [repr(label) for label, place in zip(labels, places, strict=True) if place < 0]:
        raise InputError(f"--action-features has no row for {listing(lacking)}.")
    return np.asarray(traits[places])
