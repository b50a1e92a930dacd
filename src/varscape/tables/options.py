"""What users can say about how a table is written."""

import codecs
from datetime import UTC, datetime
from typing import Literal

from pydantic import field_validator

from varscape.core.settings import Model


class Reading(Model):
    """The flags of every command that reads a table."""

    sheet: str | None = None
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    date_format: str | None = None
    drop_invalid: bool = False
    exact_labels: bool = False

    @field_validator("encoding")
    @classmethod
    def _is_known(cls, name: str | None) -> str | None:
        try:
            "a".encode(name or "utf-8")
        except LookupError:
            raise ValueError("an encoding such as cp1252, utf-16 or shift_jis is needed") from None
        return None if not name or codecs.lookup(name).name.startswith("utf-8") else name

    @field_validator("date_format")
    @classmethod
    def _is_a_format(cls, text: str | None) -> str | None:
        try:
            if not text or ("%" in text and datetime.strptime(f"{datetime.now(UTC):{text}}", text)):
                return text
        except Exception:  # strptime has several ways to refuse a format
            pass
        raise ValueError("a strptime format such as %d/%m/%Y is needed")
