"""Which of a log's rows a live bandit has learned before.

Where rows are often equal by chance, only whole logs are recognised: in any order, or as the start
or the end of a longer one.
"""

import hashlib
import json
from collections.abc import Sequence

from varscape.bandits.store import Store
from varscape.bandits.terms import Cell

type Row = tuple[Sequence[Cell], int, float]  # a context, an action and a reward
DISTINCT_SHARE = 0.98
FEWEST_TELLING = 30  # rows; fewer may be another log's first or last ones by chance


def unlearned(rows: Sequence[Row], store: Store) -> Sequence[int]:
    """Their positions. A log that can be recognised only as a whole is noted in the store."""
    hashes = list(map(_hash, rows))
    if len(rows) >= FEWEST_TELLING and len(set(hashes)) > DISTINCT_SHARE * len(rows):
        stored = store.outcomes(0, store.marks().outcomes)
        seen = {_hash((json.loads(x.context), x.action, x.reward)) for x in stored}
        return [at for at, x in enumerate(hashes) if x not in seen]
    own = [_hash((json.loads(x[2]), x[4], x[6])) for x in store.log(len(rows))]
    known, start, stop = [*store.learned_logs(), _digest(own)], 0, len(rows)
    store.add_log(_digest(hashes))
    for digest in known:
        size = int(digest.rpartition(":")[0] or 0)
        if size == len(rows) or FEWEST_TELLING <= size < len(rows):
            if _digest(hashes[:size]) == digest:
                start = max(start, size)
            elif _digest(hashes[-size:]) == digest:
                stop = min(stop, len(rows) - size)
    return range(start, stop)


def _hash(row: Row) -> int:
    context, action, reward = row
    cells = [x if x is None or isinstance(x, str) else f"{x:.9g}" for x in (*context, reward)]
    return int.from_bytes(hashlib.blake2b(repr((cells, action)).encode(), digest_size=16).digest())


def _digest(hashes: Sequence[int]) -> str:
    """The same in any order."""
    return f"{len(hashes)}:{sum(hashes):x}"
