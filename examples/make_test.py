"""Writes checkout.csv, a made-up A/B test in which users come back and the new page sells more."""

import numpy as np
import pandas as pd

rng = np.random.default_rng(0)
USERS = 20_000
keenness = rng.gamma(2, 0.5, USERS)
users = pd.DataFrame(
    {
        "user_id": range(USERS),
        "variant": rng.choice(["old", "new"], USERS),
        "earlier_spend": (20 * keenness * rng.gamma(8, 1 / 8, USERS)).round(2),
    }
)
visits = users.loc[users.index.repeat(1 + rng.poisson(2, USERS))]
chance = keenness[visits.index] * np.where(visits["variant"] == "new", 0.12, 0.1)
bought = rng.random(len(visits)) < chance
spend = (bought * rng.lognormal(3, 0.6, len(visits))).round(2)
visits.assign(bought=bought.astype(int), spend=spend).to_csv("checkout.csv", index=False)
