"""Columns' names, as users write them."""

import re
from collections.abc import Iterable
from functools import lru_cache

COMMENT_MARK = re.compile(r"^#\s*(?=\S)")  # NumPy and others start a header with it


@lru_cache(maxsize=2**16)
def comparable(name: str) -> str:
    """Letter case and spacing do not tell column names apart."""
    return re.sub(r"[\s_-]+", "_", COMMENT_MARK.sub("", name.strip().strip('"')).casefold())


def split_names(names: str | Iterable[str]) -> list[str]:
    if isinstance(names, str):
        return [name.strip() for name in names.split(",") if name.strip()]
    return [str(name) for name in names] if isinstance(names, Iterable) else [str(names)]
