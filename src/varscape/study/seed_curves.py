"""Every seed's curves, from a study's stored runs."""

from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from varscape.core.errors import InputError
from varscape.data.curves import COLUMNS
from varscape.study.results import Results
from varscape.study.store import FILE_NAME, open_store
from varscape.study.variants import described


def seed_curves(results: Results, folder: Path) -> pd.DataFrame:
    labels, marks, values = [], [np.zeros(0, int)], [np.zeros(0)]
    with open_store(folder) as store:
        for condition in results.conditions:
            settings = Counter(group.agent for group in condition.groups)
            for group in condition.groups:
                agent = described(group.agent, group.point if settings[group.agent] > 1 else {})
                for seed in (run["seed"] for run in group.runs):
                    key = f"{group.recipe}/{seed}"
                    if not (stored := store.get(key) or store.get(f"{key}/tables")):
                        raise InputError(
                            f"{folder / FILE_NAME} lacks this study's curves. Run it again."
                        )
                    for metric, curve in stored.curves.items():
                        known = np.isfinite(curve)
                        labels.append((condition.label, agent, seed, metric))
                        marks.append(np.array(condition.marks)[known])
                        values.append(curve[known])
    table = pd.DataFrame(labels, columns=list(COLUMNS[:4]))
    table = table.loc[table.index.repeat([len(x) for x in marks[1:]])].reset_index(drop=True)
    return table.assign(x=np.concatenate(marks), value=np.concatenate(values))
