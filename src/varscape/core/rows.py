"""Named fields side by side in one array, because each array that compiled code touches costs."""

from typing import NamedTuple

import numpy as np

from varscape.core.arrays import Tensor, namespace

SCALAR = -1  # the width of a field that has no axis of its own


class RowLayout(NamedTuple):
    """Each field's name and width. Rows may have any leading axes."""

    fields: tuple[tuple[str, int], ...] = ()

    def plus(self, **widths: int) -> "RowLayout":
        return RowLayout(self.fields + tuple(widths.items()))

    @property
    def width(self) -> int:
        return sum(abs(width) for _, width in self.fields)

    def pack(self, **values: Tensor | float) -> Tensor:
        """As float32, in the library of the first field."""
        xp = namespace(values[self.fields[0][0]])
        parts = [
            xp.asarray(values[name])[(..., None) if width == SCALAR else ...]
            for name, width in self.fields
        ]
        return xp.concatenate(parts, -1, dtype=np.float32)

    def unpack(self, rows: Tensor) -> dict[str, Tensor]:
        values, at = {}, 0
        for name, width in self.fields:
            values[name] = rows[..., at] if width == SCALAR else rows[..., at : at + width]
            at += abs(width)
        return values
