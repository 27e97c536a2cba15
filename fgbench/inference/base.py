"""The one interface of all algorithms, built in or not."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fgbench.model import BatchResult, Ints, ModelBatch, Structure
from fgbench.options import Options

#: The reason stored for a model that is shown to have no distribution.
ZERO_PARTITION = "Z = 0: every state has weight zero"


@dataclass(frozen=True)
class Job:
    """A batch with no evidence, no one-state variables and no constant factors."""

    batch: ModelBatch
    #: The seed of each model's random stream.
    seeds: NDArray[np.uint64]
    #: Whether factor marginals are wanted.
    factors: bool = False

    @property
    def structure(self) -> Structure:
        return self.batch.structure

    def __len__(self) -> int:
        return len(self.batch)

    def take(self, rows: Ints) -> Self:
        return type(self)(self.batch.take(rows), self.seeds[rows], self.factors)

    def blank(self) -> BatchResult:
        return BatchResult(self.structure, len(self), self.factors)

    def fill(self, result: BatchResult, chosen: Any, solve: Callable[[Self], BatchResult]) -> None:
        """Solve the models that a mask chooses, into their rows of `result`."""
        rows = np.flatnonzero(chosen)
        if rows.size:
            result.put(rows, solve(self.take(rows)))


class Algorithm(NamedTuple):
    summary: str
    options: type[Options]
    #: (job, options) → result. It may raise NotApplicable or TooLarge for the whole job.
    solve: Callable[[Job, Any], BatchResult]
