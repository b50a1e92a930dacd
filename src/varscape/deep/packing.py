"""A tree's small arrays as one, because each that crosses into compiled code costs time."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from varscape.core.arrays import Tensor, namespace

SMALL = 2_048  # values; copying a larger array costs more than passing it


class Layout[Tree](NamedTuple):
    structure: jax.tree_util.PyTreeDef
    leaves: tuple[tuple[tuple[int, ...], np.dtype], ...]

    @classmethod
    def of(cls, tree: Tree) -> "Layout[Tree]":
        leaves, structure = jax.tree.flatten(tree)
        return cls(structure, tuple((np.shape(x), jnp.result_type(x)) for x in leaves))

    def pack(self, tree: Tree) -> list[Tensor]:
        small, large = [], []
        for leaf, (shape, dtype) in zip(jax.tree.leaves(tree), self.leaves, strict=True):
            xp = namespace(leaf)
            if _is_small(shape, dtype):
                small.append(xp.asarray(leaf, dtype).ravel().view(np.int32))
            else:
                large.append(leaf)
        return [xp.concatenate(small), *large]

    def unpack(self, packed: list[Tensor]) -> Tree:
        (small, *large), leaves, at = packed, [], 0
        for shape, dtype in self.leaves:
            if _is_small(shape, dtype):
                size = int(np.prod(shape))
                leaves.append(small[at : at + size].view(dtype).reshape(shape))
                at += size
            else:
                leaves.append(large.pop(0))
        tree: Tree = jax.tree.unflatten(self.structure, leaves)
        return tree


def _is_small(shape: tuple[int, ...], dtype: np.dtype) -> bool:
    return bool(np.prod(shape) <= SMALL and dtype.itemsize == 4)
