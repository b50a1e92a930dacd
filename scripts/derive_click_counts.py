"""Derives the embedded click counts from the six Open Bandit samples.

Usage: python scripts/derive_click_counts.py FOLDER > src/varscape/data/open_bandit_counts.json
FOLDER is `obp/dataset/obd` of the `obp` 0.4.1 package.
"""

import json
import sys

from varscape.data.clicks import download_counts

CREDIT = (
    "Counted from the 10,000-row samples of the Open Bandit Dataset (ZOZO Technologies), as "
    "shipped in obp 0.4.1 under Apache-2.0. Saito, Aihara, Matsutani and Narita, Open Bandit "
    "Dataset and Pipeline, arXiv:2008.07146."
)

if __name__ == "__main__":
    counts = {
        f"{policy}/{campaign}": download_counts(sys.argv[1], campaign, policy)._asdict()
        for policy in ("random", "bts")
        for campaign in ("men", "women", "all")
    }
    print(json.dumps({"credit": CREDIT, "counts": counts}))
