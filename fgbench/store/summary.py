"""The short account of a workflow's cells that closes a run."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import zarr

from fgbench.analysis.errors import contested, mean_ranks
from fgbench.model import Floats, Ints, Status, has_answer
from fgbench.store.blocks import blocks, read_block
from fgbench.store.schema import FAILURES

MEANS = ("log_z_error", "marginal_error", "seconds")


@dataclass
class Summary:
    reductions: list[str]
    algorithms: list[str]
    #: By reduction, algorithm and status.
    counts: Ints
    #: By name in MEANS, then reduction and algorithm: the mean size over the cells with an answer.
    means: dict[str, Floats]
    #: By reduction and algorithm: the mean rank of the marginal error, with no answer as last.
    ranks: Floats
    #: The labels, the status and the reason of the first cell that failed.
    first_failure: tuple[dict[str, Any], Status, str] | None

    def total(self, *statuses: Status) -> int:
        return int(self.counts[..., list(statuses)].sum())


def summarise(
    arrays: dict[str, zarr.Array], axes: dict[str, list[Any]], places: dict[str, Ints]
) -> Summary:
    shape = (len(places["reduction"]), len(places["algorithm"]))
    counts = np.zeros((*shape, len(Status)), np.int64)
    sums, sizes = np.zeros((2, len(MEANS), *shape))
    first_failure, ranks, ranked = None, np.zeros(shape), np.zeros(shape)
    for block in blocks(arrays["status"], places):
        status = read_block(arrays["status"], block)
        flat = status.reshape(-1, *shape)
        counts += np.stack([(flat == code).sum(axis=0) for code in range(len(Status))], axis=-1)
        answered = has_answer(flat)
        for k, name in enumerate(MEANS if answered.any() else ()):
            values = np.abs(read_block(arrays[name], block)).reshape(flat.shape)
            known = answered & ~np.isnan(values)
            sums[k] += np.where(known, values, 0).sum(axis=0)
            sizes[k] += known.sum(axis=0)
            if name == "marginal_error" and shape[1] > 2:
                counted = contested(np.where(known, values, np.nan), flat)[..., None]
                ranks += (mean_ranks(np.where(known, values, np.inf)) * counted).sum(axis=0)
                ranked += counted.sum(axis=0)
        for within in np.argwhere(np.isin(status, FAILURES))[: first_failure is None]:
            place = tuple(int(indices[k]) for indices, k in zip(block, within, strict=True))
            labels = {dim: axes[dim][k] for dim, k in zip(axes, place, strict=True)}
            first_failure = labels, Status(status[tuple(within)]), str(arrays["reason"][place])

    with np.errstate(invalid="ignore"):
        means = dict(zip(MEANS, sums / sizes, strict=True))
        ranks /= ranked
    reductions, algorithms = ([axes[d][k] for k in places[d]] for d in ("reduction", "algorithm"))
    return Summary(reductions, algorithms, counts, means, ranks, first_failure)
