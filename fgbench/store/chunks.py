"""Values written into a store a whole chunk at a time, as each call into zarr is slow."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import zarr

from fgbench.model import Ints


def by_chunk(places: Ints, lengths: tuple[int, ...]) -> Iterator[tuple[Ints, Ints]]:
    """For each chunk that some places lie in: its corner, and which of the places those are."""
    chunks = places // np.array(lengths)[:, None]
    keys = np.ravel_multi_index(tuple(chunks), chunks.max(axis=1) + 1)
    order = np.argsort(keys, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
        yield chunks[:, rows[0]] * lengths, rows


class ChunkWriter:
    """Remembers the chunks of its last round, so that it seldom reads, and writes only changes."""

    def __init__(self) -> None:
        self._older: dict[Any, np.ndarray] = {}
        self._newer: dict[Any, np.ndarray] = {}

    def next_round(self) -> None:
        self._older, self._newer = self._newer, {}

    def write(self, arrays: dict[str, zarr.Array], places: Ints, values: dict[str, Any]) -> None:
        """The arrays have the same chunks. Within each chunk they are written in their order."""
        lengths = next(iter(arrays.values())).chunks
        for corner, rows in by_chunk(places, lengths):
            box = tuple(map(slice, corner.tolist(), (corner + lengths).tolist()))
            inside = tuple(places[:, rows] - corner[:, None])
            for name, array in arrays.items():
                key = (name, *corner.tolist())
                chunk = self._newer.get(key, self._older.get(key))
                self._newer[key] = chunk = np.array(array[box]) if chunk is None else chunk
                new = values[name][rows].astype(chunk.dtype)
                if not np.array_equal(chunk[inside], new, equal_nan=chunk.dtype.kind == "f"):
                    chunk[inside] = new
                    array[box] = chunk


def write_tables(array: zarr.Array, places: Ints, tables: np.ndarray) -> None:
    """A table at each place, along the array's last axes. These may be too large to keep."""
    for _, rows in by_chunk(places, array.chunks[: len(places)]):
        low, high = places[:, rows].min(axis=1), places[:, rows].max(axis=1) + 1
        box = (*map(slice, low, high), *map(slice, tables.shape[1:]))
        block = np.array(array[box])
        block[tuple(places[:, rows] - low[:, None])] = tables[rows]
        array[box] = block
