"""What users can say about how a table is written."""

import codecs
from collections.abc import Mapping
from dataclasses import dataclass, fields
from datetime import UTC, datetime

from varscape.core.errors import InputError, suggest


@dataclass(frozen=True)
class Reading:
    """The flags of every command that reads a table. Loading pydantic would slow a small `map`."""

    sheet: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    drop_invalid: bool = False
    exact_labels: bool = False

    @classmethod
    def of(cls, flags: Mapping[str, object]) -> "Reading":
        for key in flags.keys() - (known := [field.name for field in fields(cls)]):
            raise InputError(f"Unknown keyword '{key}'. {suggest(key, known)}")
        return cls(**flags)  # type: ignore[arg-type]

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal is '.' or ',', not {self.decimal!r}.")
        try:
            "a".encode(self.encoding or "utf-8")
        except LookupError, TypeError:
            raise InputError("--encoding needs a name such as cp1252 or utf-16.") from None
        try:
            if form := self.date_format:
                datetime.strptime(f"{datetime.now(UTC):{form}}" if "%" in form else "", form)
        except Exception:  # strptime has several ways to refuse a format
            raise InputError("--date-format needs a strptime format such as %d/%m/%Y.") from None

    @property
    def other_encoding(self) -> str | None:
        """None for UTF-8, which needs no conversion."""
        is_utf8 = codecs.lookup(self.encoding or "utf-8").name.startswith("utf-8")
        return None if is_utf8 else self.encoding
