"""Writes offers.csv, a made-up test in which coupons suit the young and gifts suit the old."""

import numpy as np
import pandas as pd

rng = np.random.default_rng(0)
ROWS = 8_000
log = pd.DataFrame(
    {
        "customer_id": range(ROWS),
        "age": rng.integers(18, 80, ROWS),
        "city": rng.choice(["Lyon", "Nantes", "Paris"], ROWS),
        "visits": rng.poisson(3, ROWS),
    }
)
choices = np.where(log["visits"] == 0, 2, 3)  # gifts are for those who have visited
log["eligible"] = np.where(choices == 2, "none|coupon", "")
log["todays_rule"] = np.where(log["city"] == "Paris", "coupon", "none")
log["offer"] = np.array(["none", "coupon", "gift"])[rng.integers(choices)]
log["propensity"] = 1 / choices
coupon = (log["offer"] == "coupon") * np.where(log["age"] < 40, 2, -1)
gift = (log["offer"] == "gift") * np.where(log["age"] > 55, 5, 1)
log["profit"] = rng.normal(10 + log["visits"] + coupon + gift, 4).round(2)
log.to_csv("offers.csv", index=False)
