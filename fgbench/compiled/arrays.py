"""Arrays of packs, on the Python side."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np

from fgbench.model import Floats

#: Models to a pack: one AVX-512 register, two of AVX2.
LANES = 8
_CACHE_LINE = 64


@cache
def _dtype(width: int, wide: bool) -> np.dtype:
    return np.dtype([("lanes", np.float64, (1 + wide, width))])


@dataclass(frozen=True)
class Layout:
    """How `size` models lie in arrays of packs: a row for each group of `width` models."""

    size: int
    width: int
    wide: bool = False

    @classmethod
    def of(cls, size: int, wide: bool = False, together: bool = True) -> Self:
        # A full pack takes about as long as two models alone.
        return cls(size, LANES if together and size > 2 else 1, wide)

    @property
    def groups(self) -> int:
        return -(-self.size // self.width)

    @property
    def plain(self) -> Self:
        return replace(self, wide=False)

    def empty(self, length: int, groups: int | None = None) -> np.ndarray:
        dtype = _dtype(self.width, self.wide)
        shape = (self.groups if groups is None else groups, length)
        memory = np.empty(shape[0] * length * dtype.itemsize + _CACHE_LINE, np.uint8)
        offset = -memory.ctypes.data % _CACHE_LINE if self.width > 1 else 0
        return np.ndarray(shape, dtype, memory, offset)

    def pack(self, rows: Floats) -> np.ndarray:
        """Plain packs from a row a model. Spare lanes repeat the last model."""
        if self.width == 1:
            return np.ascontiguousarray(rows).view(_dtype(1, False))
        packed = self.plain.empty(rows.shape[1])
        lanes = packed["lanes"][:, :, 0].transpose(0, 2, 1)
        full, rest = divmod(self.size, self.width)
        lanes[:full] = rows[: full * self.width].reshape(full, self.width, rows.shape[1])
        if rest:
            lanes[full, :rest], lanes[full, rest:] = rows[-rest:], rows[-1]
        return packed

    def unpack(self, packed: np.ndarray) -> Floats:
        """A row a model, from plain packs."""
        lanes = packed["lanes"][:, :, 0].transpose(0, 2, 1)
        return lanes.reshape(self.groups * self.width, packed.shape[1])[: self.size]
