"""Tables on arbitrary sets of variables, and the index lists that sum them onto subsets."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fgbench.compiled import Pack, Pointer, helper
from fgbench.errors import TooLarge
from fgbench.model import Ints, Structure

Scope = tuple[int, ...]

#: The most table entries, and the most indices, for one model.
MAX_ENTRIES = 2**25


class Projections(NamedTuple):
    """Projection k takes the table that starts at `sources[k]` to one with `sizes[k]` entries.

    Entry x of the small table is the sum of the `runs[k]` entries listed from
    `indices[patterns[k] + x * runs[k]]`.
    """

    sources: Ints
    sizes: Ints
    runs: Ints
    patterns: Ints
    indices: Ints


class Planner:
    """Lays tables out one after another, and collects projections, sharing their index lists."""

    def __init__(self, structure: Structure, what: str):
        self.states: list[int] = structure.cardinalities.tolist()
        self.what, self.entries = what, 0
        self._rows: list[tuple[int, int, int, int]] = []
        self._patterns: dict[tuple[Scope, Scope], int] = {}
        self._indices: list[Ints] = [np.empty(0, np.int64)]
        self._n_indices = 0

    def size(self, scope: Scope) -> int:
        return math.prod(map(self.states.__getitem__, scope))

    def _check(self, count: int) -> None:
        if count > MAX_ENTRIES:
            raise TooLarge(
                f"the {self.what} need at least 2^{math.log2(count):.1f} table entries, "
                f"more than the limit of 2^{math.log2(MAX_ENTRIES):g}"
            )

    def tables(self, scopes: Sequence[Scope]) -> list[int]:
        """Where each table starts, and where the last ends."""
        starts = [self.entries]
        for scope in scopes:
            starts.append(starts[-1] + self.size(scope))
        self._check(starts[-1])
        self.entries = starts[-1]
        return starts

    def project(self, source: int, large: Scope, small: Scope) -> int:
        """The projection's number. The small table's axes are in the order of `small`."""
        shape, axes = tuple(map(self.states.__getitem__, large)), tuple(map(large.index, small))
        total, size = math.prod(shape), self.size(small)
        if (shape, axes) not in self._patterns:
            self._check(self._n_indices + total)
            rest = [axis for axis in range(len(shape)) if axis not in axes]
            entries = np.arange(total).reshape(shape).transpose(*axes, *rest)
            self._indices.append(entries.ravel())
            self._patterns[shape, axes] = self._n_indices
            self._n_indices += total
        self._rows.append((source, size, total // size, self._patterns[shape, axes]))
        return len(self._rows) - 1

    def projections(self) -> Projections:
        columns = np.array(self._rows, np.int64).reshape(-1, 4).T.copy()
        return Projections(*columns[:4], np.concatenate(self._indices))  # type: ignore[call-arg]


@helper
def summed(p: Projections, k: int, tables: Pointer, x: int) -> Pack:
    """Entry x of projection k."""
    table, listed = tables + p.sources[k], p.indices + (p.patterns[k] + x * p.runs[k])
    result = table[listed[0]]
    for j in range(1, p.runs[k]):
        result += table[listed[j]]
    return result


@helper
def summed_product(p: Projections, k: int, first: Pointer, second: Pointer, x: int) -> Pack:
    """The same for the product of two tables."""
    listed = p.indices + (p.patterns[k] + x * p.runs[k])
    result = first[listed[0]] * second[listed[0]]
    for j in range(1, p.runs[k]):
        result += first[listed[j]] * second[listed[j]]
    return result


@helper
def scale(p: Projections, k: int, tables: Pointer, x: int, factor: Pack) -> None:
    """Multiply the entries that make up entry x of projection k."""
    table, listed = tables + p.sources[k], p.indices + (p.patterns[k] + x * p.runs[k])
    for j in range(p.runs[k]):
        table[listed[j]] *= factor


@helper
def add_table(p: Projections, k: int, tables: Pointer, small: Pointer) -> None:
    """Add a small table to the large one, along the axes that it lacks."""
    table, listed = tables + p.sources[k], p.indices + p.patterns[k]
    for x in range(p.sizes[k]):
        for j in range(x * p.runs[k], (x + 1) * p.runs[k]):
            table[listed[j]] += small[x]
