"""Digests of source code, for caches that must notice an edit."""

import hashlib
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parent.parent
# These only present results, so an edit to them outdates no run.
PRESENTATION = {"api", "cli", "report"}


def digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:20]


@cache
def package_digest() -> str:
    """A digest of all the code that a run's numbers can depend on."""
    files = sorted(PACKAGE.glob("*/**/*.py"))
    return digest(
        *(f.read_bytes() for f in files if f.relative_to(PACKAGE).parts[0] not in PRESENTATION)
    )
