"""A workflow's cells within a store, chunk by chunk, so that memory stays bounded."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import zarr

from fgbench.model import Ints

#: By dimension, some indices of the store.
Block = tuple[Ints, ...]


def blocks(array: zarr.Array, places: dict[str, Ints]) -> Iterator[Block]:
    """The models of one chunk at a time, with all reductions and algorithms."""
    *of_models, reductions, algorithms = places.values()
    pieces = []
    for indices, length in zip(of_models, array.chunks, strict=False):
        ordered = np.sort(indices)
        pieces.append(np.split(ordered, np.flatnonzero(np.diff(ordered // length)) + 1))
    return ((*block, reductions, algorithms) for block in product(*pieces))


def read_block(array: zarr.Array, block: Block) -> np.ndarray:
    box = tuple(slice(int(indices.min()), int(indices.max()) + 1) for indices in block)
    return np.asarray(array[box])[np.ix_(*(indices - indices.min() for indices in block))]
